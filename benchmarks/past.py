"""Fills a database with a long past of made-up talk, as the daemon would have left it.

Rows and their index are written in bulk, since the daemon would take hours. The vectors are
random bytes of the right shape: they show time and size, and nothing about what is found.
"""

import json
import random
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

from aidaemon.core import codec
from aidaemon.core.clock import DAY
from aidaemon.core.messages import Message
from aidaemon.core.people import OWNER, Actor
from aidaemon.core.trace import ModelCall, Trace
from aidaemon.core.turns import Address, Incoming
from aidaemon.features.history.recall import store as recall
from aidaemon.features.memory import store as facts
from aidaemon.routing.search.terms import count_terms
from aidaemon.store import conversations
from aidaemon.store.migrate import migrate

FIRST_MEMBER = 2000
DIMENSIONS = 384

_DAYS, _TRACE_DAYS, _USAGE_DAYS = 1000, 89, 364
_TURNS_A_SITTING = 10
_SENTENCES = 100_000
_FRAMES = (
    "Where did I put the {} {} for my {} {}?",
    "Can you check if our {} is still {} after the {} {} of {}?",
    "I think the {} at {} was {} than my {} {}.",
    "The {} {} has a {} that will {} with each {} of the {}.",
    "If you {} the {}, then its {} {} should {} before the {} {}.",
    "We had {} and {} in the {} {}, so it is not {} for a {}.",
    "What about a {} {} from the {}?",
    "There are {} {} on the {}, and most of them {} when {} is {} by {} {}.",
)
_CALL = ModelCall("chat", "mock", "mock", 6000, 80, 2000)
_TRACE = codec.dump(Trace, Trace(model_calls=[_CALL], ending="answered", total_ms=2010))
_DROPPED = json.dumps({"ending": "answered", "dropped": True, "work": None, "mark": ""})


class _Said(NamedTuple):
    text: str
    terms: str


def sentences(seed: int) -> Iterator[str]:
    """English frames around 50,000 made-up words, the commonest of which is one in a hundred."""
    chance = random.Random(0)
    syllables = [a + b for a in "bdfgklmnprstvz" for b in ("a", "e", "i", "o", "u", "en", "ul")]
    words = ["".join(chance.choices(syllables, k=chance.randint(2, 4))) for _ in range(50_000)]
    weights = list(accumulate(1 / (rank + 10) for rank in range(len(words))))
    chance.seed(seed)
    while True:
        yield chance.choice(_FRAMES).format(*chance.choices(words, cum_weights=weights, k=8))


def member(number: int) -> Actor:
    account = f"telegram:{FIRST_MEMBER + number}"
    return Actor(account, "member", account=account)


def fill(file: Path, turn_count: int, people: int, fact_count: int) -> None:
    """A team's members have one Telegram chat each. One person is the owner, over HTTP."""
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        db.row_factory = sqlite3.Row
        migrate(db)
        db.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000; BEGIN")
        if turn_count:
            _add_turns(db, turn_count, people)
        for number, value in enumerate(islice(sentences(3), fact_count)):
            facts.put(db, OWNER, f"topic {number % 20}", f"note {number}", value, time.time())
        db.execute("COMMIT")


def add_vectors(file: Path, like: Path) -> None:
    """They pass for those of the encoder that the other database has."""
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("ATTACH ? AS other", (str(like),))
        db.execute(
            "INSERT OR REPLACE INTO notes SELECT * FROM other.notes WHERE key LIKE 'recall%'"
        )
        db.execute(
            "INSERT INTO passage_vectors SELECT id, randomblob(?) FROM main.passages WHERE id > ?",
            (DIMENSIONS, recall.last_vector(db)),
        )


def _add_turns(db: sqlite3.Connection, count: int, people: int) -> None:
    chance, now = random.Random(2), time.time()
    pool = [
        _Said(text, "".join(f" _{term}" for term in count_terms(text)))
        for text in islice(sentences(1), min(_SENTENCES, 4 * count))
    ]
    actors = [member(number) for number in range(people)] if people > 1 else [OWNER]
    db.executemany("INSERT INTO shelves VALUES (NULL, ?, '', 0)", [(a.scope,) for a in actors])
    for sitting, first in enumerate(range(1, count + 1, _TURNS_A_SITTING)):
        who, began = sitting % people, now - DAY - _DAYS * DAY * (1 - first / count)
        # Every other sitting of the owner's is in one conversation, which is the one that is timed.
        address = Address("http", f"about {sitting}" if sitting % 2 else "main")
        if people > 1:
            address = Address("telegram", str(FIRST_MEMBER + who))
        said = [chance.choices(pool, k=4) for _ in range(_TURNS_A_SITTING)]
        _add_sitting(db, Incoming(address, actors[who], ""), who + 1, first, began, said)
    # Summaries cover all but the latest turns.
    db.execute(
        "UPDATE conversations SET history_after = coalesce((SELECT seq FROM turns"
        " WHERE conversation_id = conversations.id ORDER BY seq DESC LIMIT 1 OFFSET 10), 0)"
    )


def _add_sitting(
    db: sqlite3.Connection,
    message: Incoming,
    shelf: int,
    first: int,
    began: float,
    said: list[list[_Said]],
) -> None:
    """Each turn is a message of one sentence, and a reply of three."""
    chat, actor = conversations.ensure(db, message.address, began), message.actor
    details, days_old = codec.dump(Incoming, message), (time.time() - began) / DAY
    trace = _TRACE if days_old < _TRACE_DAYS else _DROPPED
    turns, passages, terms = [], [], []
    for seq, (asked, *answer) in enumerate(said, first):
        at = began + (seq - first) * 8
        reply = _Said(" ".join(one.text for one in answer), "".join(one.terms for one in answer))
        turns.append(
            (seq, chat, actor.person, actor.scope, asked.text, details, at, reply.text, trace)
        )
        for part, (role, (text, stems)) in enumerate((("user", asked), ("assistant", reply))):
            place, asks = (chat << 32) + seq, text.endswith("?")
            row = (2 * seq + part, shelf, seq, part, place, int(at), len(text), asks, role, text)
            passages.append(row)
            terms.append((row[0], stems.replace(" ", f" {shelf}")))
    db.executemany(
        "INSERT INTO turns (seq, conversation_id, person, scope, text, details, received_at, reply,"
        " trace, finished_at, id, kind, status) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?7 + 2,"
        " lower(hex(randomblob(16))), 'chat', 'done')",
        turns,
    )
    db.executemany("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, '', '', ?)", passages)
    db.executemany("INSERT INTO passage_search (rowid, terms) VALUES (?, ?)", terms)
    if days_old < _TRACE_DAYS:
        steps = [(turn[0], codec.dump(Message, Message("assistant", turn[7]))) for turn in turns]
        db.executemany("INSERT INTO steps VALUES (NULL, ?, ?)", steps)
    if days_old < _USAGE_DAYS:
        spent = "INSERT INTO usage VALUES (?, 'chat', 'mock', 'mock', 6000, 80, 0, 0)"
        db.executemany(spent, [(turn[6],) for turn in turns])
