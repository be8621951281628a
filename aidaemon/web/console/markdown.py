"""Markdown from a model, a skill or a tool, as HTML that runs nothing and loads nothing."""

from collections.abc import Iterator
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from markupsafe import Markup

_PAGE_HEADINGS = 2
_CACHED_CHARS = 20_000


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """A relative link would lead into the console itself."""
        return url.lower().startswith(("http://", "https://", "mailto:"))


def _tame(state: StateCore) -> None:
    for token in state.tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + _PAGE_HEADINGS, 6)}"
        elif token.type == "table_open":
            # It may scroll, and so must be within reach of the keyboard.
            token.attrSet("tabindex", "0")
        elif style := token.attrs.pop("style", None):
            # The content security policy allows no inline style.
            token.attrSet("class", str(style).removeprefix("text-align:"))
        if token.children:
            token.children = list(_without_images(token.children))
            for child in token.children:
                if child.type == "link_open":
                    child.attrs |= {"target": "_blank", "rel": "noopener noreferrer"}


def _without_images(tokens: list[Token]) -> Iterator[Token]:
    """Fetching an image would tell its host whatever the model put in the address."""
    links = 0
    for token in tokens:
        if token.tag == "a":
            links += token.nesting
        if token.type != "image":
            yield token
            continue
        source = token.attrs["src"]
        label = Token("text", "", 0, content=f"Image: {token.content or source}")
        # A browser ends a link where another begins, which would leave the outer one empty.
        if links or not source:
            yield label
        else:
            yield Token("link_open", "a", 1, attrs={"href": source})
            yield from (label, Token("link_close", "a", -1))


_PARSER = _Parser("js-default", {"html": False, "breaks": True})
_PARSER.core.ruler.push("tame", _tame)


def render(text: str) -> Markup:
    return Markup(_PARSER.render(text))


_remembered = lru_cache(maxsize=256)(render)


def markdown(text: str) -> Markup:
    """A conversation is rendered whole at each change, and most of it is as it was."""
    return _remembered(text) if len(text) < _CACHED_CHARS else render(text)
