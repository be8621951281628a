"""After a restore, nothing runs by itself that may have run since the backup was taken.

A backup can't know what came after it, so people are told, and ask again if they need to.
"""

import asyncio
from collections import defaultdict
from dataclasses import replace
from itertools import chain
from sqlite3 import Connection

from aidaemon.core.channels import Outgoing
from aidaemon.core.text import one_line
from aidaemon.core.turns import Address
from aidaemon.engine.app import App
from aidaemon.engine.origins import Origins
from aidaemon.store import outbox, restore, turns

_RESTORED = "I was restored from a backup."
_IN_DOUBT = "It may have been done since the backup. Check, and ask again if you still want it."


async def settle_restore(app: App) -> None:
    """Call with the lock held, before any work is taken up."""
    await asyncio.to_thread(restore.clear_cut_off, app.config)
    if await app.db.read(restore.is_unsettled):
        await app.db.write(_settle, app)


def _settle(db: Connection, app: App) -> None:
    news: defaultdict[Address, list[str]] = defaultdict(list)
    ended = _end_turns(db, app.origins, app.clock())
    for address, line in chain(ended, *(hook(db) for hook in app.hooks.after_restore)):
        news[address].append(line)
    for address in outbox.addresses(db):
        news[address].append("You may have had what I sent just above already.")
    for address, lines in news.items():
        app.delivery.enqueue(db, address, Outgoing("\n\n".join([_RESTORED, *lines])))


def _end_turns(db: Connection, origins: Origins, now: float) -> list[tuple[Address, str]]:
    lines = []
    for turn in restore.take_unfinished(db):
        if not origins.of(message := turn.message).repeatable:
            turn.trace.ending = "cancelled"
            reply = f"{_RESTORED} This was unfinished in it. {_IN_DOUBT}"
            turns.settle(db, replace(turn, status="failed", reply=reply), now)
            what = one_line(message.origin.title or message.own_words, 80)
            lines.append((message.address, f'I did not go on with "{what}". {_IN_DOUBT}'))
    return lines
