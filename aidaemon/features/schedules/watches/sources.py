"""Looks at what a watch is set on: a URL, or a skill's script."""

import asyncio
import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from aidaemon.core.errors import InvalidInput, NotFound
from aidaemon.core.people import Actor
from aidaemon.core.text import one_line
from aidaemon.features.schedules.watches.reading import Sight
from aidaemon.features.schedules.watches.store import Baseline
from aidaemon.features.scripts import Scripts
from aidaemon.features.web import ACCEPT_PAGES, MAX_PAGE_BYTES, PageReader
from aidaemon.net.addresses import parse_url
from aidaemon.net.guard import Fetcher, FetchError, Response
from aidaemon.store.conversations import Conversation

MAX_WATCH_CHARS = 2000
_READING = "aidaemon.features.schedules.watches.reading"
_URL = re.compile(r"[a-z][a-z\d+.-]*://", re.IGNORECASE)
_LOGIN = re.compile(r"(?<=://)[^/?#]*@")
_VALIDATOR = re.compile(r"[ -~]{1,500}")


def is_url(watch: str) -> bool:
    return bool(_URL.match(watch))


def shown(watch: str) -> str:
    """Without a password."""
    return _LOGIN.sub("", watch, count=1) if is_url(watch) else watch


def name_of(watch: str) -> str:
    """Without a query or arguments either, which may hold a key."""
    return one_line(shown(watch).partition("?" if is_url(watch) else " ")[0], 200)


@contextmanager
def or_else_a_url() -> Iterator[None]:
    """example.com/news looks like a skill's script."""
    try:
        yield
    except NotFound as error:
        raise NotFound(f"{error} To watch a page, give its URL with https://.") from None


@dataclass(frozen=True)
class Sources:
    fetcher: Fetcher
    reader: PageReader
    # That feature is set up after this one.
    scripts: Callable[[], Scripts]

    async def require_usable(self, watch: str, actor: Actor) -> None:
        """It sends nothing, and looks up no name."""
        if len(watch) > MAX_WATCH_CHARS:
            raise InvalidInput(f"What is watched takes up to {MAX_WATCH_CHARS:,} characters.")
        if is_url(watch):
            parse_url(watch)
            return
        with or_else_a_url():
            await self.scripts().require_approved(watch, actor)

    async def look(
        self, watch: str, actor: Actor, conversation: Conversation, last: Baseline | None
    ) -> tuple[Baseline, str]:
        """The new baseline, and how it differs from the last."""
        etag = modified = ""
        given: tuple[object, ...]
        if is_url(watch):
            response = await self._fetch(watch, last)
            if last and response.status == 304:
                return last, ""
            etag, modified = (_validator(response, name) for name in ("ETag", "Last-Modified"))
            body, reader = response.body, "read_download"
            given = body, response.headers.get("Content-Type", ""), response.url
        else:
            output = await self.scripts().output(watch, actor, conversation)
            body, reader, given = output.encode(errors="replace"), "read_output", (output,)
        digest = (await asyncio.to_thread(hashlib.sha256, body)).hexdigest()
        if last and last.body_digest == digest:
            return replace(last, etag=etag, modified=modified), ""
        before = Sight(last.kind, last.seen, last.digest) if last else None
        now = await self.reader.parse(f"{_READING}:{reader}", Sight, *given, before)
        return Baseline(now.kind, now.seen, now.digest, digest, etag, modified), now.change

    async def _fetch(self, url: str, last: Baseline | None) -> Response:
        asked = {"If-None-Match": last.etag, "If-Modified-Since": last.modified} if last else {}
        asked = {name: value for name, value in asked.items() if value}
        headers = ACCEPT_PAGES | asked
        response = await self.fetcher.get(url, max_bytes=MAX_PAGE_BYTES, headers=headers)
        # The other 2xx don't bring the document. Checks for robots answer 202.
        if response.status not in (200, 203) and not (asked and response.status == 304):
            raise FetchError(f"The server answered {response.status_text}.")
        return response


def _validator(response: Response, name: str) -> str:
    value = response.headers.get(name, "")
    return value if _VALIDATOR.fullmatch(value) else ""
