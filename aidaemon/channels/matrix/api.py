"""Calls to the homeserver, with their failures sorted by what can be done about them."""

import asyncio
import json
from typing import Any
from urllib.parse import quote

import aiohttp
from yarl import URL

from aidaemon.channels.matrix.settings import MatrixSettings
from aidaemon.channels.proxies import proxy_for
from aidaemon.core.backoff import retry_after
from aidaemon.core.channels import RetryLater, Shut, Undeliverable
from aidaemon.core.errors import AidaemonError, TooLarge
from aidaemon.core.text import one_line

Json = dict[str, Any]

MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
"""What reading an event may raise. Servers pass on whatever its sender put in it."""

_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=15, sock_read=60)
_MAX_ANSWER_BYTES = 200_000_000


class BadToken(RetryLater):
    """401. What waits to be sent is kept until the owner has mended it."""


class NoSuchApi(RetryLater):
    """Whatever answered doesn't know the call."""


class Rejected(Undeliverable):
    """The same call will fail again."""


def path(template: str, *parts: str) -> str:
    return template.format(*(quote(part, safe="") for part in parts))


def inner(outer: Json, *keys: str) -> Json:
    """The object under these keys, or an empty one if something else is there."""
    for key in keys:
        outer = value if isinstance(value := outer.get(key), dict) else {}
    return outer


def string(outer: Json, key: str) -> str:
    return value if isinstance(value := outer.get(key), str) else ""


class Api:
    """Each call has an HTTP session of its own, so there is none to go stale or be left open."""

    def __init__(self, settings: MatrixSettings) -> None:
        self._url = URL(settings.api_url or settings.homeserver or "")
        self._token = settings.access_token.get_secret_value()

    async def get(self, where: str, **query: str) -> Any:
        return await _parsed(await self.request("GET", f"client/v3/{where}", query))

    async def put(self, where: str, body: Json) -> Any:
        return await _parsed(await self.request("PUT", f"client/v3/{where}", {}, body))

    async def post(self, where: str, body: Json, **query: str) -> Any:
        return await _parsed(await self.request("POST", f"client/v3/{where}", query, body))

    async def request(
        self,
        method: str,
        where: str,
        query: dict[str, str],
        body: Json | bytes | None = None,
        media_type: str = "application/json",
        max_bytes: int = _MAX_ANSWER_BYTES,
    ) -> bytes:
        url = URL(f"{str(self._url).rstrip('/')}/_matrix/{where}", encoded=True).with_query(query)
        proxy = proxy_for(url)
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": media_type}
        data = aiohttp.BytesPayload(body) if isinstance(body, bytes) else None
        if isinstance(body, dict):
            data = aiohttp.BytesPayload(json.dumps(body).encode())
        try:
            async with (
                aiohttp.ClientSession(timeout=_TIMEOUT) as http,
                http.request(method, url, data=data, headers=headers, proxy=proxy) as response,
            ):
                answer = bytearray()
                async for piece in response.content.iter_any():
                    answer += piece
                    if len(answer) > max_bytes:
                        raise TooLarge(f"It is over {max_bytes // 10**6} MB. Send a smaller file.")
        except (aiohttp.ClientError, TimeoutError) as error:
            # Not the error itself, which may quote the request's headers.
            why = error.strerror if isinstance(error, OSError) else None
            reason = f"The homeserver can't be reached: {why or type(error).__name__}."
            raise RetryLater(reason) from None
        if response.status != 200:
            raise _failure(response.status, answer, response.headers.get("Retry-After"))
        return bytes(answer)


async def _parsed(answer: bytes) -> Any:
    try:
        if len(answer) > 100_000:
            return await asyncio.to_thread(json.loads, answer)
        return json.loads(answer)
    except ValueError:
        raise NoSuchApi("What answers at matrix.homeserver is not a homeserver.") from None


def _failure(status: int, answer: bytearray, wait: str | None) -> AidaemonError:
    try:
        said = json.loads(answer)
        code, reason = said["errcode"], one_line(said.get("error", ""), 300).rstrip(".")
    except MALFORMED:
        said, code, reason = {}, "", f"HTTP {status}"
    text = f"The homeserver says: {reason or code}."
    if status == 429:
        millis = said.get("retry_after_ms")
        return RetryLater(text, millis / 1000 if isinstance(millis, int) else retry_after(wait))
    if status == 401 and code:
        return BadToken(text)
    if code == "M_UNRECOGNIZED" or (status in (404, 405) and not code):
        return NoSuchApi(text)
    # Without a code it comes from a proxy, which may be all that is up.
    if status >= 500 or not (code or status == 413):
        return RetryLater(text)
    return Shut(text) if status == 403 else Rejected(text)
