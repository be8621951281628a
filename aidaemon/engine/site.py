"""Where browsers reach the daemon."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Site:
    # With no slash at its end. Empty in a command that runs by itself.
    url: str = ""
    # The owner's. Links and sign-ins are signed with it, so changing it ends them all.
    token: str = field(default="", repr=False)
