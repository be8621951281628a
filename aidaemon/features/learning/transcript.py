"""Turns as a drafting call may see them: the person's words and the steps, and no one else's."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from sqlite3 import Connection

from aidaemon.core.messages import ToolCall
from aidaemon.core.words import words
from aidaemon.features.learning.outcomes import correction, work
from aidaemon.features.learning.store import runs
from aidaemon.features.learning.store.runs import Run
from aidaemon.store import turns

_MAX_STEPS = 15
_VALUE_CHARS = 300
_EARLIER_TURNS = 10
_COPIED_WORDS = 3
_KEY = re.compile(r"\w{1,24}")


def transcripts(path: Path, seqs: Sequence[int]) -> list[str]:
    """It blocks."""
    given: set[str] = set()
    with runs.reading(path) as db:
        return ["\n".join(_lines(db, run, given)) for run in runs.numbered(db, seqs)]


def _lines(db: Connection, run: Run, given: set[str]) -> Iterator[str]:
    yield f"Request: {run.request}"
    tainted = runs.follows_strangers_text(db, run.seq)
    returned = _plain(" ".join(runs.earlier_results(db, run.seq, _EARLIER_TURNS)))
    shown, taken = work(run)[:_MAX_STEPS], iter(run.steps)
    for message in turns.steps(db, run.seq):
        if message.role == "tool":
            tainted = tainted or bool(message.untrusted)
            returned += _plain(message.content)
        # The trace has one entry for each call, in order.
        for call, step in zip(message.tool_calls, taken, strict=False):
            if step.outcome == "ok" and step in shown:
                kept = (
                    _own_words(call, run.request)
                    if tainted
                    else _not_returned(call, run.request, returned, given)
                )
                yield f"Step: {step.tool} {json.dumps(kept, ensure_ascii=False)}"
    if said := correction(run):
        yield f"Correction: {said}"


def _own_words(call: ToolCall, request: str) -> list[str]:
    """After a stranger's text, even an argument's name or an unseen character may be theirs."""
    return [text for _, _, text in _arguments(call) if text.casefold() in request.casefold()]


def _not_returned(
    call: ToolCall, request: str, returned: str, given: set[str]
) -> dict[str, object]:
    """`given` gathers the values shown so far: a tool that echoes one is not its source."""
    kept, own = {}, _plain(request)
    for key, value, text in _arguments(call):
        if text in given or _plain(text) in own or not _copied(_plain(text), returned):
            kept[key] = value
            given.add(text)
    return kept


def _arguments(call: ToolCall) -> Iterator[tuple[str, object, str]]:
    for key, value in (call.parsed_arguments() or {}).items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if _KEY.fullmatch(key) and len(text) <= _VALUE_CHARS:
            yield key, value, text


def _copied(plain: str, returned: str) -> bool:
    said = plain.split()
    starts = range(max(len(said) - _COPIED_WORDS + 1, 1))
    return any(f" {' '.join(said[n : n + _COPIED_WORDS])} " in returned for n in starts)


def _plain(text: str) -> str:
    return f" {' '.join(words(text))} "
