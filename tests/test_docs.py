"""The manual's examples run, and its links lead somewhere.

Blocks that need CUDA run over the stand-in driver, which computes their results on the host. Those
that need torch run in tests/interop, and those that need cargo in tests/install. One that needs
CUDA and torch is only compiled.
"""

import re
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest

from tests.support import pages

WITH_EXAMPLES = [page for page in pages.PAGES if pages.blocks(page)]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=pages.name)
def test_the_examples_run(page, tmp_path):
    blocks = pages.blocks(page)
    assert all(block.needs <= {"cargo", "cuda", "torch"} for block in blocks)
    compile(pages.script(blocks), str(page), "exec")
    pages.run(page, tmp_path, having={"cuda"})


@pytest.mark.parametrize("page", pages.PAGES, ids=pages.name)
def test_relative_links_resolve(page):
    assert broken_links(page) == []


def test_a_failing_example_is_reported_at_its_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nx = 1\n```\n\n"
        "<!-- needs: torch -->\n```python\nx = 2\n```\n\n"
        "- item\n\n  ```python\n  def test_x():\n      assert x == 2\n  ```\n"
    )
    with pytest.raises(AssertionError, match=r'page\.py", line 14'):
        pages.run(page, tmp_path, having=set())
    pages.run(page, tmp_path, having={"torch"})


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `a.b` rule\n\n"
        "| [x](#the-ab-rule) | [x](page.md#rule) |\n|-|-|\n\n"
        "![x](no.svg) [x](https://example.com/no.md) `t[i](j)`\n"
    )
    assert broken_links(page) == ["page.md#rule", "no.svg"]


def broken_links(page):
    inline = [child for token in pages.tokens(page) for child in token.children or ()]
    links = filter(None, (token.attrGet("href") or token.attrGet("src") for token in inline))
    return [link for link in links if not resolves(urlsplit(link), page)]


def resolves(link, page):
    if link.scheme:
        return True
    target = page.parent / unquote(link.path) if link.path else page
    return target.exists() and (not link.fragment or link.fragment in anchors(target))


def anchors(page):
    """The names that GitHub gives to the page's headings."""
    return {
        re.sub(r"[^\w -]", "", text.content.lower()).replace(" ", "-")
        for opening, text in pairwise(pages.tokens(page))
        if opening.type == "heading_open"
    }
