"""Cuts Markdown into pieces that each make sense alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# A longer line is not worth repeating in every piece.
_MAX_FRAME_CHARS = 1000
_FENCE = re.compile(r"([ \t]*)(`{3,}(?=[^`]*$)|~{3,})")
_RULE = re.compile(r"(?=.*\|)(?=.*-)[ \t|:-]+\n?")
_LINE = re.compile(r"[^\n]*\n")


@dataclass(frozen=True)
class _Block:
    """If `body` has to be cut, each part gets the head and the tail."""

    body: str
    head: str = ""
    tail: str = ""

    @property
    def text(self) -> str:
        return self.head + self.body + self.tail

    @property
    def is_table(self) -> bool:
        return bool(self.head and not self.tail)


def split(markdown: str, limit: int) -> list[str]:
    """No piece is over `limit`, which is 5,000 or more, or has more than one table."""
    pieces, has_table = [""], False
    for block in _blocks(markdown):
        for part in _parts(block, limit):
            if _size(pieces[-1]) + _size(part) > limit or (has_table and block.is_table):
                pieces.append("")
                has_table = False
            pieces[-1] += part
            has_table |= block.is_table
    return [piece.strip("\n") for piece in pieces if piece.strip()]


def with_tables_as_code(markdown: str) -> str:
    blocks = _blocks(markdown)
    return "".join(f"```\n{b.text}```\n" if b.is_table else b.text for b in blocks).strip("\n")


def _size(text: str) -> int:
    """In UTF-16 units, the larger of the two ways in which Slack might count."""
    return len(text.encode("utf-16-le")) // 2


def _blocks(markdown: str) -> Iterator[_Block]:
    lines, at = _LINE.findall(markdown + "\n"), 0
    while at < len(lines):
        line, end = lines[at], at + 1
        rule = "".join(lines[end : end + 1])
        if len(line) <= _MAX_FRAME_CHARS and (fence := _FENCE.match(line)):
            # One that is indented further is part of the code.
            closing = re.compile(rf"[ \t]{{0,{len(fence[1]) + 3}}}{fence[2]}+\s*")
            while end < len(lines) and not closing.fullmatch(lines[end]):
                end += 1
            yield _Block("".join(lines[at + 1 : end]), line, fence[0] + "\n")
            end += 1
        elif "|" in line and len(line + rule) <= _MAX_FRAME_CHARS and _RULE.fullmatch(rule):
            while end < len(lines) and "|" in lines[end] and not _FENCE.match(lines[end]):
                end += 1
            yield _Block("".join(lines[at + 2 : end]), line + rule)
        else:
            yield _Block(line)
        at = end


def _parts(block: _Block, limit: int) -> Iterator[str]:
    room, body = limit - _size(block.head + block.tail), block.body
    while _size(body[: room + 1]) > room:
        # One is kept for the line's end.
        most = body[:room].encode("utf-16-le")[: 2 * (room - 1)].decode("utf-16-le", "ignore")
        cut = most.rfind("\n") + 1 or most.rfind(" ", len(most) // 2) + 1 or len(most)
        yield block.head + body[:cut].removesuffix("\n") + "\n" + block.tail
        body = body[cut:]
    yield block.head + body + block.tail
