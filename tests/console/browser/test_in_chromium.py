"""Set SCREENSHOTS to a folder to keep a picture of every page, wide and narrow."""

import os
import re
from pathlib import Path
from uuid import uuid4

from playwright.sync_api import expect

from tests.console.browser.tabs import press, sign_in
from tests.console.site import launch
from tests.correction.samples import money
from tests.support.events import ABSENT, created


def check_fit(tab, name):
    for width in (390, 1280):
        tab.set_viewport_size({"width": width, "height": 600})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width, name
        if folder := os.environ.get("SCREENSHOTS"):
            tab.screenshot(path=Path(folder) / f"{name}-{width}.png", full_page=True)


def test_a_new_console_says_that_it_has_nothing_yet(tab):
    tab.goto("/")
    check_fit(tab, "empty-sign-in")
    sign_in(tab, "Rita")
    pages = {
        "overview": ("/", "No commission yet"),
        "cases": ("/cases", "All clear"),
        "group": ("/cases/group?cause=Conflict", "All clear"),
        "history": ("/history", "No decisions yet"),
        "agent": (f"/agents/{uuid4()}", "No such agent"),
    }
    for name, (url, text) in pages.items():
        tab.goto(url)
        expect(tab.locator("main")).to_contain_text(text)
        check_fit(tab, f"empty-{name}")


def test_a_reviewer_fixes_a_case_by_keyboard_and_the_agents_row_changes(site, tab, deal):
    site.record(deal)
    site.filed(site.spoil(deal.but(accrual=uuid4(), amount=200), AgentUserId=ABSENT))
    sign_in(tab, "Ann Lee")
    tab.keyboard.press("/")
    tab.keyboard.type(str(deal.agent).upper())
    press(tab, "Enter")
    expect(tab.locator("#rows")).to_contain_text("1,500.50")

    other = tab.context.new_page()
    other.goto("/")
    press(other, "c")
    check_fit(other, "cases")
    for name in ("group", "case"):
        other.keyboard.press("j")
        press(other, "Enter")
        check_fit(other, name)
    other.keyboard.press("e")
    other.keyboard.type(str(deal.agent))
    press(other, "Enter")
    expect(other.locator("main")).to_contain_text("+200.00")
    check_fit(other, "preview")
    press(other, "y")
    expect(other.locator("#outcome")).to_contain_text("The ledger has the fact")
    check_fit(other, "outcome")
    press(other, "h")
    expect(other.locator("main")).to_contain_text("Ann Lee")
    check_fit(other, "history")

    tab.bring_to_front()
    expect(tab.locator("#rows")).to_contain_text("1,700.50")  # with no reload
    expect(tab.locator("#facts .repair")).to_have_count(1)
    check_fit(tab, "agent")
    press(tab, "o")
    expect(tab.locator(".legend")).to_contain_text("1,700.50")
    check_fit(tab, "overview")


def test_a_reader_is_refused(site, tab):
    [url] = site.filed(site.spoil(created(agent=uuid4()), TenantId=ABSENT))
    sign_in(tab, "Rita")
    tab.goto(url)
    expect(tab.locator("main button:not(.copy)")).to_have_count(0)
    with tab.expect_navigation() as refusal:  # the form that a reviewer would have been shown
        tab.evaluate("Object.assign(document.querySelector('.who'), {action: ''}).submit()")
    assert refusal.value.status == 403
    expect(tab.get_by_role("alert")).to_contain_text("Only a reviewer may decide")


def test_a_suggestion_shows_its_effect_and_takes_one_key(site, tab, deal):
    site.record(*(deal.but(accrual=uuid4()) for _ in range(5)))
    site.launch_corrector(correction_model="suggest")
    case = site.case(site.spoil(deal, TenantId=ABSENT), holds=lambda case: case.suggestions)
    site.corrector.kill()  # or it might revise the suggestion between our look and our key
    sign_in(tab, "Bob")
    tab.goto(f"/cases/{case.id}")
    expect(tab.locator(".best")).to_contain_text(re.compile(r"% confident.*\+1,500.50", re.DOTALL))
    check_fit(tab, "suggestion")
    press(tab, "a")
    expect(tab.locator("#outcome")).to_contain_text("The ledger has the fact")
    expect(tab.locator("main")).to_contain_text("9,003.00")


def test_with_no_file_its_printed_token_signs_in_and_with_no_tables_it_says_so(
    chromium, deployment
):
    console, url = launch(deployment)
    token = console.wait_for(lambda: re.search(r"Token: (\S+)\n", console.output()), "a token")[1]
    with chromium.new_page() as tab:
        tab.goto(url)
        tab.get_by_label("Token").fill(token)
        press(tab, "Enter")
        expect(tab.get_by_role("alert")).to_contain_text("agent-performance init")
        assert tab.goto(f"{url}/healthz").status == 200


def test_a_mistake_is_told_beside_its_field_and_a_decision_is_undone_by_keyboard(site, tab, deal):
    site.record(deal)
    paid = site.spoil(deal.paid(), **money("7,000"))
    url, conflict, _ = site.filed(paid, *(site.spoil(deal.but(amount=n)) for n in (1, 2)))
    assert site.launch_corrector(stop_at_end="true", correction_model="off").wait() == 0
    sign_in(tab, "Ann Lee")
    tab.goto(url)
    tab.keyboard.press("e")
    tab.keyboard.type("much")
    press(tab, "Enter")  # it checks the edit, although an Accept comes first on the page
    expect(tab.locator("label .mistake")).to_contain_text("Write an amount")
    check_fit(tab, "mistake")

    tab.get_by_label("Note").fill("asked the agency")
    tab.get_by_role("button", name="Accept").last.dblclick()
    expect(tab.locator("main")).to_contain_text("Created fact has another amount")
    check_fit(tab, "warning")
    press(tab, "y")
    expect(tab.locator("#outcome")).to_contain_text("The ledger has the fact")
    press(tab, "z")
    check_fit(tab, "undo")
    press(tab, "y")
    expect(tab.locator("#outcome")).to_contain_text("open again")
    assert site.deployment.row(deal).paid == 0

    pages = {"rivals": conflict, "search-cases": "/cases/search", "rules": "/cases/rules"}
    for name, page in (pages | {"filtered": "/history?q=asked"}).items():
        tab.goto(page)
        check_fit(tab, name)
    expect(tab.locator("main")).to_contain_text("note: asked the agency")
