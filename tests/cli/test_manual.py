"""Checks that every relative link in the Markdown files leads to an existing file and heading."""

import re
from collections import Counter

import pytest
from harness import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


def without_code_blocks(page):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text())


def relative_links(page):
    text = re.sub(r"`[^`\n]*`", "", without_code_blocks(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", text) if not re.match(r"\w+:", link)]


def anchors(page):
    """The anchors that GitHub generates for the headings. Repeated ones get -1, -2 and so on."""
    counts = Counter(
        re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-")
        for heading in re.findall(r"(?m)^#+ (.*)$", without_code_blocks(page))
    )
    return {f"{anchor}-{index}" if index else anchor
            for anchor, count in counts.items() for index in range(count)}


def target_of(page, link):
    path = link.partition("#")[0]
    return (page.parent / path).resolve() if path else page


def resolves(page, link):
    target, anchor = target_of(page, link), link.partition("#")[2]
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    assert [link for link in relative_links(page) if not resolves(page, link)] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {target_of(index, link) for link in relative_links(index)}
    assert {page.resolve() for page in index.parent.rglob("*.md") if page != index} <= listed
