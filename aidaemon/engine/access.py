"""Who is let in, in which role, and as which person."""

import logging
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from sqlite3 import Connection

from aidaemon.config.load import Config
from aidaemon.core.clock import DAY, Clock
from aidaemon.core.errors import Conflict, Forbidden, NotFound
from aidaemon.core.people import OWNER, Actor, Role
from aidaemon.core.text import one_line
from aidaemon.core.turns import Address
from aidaemon.engine.hooks import Hooks
from aidaemon.engine.vitals import Vitals
from aidaemon.store import accounts, conversations, notes, private_chats
from aidaemon.store.accounts import Knock
from aidaemon.store.database import Database

log = logging.getLogger(__name__)

TERMINAL = Address("terminal", "main")

_NOTE_EVERY_SECS = 3600
_MAX_NOTES_AN_HOUR = 30
_CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"


@dataclass(frozen=True)
class Account:
    account: str
    name: str
    role: Role
    person: str
    in_config: bool

    @property
    def channel(self) -> str:
        return self.account.partition(":")[0]


@dataclass(frozen=True)
class People:
    accounts: list[Account]
    waiting: list[Knock]
    hints: list[str]


class Access:
    """Methods that take a connection are for use inside a read or a transaction."""

    def __init__(
        self, config: Config, db: Database, clock: Clock, vitals: Mapping[str, Vitals], hooks: Hooks
    ) -> None:
        # By channel, the role of each account in the config.
        self._platforms = {
            channel: {f"{channel}:{user}": role for user, role in settings.roles.items()}
            for channel, settings in config.settings.platforms.items()
        }
        self._listed_owners = [
            account
            for listed in self._platforms.values()
            for account, role in listed.items()
            if role == "owner"
        ]
        self._vitals = vitals
        self._hooks = hooks
        self._db = db
        self._clock = clock

    def accounts(self, db: Connection, owners_and: str | None = None) -> dict[str, Account]:
        """With `owners_and`, other members may be left out: a message mustn't pay for them all."""
        paired, links, found = accounts.paired(db, owners_and), accounts.links(db), {}
        for channel, listed in self._platforms.items():
            if owners_and is not None:
                wanted = (*self._listed_owners, *paired, owners_and)
                listed = {account: listed[account] for account in wanted if account in listed}
            here = {key: value for key, value in paired.items() if key.startswith(f"{channel}:")}
            roles = {account: role for account, (role, _) in here.items()} | listed
            owners = [account for account, role in roles.items() if role == "owner"]
            # Only the first is taken for the terminal's person. A later one may be anybody.
            first = notes.get(db, f"{channel}/first-owner") or (len(owners) == 1 and owners[0])
            for account, role in roles.items():
                at_terminal = account == first and role == "owner"
                person = links.get(account) or (OWNER.person if at_terminal else account)
                name = here.get(account, (role, ""))[1]
                found[account] = Account(account, name, role, person, account in listed)
        return found

    def note_sole_owners(self, db: Connection) -> None:
        for channel in self._platforms:
            here = [a for a in self.accounts(db).values() if a.channel == channel]
            owners, key = [a for a in here if a.role == "owner"], f"{channel}/first-owner"
            if len(owners) == 1 and not notes.get(db, key):
                notes.put(db, key, owners[0].account)

    def hints(self, db: Connection) -> list[str]:
        """For a channel's only owner, where that is not the terminal's person."""
        owners = [account for account in self.accounts(db).values() if account.role == "owner"]
        channels, linked = [one.channel for one in owners], accounts.links(db)
        return [
            f"{one.account} has its own facts and history, apart from the terminal's. If it is "
            f"your new account, run: aidaemon pair --link {one.account} owner"
            for one, channel in zip(owners, channels, strict=True)
            if channels.count(channel) == 1
            and one.person != OWNER.person
            and one.account not in linked
        ]

    def start(self, db: Connection) -> None:
        self.note_sole_owners(db)
        for hint in self.hints(db):
            log.warning("%s", hint)

    def actor(self, db: Connection, account: str, group: str | None) -> Actor | None:
        """None for a stranger."""
        known = self.accounts(db, account).get(account)
        return Actor(known.person, known.role, group, account) if known else None

    async def require_still(self, actor: Actor) -> None:
        """Their rights may have been taken away while their message waited."""
        if actor.account:
            now = await self._db.read(self.actor, actor.account, actor.group)
            if now is None or (actor.is_owner and not now.is_owner):
                raise Forbidden("You no longer have the rights with which you asked this.")

    def is_written_to(self, address: Address) -> bool:
        """If not, replies there are only ever fetched."""
        return address.channel in (*self._platforms, TERMINAL.channel, "console")

    def heard_at(self, db: Connection, address: Address, person: str) -> Address:
        """Where to say something that nobody is waiting to fetch."""
        return (
            address if self.is_written_to(address) else self.private_address(db, person) or address
        )

    def owner_addresses(self, db: Connection, rather: str = "") -> list[Address]:
        """Owners' private chats, best first: working, and on the channel `rather`."""
        owners = [a for a in self.accounts(db).values() if a.role == "owner"]
        owners.sort(key=lambda owner: (self._is_down(owner.channel), owner.channel != rather))
        return [*(private_chats.address_of(db, owner.account) for owner in owners), TERMINAL]

    def private_address(self, db: Connection, person: str) -> Address | None:
        theirs = [a for a in self.accounts(db).values() if a.person == person]
        if best := min(theirs, key=lambda account: self._is_down(account.channel), default=None):
            return private_chats.address_of(db, best.account)
        return TERMINAL if person == OWNER.person else None

    def whereabouts(self, db: Connection, scope: str) -> Address | None:
        """Where a person last wrote in private, or a group did. None if there is no such chat."""
        kind, _, person = scope.partition(":")
        if kind == "group":
            return next(filter(self.is_written_to, conversations.latest_of(db, [scope])), None)
        theirs = [a for a in self.accounts(db).values() if a.person == person]
        last = self._last_heard(db, theirs, person == OWNER.person)
        return last[1] if last else self.private_address(db, person)

    def owner_at_hand(self, db: Connection) -> tuple[Actor, Address]:
        """The owner who last wrote in private, and where."""
        owners = [a for a in self.accounts(db).values() if a.role == "owner"]
        if last := self._last_heard(db, owners, at_terminal=True):
            return Actor(last[0], "owner"), last[1]
        if best := min(owners, key=lambda owner: self._is_down(owner.channel), default=None):
            return Actor(best.person, "owner"), private_chats.address_of(db, best.account)
        return OWNER, TERMINAL

    def _last_heard(
        self, db: Connection, among: list[Account], at_terminal: bool
    ) -> tuple[str, Address] | None:
        """Only chats that are still theirs, on a channel that works."""
        working = (account for account in among if not self._is_down(account.channel))
        chats = {private_chats.address_of(db, one.account): one.person for one in working}
        people = {*chats.values(), *[OWNER.person] * at_terminal}
        for address in conversations.latest_of(db, [f"person:{person}" for person in people]):
            if (chat := Address(address.channel, address.chat)) in chats:
                return chats[chat], chat
            if at_terminal and address.channel in (TERMINAL.channel, "console"):
                return OWNER.person, address
        return None

    def knock(self, db: Connection, account: str, name: str) -> str | None:
        """A stranger's pairing code, or None if they are not to be written to just now."""
        now = self._clock()
        waiting = {knock.account: knock for knock in accounts.knocks(db, now - DAY)}
        lately = [knock.account for knock in waiting.values() if knock.at > now - _NOTE_EVERY_SECS]
        if account in lately or len(lately) >= _MAX_NOTES_AN_HOUR:
            return None
        fresh = "".join(secrets.choice(_CODE_LETTERS) for _ in range(8))
        code = waiting[account].code if account in waiting else fresh
        accounts.add_knock(db, Knock(code, account, one_line(name, 80), now), now - DAY)
        return code

    async def overview(self, actor: Actor) -> People:
        actor.require_owner("see who is let in")
        known = await self._db.read(self.accounts)
        waiting = await self._db.read(accounts.knocks, self._clock() - DAY)
        hints = await self._db.read(self.hints)
        return People(list(known.values()), waiting, hints)

    async def pair(self, actor: Actor, code: str, owner: bool = False) -> str:
        actor.require_owner("let people in")
        waiting = await self._db.read(accounts.knocks, self._clock() - DAY)
        knock = next((knock for knock in waiting if knock.code == code.strip().upper()), None)
        if knock is None:
            raise NotFound("Nobody has that code. Codes last a day; writing again gives a new one.")
        await self._db.write(self.note_sole_owners)
        await self._db.write(accounts.pair, knock, "owner" if owner else "member")
        await self._db.write(self.note_sole_owners)
        return f"{knock.name} ({knock.account}) is now {'an owner' if owner else 'a member'}."

    async def unpair(self, actor: Actor, account: str) -> str:
        actor.require_owner("remove people")
        if (await self._known(account)).in_config:
            raise Conflict(f"{account} is listed in the config. Take it out there.")
        await self._db.write(self.note_sole_owners)
        await self._db.write(accounts.unpair, account)
        return f"{account} is no longer let in."

    async def link(self, actor: Actor, account: str, to: str) -> str:
        """From now on the account uses the other's facts and history. Its role stays."""
        actor.require_owner("link accounts")
        await self._known(account)
        person = to if to in (OWNER.person, account) else (await self._known(to)).person
        await self._db.write(self._link, account, person)
        return f"{account} is now the person {person}."

    def _link(self, db: Connection, account: str, person: str) -> None:
        accounts.link(db, account, person)
        for hook in self._hooks.after_link:
            hook(db, account, person)

    def _is_down(self, channel: str) -> bool:
        return channel in self._vitals and self._vitals[channel].state in ("down", "stalled")

    async def _known(self, account: str) -> Account:
        if known := (await self._db.read(self.accounts)).get(account):
            return known
        raise NotFound(f"There is no account {account}. `aidaemon pair` lists them.")
