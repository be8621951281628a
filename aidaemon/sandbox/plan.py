"""What the daemon hands to the warden."""

from types import SimpleNamespace


class Plan(SimpleNamespace):
    """Plain values only. Importing dataclasses would double the warden's start-up."""

    argv: list[str]
    env: dict[str, str]
    cwd: str
    # Made before the job and removed after it, with these folders and links in it.
    scratch: str
    folders: list[str]
    links: dict[str, str]
    memory_bytes: int
    processes: int
    file_bytes: int
    # At most one of the two is set: bubblewrap's path and options, or Landlock's version
    # and the paths that it lets through, each with whether it is writable.
    bubblewrap: tuple[str, list[str]] | None = None
    landlock: tuple[int, dict[str, bool]] | None = None
    seccomp: bytes = b""
