"""Every relative link in the Markdown files leads to a file, and to a heading in it."""

import re

import pytest

from support.plugin import PROJECT

MANUAL = sorted(PROJECT.glob("docs/*.md"))


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def links(page):
    found = (each.partition("#") for each in re.findall(r"\]\(([^):]+)\)", prose(page)))
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, _, anchor in found]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", [*sorted(PROJECT.glob("*.md")), *MANUAL], ids=lambda it: it.name)
def test_links_resolve(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_names_every_page():
    assert {path for path, _ in links(PROJECT / "README.md")} >= set(MANUAL)
