"""Runs a job in the sandbox, with the proxy as its way out."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from aidaemon.config.load import Config
from aidaemon.core.errors import AidaemonError
from aidaemon.net.proxy.permit import Permit, Traffic
from aidaemon.sandbox.job import Job, Outcome
from aidaemon.sandbox.runner import Sandbox
from aidaemon.skills.sources import private_paths
from aidaemon.ui.findings import Finding

if TYPE_CHECKING:
    from aidaemon.features.scripts.loopback import Loopback, Loopbacks
    from aidaemon.net.proxy.server import Proxy

_LOOPBACK = ("localhost", "127.", "[::1]", "*")


class Launcher:
    def __init__(self, config: Config) -> None:
        self.sandbox = Sandbox(config.settings.sandbox, private_paths(config))
        self._allow_hosts = config.settings.network.allow_hosts

    async def check(self) -> AsyncIterator[Finding]:
        """For `doctor`."""
        try:
            backend = await self.sandbox.backend()
        except AidaemonError as error:
            yield Finding("sandbox", "warning", str(error))
            return
        if backend == "none":
            message = 'off, so scripts run unconfined. Set backend = "auto" under [sandbox].'
            yield Finding("sandbox", "warning", message)
        elif self.sandbox.fallback:
            yield Finding("sandbox", "warning", self.sandbox.fallback)
        else:
            yield Finding("sandbox", "ok", backend)

    @cached_property
    def _proxy(self) -> "Proxy":
        from aidaemon.net.proxy.server import Proxy

        return Proxy(self._allow_hosts)

    @cached_property
    def loopbacks(self) -> "Loopbacks":
        from aidaemon.features.scripts.loopback import Loopbacks

        return Loopbacks()

    async def run(
        self, job: Job, permit: Permit, loopback: "Loopback | None" = None
    ) -> tuple[Outcome, Traffic]:
        job = replace(
            job,
            network=bool(permit.hosts),
            proxied_loopback=any(
                host.startswith(_LOOPBACK) and not host.startswith("*.") for host in permit.hosts
            ),
        )
        if permit.hosts and permit.secrets:
            job = replace(job, certificates=await self._proxy.certificates(permit.ca_file))
        shared = loopback if loopback and loopback.is_shared else None
        async with self._proxy.open(permit, shared.connect if shared else None) as passage:
            if shared:
                job = replace(job, on_porter=partial(shared.attach, passage.ports))
            return await self.sandbox.run(replace(job, gate=passage)), passage
