"""What a reader finds in another assistant's folder, put in aidaemon's terms."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import SecretStr

from aidaemon.core.errors import AidaemonError
from aidaemon.features.history import Said

Kind = Literal["setting", "mcp", "persona", "fact", "skill", "schedule", "history", "file"]
# As config.toml takes it. A SecretStr is kept as a credential, and never shown.
Value = str | int | float | bool | SecretStr | Sequence["Value"] | Mapping[str, "Value"]


@dataclass(frozen=True)
class Fact:
    category: str
    text: str
    # Made from the text, if the other program has none.
    key: str = ""


@dataclass(frozen=True)
class Schedule:
    name: str
    # A cron line, "every 30m", or a date and time in ISO 8601.
    when: str
    # One of the two: for the model to run, or to send as it is.
    prompt: str = ""
    text: str = ""
    # An IANA name. Empty for the machine's own zone.
    timezone: str = ""
    # What will be different here.
    note: str = ""
    # The account that made it in a chat, such as "telegram:123". Only an owner's can come.
    maker: str = ""


@dataclass(frozen=True)
class Left:
    kind: Kind
    name: str
    why: str


@dataclass
class Found:
    skills: list[Path] = field(default_factory=list)
    persona: str = ""
    facts: list[Fact] = field(default_factory=list)
    schedules: list[Schedule] = field(default_factory=list)
    # By place in config.toml, such as ("mcp", "notes"). Each is taken whole or left whole.
    settings: dict[tuple[str, ...], Value] = field(default_factory=dict)
    # Only the owner's private chats. Each is read once, so a generator keeps memory flat.
    history: list[Iterable[Said]] = field(default_factory=list)
    # Accounts, such as "telegram:123". The config here has the last word, before history is read.
    owners: set[str] = field(default_factory=set)
    # Every secret seen, also of what can't come, so that it is hidden wherever it was pasted.
    secrets: list[str] = field(default_factory=list, repr=False)
    left: list[Left] = field(default_factory=list)

    def leave(self, kind: Kind, name: str, why: str) -> None:
        self.left.append(Left(kind, name, why))

    @contextmanager
    def reading(self, kind: Kind, name: str) -> Iterator[None]:
        """What is damaged, or has a shape that is unknown here, is listed and stops nothing."""
        try:
            yield
        except AidaemonError as error:
            self.leave(kind, name, str(error))
        except OSError as error:
            self.leave(kind, name, f"It can't be read: {error.strerror or error}.")
        except sqlite3.Error as error:
            self.leave(kind, name, f"It is damaged, or in a newer format: {error}.")
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
            # The error's own words may quote a secret.
            self.leave(kind, name, "It is damaged, or in a newer format.")

    def add_providers(self, servers: Sequence[Mapping[str, Value]]) -> None:
        """All after the first are its fallbacks."""
        if servers:
            first, *others = servers
            self.settings["provider",] = {**first, "fallbacks": others} if others else first

    def add_channel(
        self, name: str, keys: Mapping[str, Value], users: Iterable[str], owners: Iterable[str] = ()
    ) -> None:
        """The only user is the owner. Of several, only those in `owners` are."""
        ids = list(dict.fromkeys(users))
        chosen = ids if len(ids) == 1 else [user for user in dict.fromkeys(owners) if user in ids]
        self.owners.update(f"{name}:{user}" for user in chosen)
        self.settings[name,] = {**keys, "allowed_user_ids": ids, "owner_ids": chosen}
