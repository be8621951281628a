"""For `doctor`: whether the database still has what a platform's credentials depend on."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from functools import partial

from aidaemon.core.channels import KeepsKeys, Platform
from aidaemon.core.errors import AidaemonError
from aidaemon.engine.gateway import recalled
from aidaemon.store.database import Database
from aidaemon.ui.findings import Finding

_PATIENCE_SECS = 10


async def check_keys(db: Database, platforms: Mapping[str, Platform]) -> AsyncIterator[Finding]:
    for name, platform in platforms.items():
        problem = ""
        if isinstance(platform, KeepsKeys):
            # The check of its credentials tells of these.
            with suppress(AidaemonError, TimeoutError):
                async with asyncio.timeout(_PATIENCE_SECS):
                    problem = await platform.lost_keys(partial(recalled, db, name))
        if problem:
            yield Finding(name, "error", problem)
