"""Compares two texts by what they say, and shows the parts that differ."""

import hashlib
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from os.path import commonprefix

from aidaemon.core.text import clip

MAX_CHANGE_CHARS = 6000
_CONTEXT_LINES = 2
_CONTEXT_CHARS = 200
_MAX_PLACES = 20
_LEGEND = "Lines with - are as it was before, and lines with + as it is now."
# Links' addresses, which often hold a nonce, and what Markdown puts in place of tags.
_MARKUP = re.compile(
    r" <(?:https?|mailto):[^\s>]*+>|^[\s>]*+(?:#++|[-+]) |^[-|: ]{3,}$|[*`|]|^>++", re.MULTILINE
)


def digest(text: str, is_page: bool) -> str:
    said = "".join(_key(line, is_page) for line in text.splitlines()) if is_page else text.strip()
    return hashlib.sha256(said.encode()).hexdigest()


def changes(before: str, after: str, is_page: bool) -> str:
    old, new = (
        [line for line in text.splitlines() if _key(line, is_page)] for text in (before, after)
    )
    old_keys, new_keys = ([_key(line, is_page) for line in lines] for lines in (old, new))
    matcher = SequenceMatcher(None, old_keys, new_keys)
    places = [opcode[1:] for opcode in matcher.get_opcodes() if opcode[0] != "equal"]
    if not places:
        return "It changed, but only in its spacing or in a part too far down to be kept."
    # Each gets a share, so that one long change hides neither the rest nor its own new side.
    share = MAX_CHANGE_CHARS // min(len(places), _MAX_PLACES)
    shown = ["\n".join(_place(old, new, place, share)) for place in places[:_MAX_PLACES]]
    more = len(places) - len(shown)
    return "\n\n".join([_LEGEND, *shown, *([f"[And {more:,} more places.]"] if more else [])])


def _key(line: str, is_page: bool) -> str:
    return "".join(_MARKUP.sub("", line).split()) if is_page else line.rstrip()


def _place(old: list[str], new: list[str], place: tuple[int, ...], share: int) -> Iterator[str]:
    old_start, old_end, start, end = place
    gone, come = "\n".join(old[old_start:old_end]), "\n".join(new[start:end])
    # In a long paragraph, the words that differ would otherwise be cut out.
    reach = min(_CONTEXT_CHARS, share // 10)
    head = max(len(commonprefix([gone, come])) - reach, 0)  # noqa: RUF071
    tail = max(len(commonprefix([gone[head:][::-1], come[head:][::-1]])) - reach, 0)  # noqa: RUF071
    above = "\n".join(new[max(start - _CONTEXT_LINES, 0) : start])[-reach * 2 :]
    yield from (f"  {line}" for line in above.splitlines())
    for sign, side in (("-", gone), ("+", come)):
        part = "…" * bool(head) + side[head : len(side) - tail] + "…" * bool(tail)
        room = share * (3 if gone and come else 6) // 10
        yield from (f"{sign} {line}" for line in clip(part, room).splitlines())
    below = "\n".join(new[end : end + _CONTEXT_LINES])[: reach * 2]
    yield from (f"  {line}" for line in below.splitlines())
