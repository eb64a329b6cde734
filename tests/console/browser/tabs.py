"""A person at a tab of Chromium."""

from contextlib import contextmanager

from playwright.sync_api import expect

from tests.console.site import TOKENS
from tests.support.waiting import PATIENCE_SECONDS

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@contextmanager
def open_tab(chromium, root):
    """No page may load from outside `root`, break the content policy or throw."""
    faults = []
    with chromium.new_context(base_url=root, ignore_https_errors=True) as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        context.on("request", lambda r: r.url.startswith(root) or faults.append(r.url))
        context.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
        context.on("weberror", lambda error: faults.append(error.error))
        yield context.new_page()
    assert faults == []


def sign_in(tab, name, url="/"):
    tab.goto(url)
    tab.get_by_label("Token").fill(TOKENS[name])
    press(tab, "Enter")
    expect(tab.locator(".who")).to_contain_text(name)


def press(tab, key):
    """A key that leads to another page."""
    with tab.expect_navigation():
        tab.keyboard.press(key)
