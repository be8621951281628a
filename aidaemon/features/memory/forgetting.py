"""Works out what forgetting a fact must erase, and what it must leave."""

import asyncio
import re
import textwrap
from collections import Counter
from dataclasses import dataclass
from sqlite3 import Connection

from aidaemon.core.erasure import FORGOTTEN, Erasure, Phrase, is_telling
from aidaemon.core.words import keywords, words
from aidaemon.engine.eraser import Eraser, report
from aidaemon.features.memory import store, unread
from aidaemon.features.memory.store import Fact
from aidaemon.store import turns
from aidaemon.store.database import Database
from aidaemon.store.erasing import Holder, Reach

# A value in more messages than this, which are not about its key, is an everyday word.
_MOST_UNRELATED = 20
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n。！？]")
_SENTENCE_CHARS = 300
_MOST_SENTENCES = 10


@dataclass(frozen=True)
class Forgetting:
    db: Database
    eraser: Eraser

    async def forget(self, fact: Fact, reach: Reach) -> str:
        """Gives a report. It can't quote the value, since it is stored too."""
        await self.db.write(unread.drop_about, reach.scopes[0], fact)
        subject = keywords(fact.key)
        # A long one takes half a second to compile.
        everywhere = await asyncio.to_thread(Phrase, fact.value)
        nearby = Phrase(fact.value, near=subject)
        value, left = nearby, ""
        if is_telling(fact.value):
            left = await self._why_not_everywhere(fact, reach, everywhere, nearby)
            value = nearby if left else everywhere
        said = await self.db.read(_other_wordings, fact, everywhere)
        phrases = (Phrase(text, None if len(words(text)) > 2 else subject) for text in said)
        erasure = await asyncio.to_thread(lambda: Erasure((value, *phrases)))
        held = await self.eraser.erase(reach, erasure, lambda db: store.remove(db, fact))
        label = erasure.applied_to_text(f"{fact.category} / {fact.key}")
        return f"Forgot {label}. {report(Counter(facts=1) | held)} {left}".strip()

    async def _why_not_everywhere(
        self, fact: Fact, reach: Reach, everywhere: Phrase, nearby: Phrase
    ) -> str:
        if twin := await self.db.read(_twin, reach.scopes[0], fact):
            return f"Fact #{twin.id} has the same value, so other mentions of it stay."
        unrelated = await self._mentions(reach, everywhere)
        if unrelated > _MOST_UNRELATED:
            unrelated -= await self._mentions(reach, nearby)
        if unrelated <= _MOST_UNRELATED:
            return ""
        return (
            f"The value is also in {unrelated:,} messages about other things. To erase it there "
            "too, send `/forget everywhere VALUE`."
        )

    async def _mentions(self, reach: Reach, phrase: Phrase) -> int:
        places = self.eraser.places(reach, Erasure((phrase,)), "messages", "imported messages")
        return sum([1 async for _ in places])


def _twin(db: Connection, scope: str, fact: Fact) -> Fact | None:
    """Another that was given the same value on purpose, such as a home town and a workplace's."""
    others = (f for f in store.newest(db, scope) if f.id != fact.id and f.source != "noticed")
    return next((other for other in others if store.same_label(other.value, fact.value)), None)


def _other_wordings(db: Connection, fact: Fact, value: Phrase) -> list[str]:
    """The sentences that the fact came from, if erasing its value would not take it out of them."""
    turn = turns.get(db, fact.turn_id or "")
    if not turn or (is_telling(fact.value) and value.whole.search(turn.message.text)):
        return []
    about = set(keywords(f"{fact.key} {fact.value}"))
    said = [fact.quote] if fact.quote else _sentences(turn.message.text)
    said = [text for text in said if about & set(keywords(text))] or said
    answered = [text for text in _sentences(turn.reply) if about & set(keywords(text))]
    return said[:_MOST_SENTENCES] + answered[:_MOST_SENTENCES]


def _sentences(text: str) -> list[str]:
    return [
        part
        for sentence in _SENTENCE_END.split(text)
        for part in textwrap.wrap(sentence, _SENTENCE_CHARS)
        if is_telling(part.replace(FORGOTTEN, ""))
    ]


def _after_erasing(db: Connection, fact_id: int) -> None:
    fact = store.get(db, fact_id)
    label, rest = f"{fact.category} {fact.key}", fact.value.replace(FORGOTTEN, "")
    if FORGOTTEN in label or not words(rest):
        store.remove(db, fact)
    else:
        store.index(db, fact)


FACTS = Holder(
    "facts",
    "facts",
    ("category", "key", "value", "quote"),
    at="updated_at",
    in_use=True,
    then=_after_erasing,
)
