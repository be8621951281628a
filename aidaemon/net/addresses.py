"""Which addresses may be reached. Nothing here touches the network."""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network
from typing import TYPE_CHECKING

from aidaemon.core.errors import ConfigError, InvalidInput

if TYPE_CHECKING:
    from yarl import URL

IPAddress = IPv4Address | IPv6Address

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Python calls these global, or did in some release. The last is Azure's door to a VM's host.
_SPECIAL = [
    ip_network(block)
    for block in ("192.0.0.0/24", "192.88.99.0/24", "3fff::/20", "168.63.129.16/32")
]


def literal(host: str) -> IPAddress | None:
    """The address that a host spells out, in any form that the system would accept."""
    if ":" in host:
        address = IPv6Address(host.partition("%")[0])
        return address.ipv4_mapped or address
    with suppress(OSError):
        return IPv4Address(socket.inet_aton(host.removesuffix(".")))
    if host.replace(".", "").isdigit():
        raise ValueError("neither an address nor a name")
    return None


_MAX_URL_CHARS = 16_000


def is_public(address: IPAddress) -> bool:
    if isinstance(address, IPv6Address):
        # These carry an IPv4 address, which is where the packets end up.
        if address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if inner := address.ipv4_mapped or address.sixtofour:
            return is_public(inner)
        if address not in _GLOBAL_UNICAST:
            return False
    special = address.is_multicast or any(address in block for block in _SPECIAL)
    return address.is_global and not special


def parse_url(text: str) -> "URL":
    """An http(s) URL whose host, if it is an address, is in the usual spelling."""
    from yarl import URL

    with suppress(ValueError):
        # A host's name is normalised, in quadratic time.
        url = URL(text.strip() if len(text) <= _MAX_URL_CHARS else "")
        host = url.raw_host or ""
        if url.scheme in ("http", "https") and url.port and re.fullmatch(r"[\w.:%-]+", host):
            address = literal(host)
            return url.with_host(str(address)) if address else url
    raise InvalidInput("Only a full http or https URL can be fetched, such as https://example.com.")


class Policy:
    """Public addresses, and those that an entry names: a host, host:port, address or CIDR block."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._rules = [_rule(entry) for entry in entries]

    @property
    def ports(self) -> set[int]:
        """Those that an entry spells out."""
        return {port for _, port in self._rules if port}

    @property
    def names(self) -> list[tuple[str, int | None]]:
        """The entries that are host names, each with its port if it has one."""
        return [(place, port) for place, port in self._rules if isinstance(place, str)]

    def lists(self, host: str, port: int) -> bool:
        return not {(host.removesuffix("."), p) for p in (None, port)}.isdisjoint(self.names)

    def permits(self, host: str, port: int, address: IPAddress) -> bool:
        blocks = (b for b, p in self._rules if not isinstance(b, str) and p in (None, port))
        return is_public(address) or self.lists(host, port) or any(address in b for b in blocks)


def _rule(entry: str) -> tuple[str | IPv4Network | IPv6Network, int | None]:
    from yarl import URL

    with suppress(ValueError):
        return ip_network(entry, strict=False), None
    with suppress(ValueError, InvalidInput):
        if not re.search(r"[/@?#]", entry):
            host = parse_url(f"http://{entry}").raw_host or ""
            place = ip_network(host) if literal(host) else host.removesuffix(".")
            return place, URL(f"//{entry}").explicit_port
    raise ConfigError(
        f'network.allow_hosts: "{entry}" is not a host. Write it like "nas.local", '
        '"nas.local:8080", "192.168.1.5" or "192.168.1.0/24".'
    )
