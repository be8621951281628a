"""Separates what a model says to the user from the reasoning and markup in the same text."""

import re
from collections.abc import Iterator
from functools import cached_property

from aidaemon.core.events import Retrying, TextDelta
from aidaemon.core.text import well_formed
from aidaemon.llm.wire import Request
from aidaemon.llm.written_calls import MARKS

_BLOCKS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "[THINK]": "[/THINK]",
    "<|channel|>analysis": "<|end|>",
}
_CLOSING = "</think>"
# Reasoning often speaks of a fence, which opens none unless it starts a line.
_CLOSING_OR_CODE = re.compile(r"(?ms)^[ >]*+(`{3,}+|~{3,}+).*?(?:\1|\Z)|`[^`\n]*+`|</?think>")
_QUOTED = re.compile(r"""(["'\u201c\u2018(\[*_]|\n {4,})\Z""")
_MID_SENTENCE = re.compile(r"[^\s.!?] +\Z")
_FINAL = re.compile(r"(<\|start\|>assistant)?<\|channel\|>final<\|message\|>")
_MAY_BE_BARE_CALL = re.compile(r"(\[\s*)?\{|\[\s*\Z|\[[\w-]{1,64}(\(|\Z)")
_LONGEST_MARK = max(map(len, (*MARKS, *_BLOCKS)))
_MAX_TAGS_WEIGHED = 100


class Reading:
    """One answer. Text that may turn out not to be for the user is held until that is clear."""

    def __init__(self, thinks_unmarked: bool, request: Request) -> None:
        # Its template opens the block, so its reasoning has only a closing tag.
        self.thinks_unmarked = thinks_unmarked
        self._messages = request.messages
        self._has_tools = has_tools = bool(request.tools)
        self._marks = (_CLOSING, *MARKS) if has_tools else (_CLOSING, "<|start|>", "<|channel|>")
        self._text = self._half = self._shown = ""
        # Where the answer starts, and how far it has been shown.
        self._start: int | None = None
        self._end = 0
        self._held = False
        self._tags = 0

    def add(self, text: str) -> Iterator[TextDelta | Retrying]:
        text = self._half + text
        # JSON gives an emoji as two halves, and a chunk may end between them.
        self._half = text[-1:] if "\ud800" <= text[-1:] <= "\udbff" else ""
        self._text += well_formed(text.removesuffix(self._half))
        if self._start is None:
            yield from self._find_start(len(text))
        if self._start is not None or not (self.thinks_unmarked or _may_open(self._text)):
            yield from self._show_more()

    def said(self, whole: str) -> str:
        """The whole text without its reasoning."""
        text = well_formed(whole)
        text = text[self._thought_end(text) or 0 :].strip()
        final = _FINAL.match(text)
        return text[final.end() :].removesuffix("<|return|>").strip() if final else text

    def finish(self, said: str) -> Iterator[TextDelta | Retrying]:
        """What makes the stream add up to this."""
        if not said.startswith(self._shown):
            yield self._void()
        if rest := said[len(self._shown) :]:
            yield TextDelta(rest)

    def _find_start(self, new: int) -> Iterator[Retrying]:
        """Looks only when a tag has just come, since reasoning is long and comes token by token."""
        recent = self._text[-new - _LONGEST_MARK :]
        if self._tags >= _MAX_TAGS_WEIGHED or not any(tag in recent for tag in _BLOCKS.values()):
            return
        self._tags += 1
        # What follows a tag tells whether it is only talked about.
        if (end := self._thought_end(self._text)) and self._text[end:].strip():
            self._start = self._end = end
            self._held = False
            if self._shown:
                yield self._void()

    def _thought_end(self, text: str) -> int | None:
        opening = text.lstrip()[:_LONGEST_MARK]
        for opener, closing in _BLOCKS.items():
            if opening.startswith(opener) and not (
                opening.startswith(f"{opener} ") and self._tags_are_the_topic
            ):
                return len(text) - len(text.partition(closing)[2])
        if _CLOSING not in text or (not self.thinks_unmarked and self._tags_are_the_topic):
            return None
        for tag in _CLOSING_OR_CODE.finditer(text):
            if tag[0] == "<think>":
                break
            if tag[0] == _CLOSING and not _talked_about(text, tag):
                self.thinks_unmarked = self.thinks_unmarked or bool(text[tag.end() :].strip())
                return tag.end()
        return None

    @cached_property
    def _tags_are_the_topic(self) -> bool:
        """Then one in the answer may well be quoted, and to lose text is worse than to show it."""
        given = (m.content for m in self._messages if m.role in ("user", "tool"))
        return any(tag in text for text in given for pair in _BLOCKS.items() for tag in pair)

    def _show_more(self) -> Iterator[TextDelta]:
        if self._held:
            return
        new = self._text[self._end :]
        if not self._shown:
            new = new.lstrip()
            self._end = len(self._text) - len(new)
            if self._has_tools and _MAY_BE_BARE_CALL.match(new):
                return
        marked = [at for mark in self._marks if (at := new.find(mark)) >= 0]
        self._held = bool(marked)
        begun = (
            at
            for at in range(max(len(new) - _LONGEST_MARK, 0), len(new))
            if new[at] in "<[" and any(mark.startswith(new[at:]) for mark in self._marks)
        )
        if safe := new[: min(marked) if marked else next(begun, None)].rstrip():
            self._end += len(safe)
            self._shown += safe
            yield TextDelta(safe)

    def _void(self) -> Retrying:
        self._shown = ""
        return Retrying("Took back text that turned out not to be the answer.")


def _may_open(text: str) -> bool:
    start = text[:200].lstrip()
    return any(tag.startswith(start) or start.startswith(tag) for tag in _BLOCKS)


def _talked_about(text: str, tag: re.Match[str]) -> bool:
    before, after = text[max(tag.start() - 200, 0) : tag.start()], text[tag.end() : tag.end() + 2]
    if after == "\n\n" and not before.endswith("    "):
        return False
    # In a stream, the end of a code span may be yet to come.
    in_code = before.rpartition("\n")[2].count("`") % 2
    is_subject = not before.strip() and after[:1] == " "
    return bool(in_code or is_subject or _QUOTED.search(before) or _MID_SENTENCE.search(before))
