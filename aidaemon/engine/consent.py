"""Reads a plain "yes" or "no" as the answer to the question that has just been asked."""

from dataclasses import replace
from sqlite3 import Connection

from aidaemon.core.turns import Incoming
from aidaemon.core.words import words
from aidaemon.store import approvals

_YES = "yes,y,yep,yeah,ok,okay,sure,go ahead,do it,approve,approved,oui,ja,sí,si,да,是,👍"
_NO = "no,n,nope,don t,do not,deny,denied,non,nein,нет,不,👎"
_COMMANDS = dict.fromkeys(_YES.split(","), "/approve") | dict.fromkeys(_NO.split(","), "/deny")
_POLITE = {"please", "thanks"}
_MAX_CHARS = 30


def as_answer(db: Connection, message: Incoming) -> Incoming:
    """The command that it stands for, or else the message as it is."""
    text, quote = message.text, message.quote
    if len(text) > _MAX_CHARS or "?" in text or message.files or (quote and quote.by_stranger):
        return message
    said = [word for word in words(text) if word not in _POLITE]
    # "Yes, go ahead" is two ways of saying one thing.
    meant = {_COMMANDS.get(" ".join(part)) for part in (said[:1], said[1:]) if part}
    command = _COMMANDS.get(" ".join(said)) or (meant.pop() if len(meant) == 1 else None)
    asked = approvals.just_asked(db, message.address, message.actor) if command else []
    # In a thread, the quote may just be the message that began it.
    if quote and not message.address.thread:
        asked = [one for one in asked if _shows(quote.text, one.summary)]
    if not command or not asked:
        return message
    if command == "/deny" and not message.actor.is_owner:
        return message  # Any message of theirs takes their request back.
    # With several, the command asks which.
    return replace(message, text=f"{command} {asked[0].id}" if len(asked) == 1 else command)


def _shows(quoted: str, question: str) -> bool:
    """By words, since a platform gives it back without its Markdown."""
    return set(words(question.partition("\n")[0])) <= set(words(quoted))
