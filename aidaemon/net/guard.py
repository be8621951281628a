"""The one way to fetch a URL that a model, a page or a skill chose.

Errors quote nothing that a server sent, not even a redirect's host: the model trusts them.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

from yarl import URL

from aidaemon.core.errors import AidaemonError, Forbidden, InvalidInput
from aidaemon.net.addresses import IPAddress, Policy, parse_url
from aidaemon.net.lookup import Resolver, look_up

MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)


class FetchError(AidaemonError):
    """The server could not be reached, or gave no usable answer."""

    code = "fetch_failed"


@dataclass(frozen=True)
class Response:
    # After redirects, and without any password.
    url: str
    status: int
    # Names match in any case.
    headers: Mapping[str, str]
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_worth_retrying(self) -> bool:
        return self.status == 429 or self.status >= 500

    @property
    def status_text(self) -> str:
        """With the standard's phrase, not the server's own."""
        with suppress(ValueError):
            return f"{self.status} {HTTPStatus(self.status).phrase}"
        return str(self.status)


class Fetcher:
    """Each fetch has its own connections, so none inherits another's cookies or permissions."""

    def __init__(self, allow_hosts: Iterable[str] = (), resolver: Resolver | None = None) -> None:
        self._allow_hosts = tuple(allow_hosts)
        self._policy = Policy(self._allow_hosts)
        self._resolver = resolver

    async def check(self, url: str) -> list[IPAddress]:
        """Raise what `get` would for this address. It looks the name up, but doesn't connect."""
        target = parse_url(url)
        return await self._permitted(target, self._policy, _name(target))

    async def get(
        self,
        url: str,
        *,
        max_bytes: int,
        headers: Mapping[str, str] | None = None,
        timeout_secs: float = 30,
        trusted_hosts: Iterable[str] = (),
        progress: Callable[[int, int | None], None] | None = None,
        keep_https: bool = False,
    ) -> Response:
        """Any final status is returned. `trusted_hosts` adds to allow_hosts for this call.

        `progress` is told the bytes so far, and the total if that is known.
        """
        from aidaemon.net import transport

        target, sent = parse_url(url), dict(headers or {})
        policy = Policy((*self._allow_hosts, *trusted_hosts))
        first = who = _name(target)
        pinned = transport.Pinned()
        try:
            async with asyncio.timeout(timeout_secs), transport.session(pinned) as session:
                for _ in range(MAX_REDIRECTS + 1):
                    pinned.addresses = await self._permitted(target, policy, who)
                    async with session.get(target, headers=sent, allow_redirects=False) as answer:
                        location = answer.headers.get("Location")
                        if answer.status not in _REDIRECTS or not location:
                            body = await transport.read(answer, max_bytes, progress)
                            final = str(target.with_user(None))
                            return Response(final, answer.status, answer.headers, body)
                    previous, target = target, _redirected(target, location, first)
                    if keep_https and (previous.scheme, target.scheme) == ("https", "http"):
                        raise FetchError(f"{first} redirects from https to http. Use another URL.")
                    if (previous.scheme, _name(previous)) != (target.scheme, _name(target)):
                        # Any other header may be a credential.
                        sent = {k: v for k, v in sent.items() if k.lower() == "accept"}
                        who = f"The server that {first} redirects to"
        except TimeoutError:
            raise FetchError(
                f"{who} did not finish answering in {timeout_secs:g} seconds. Try again later."
            ) from None
        except transport.ERRORS as error:
            raise FetchError(f"{who} {transport.trouble(error)}") from error
        raise FetchError(f"{first} redirects more than {MAX_REDIRECTS} times. Try another URL.")

    async def _permitted(self, url: URL, policy: Policy, who: str) -> list[IPAddress]:
        host = url.raw_host or ""
        found = await look_up(host, self._resolver)
        if not found:
            raise FetchError(f"{who} was not found. Check the name and this machine's connection.")
        if permitted := [a for a in found if policy.permits(host, url.port or 0, a)]:
            return permitted
        raise Forbidden(
            f"{who} is at {found[0]}, which is not a public address. To reach it, an owner adds "
            "it to network.allow_hosts in the config."
        )


def _name(url: URL) -> str:
    return url.host_port_subcomponent or ""


def _redirected(url: URL, location: str, who: str) -> URL:
    try:
        return parse_url(str(url.join(URL(location))))
    except (ValueError, InvalidInput):
        raise FetchError(f"{who} redirects to something other than an http(s) URL.") from None
