"""Drops old records of how turns went. What people said, and the replies, stay."""

import json
from contextlib import suppress
from sqlite3 import Connection
from typing import Literal, NamedTuple

from aidaemon.config.schema import RetentionSettings
from aidaemon.core.clock import DAY, Clock
from aidaemon.core.errors import StorageError
from aidaemon.store import notes, tables
from aidaemon.store.database import Database

# Rows looked at in one transaction, which a message may have to wait for.
BATCH = 200

_SURE_CLOCK = "sure-clock"
# All turns up to this one are old, and have been pruned.
_PRUNED_TURNS = "pruned-turns"
_TRIAL_SECS = 7 * DAY


class _Rule(NamedTuple):
    table: str
    change: str
    where: str
    setting: Literal["trace_days", "usage_days"] = "trace_days"


# These bring their own history, or none, so their stored turns are never sent to a model.
_THROW_AWAY = "channel IN ('ask', 'completions')"
# Open and waiting turns have no finished_at, so no rule reaches them.
_OF_OLD_TURN = "EXISTS (SELECT 1 FROM turns WHERE seq = turn_seq AND finished_at < :before)"
_OUT_OF_CONTEXT = f"""EXISTS (
    SELECT 1 FROM turns JOIN conversations c ON c.id = conversation_id
    WHERE seq = turn_seq AND finished_at < :before AND (seq <= history_after OR {_THROW_AWAY}))"""
_UNTRUSTED = "json_extract(message, '$.untrusted')"

_RULES = (
    _Rule(
        "turns",
        # History and the skills' statistics go by the ending.
        "UPDATE turns SET trace ="
        " json_object('ending', json_extract(trace, '$.ending'), 'dropped', json('true'),"
        " 'work', json_extract(trace, '$.work'),"
        " 'mark', coalesce(json_extract(trace, '$.mark'), ''))",
        "kind = 'chat' AND finished_at < :before AND json_extract(trace, '$.dropped') IS NULL",
    ),
    _Rule(
        "turns",
        "UPDATE turns SET details = json_set(details, '$.quote.text', '')",
        # What came with it, such as a webhook's body. No person said that.
        "finished_at < :before AND unattended AND json_extract(details, '$.quote.text') != ''",
    ),
    # Learning needs to know where a stranger's text came in, and where /new put an end to it.
    _Rule(
        "turns",
        "DELETE FROM turns",
        "kind != 'chat' AND finished_at < :before AND lower(substr(text, 2)) != 'new'",
    ),
    _Rule(
        "steps",
        "UPDATE steps SET message = json_set(message, '$.content', '')",
        f"{_UNTRUSTED} != '' AND json_extract(message, '$.content') != '' AND {_OUT_OF_CONTEXT}",
    ),
    _Rule("steps", "DELETE FROM steps", f"{_OUT_OF_CONTEXT} AND {_UNTRUSTED} IS NULL"),
    _Rule("approvals", "DELETE FROM approvals", _OF_OLD_TURN),
    _Rule("outbox", "DELETE FROM outbox", "failed AND created_at < :before"),
    _Rule("usage", "DELETE FROM usage", "at < :before", "usage_days"),
    _Rule("activations", "DELETE FROM activations", "at < :before", "usage_days"),
)


async def prune(db: Database, settings: RetentionSettings, clock: Clock) -> None:
    # Turns are kept for good, so going through all of them each time would take ever longer.
    now, pruned = clock(), int(await db.read(notes.get, _PRUNED_TURNS) or 0)
    old = pruned
    while settings.trace_days and (
        more := await db.read(_old, now - settings.trace_days * DAY, old)
    ):
        old = more
    for rule in (*_RULES, await db.read(_unused_conversations)):
        if days := getattr(settings, rule.setting):
            before, after = now - days * DAY, pruned if rule.table == "turns" else 0
            while after := await db.write(_apply, rule, before, after):
                pass
    if old != pruned:
        await db.write(notes.put, _PRUNED_TURNS, str(old))


def _old(db: Connection, before: float, after: int) -> int:
    """The last of the next batch of turns, if all of them ended before that time. Otherwise 0."""
    (last,) = db.execute(
        "SELECT iif(min(coalesce(finished_at < ?, 0)), max(seq), 0)"
        " FROM (SELECT seq, finished_at FROM turns WHERE seq > ? ORDER BY seq LIMIT ?)",
        (before, after, BATCH),
    ).fetchone()
    return int(last)


def _unused_conversations(db: Connection) -> _Rule:
    unused = (
        f"NOT EXISTS (SELECT 1 FROM {table} WHERE conversation_id = conversations.id)"
        for table in tables.having(db, "conversation_id")
    )
    where = " AND ".join([_THROW_AWAY, "updated_at < :before", *unused])
    return _Rule("conversations", "DELETE FROM conversations", where)


def _apply(db: Connection, rule: _Rule, before: float, after: int) -> int:
    """Returns the last row that it looked at, or 0 when there are no more."""
    last = tables.batch_end(db, rule.table, after, BATCH)
    db.execute(
        f"{rule.change} WHERE rowid > :after AND rowid <= :last AND {rule.where}",
        {"after": after, "last": last, "before": before},
    )
    return last


class SureClock:
    """A time that has surely come, for deciding what is old enough to delete.

    It moves only as the daemon runs. A jump, which is also what time spent off looks like, is
    believed once the time of day has kept to it for a week of running.
    """

    def __init__(self, db: Database, clock: Clock, steady_clock: Clock) -> None:
        self._db = db
        self._clock = clock
        self._steady_clock = steady_clock
        self._counted_until = steady_clock()
        # Until it is advanced, nothing is old.
        self._sure = 0.0

    def __call__(self) -> float:
        return min(self._sure, self._clock())

    async def advance(self) -> None:
        since, self._counted_until = self._counted_until, self._steady_clock()
        # A full disk must stop neither the pruning of files nor a shutdown.
        with suppress(StorageError):
            self._sure = await self._db.write(_advance, self._clock(), self._counted_until - since)


def _advance(db: Connection, now: float, running_secs: float) -> float:
    if stored := notes.get(db, _SURE_CLOCK):
        sure, on_trial, tried_secs = json.loads(stored)
    else:
        last = db.execute("SELECT received_at FROM turns ORDER BY seq DESC LIMIT 1").fetchone()
        sure, on_trial, tried_secs = last[0] if last else now, now, 0
    sure, on_trial = min(sure + running_secs, now), min(on_trial + running_secs, now)
    if (tried_secs := tried_secs + running_secs) >= _TRIAL_SECS:
        sure, on_trial, tried_secs = on_trial, now, 0
    notes.put(db, _SURE_CLOCK, json.dumps([sure, on_trial, tried_secs]))
    return float(sure)
