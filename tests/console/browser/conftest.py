import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.console.browser.tabs import open_tab


@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium") or pytest.fail("Install Chromium: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def tab(chromium, site):
    with open_tab(chromium, site.url) as tab:
        yield tab
