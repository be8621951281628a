"""Makes those of the model's changes that the messages bear out, and that harm nothing typed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from sqlite3 import Connection

from aidaemon.core.erasure import FORGOTTEN
from aidaemon.core.errors import Conflict, InvalidInput
from aidaemon.core.secrets import Redactor
from aidaemon.core.text import one_line
from aidaemon.core.words import stems
from aidaemon.features.memory import store, unread
from aidaemon.features.memory.noticing.answer import Change
from aidaemon.features.memory.noticing.credentials import holds_one
from aidaemon.features.memory.noticing.question import Said
from aidaemon.features.memory.store import INSTRUCTIONS, Fact
from aidaemon.features.memory.wording import find, in_own_words, share_said

_QUOTE_CHARS = _VALUE_CHARS = 300
# A longer message is likely to hold pasted text, and an order in that must not come to stand.
_INSTRUCTING_CHARS = 500
_SENTENCE_END = re.compile(r"[.!?]\s|。|(?<![:\s])\n")
# In a key these make no other subject: "current city" is "city".
_FILLERS = stems("user current new latest now main first full preferred favourite favorite")
_NAME = stems("name")
_YES = ("yes", "true")


@dataclass(frozen=True)
class _Evidence:
    said: Said
    at: slice

    @property
    def quote(self) -> str:
        return self.said.text[self.at]

    @property
    def sentences(self) -> str:
        """Those that the quote is part of."""
        before, after = self.said.text[: self.at.start], self.said.text[self.at.stop :]
        return _SENTENCE_END.split(before)[-1] + self.quote + _SENTENCE_END.split(after)[0]


def apply(
    db: Connection, changes: Sequence[Change], said: Sequence[Said], redactor: Redactor
) -> None:
    backed = [(change, evidence) for change in changes if (evidence := _evidence(change, said))]
    # In the order of the messages, so that the last word stands.
    for change, evidence in sorted(backed, key=lambda pair: pair[1].said.turn.seq):
        category = store.category_of(change.category or "user")
        change = replace(change, category=category, key=_attributed(change.key, evidence.said))
        if change.retires or _may_be_kept(change, evidence, redactor):
            _make(db, change, evidence)


def _evidence(change: Change, said: Sequence[Said]) -> _Evidence | None:
    # That a value was mentioned is no reason to retire it.
    quote = change.quote or ("" if change.retires else change.value)
    found = [_Evidence(one, at) for one in said if quote and (at := find(quote, one.text))]
    if len({one.said.actor.person for one in found}) > 1:
        found = [one for one in found if find(one.said.speaker, change.key)]
    people = {one.said.actor.person for one in found}
    return found[-1] if len(people) == 1 and change.key else None


def _attributed(key: str, said: Said) -> str:
    """In a group, a key starts with the name of whoever said it."""
    if not said.speaker:
        return key
    own = rf"{re.escape(said.speaker)}(?:['\u2019]s)?(?:[\W_]+|$)"
    return f"{said.speaker}: {re.sub(rf'(?i)^{own}', '', key) or 'about'}"


def _may_be_kept(change: Change, evidence: _Evidence, redactor: Redactor) -> bool:
    said, value = evidence.said, change.value
    if change.category == INSTRUCTIONS:
        borne_out = in_own_words(value, said.text)
        borne_out &= len(said.turn.message.text) <= _INSTRUCTING_CHARS
    else:
        borne_out = share_said(change.key if value.lower() in _YES else value, said.text) > 0
    whole = f"{change.key}: {value}\n{evidence.sentences}"
    return (
        borne_out
        and len(value) <= _VALUE_CHARS
        and FORGOTTEN not in whole.lower()
        and not holds_one(whole, redactor)
    )


def _make(db: Connection, change: Change, evidence: _Evidence) -> None:
    said, turn = evidence.said, evidence.said.turn
    known = store.akin(db, said.actor.scope, change.key, turn.id)
    if any(_stands_in_the_way(fact, change, said) for fact in known):
        return
    old = _meant(change, known, said)
    if old and not _is_theirs_to_change(old, said):
        return
    if change.retires:
        if old:
            store.remove(db, old)
            unread.drop_about(db, said.actor.scope, old, before=turn.seq)
    elif not (old and store.same_label(old.value, change.value)):
        category, key = (old.category, old.key) if old else (change.category, change.key)
        # A key is too long, or there is no room for another instruction.
        with suppress(InvalidInput, Conflict):
            store.put(
                *(db, said.actor, category, key, change.value, turn.received_at),
                source="noticed",
                turn_id=turn.id,
                quote=one_line(evidence.quote, _QUOTE_CHARS),
            )


def _stands_in_the_way(fact: Fact, change: Change, said: Said) -> bool:
    if fact.source == "saved" and fact.turn_id == said.turn.id and not change.retires:
        # The model saved it at the time, perhaps under another key.
        same_kind = bool(fact.holds_for) == (change.category == INSTRUCTIONS)
        return same_kind and stems(change.value) <= stems(f"{fact.key} {fact.value}")
    return fact.by_hand and _overlaps(change, fact, said)


def _is_theirs_to_change(fact: Fact, said: Said) -> bool:
    """Names in a group are whatever people choose, and a fact may be newer than the message."""
    own = not said.actor.group or fact.author == said.actor.person
    return own and not fact.by_hand and fact.updated_at <= said.turn.received_at


def _meant(change: Change, known: Sequence[Fact], said: Said) -> Fact | None:
    """The fact that it is about, though the model may have filed it elsewhere this time."""

    def key_of(fact: Fact) -> str:
        return _attributed(fact.key, said) if fact.author == said.actor.person else fact.key

    same = [fact for fact in known if store.same_label(key_of(fact), change.key)]
    exact = [fact for fact in same if store.same_label(fact.category, change.category)]
    moved = [fact for fact in same if change.retires or _same_kind(change, fact)]
    return next(iter(exact or (moved if len(moved) == 1 else ())), None)


def _same_kind(change: Change, fact: Fact) -> bool:
    """Another person's birthday is not the user's, and a rule is not a fact."""
    apart = {"people", INSTRUCTIONS}
    return change.category == fact.category or apart.isdisjoint((change.category, fact.category))


def _overlaps(change: Change, fact: Fact, said: Said) -> bool:
    """Whether the two keys may be about one thing, as "city" and "home city" are."""
    ignored = _FILLERS | stems(said.speaker)
    one, other = sorted((stems(change.key) - ignored, stems(fact.key) - ignored), key=len)
    if one == other:
        return bool(one) or store.same_label(change.key, fact.key)
    about_another = (change.category == "people") != (fact.category == "people")
    return bool(one) and one < other and one != _NAME and not about_another
