"""What the daemon hands to the warden."""

from types import SimpleNamespace

# What the daemon asks of a porter, besides a socket by the number of its family.
GO, LIST_PORTS = 0, 1
# What the warden reports, in place of a limit, if it had to end processes that were left behind.
LEFT_BEHIND = "left"


class JobPlan(SimpleNamespace):
    """Plain values only. Importing dataclasses would double the warden's start-up."""

    argv: list[str]
    env: dict[str, str]
    cwd: str
    # Made before the job and removed after it, with these folders, links and files in it.
    scratch: str
    folders: list[str]
    links: dict[str, str]
    files: dict[str, bytes]
    memory_bytes: int
    processes: int
    file_bytes: int
    # The short name of the limit that `file_bytes` comes from.
    file_limit: str
    # Folders with their sizes; and limits by name, each on the sum of some of them.
    sizes: dict[str, int]
    ceilings: list[tuple[str, list[str], int]]
    # A path on each disk that it writes to, how many reserves it leaves, and give or take what.
    disks: list[str]
    reserves: int
    slack: int
    # At most one of the two is set: bubblewrap's path and options, or Landlock's version
    # and the paths that it lets through, each with whether it is writable.
    bubblewrap: tuple[str, list[str]] | None = None
    landlock: tuple[int, dict[str, bool]] | None = None
    # Under bubblewrap, the TCP ports to listen on in its namespace. None for no gate at all.
    ports: list[int] | None = None
    # With those, whether a porter stays there.
    porter: bool = False
    # It may run for hours, so it is measured less often.
    background: bool = False
    # Under bubblewrap, the links that it must not replace.
    held_links: list[str] | None = None
    # Under Landlock, the one port that it may connect to.
    proxy_port: int = 0
    seccomp: bytes = b""
    # The names of the calls that the filter holds back for the warden, by number.
    held_calls: dict[int, str]
