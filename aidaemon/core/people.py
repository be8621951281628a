"""Who is asking, and in front of whom."""

from dataclasses import dataclass, replace
from typing import Literal

from aidaemon.core.errors import Forbidden

Role = Literal["owner", "member"]

# Whoever holds the chat token, and those for whom they give no name.
CHAT, GUEST = "chat", "guest:"
PRIVATE = "(private)"
"""Stands for words that the asker may not read."""


@dataclass(frozen=True)
class Actor:
    person: str
    role: Role
    group: str | None = None
    # Such as telegram:123. Empty for the terminal and HTTP.
    account: str = ""
    # The project in which they act. Only `Projects.enter` sets it, having checked that they may.
    project: str = ""
    # The skills of the agent that acts for them. None stands for all.
    attached: tuple[str, ...] | None = None

    @property
    def is_owner(self) -> bool:
        return self.role == "owner"

    @property
    def scope(self) -> str:
        """Whose facts and history are in play. A group never sees a person's own."""
        return f"group:{self.group}" if self.group else f"person:{self.person}"

    @property
    def is_guest(self) -> bool:
        """A front end didn't say who they are, so they last for one conversation."""
        return self.person.startswith(GUEST)

    def may_read(self, scope: str) -> bool:
        """The one rule for what was said: one's own, and for an owner in private a group's."""
        return scope == self.scope or (self.is_owner_in_private and scope.startswith("group:"))

    @property
    def is_owner_in_private(self) -> bool:
        """Only they see personal skills, the host's paths and its providers' errors."""
        return self.is_owner and self.group is None

    @property
    def shares(self) -> tuple[str, ...]:
        """Whose allowances they draw on. Callers of /v1 name themselves, so all share the first."""
        if self.person.startswith(f"{CHAT}:"):
            return CHAT, self.person
        return (CHAT if self.is_guest else self.person,)

    @property
    def unattached(self) -> "Actor":
        return replace(self, attached=None)

    def require_name(self, kept: str) -> None:
        if self.is_guest:
            raise Forbidden(
                f"Nothing can be {kept} for later, since this front end doesn't say who is "
                "writing. Its admin can have it send `user` or X-OpenWebUI-User-Id."
            )

    def require_owner(self, action: str) -> None:
        if not self.is_owner:
            raise Forbidden(f"Only an owner can {action}.")


@dataclass(frozen=True)
class Grant:
    """Consent that outlasts the call for which it was given."""

    key: str
    # Completes "Always allow ...".
    label: str
    # Any yes gives it. Otherwise the owner chooses between once and always.
    implied: bool = False
    # It takes the place of those whose keys start with this.
    replaces: str = ""


OWNER = Actor("owner", "owner")
"""The person at the terminal, and whoever holds the HTTP token."""
