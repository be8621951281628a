"""Reads downloads in child processes, where a hostile one can't stall or exhaust the daemon."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress

from aidaemon.core.errors import InvalidInput
from aidaemon.core.shares import Places, give_way
from aidaemon.net.guard import Response

MAX_PARSERS = 3
# What Python needs to start and find its packages. The daemon's keys stay behind.
_VARIABLES = ("HOME", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH")


class Reader:
    def __init__(self, timeout_secs: float = 30) -> None:
        self._timeout_secs = timeout_secs
        self._places = Places(MAX_PARSERS)

    async def text(self, response: Response) -> str:
        head = json.dumps([response.url, response.headers.get("Content-Type", "")])
        async with self._places.taken():
            answer = await self._run(f"{head}\n".encode() + response.body)
        if "error" in answer:
            raise InvalidInput(answer["error"])
        return answer["text"]

    async def _run(self, request: bytes) -> dict[str, str]:
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "aidaemon.net.extract"),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,  # A parser's complaints quote the document.
            env={name: os.environ[name] for name in _VARIABLES if name in os.environ},
        )
        give_way(child.pid)
        try:
            async with asyncio.timeout(self._timeout_secs):
                output, _ = await child.communicate(request)
        except TimeoutError:
            return {"error": "The document took too long to read. Look for a smaller one."}
        finally:
            if child.returncode is None:
                with suppress(ProcessLookupError):
                    child.kill()
                await child.communicate()
        if child.returncode:
            return {"error": "The document is damaged or too complex. Look for another copy."}
        answer: dict[str, str] = json.loads(output)
        return answer
