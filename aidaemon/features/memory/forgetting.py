"""Works out what forgetting a fact must erase, and what it must leave."""

import asyncio
import re
import textwrap
from collections import Counter
from dataclasses import dataclass
from sqlite3 import Connection

from aidaemon.core.erasure import FORGOTTEN, Erasure, Phrase, Wording, is_telling
from aidaemon.core.text import counted
from aidaemon.core.words import keywords, words
from aidaemon.engine.eraser import Eraser, report
from aidaemon.features.memory import store, unread
from aidaemon.features.memory.gist import Gist
from aidaemon.features.memory.store import Fact
from aidaemon.store import turns
from aidaemon.store.database import Database
from aidaemon.store.erasing import Holder, Reach

# A value in more messages than this, which are not about its key, is an everyday word.
_MOST_UNRELATED = 20
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n。！？]")
_SENTENCE_CHARS = 300
_MOST_SENTENCES = _MOST_NAMES = 10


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
        nearby = await asyncio.to_thread(Phrase, fact.value, subject)
        # An instruction of a word or two, such as "French", tells nothing about anyone.
        telling = is_telling(fact.value) and not (fact.holds_for and len(words(fact.value)) < 3)
        left = await self._why_not_everywhere(fact, reach, everywhere, nearby) if telling else ""
        value = everywhere if telling and not left else nearby
        said = await self.db.read(_other_wordings, fact, everywhere)
        phrases = (Phrase(text, None if len(words(text)) > 2 else subject) for text in said)
        wordings: list[Wording] = await asyncio.to_thread(
            lambda: [*sorted((value, *phrases), key=lambda phrase: -len(phrase.text))]
        )
        gist = Gist(fact.key, fact.value)
        restated = value is everywhere and not fact.holds_for
        if restated and await self._mentions(reach, gist) <= _MOST_UNRELATED:
            wordings.append(gist)
        erasure = Erasure(tuple(wordings))
        held = await self.eraser.erase(reach, erasure, lambda db: store.remove(db, fact))
        if reach.person:
            left = "What others wrote here stays, unless an owner sends `/forget everywhere TEXT`."
        elif restated:
            left = await self._names_left(reach, gist)
        label = erasure.applied_to_text(f"{fact.category} / {fact.key}")
        return f"Forgot {label}. {report(Counter(facts=1) | held)} {left}".strip()

    async def retire(self, fact: Fact, reach: Reach) -> str:
        """For one that was true. What was said about it stays."""
        await self.db.write(unread.drop_about, reach.scopes[0], fact, reach.last_seq)
        await self.db.write(store.remove, fact)
        return f"Deleted {fact.category} / {fact.key}. What was said about it stays."

    async def _names_left(self, reach: Reach, gist: Gist) -> str:
        """A name alone may be about something else, so it is for the person to say."""
        names = await asyncio.to_thread(lambda: [*map(Phrase, gist.names[:_MOST_NAMES])])
        if not (count := names and await self._mentions(reach, *names)):
            return ""
        return (
            f"A name or number from it is still in {counted(count, 'message')}. To erase that "
            "too, send `/forget everywhere NAME`."
        )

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

    async def _mentions(self, reach: Reach, *wordings: Wording) -> int:
        places = self.eraser.places(reach, Erasure(wordings), "messages", "imported messages")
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
    key, value = (words(part.replace(FORGOTTEN, "")) for part in (fact.key, fact.value))
    if key and value and store.relabel(db, fact):
        store.index(db, fact)
    else:
        store.remove(db, fact)


FACTS = Holder(
    "facts",
    "facts",
    ("category", "key", "value", "quote"),
    at="updated_at",
    by="author",
    in_use=True,
    then=_after_erasing,
)
