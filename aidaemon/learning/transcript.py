"""Turns as a drafting call may see them: the person's words and the steps, and no one else's."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from sqlite3 import Connection

from aidaemon.core.messages import ToolCall
from aidaemon.core.words import words
from aidaemon.learning.outcomes import correction, work
from aidaemon.store import runs, turns
from aidaemon.store.runs import Run

_MAX_STEPS = 15
_VALUE_CHARS = 300
_EARLIER_TURNS = 10
_COPIED_WORDS = 3
_KEY = re.compile(r"\w{1,24}")


def transcripts(path: Path, seqs: Sequence[int]) -> list[str]:
    """It blocks."""
    with runs.reading(path) as db:
        return ["\n".join(_lines(db, run)) for run in runs.numbered(db, seqs)]


def _lines(db: Connection, run: Run) -> Iterator[str]:
    yield f"Request: {run.request}"
    tainted = runs.follows_strangers_text(db, run.seq)
    returned = _plain(" ".join(runs.earlier_results(db, run.seq, _EARLIER_TURNS)))
    own, shown, taken = _plain(run.request), work(run)[:_MAX_STEPS], iter(run.steps)
    for message in turns.steps(db, run.seq):
        if message.role == "tool":
            tainted = tainted or bool(message.untrusted)
            returned += _plain(message.content)
        # The trace has one entry for each call, in order.
        for call, step in zip(message.tool_calls, taken, strict=False):
            if step.outcome == "ok" and step in shown:
                yield f"Step: {step.tool} {_arguments(call, own, returned, tainted)}"
    if said := correction(run):
        yield f"Correction: {said}"


def _arguments(call: ToolCall, own: str, returned: str, tainted: bool) -> str:
    """After a stranger's text, only the person's own words are sure to hold none of it."""
    kept = {}
    for key, value in (call.parsed_arguments() or {}).items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        plain = _plain(text)
        if not _KEY.fullmatch(key) or len(text) > _VALUE_CHARS:
            continue
        if plain in own or not (tainted or _copied(plain, returned)):
            kept[key] = value
    return json.dumps(kept, ensure_ascii=False)


def _copied(plain: str, returned: str) -> bool:
    said = plain.split()
    starts = range(max(len(said) - _COPIED_WORDS + 1, 1))
    return any(f" {' '.join(said[n : n + _COPIED_WORDS])} " in returned for n in starts)


def _plain(text: str) -> str:
    return f" {' '.join(words(text))} "
