"""Keeps each environment on disk. An install builds a new one, and switches to it when whole."""

import asyncio
import hashlib
import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import astuple
from pathlib import Path

from aidaemon.core import trees
from aidaemon.core.errors import InstallFailed
from aidaemon.core.files import try_lock, write_atomically
from aidaemon.core.packages import Package, by_manager, merged
from aidaemon.core.shares import Places
from aidaemon.features.scripts.packages.environment import (
    Environment,
    ensure_pip,
    ensure_tools,
    python_key,
)
from aidaemon.sandbox.job import Job, Outcome, Share, making
from aidaemon.sandbox.programs import base_python

PACKAGES_FOLDER = "packages"
MAX_INSTALLS = 3
# In a key, between a skill's and the path of a script that has packages of its own.
APART = "\n"

# Room for a compiler, and for the largest wheels.
_LIMITS = {"timeout_secs": 1800, "memory_mb": 8192, "max_processes": 256, "max_file_mb": 8192}
_LIMITS["max_folder_mb"] = 16384
_CURRENT, _LOCK, _DOWNLOADS = "current.json", "lock", "downloads"
_LOCK_POLL_SECS = 0.1


class Environments:
    def __init__(self, cache_dir: Path) -> None:
        self._folder = cache_dir.absolute() / PACKAGES_FOLDER
        self._installs = Places(MAX_INSTALLS)
        self._in_use: list[Path] = []

    def current(self, key: str) -> Environment:
        """The last good one. It reads the disk."""
        tools, place = ensure_tools(self._folder), self._place(key)
        try:
            record = json.loads((place / _CURRENT).read_bytes())
        except FileNotFoundError:
            return Environment(tools / "bare", tools)
        root = place / record["folder"]
        if record["python"] != python_key() or not (root / "bin" / "python").exists():
            return Environment(tools / "bare", tools)
        return Environment(root, tools, tuple(Package(*one) for one in record["packages"]))

    def pip(self) -> Path:
        return ensure_pip(ensure_tools(self._folder))

    @contextmanager
    def using(self, environment: Environment) -> Iterator[None]:
        """Keeps it for a job, though an install may replace it meanwhile."""
        self._in_use.append(environment.root)
        try:
            yield
        finally:
            self._in_use.remove(environment.root)

    async def install(
        self,
        key: str,
        wanted: Sequence[Package],
        run: Callable[[Job, list[Package]], Awaitable[Outcome]],
    ) -> None:
        """`run` gives the job its network, and runs it. It is told which packages are new."""
        place = self._place(key)
        async with _locked(place), self._installs.taken():
            old = await asyncio.to_thread(self.current, key)
            packages = merged(old.packages, wanted)
            if not (missing := sorted(set(packages) - set(old.packages))):
                return
            new = place / secrets.token_hex(6)
            record = None
            try:
                new.mkdir()
                job = await asyncio.to_thread(_job, new, old, packages, missing)
                outcome = await run(job, missing)
                if not outcome.worked:
                    names = ", ".join(package.requirement for package in missing)
                    raise InstallFailed(f"Cannot install {names}. {_cause(outcome)}")
                listed = [*map(astuple, packages)]
                record = {"folder": new.name, "python": python_key(), "packages": listed}
            finally:
                await asyncio.shield(asyncio.to_thread(self._settle, key, record))

    def discard(self, key: str) -> None:
        for place in self._folder.glob(f"{self._place(key).name}*"):
            trees.remove(place)

    def _settle(self, key: str, record: Mapping[str, object] | None) -> None:
        """Switches to the new one if there is a record of it, and removes the others."""
        place = self._place(key)
        if record:
            write_atomically(place / _CURRENT, json.dumps(record).encode())
        current = self.current(key).root
        # After an install that did not finish, the next goes on from what was downloaded.
        names = (_CURRENT, _LOCK) if record else (_CURRENT, _LOCK, _DOWNLOADS)
        for entry in list(place.iterdir()):
            if entry.name not in names and entry not in (current, *self._in_use):
                trees.remove(entry)

    def _place(self, key: str) -> Path:
        parts = key.split(APART, 1)
        return self._folder / "-".join(hashlib.sha256(p.encode()).hexdigest()[:16] for p in parts)


def _job(
    new: Path, old: Environment, packages: Sequence[Package], missing: Sequence[Package]
) -> Job:
    # An installer is given its earlier packages too, so that it keeps them working together.
    managers = {package.manager for package in missing}
    names = dict(by_manager(package for package in packages if package.manager in managers))
    script, pip = Path(__file__).with_name("build.py"), ensure_pip(old.tools)
    downloads, start = new.with_name(_DOWNLOADS), str(old.root) if old.packages else ""
    lists = [json.dumps(names.get("pip", [])), json.dumps(names.get("npm", []))]
    return Job(
        argv=[str(base_python()), "-I", str(script), str(new), start, str(pip), *lists],
        workspace=downloads,
        readable=[script, pip.parent, old.root],
        writable=[new],
        programs=["node", "npm"] if "npm" in managers else [],
        env={
            "PYTHONUNBUFFERED": "1",
            "PIP_CACHE_DIR": str(downloads / "pip"),
            "npm_config_cache": str(downloads / "npm"),
        },
        limits=_LIMITS,
        share=Share(dict.fromkeys((new, downloads), "packages")),
    )


@asynccontextmanager
async def _locked(place: Path) -> AsyncIterator[None]:
    """Against this process, and against a command that works without the daemon."""
    with making(place):
        place.mkdir(parents=True, exist_ok=True)  # noqa: ASYNC240
        lock = (place / _LOCK).open("w")
    with lock:
        while not try_lock(lock):  # noqa: ASYNC110
            await asyncio.sleep(_LOCK_POLL_SECS)
        yield


def _cause(outcome: Outcome) -> str:
    lines = [line.strip()[:300] for line in outcome.stderr.splitlines() if line.strip()]
    noise = ("npm http", "npm warn", "WARNING: Location", "npm error A complete log")
    said = [line for line in lines if not line.startswith(noise)][-12:]
    fix = "Nothing was changed. Check the names and versions, and that the index can be reached."
    return "\n".join(filter(None, [outcome.stopped, *said, fix]))
