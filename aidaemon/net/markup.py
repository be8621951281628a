"""Turns a web page into Markdown: what a reader would see, with the content first."""

import re
from contextlib import suppress
from urllib.parse import quote, urljoin

import turbohtml
from turbohtml import Comment, Element, Markdown, Text

from aidaemon.core.text import one_line

_UNSEEN = "script, style, template, svg, iframe, select, noembed, noframes, [hidden]"
_HIDING_STYLE = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_KEPT_ATTRIBUTES = {"alt", "start"}
# A model reads it, so escapes and images' addresses would only take up room.
_STYLE = Markdown(
    escaping=Markdown.Escaping("none", asterisks=False, underscores=False),
    images=Markdown.Images("alt"),
    tables=Markdown.Tables(cell_blocks="text"),
)


def html_text(html: str, url: str) -> str:
    page = turbohtml.parse(html)
    if base := page.select_one("base[href]"):
        url = _absolute(url, base.attr("href")) or url
    title = page.select_one("head > title")
    heading = one_line(title.text, 300) if title else ""
    # The content goes first, so that the menus don't push it out of the first part.
    if main := page.select_one("main, body [role=main]"):
        main.extract()
    parts = [_markdown(part, url) for part in (main, page.select_one("body")) if part]
    text = "\n\n---\n\n".join(filter(None, parts))
    return f"Title: {heading}\n\n{text}".rstrip() if heading else text


def _markdown(part: Element, url: str) -> str:
    for element in [part, *part.select("*")]:
        if element.matches(_UNSEEN) or _HIDING_STYLE.search(element.attr("style") or ""):
            element.clear()
            element.attrs.clear()
        href = element.attr("href") if element.matches("a:not(pre a)") else None
        if href and not href.startswith("#") and (link := _absolute(url, href)):
            # Set off like this, `provenance` can tell where it ends.
            element.append(Text(f" <{link}>"))
        # Tooltips are not seen either, and a table with spans would be left as HTML.
        for name in set(element.attrs) - _KEPT_ATTRIBUTES:
            del element.attrs[name]
    part.remove("li:empty")
    for table in part.select("table"):
        _even_out(table)
    # In what the library does leave as HTML, they would show.
    for comment in [node for node in part.descendants if isinstance(node, Comment)]:
        comment.extract()
    return part.to_markdown(_STYLE)


def _even_out(table: Element) -> None:
    """A Markdown table has rows of one length, and one line in a cell."""
    if table.select_one("table, pre, h1, h2, h3, h4"):
        table.tag = "div"  # It lays out the page.
        return
    widths = {row: len(row.select("td, th")) for row in table.select("tr")}
    widest = max(widths.values(), default=0)
    for row, width in widths.items():
        row.extend([Element("td") for _ in range(widest - width)])


def _absolute(base: str, href: str | None) -> str | None:
    with suppress(ValueError):
        url = urljoin(base, (href or "").strip())
        if url.startswith(("http://", "https://", "mailto:")):
            return quote(url, safe="%/:?#[]@!$&'()*+,;=")
    return None
