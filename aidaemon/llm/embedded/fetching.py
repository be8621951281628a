"""The daemon's side of a download, which a child process does."""

import asyncio
from contextlib import closing
from typing import Any

from aidaemon.core.children import Child, ChildEnded, variables
from aidaemon.core.errors import ModelError
from aidaemon.llm.embedded.progress import ProgressDisplay
from aidaemon.llm.embedded.protocol import Downloading

_VARIABLES = (
    *("HF_*", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_*", "*_CA_BUNDLE"),
    *("XDG_CACHE_HOME", "GGML_*", "OMP_*", "*_VISIBLE_DEVICES"),
)
# The Xet downloader keeps a cache and logs of its own, outside our folder.
_HUB_SETTINGS = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_XET": "1"}


def hub_variables() -> dict[str, str]:
    return variables(*_VARIABLES) | _HUB_SETTINGS


async def fetch_in_child(function: str, argument: object, advice: str) -> None:
    """Shows what the function sends, until it returns. `advice` is for when it crashes."""
    child = await Child.start(function, argument, error=ModelError, env=hub_variables())
    async with child:
        try:
            with closing(ProgressDisplay()) as display:
                while message := await child.receive(Downloading | str | None):
                    display.show(message)
        except ChildEnded as end:
            raise ModelError("\n  ".join([f"{advice} {end}", *end.log])) from None


def mark_error_seen(startup: asyncio.Task[Any]) -> None:
    # If every caller has left, asyncio would log a traceback. The next call tries again anyway.
    if not startup.cancelled():
        startup.exception()
