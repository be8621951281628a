"""Turns HTML into text that keeps its headings, lists, tables, code and links."""

import re
from contextlib import suppress
from urllib.parse import quote, urljoin

from selectolax.lexbor import LexborHTMLParser, LexborNode

from aidaemon.core.text import fenced, one_line

_UNSEEN = {"script", "style", "template", "svg", "iframe", "select", "noembed", "noframes"}
_HIDING_STYLE = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_PARAGRAPHS = ("p", "ul", "ol", "dl", "table", "blockquote", "section", "article", "figure", "hr")
_LINES = ("div", "tr", "dt", "dd", "nav", "header", "footer", "aside", "summary", "caption", "form")
# For each tag: the line breaks around it, and the mark before it.
_LAYOUT = {
    **dict.fromkeys(_PARAGRAPHS, (2, "")),
    **dict.fromkeys((*_LINES, "br"), (1, "")),
    **{f"h{level}": (2, "#" * level + " ") for level in range(1, 7)},
    "li": (1, "- "),
}


def html_text(html: str, url: str) -> str:
    page = LexborHTMLParser(html)
    if base := page.css_first("base[href]"):
        url = _absolute(url, base.attributes["href"]) or url
    title = page.css_first("head > title")
    heading = one_line(title.text(), 300) if title else ""
    parts = []
    # The content goes first, so that the menus don't push it out of the first part.
    if main := page.css_first("main, body [role=main]"):
        parts.append(_render(main, url))
        main.decompose()
    if page.body:
        parts.append(_render(page.body, url))
    text = "\n\n---\n\n".join(filter(None, parts))
    return f"Title: {heading}\n\n{text}".rstrip() if heading else text


class _Writer:
    """Holds back breaks and marks until there is text, so that empty elements leave nothing."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self._breaks = 0
        self._mark = ""
        self._space = False

    def block(self, breaks: int, mark: str | None = None) -> None:
        """With no mark, the one that waits is kept, as for a paragraph in a list item."""
        self._breaks = max(self._breaks, breaks)
        self._mark = self._mark if mark is None else mark

    def words(self, text: str) -> None:
        self._space |= text[:1].isspace()
        if line := one_line(text):
            self.exactly(line)
            self._space = text[-1].isspace()

    def exactly(self, text: str) -> None:
        gap = "\n" * self._breaks or " " * self._space
        self.parts.append((gap if self.parts else "") + self._mark + text)
        self._breaks, self._mark, self._space = 0, "", False


def _render(root: LexborNode, url: str) -> str:
    out = _Writer()
    # A stack, because pages nest deeper than Python recurses.
    stack = [(root, False)]
    while stack:
        node, leaving = stack.pop()
        breaks, mark = _LAYOUT.get(node.tag or "", (0, ""))
        if leaving:
            href = node.attributes.get("href") if node.tag == "a" else None
            if href and not href.startswith("#") and (link := _absolute(url, href)):
                out.words(f" <{link}>")
            out.block(breaks, "" if mark else None)
        elif node.is_text_node:
            out.words(node.text_content or "")
        elif node.is_element_node and not _is_hidden(node):
            out.block(breaks, mark or None)
            if node.tag == "pre":
                out.block(2)
                out.exactly(fenced(node.text().strip("\n")))
                out.block(2)
                continue
            if node.tag in ("td", "th"):
                out.words(" | ")
            elif node.tag == "img" and (alt := node.attributes.get("alt")):
                out.words(f" {alt} ")
            stack.append((node, True))
            stack += [(child, False) for child in reversed(list(node.iter(include_text=True)))]
    return "".join(out.parts)


def _is_hidden(node: LexborNode) -> bool:
    attributes = node.attributes
    styled = _HIDING_STYLE.search(attributes.get("style") or "")
    return node.tag in _UNSEEN or "hidden" in attributes or bool(styled)


def _absolute(base: str, href: str | None) -> str | None:
    with suppress(ValueError):
        url = urljoin(base, (href or "").strip())
        if url.startswith(("http://", "https://", "mailto:")):
            return quote(url, safe="%/:?#[]@!$&'()*+,;=")
    return None
