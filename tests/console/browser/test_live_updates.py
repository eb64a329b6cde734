"""A page that is left open stays true, or says that it isn't."""

import re
import signal
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from dataflow.demo.postgres import Postgres
from tests.console.browser.tabs import sign_in


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres"), fsync=False) as server:
        yield server


def test_updates_go_on_under_a_selection_and_keep_it_and_the_focus(site, tab, deal):
    site.record(deal)
    sign_in(tab, "Rita", f"/accruals/{deal.accrual}")
    link = tab.locator(f'#facts a[href="/agents/{deal.agent}"]').first
    link.focus()
    link.evaluate("link => getSelection().selectAllChildren(link)")

    site.record(deal.paid(45))

    expect(tab.locator("#facts")).to_contain_text("+45.00")
    expect(link).to_be_focused()
    assert tab.evaluate("getSelection().toString()") == str(deal.agent)


def test_an_id_is_copied_whole_and_found_with_a_russian_layout(site, tab, deal):
    site.record(deal)
    tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
    sign_in(tab, "Rita", f"/accruals/{deal.accrual}")
    tab.locator("#facts").get_by_label("Copy the id").first.click()
    expect(tab.locator(".copied")).to_have_count(1)

    tab.dispatch_event("body", "keydown", {"key": "\N{CYRILLIC SMALL LETTER ER}", "code": "KeyH"})
    tab.wait_for_url("**/history")
    tab.dispatch_event("body", "keydown", {"key": ".", "code": "Slash"})
    tab.keyboard.press("Control+V")
    tab.keyboard.press("Enter")
    expect(tab).to_have_url(f"{site.url}/agents/{deal.agent}")


def test_a_hung_console_marks_the_figures_of_a_live_page_and_of_a_still_one(site, tab):
    sign_in(tab, "Rita")
    still = tab.context.new_page()
    still.goto(f"/search?q={uuid4()}")
    site.console.signal(signal.SIGSTOP)
    try:
        for each in tab, still:
            expect(each.locator("#stale")).to_contain_text(re.compile("from .* isn't answering"))
        expect(tab.locator(".tile b").first).to_have_css("opacity", "0.55")
    finally:
        site.console.signal(signal.SIGCONT)
    for each in tab, still:
        expect(each.locator("#stale")).to_be_hidden()


def test_an_ended_sign_in_leads_to_the_sign_in_page(tab):
    sign_in(tab, "Rita")
    tab.context.clear_cookies()
    expect(tab.get_by_label("Token")).to_be_visible()


def test_pages_come_back_by_themselves_after_an_outage_of_postgres(site, tab, postgres):
    sign_in(tab, "Rita")
    late = tab.context.new_page()
    postgres.stop()
    try:
        assert late.goto("/history").status == 503
        expect(late.get_by_role("alert")).to_have_text("The database isn't answering.")
        expect(tab.locator("#stale")).to_contain_text("The database isn't answering.")
        assert site.api("/api/status").status_code == 503
        assert site.api("/healthz").status_code == 200
    finally:
        postgres.start()

    assert site.api("/api/status").status_code == 200
    expect(late.get_by_role("heading", name="History")).to_be_visible()
    expect(tab.locator("#stale")).to_be_hidden()
