"""What a job may reach, and how hosts are written. Nothing here touches the network."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from aidaemon.core.errors import InvalidInput
from aidaemon.net.addresses import literal

ANY_HOST = "*"

_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:[^/?#\\\s]*@)?", re.I)
_AUTHORITY = re.compile(
    r"(?:\[([0-9a-f]*:[0-9a-f:.]+)\]|([^\s:/?#@\[\]\\%]+))(?::([0-9]{1,5}))?", re.I
)
_NAME = re.compile(r"[a-z0-9_][a-z0-9_-]{0,62}(\.[a-z0-9_][a-z0-9_-]{0,62})*")
# Endings under which anyone can register a name.
_REGISTRY = re.compile(r"[^.]+|(ac|co|com|edu|go|gov|ne|net|or|org)\.[a-z]{2}")
_IN_TEXT = re.compile(
    r"""https?://(?:[^\s/@"',?#()]{0,256}@)?
    (?P<host>(?:\[[0-9a-f:.]{2,45}\]|[\w.-]{1,300})(?::[0-9]{1,9})?)
    (?P<blank>[{$%]|<(?!/|br)|:[\w{$<\[%]|\*\.\w|(?<=[.-])\[[a-z])?""",
    re.I | re.X,
)
# Such as your-team.example.com and API_HOST.
_FILL_IN = re.compile(r"(?i:\byour[-_])|[A-Z]_")


@dataclass(frozen=True)
class Secret:
    name: str
    # Only letters, digits and underscores, which no encoding changes.
    placeholder: str
    value: str = field(repr=False)
    hosts: tuple[str, ...]


@dataclass(frozen=True)
class Permit:
    # Patterns. With none, nothing gets through, but attempts are recorded.
    hosts: tuple[str, ...] = ()
    secrets: tuple[Secret, ...] = ()
    # Adds to network.allow_hosts. A name here also vouches for the addresses that it has.
    trusted: tuple[str, ...] = ()
    # A proxy's URL, in place of the environment's. It may hold a password.
    upstream: str = field(default="", repr=False)
    # More roots to trust.
    ca_file: str = ""
    # A PEM file with its key, shown to the hosts that have a secret.
    client_certificate: str = ""
    # Those hosts get only GET and HEAD, so that an index's password can publish nothing.
    only_reads: bool = False


@dataclass
class Traffic:
    """What a job tried to reach."""

    # Whether anything was let through.
    reached: bool = False
    # Patterns that the job would have needed.
    refused: list[str] = field(default_factory=list)
    # host:port that was approved, but is at a private address outside allow_hosts.
    private: list[str] = field(default_factory=list)
    # A secret's name, and a host that it is not for but that was sent its placeholder.
    withheld: list[tuple[str, str]] = field(default_factory=list)
    # Hosts that were reached while the job had secrets, none of which was for them.
    unswapped: list[str] = field(default_factory=list)


class HostPort(NamedTuple):
    """A host in its usual spelling, and a port."""

    host: str
    port: int

    def __str__(self) -> str:
        return _join(self.host, self.port)

    @property
    def pattern(self) -> str:
        """What to ask for. An unusual port is named, so that it gets a direct listener."""
        return _join(self.host, None if self.port in (80, 443) else self.port)

    @classmethod
    def parse(cls, authority: str, default_port: int) -> "HostPort":
        """Raises ValueError, also for a wildcard."""
        host, port = _split(authority)
        return cls(host, port or default_port)


class Patterns:
    """What `host_pattern` gave, ready for matching."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._rules: list[tuple[str, int | None]] = []
        for pattern in patterns:
            host, colon, port = pattern.rpartition(":")
            if not colon or not port.isdigit():
                host, port = pattern, ""
            self._rules.append((host.strip("[]"), int(port) if port else None))

    @property
    def ports(self) -> set[int]:
        return {port for _, port in self._rules if port}

    def match(self, host: str, port: int | None = None) -> bool:
        """Without a port: whether any port of the host matches."""
        return any(
            (host.endswith(name[1:]) if name.startswith("*") else host == name)
            and (port is None or only_port in (None, port))
            for name, only_port in self._rules
        )


def host_pattern(text: str) -> str:
    """The usual spelling of a host, a URL's host, `*.name` or `*`. No port means any port."""
    typed = text.strip()
    if typed == ANY_HOST:
        return ANY_HOST
    scheme = _URL.match(typed[:2000])
    authority = re.split(r"[/?#]", typed[scheme.end() if scheme else 0 :][:2000])[0]
    if authority.count(":") > 1 and "[" not in authority:
        authority = f"[{authority}]"
    with suppress(ValueError):
        host, port = _split(authority.removeprefix("*."))
        if not authority.startswith("*."):
            # 10.0.0.0/8 is not the address 10.0.0.0.
            if scheme or not (literal(host) and re.search(r"/[0-9]+$", typed[:2000])):
                return _join(host, port)
        elif _REGISTRY.fullmatch(host):
            raise InvalidInput(f'"*.{host}" is too wide. Name a site, as in "*.example.{host}".')
        elif not literal(host):
            return _join(f"*.{host}", port)
    raise InvalidInput(
        f"{authority.rpartition('@')[2][:80]!r} is not a host. Write it like "
        '"api.example.com", "example.com:8443" or "*.example.com".'
    )


def hosts_in(text: str) -> list[str]:
    """Patterns for the http(s) URLs in a text, but for those with a blank to fill in."""
    found = []
    for host in dict.fromkeys(url["host"] for url in _IN_TEXT.finditer(text) if not url["blank"]):
        # "https://api." + domain
        unfinished = host.endswith("-") or (host.endswith(".") and host.count(".") == 1)
        if not unfinished and not _FILL_IN.search(host):
            with suppress(ValueError):
                found.append(_join(*_split(host.rstrip("._"))))
    return list(dict.fromkeys(found))


def _split(authority: str) -> tuple[str, int | None]:
    if len(authority) > 300 or not (parts := _AUTHORITY.fullmatch(authority)):
        raise ValueError("not a host")
    bracketed, name, digits = parts.groups()
    port = int(digits) if digits else None
    if port is not None and not 0 < port < 65_536:
        raise ValueError("not a port")
    if name:
        if not name.isascii():
            from yarl import URL

            name = URL.build(scheme="http", host=name).raw_host or ""
        name = name.lower().removesuffix(".")
        if len(name) > 253 or not _NAME.fullmatch(name):
            raise ValueError("not a name")
    if not (host := literal(name or bracketed) or name):
        raise ValueError("not an address")
    return str(host), port


def _join(host: str, port: int | None) -> str:
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
