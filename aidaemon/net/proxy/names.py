"""A name server for programs that ignore proxy settings. It never asks another one."""

import struct
from contextlib import suppress
from ipaddress import IPv4Network

from aidaemon.net.addresses import literal
from aidaemon.net.proxy.dialer import Dialer, note
from aidaemon.net.proxy.permit import HostPort

MAX_NAMES = 4096
_MADE_UP = IPv4Network("127.64.0.0/10")
_A_RECORD = b"\0\1\0\1"
_OK, _MALFORMED, _FAILED, _NO_SUCH_NAME = range(4)


class NameServer:
    def __init__(self, dialer: Dialer) -> None:
        self._dialer = dialer
        self._numbers: dict[str, int] = {}
        self._names: dict[str, str] = {}

    def place(self, address: str, port: int) -> HostPort:
        """Where a connection to this address was meant to go."""
        dialer, localhost = self._dialer, HostPort("localhost", port)
        # Programs find localhost without asking, so either spelling may have been meant.
        may_be_name = address == "127.0.0.1" and dialer.hosts.match(*localhost)
        if may_be_name and (dialer.is_listed(localhost) or not dialer.hosts.match(address, port)):
            return localhost
        return HostPort(self._names.get(address, address), port)

    def answer(self, query: bytes) -> bytes | None:
        """The reply to a datagram, as in RFC 1035, if it is a query."""
        if len(query) < 12 or query[2] & 0x80:
            return None
        labels, end = [], 12
        while end < len(query) and 0 < query[end] < 64:
            labels.append(query[end + 1 : end + 1 + query[end]])
            end += 1 + query[end]
        question = query[12 : end + 5]
        if query[2] & 0x78 or query[4:6] != b"\0\1" or end + 5 > len(query) or query[end]:
            return _reply(query, _MALFORMED)
        name = _name(labels)
        if not name or not self._dialer.hosts.match(name):
            if name and not name.endswith(".arpa"):
                note(self._dialer.traffic.refused, name)
            return _reply(query, _NO_SUCH_NAME, question)
        if not question.endswith(_A_RECORD):
            return _reply(query, _OK, question)
        if name not in self._numbers and len(self._numbers) >= MAX_NAMES:
            return _reply(query, _FAILED, question)
        address = _MADE_UP[self._numbers.setdefault(name, len(self._numbers) + 1)]
        self._names[str(address)] = name
        # It points back at the question's name, and holds for a minute.
        record = b"\xc0\x0c" + _A_RECORD + struct.pack("!IH", 60, 4) + address.packed
        return _reply(query, _OK, question, record)


def _name(labels: list[bytes]) -> str | None:
    with suppress(ValueError):
        asked = b".".join(labels).decode("ascii").lower()
        if HostPort.parse(asked, 0).host == asked and not literal(asked):
            return asked
    return None


def _reply(query: bytes, code: int, question: bytes = b"", record: bytes = b"") -> bytes:
    # An authoritative answer, with recursion available, and desired if it was in the query.
    flags = 0x8480 | (query[2] & 1) << 8 | code
    counts = struct.pack("!5H", flags, bool(question), bool(record), 0, 0)
    return query[:2] + counts + question + record
