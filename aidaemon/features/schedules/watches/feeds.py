"""Finds the entries of an RSS, Atom or JSON feed."""

import html
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin
from xml.etree import ElementTree

from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import one_line

_SUMMARY_CHARS = 400
_ROOT = re.compile(
    rb"[^<]{0,8}\s*+(?:<[?!](?:--.*?--|[^>]*+)>\s*+)*+<(?:\w+:)?(?:rss|feed|RDF)[\s>]", re.DOTALL
)
# Many feeds have HTML's entities, or a bare &, which XML doesn't allow.
_STRAY = re.compile(
    r"(<!\[CDATA\[.*?\]\]>)|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)", re.DOTALL
)
_TAG = re.compile(r"<[^<>]*+>")


@dataclass(frozen=True)
class Entry:
    id: str
    text: str


def is_xml_feed(body: bytes) -> bool:
    """By content, since servers label feeds as anything."""
    return bool(_ROOT.match(body[:8192].replace(b"\0", b"")))


def xml_entries(text: str, url: str) -> list[Entry]:
    mended = _STRAY.sub(lambda found: found[1] or "&amp;", text.strip())
    try:
        root = ElementTree.fromstring(mended)
    except ElementTree.ParseError:
        raise InvalidInput("The feed is cut off, or is not valid XML.") from None
    return [_from_xml(one, url) for one in root.iter() if _name(one) in ("item", "entry")]


def json_entries(document: Any, url: str) -> list[Entry] | None:
    """None if it is no JSON Feed."""
    if not (isinstance(document, dict) and "jsonfeed.org" in str(document.get("version"))):
        return None
    items = document.get("items")
    entries = []
    for item in items if isinstance(items, list) else ():
        given = (
            {key: str(value) for key, value in item.items() if value}
            if isinstance(item, dict)
            else {}
        )
        summary = _first(given, "summary", "content_text", "content_html")
        entries.append(_entry(given, given.get("url", ""), summary, url))
    return entries


def _from_xml(entry: ElementTree.Element, url: str) -> Entry:
    given: dict[str, str] = {}
    for child in entry:
        if child.get("rel", "alternate") == "alternate":
            text = child.get("href") or "".join(child.itertext()).strip()
            given[_name(child)] = given.get(_name(child)) or text
    summary = _first(given, "description", "summary", "content", "encoded")
    return _entry(given, given.get("link", ""), summary, url)


def _entry(given: dict[str, str], link: str, summary: str, url: str) -> Entry:
    title, summary = _plain(given.get("title", "")), _plain(summary)
    try:
        whole = link and urljoin(url, link)
    except ValueError:
        whole = ""
    heading = " ".join(filter(None, [title, whole and f"<{one_line(whole, 1000)}>"]))
    # Without an id, a link alone would not do: some feeds give every entry the same one.
    key = _first(given, "guid", "id") or f"{link} {title or summary}"
    return Entry(key, "\n  ".join(filter(None, [heading, summary])))


def _first(given: dict[str, str], *names: str) -> str:
    return next(filter(None, map(given.get, names)), "")


def _plain(markup: str) -> str:
    return one_line(html.unescape(_TAG.sub(" ", markup)), _SUMMARY_CHARS)


def _name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]
