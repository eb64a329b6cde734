"""Under a path prefix, behind nginx with TLS, on two replicas."""

import re
from urllib.parse import urlsplit
from uuid import uuid4

from playwright.sync_api import expect

from tests.console.browser.tabs import open_tab, press, sign_in
from tests.console.nginx import ingress
from tests.console.site import TOKENS, Visitor, launch
from tests.support.events import ABSENT

PATHS = "[...document.querySelectorAll('[href],[src],[action],[formaction]')].map(each => each.href ?? each.src ?? new URL(each.getAttribute('action') ?? each.formAction, location).href)"  # noqa: E501


def crawl(tab, root):
    """Opens one page of each kind that links lead to, and returns the kinds."""
    kinds, waiting = set(), [f"{root}/"]
    while waiting:
        url = waiting.pop()
        assert url.startswith(f"{root}/"), url
        kind = re.sub(r"/[\da-f-]+(?=/|$)", "/*", urlsplit(url.removeprefix(root)).path)
        if kind not in kinds and "." not in kind and kind != "/sign-out":
            kinds.add(kind)
            assert tab.goto(url).status in (200, 405), url
            waiting += tab.evaluate(PATHS)
    return kinds


def test_no_page_and_no_decision_leaves_the_prefix_whichever_replica_answers(
    chromium, site, deal, tmp_path
):
    site.record(deal)
    [case] = site.filed(site.spoil(deal.but(accrual=uuid4(), amount=200), TenantId=ABSENT))
    second, url = launch(site.deployment, console_tokens=site.tokens)
    with ingress(tmp_path, site.url, url) as address:
        root = f"{address}/tools/performance"
        with open_tab(chromium, root) as tab:
            sign_in(tab, "Ann Lee", f"{root}/")
            cookies = {(each["path"], each["secure"]) for each in tab.context.cookies()}
            assert cookies == {("/tools/performance", True)}
            expect(tab.locator("[data-item]").first).to_be_visible()  # the leaderboard
            assert {"/agents/*", "/accruals/*", "/agencies/*", "/cases/*"} <= crawl(tab, root)

            tab.goto(root + case)
            tab.locator("[name=TenantId]").fill(str(deal.tenant))
            press(tab, "Enter")
            expect(tab.locator("main")).to_contain_text("+200.00")
            second.stop()
            press(tab, "y")
            expect(tab.locator("main")).to_contain_text("The ledger has the fact")
            tab.get_by_role("button", name="Sign out").click()
            expect(tab).to_have_url(f"{root}/sign-in")
    assert site.deployment.row(deal).won == 2


def test_a_configured_prefix_need_not_be_stripped(site, tmp_path):
    console, url = launch(
        site.deployment, console_tokens=site.tokens, console_path_prefix="/whole/"
    )
    with ingress(tmp_path, url) as address, Visitor(address) as rita:
        page = rita.submit(rita.get("/whole/history"), token=TOKENS["Rita"])
        assert page.url.path == "/whole/history"
        assert 'href="/whole/static/console.css"' in page.text
        for path in "/whole", "/whole/static/console.css", f"{url}/healthz":
            assert rita.get(path).status_code == 200
    console.stop()
