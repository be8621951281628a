"""Reads what a check brought, and compares it with the baseline. It runs in a child process.

Errors quote nothing of the document, since they are told unmarked.
"""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Literal

from aidaemon.core.child_main import limit
from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import counted, well_formed
from aidaemon.features.schedules.watches import differences, feeds
from aidaemon.features.schedules.watches.differences import MAX_CHANGE_CHARS
from aidaemon.net.extract import extract, is_html

Kind = Literal["page", "text", "json", "feed", "output"]

MAX_KEPT_CHARS = 300_000
_MAX_KEPT_ENTRIES = 5000
_MEMORY_BYTES = 2**30
_CPU_SECS = 60
# Some servers send their error pages with a status of 200.
_ERROR_PAGE_CHARS = 1500
_ERROR_TITLE = re.compile(
    r"(?:Title:|#+) (?:(?:error )?[45]\d\d\W*)?(?:(?:page )?not found|forbidden|access denied"
    r"|bad gateway|gateway time-?out|internal server error|service (?:temporarily )?unavailable"
    r"|too many requests|just a moment|attention required|(?:under|down for) maintenance)\b",
    re.IGNORECASE,
)
_STRUCTURED = ("feed", "json")
_NOUNS = {"page": "a page", "feed": "a feed", "json": "JSON", "text": "plain text"}


@dataclass(frozen=True)
class Sight:
    kind: Kind
    # The text, or for a feed a hash of each entry's id.
    seen: str
    digest: str = ""
    # How it differs from the sight before. Empty if it doesn't.
    change: str = ""


def read_download(body: bytes, content_type: str, url: str, last: Sight | None) -> Sight:
    limit(_MEMORY_BYTES, _CPU_SECS)
    kind, content = _content(body, content_type, url)
    if last and last.kind != kind and (last.kind in _STRUCTURED or kind not in _STRUCTURED):
        raise InvalidInput(
            f"The answer is no longer {_NOUNS[last.kind]}, so it may be an error page."
        )
    if isinstance(content, list):
        return _new_entries(content, last)
    if not content.strip():
        raise InvalidInput("The page has no text. It may need JavaScript.")
    if kind == "page" and len(content) < _ERROR_PAGE_CHARS and _ERROR_TITLE.match(content):
        raise InvalidInput("The server answered with an error page.")
    return _compared(kind, content, last)


def read_output(text: str, last: Sight | None) -> Sight:
    limit(_MEMORY_BYTES, _CPU_SECS)
    return _compared("output", text, last)


def _content(body: bytes, content_type: str, url: str) -> tuple[Kind, str | list[feeds.Entry]]:
    if feeds.is_xml_feed(body):
        text = extract(body, f"text/xml;{content_type.partition(';')[2]}", url)
        return "feed", feeds.xml_entries(text, url)
    text = extract(body, content_type, url)
    if is_html(body, content_type):
        return "page", text
    try:
        document = json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        document = None
    if document is None:
        return "text", text
    if (entries := feeds.json_entries(document, url)) is not None:
        return "feed", entries
    # A value to a line, so that a change is small. The order of keys means nothing.
    return "json", json.dumps(document, indent=1, sort_keys=True, ensure_ascii=False)


def _compared(kind: Kind, text: str, last: Sight | None) -> Sight:
    text, is_page = well_formed(text), kind == "page"
    seen, digest = text[:MAX_KEPT_CHARS], differences.digest(text, is_page)
    if last is None or last.digest == digest:
        return Sight(kind, seen, digest)
    return Sight(kind, seen, digest, differences.changes(last.seen, seen, is_page))


def _new_entries(entries: list[feeds.Entry], last: Sight | None) -> Sight:
    now = {hashlib.sha256(ascii(e.id).encode()).hexdigest()[:16]: e.text for e in entries}
    if last is None or last.kind != "feed":
        return Sight("feed", " ".join(now))
    known = dict.fromkeys(last.seen.split())
    new = [text for key, text in now.items() if key not in known]
    # Those that have dropped off are remembered, since one may come back.
    gone = [key for key in known if key not in now][:_MAX_KEPT_ENTRIES]
    return Sight("feed", " ".join([*now, *gone]), change=_listed(new) if new else "")


def _listed(new: list[str]) -> str:
    if sum(map(len, new)) > MAX_CHANGE_CHARS:
        new = [text.partition("\n")[0] for text in new]
    lines, room = [f"The feed has {counted(len(new), 'new item')}."], MAX_CHANGE_CHARS
    for shown, text in enumerate(new):
        if (room := room - len(text) - 3) < 0:
            lines.append(f"[And {len(new) - shown:,} more.]")
            break
        lines.append(f"+ {text}")
    return well_formed("\n".join(lines))
