"""Where each account is written to in private.

Only its channel can tell, perhaps over the network. Until it has, or the person has written, what
is meant for them waits at a stand-in address.
"""

from sqlite3 import Connection

from aidaemon.core.turns import Address
from aidaemon.store import conversations, tables

_STAND_IN = "private-to:"


def address_of(db: Connection, account: str) -> Address:
    row = db.execute("SELECT chat FROM private_chats WHERE account = ?", (account,)).fetchone()
    channel, _, user = account.partition(":")
    return Address(channel, row[0] if row else _STAND_IN + user)


def user_behind(address: Address) -> str | None:
    """None unless the address is a stand-in."""
    return address.chat.removeprefix(_STAND_IN) if address.chat.startswith(_STAND_IN) else None


def put(db: Connection, user: str, chat: Address, now: float) -> None:
    """What waits at the stand-in address moves to the chat."""
    db.execute(
        "INSERT OR REPLACE INTO private_chats VALUES (?, ?)", (f"{chat.channel}:{user}", chat.chat)
    )
    query = "SELECT id FROM conversations WHERE channel = ? AND chat = ?"
    if stand_in := db.execute(query, (chat.channel, _STAND_IN + user)).fetchone():
        old, new = stand_in[0], conversations.ensure(db, chat, now)
        # A turn may be running there, and the chat's own worker would then run it again.
        tables.reassign(db, "conversation_id", old, new, but="turns")
        db.execute("UPDATE approvals SET asked_in = ? WHERE asked_in = ?", (new, old))
