"""Every link to a file or heading of this repository leads somewhere."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]

parse = MarkdownIt().enable("table").parse


def links(page):
    inline = [child for token in parse(page.read_text()) for child in token.children or ()]
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in inline]
    return [target for target in targets if target and not urlsplit(target).scheme]


def anchors(page):
    tokens = parse(page.read_text())
    headings = [tokens[at + 1] for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", each.content.lower()).replace(" ", "-") for each in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_and_anchor_resolves(page):
    assert [link for link in links(page) if not resolves(link, page)] == []


def test_every_page_that_an_alert_a_manifest_or_a_message_names_exists():
    files = [ROOT / "compose.yaml", *ROOT.glob("k8s/**/*.*"), *ROOT.glob("dataflow/**/*.py")]
    named = {
        link
        for file in files
        for link in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text())
    }
    assert named
    assert [link for link in named if not resolves(link, ROOT / "README.md")] == []
