"""Reads downloads in child processes, where a hostile one can't stall or exhaust the daemon."""

import asyncio

from aidaemon.core.children import Child, ChildEnded
from aidaemon.core.errors import InvalidInput
from aidaemon.core.shares import Places, give_way
from aidaemon.net.guard import Response

MAX_PARSERS = 3
# Not in this package, through which the child would import the whole engine.
_PARSER = "aidaemon.net.extract:read"


class PageReader:
    def __init__(self, timeout_secs: float = 30) -> None:
        self._timeout_secs = timeout_secs
        self._places = Places(MAX_PARSERS)

    async def text(self, response: Response) -> str:
        document = response.body, response.headers.get("Content-Type", ""), response.url
        async with self._places.taken():
            try:
                child = await Child.start(_PARSER, *document, error=InvalidInput)
                async with child, asyncio.timeout(self._timeout_secs):
                    give_way(child.pid)
                    return await child.receive(str)
            except TimeoutError:
                problem = "The document took too long to read. Look for a smaller one."
            except ChildEnded:  # Not with its log, since a parser's complaints quote the document.
                problem = "The document is damaged or too complex. Look for another copy."
        raise InvalidInput(problem)
