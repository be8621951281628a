"""Carries all that belongs to a chat over to its new id."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from sqlite3 import Connection

from aidaemon.core.turns import Address
from aidaemon.store import tables
from aidaemon.store.homes import homes_of
from aidaemon.store.workspaces import workspace_of

log = logging.getLogger(__name__)


def move(db: Connection, channel: str, old: str, new: str) -> list[tuple[Address, Address]]:
    tables.reassign(db, "scope", f"group:{channel}:{old}", f"group:{channel}:{new}")
    db.execute(
        "UPDATE private_chats SET chat = ? WHERE chat = ? AND account GLOB ?",
        (new, old, f"{channel}:*"),
    )
    here = "SELECT thread, id FROM conversations WHERE channel = ? AND chat = ?"
    begun = dict(map(tuple, db.execute(here, (channel, new))))
    moves = []
    for thread, old_id in db.execute(here, (channel, old)).fetchall():
        if thread in begun:
            # A message under the new id came before the news did.
            tables.reassign(db, "conversation_id", old_id, begun[thread])
        else:
            db.execute("UPDATE conversations SET chat = ? WHERE id = ?", (new, old_id))
        address = Address(channel, old, thread)
        moves.append((address, replace(address, chat=new)))
    return moves


def move_files(state_dir: Path, old: Address, new: Address) -> None:
    _merge(workspace_of(state_dir, old).root, workspace_of(state_dir, new).root)


def move_homes(state_dir: Path, channel: str, old: str, new: str) -> None:
    source, target = (homes_of(state_dir, f"group:{channel}:{chat}") for chat in (old, new))
    for home in source.glob("*"):
        _merge(home, target / home.name)


def _merge(source: Path, target: Path) -> None:
    """What the target has already is kept, and its namesake stays behind."""
    for entry in source.glob("*"):
        try:
            target.mkdir(0o700, parents=True, exist_ok=True)
            if not os.path.lexists(target / entry.name):
                entry.rename(target / entry.name)
        except OSError as error:
            log.warning("%r did not follow its group: %s", str(entry), error.strerror)
