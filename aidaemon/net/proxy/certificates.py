"""The roots that we trust, and our own authority. All of it blocks, so call it in a thread."""

import os
import re
import secrets
import ssl
import tempfile
import threading
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from aidaemon.core.errors import InvalidInput

if TYPE_CHECKING:
    from aidaemon.net.proxy.authority import Authority

_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
# A file may hold a private key as well, which no job may see.
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----")


class Certificates:
    def __init__(self) -> None:
        self._authority: Authority | None = None
        self._making = threading.Lock()
        self._roots = lru_cache(8)(_roots)
        self._client = lru_cache(8)(self._new_client)
        self._server = lru_cache(256)(self._new_server)

    def bundle(self, ca_file: str) -> bytes:
        return b"\n".join([*self._roots(ca_file, _changed(ca_file)), self._ours().pem])

    def client(self, ca_file: str, own: str = "") -> ssl.SSLContext:
        """For checking real servers. Our own authority is not among its roots."""
        return self._client(ca_file, own, _changed(ca_file) + _changed(own))

    def server(self, host: str) -> ssl.SSLContext:
        """For standing in for a host. Made anew each day, so that none expires."""
        return self._server(host, datetime.now(UTC).date())

    def _ours(self) -> "Authority":
        from aidaemon.net.proxy.authority import Authority

        with self._making:
            self._authority = self._authority or Authority()
            return self._authority

    def _new_client(self, ca_file: str, own: str, changed: float) -> ssl.SSLContext:
        context = ssl.create_default_context()
        if own:
            # With no password given, OpenSSL would ask for one at the daemon's terminal.
            context.load_cert_chain(own, password="")
        for root in _extra_roots(ca_file):
            with suppress(ssl.SSLError):
                context.load_verify_locations(cadata=root.decode())
        return context

    def _new_server(self, host: str, day: date) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        # ssl takes keys only from files, so this one is there for a moment, encrypted.
        password = secrets.token_hex().encode()
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(self._ours().issue(host, password))
            context.load_cert_chain(file.name, password=password)
        return context


def _roots(ca_file: str, changed: float) -> list[bytes]:
    paths = ssl.get_default_verify_paths()
    return list(dict.fromkeys([*_read(paths.cafile), *_read(paths.capath), *_extra_roots(ca_file)]))


def _extra_roots(ca_file: str) -> list[bytes]:
    given = _read(ca_file)
    if ca_file and not given:
        raise InvalidInput(f"{ca_file} is missing or holds no PEM certificate. Check the path.")
    named = [root for name in _VARIABLES for root in _read(os.environ.get(name))]
    return list(dict.fromkeys([*named, *given]))


def _read(place: str | None) -> list[bytes]:
    """From a file, or from a folder in OpenSSL's layout."""
    found: list[bytes] = []
    if place:
        for file in sorted(Path(place).glob("*.[0-9]")) or [Path(place)]:
            with suppress(OSError):
                found += _CERTIFICATE.findall(file.read_bytes())
    return found


def _changed(ca_file: str) -> float:
    with suppress(OSError):
        return Path(ca_file).stat().st_mtime if ca_file else 0
    return 0
