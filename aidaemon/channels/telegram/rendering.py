"""From Markdown to messages that fit: plain text, with entities for the formatting."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from aidaemon.core.channels import Chunk, Outgoing
from aidaemon.core.text import well_formed

Entity = dict[str, Any]

MAX_UNITS = 4096
# Telegram ignores any more than these.
MAX_ENTITIES = 100
_PHOTO_TYPES = ("image/jpeg", "image/png", "image/webp")
_MAX_PHOTO_BYTES = 10_000_000

# The converter drops what looks like HTML, as in List<int>, and takes "a || b || c" for a
# spoiler. So these pass through it as noncharacters, which no real text holds.
_FRAGILE = re.compile(r"(?<!\\)<(?!https?://)|\|\|")
_HIDE = str.maketrans("<|:", "\ufdd0\ufdd1\ufdd2")
_REVEAL = {hidden: shown for shown, hidden in _HIDE.items()}
# It also drops the definition of a link, whose use may be in another part of a long reply.
_DEFINITION = re.compile(r"^ {0,3}(\[[^\[\]\n]+\]):", re.MULTILINE)
# It indents each level of a list, and fills out each row of a table, so these grow quadratically.
_TOO_DEEP = re.compile(r"^(?:[ \t]*+(?:>|[-+*][ \t]|\d{1,9}[.)][ \t])){30}", re.MULTILINE)
_MOST_CELLS = 50_000
_MOST_GROWTH = 10
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_BLANK_LINES = re.compile(r"(?:[^\S\n]*\n)*")


def chunks_of(outgoing: Outgoing) -> list[Chunk]:
    chunks = render(outgoing.text)
    if outgoing.buttons:
        chunks = chunks or render("Choose:")
        keys = [{"text": key.label, "callback_data": key.command} for key in outgoing.buttons]
        rows = [keys[at : at + 3] for at in range(0, len(keys), 3)]
        chunks[-1]["markup"] = {"inline_keyboard": rows}
    for file in outgoing.files:
        photo = file.media_type in _PHOTO_TYPES and file.size <= _MAX_PHOTO_BYTES
        chunks.append({"path": file.path, "name": file.filename, "photo": photo})
    return chunks


def render(markdown: str) -> list[Chunk]:
    text, entities = _convert(well_formed(markdown))
    return list(_split(_as_units(text), entities))


def plain(chunk: Chunk) -> str:
    """For when Telegram rejects the formatting. The links follow, if there is room."""
    links = dict.fromkeys(entity["url"] for entity in chunk["entities"] if "url" in entity)
    text: str = chunk["text"]
    longer = "\n".join([text, *(link for link in links if link not in text)])
    return longer if len(_as_units(longer)) <= MAX_UNITS else text


def _convert(markdown: str) -> tuple[str, list[Entity]]:
    from telegramify_markdown import convert

    lines = markdown.splitlines() or [""]
    cells = len(lines) * max(line.count("|") for line in lines)
    if cells > _MOST_CELLS or _TOO_DEEP.search(markdown):
        return markdown, []
    hidden = _FRAGILE.sub(lambda match: match[0].translate(_HIDE), markdown)
    hidden = _DEFINITION.sub(
        lambda match: match[0] if markdown.count(match[1]) > 1 else match[0].translate(_HIDE),
        hidden,
    )
    text, found = convert(hidden, latex_escape=False)
    if not text.strip() or len(text) > _MOST_GROWTH * len(markdown) + MAX_UNITS:
        return markdown, []
    entities, quoted_to = [], 0
    for entity in sorted(found, key=lambda entity: (entity.offset, -entity.length)):
        if entity.type.endswith("blockquote"):
            # Quotes can't be nested.
            if entity.offset < quoted_to:
                continue
            quoted_to = entity.offset + entity.length
        if entity.url is not None:
            # A link to a file or an anchor would get the whole message rejected.
            if not entity.url.lower().startswith(("http://", "https://")):
                continue
            entity.url = entity.url.translate(_REVEAL)
        entities.append(entity.to_dict())
    return text.translate(_REVEAL), entities


def _as_units(text: str) -> str:
    """One character for each UTF-16 unit, so that indexes count as Telegram does."""

    def pair(match: re.Match[str]) -> str:
        high, low = divmod(ord(match[0]) - 0x10000, 0x400)
        return chr(0xD800 + high) + chr(0xDC00 + low)

    return _ASTRAL.sub(pair, text)


def _split(units: str, entities: list[Entity]) -> Iterator[Chunk]:
    """In one pass. The converter's own splitter is quadratic, and cuts through code blocks."""
    ahead, start = deque(entities), 0
    while start < len(units):
        start = blank.end() if (blank := _BLANK_LINES.match(units, start)) else start
        limit = min(start + MAX_UNITS, len(units))
        near: list[Entity] = []
        while ahead and ahead[0]["offset"] < limit:
            if len(near) >= MAX_ENTITIES and ahead[0]["offset"] > start:
                limit = ahead[0]["offset"]
            else:
                near.append(ahead.popleft())
        cut = _cut(units, start, limit, near)
        if text := units[start:cut].rstrip():
            yield {
                "text": text.encode("utf-16-le", "surrogatepass").decode("utf-16-le"),
                "entities": list(_clipped(near, start, start + len(text)))[:MAX_ENTITIES],
            }
        ahead.extendleft(entity for entity in reversed(near) if _end(entity) > cut)
        start = cut


def _cut(units: str, start: int, limit: int, entities: list[Entity]) -> int:
    if limit == len(units):
        return limit
    cut = limit - ("\udc00" <= units[limit] <= "\udfff")
    for gap in ("\n\n", "\n", " "):
        if (at := units.rfind(gap, (start + limit) // 2, limit)) >= 0:
            cut = at + len(gap)
            break
    for block in entities:
        if block["type"] == "pre" and block["offset"] < cut < _end(block):
            if _end(block) <= limit:
                return _end(block)
            if block["offset"] > start and block["length"] <= MAX_UNITS:
                return int(block["offset"])
    return cut


def _clipped(entities: list[Entity], start: int, end: int) -> Iterator[Entity]:
    for entity in entities:
        first, last = max(entity["offset"], start), min(_end(entity), end)
        if first < last:
            yield entity | {"offset": first - start, "length": last - first}


def _end(entity: Entity) -> int:
    return int(entity["offset"] + entity["length"])
