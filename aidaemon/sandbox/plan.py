"""What the daemon hands to the warden."""

from types import SimpleNamespace


class Plan(SimpleNamespace):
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
    # At most one of the two is set: bubblewrap's path and options, or Landlock's version
    # and the paths that it lets through, each with whether it is writable.
    bubblewrap: tuple[str, list[str]] | None = None
    landlock: tuple[int, dict[str, bool]] | None = None
    # Under bubblewrap, the TCP ports to listen on in its namespace. None for no gate at all.
    ports: list[int] | None = None
    # Under bubblewrap, the links that it must not replace.
    held_links: list[str] | None = None
    # Under Landlock, the one port that it may connect to.
    proxy_port: int = 0
    seccomp: bytes = b""
