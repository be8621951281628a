"""Keeps each environment on disk. An install builds a new one, and switches to it when whole."""

import asyncio
import hashlib
import importlib.util
import json
import secrets
import shlex
import shutil
import sys
import sysconfig
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import astuple, dataclass, replace
from functools import cache
from pathlib import Path

from aidaemon.core import installers, trees
from aidaemon.core.errors import AidaemonError, InstallFailed
from aidaemon.core.files import try_lock, write_atomically
from aidaemon.core.packages import Package, by_manager, merged
from aidaemon.core.shares import Places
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
_STAND_INS = ("pip", "pip3", "pipx", "uv", "uvx", "npm", "npx", "pnpm", "yarn")
_PIP = Path("installer", "pip")
_HERE = Path(__file__).parent
_COPIED = (_HERE / "stand_in.py", _HERE / "resolve.mjs", Path(installers.__file__))
_AS_MODULE = """import os, sys
os.execv(sys.executable, [sys.executable, os.path.dirname(__file__) + "/../stand_in.py", "pip",
    *sys.argv[1:]])
"""


@dataclass(frozen=True)
class Environment:
    """A folder of packages as a job sees it, with stand-ins for the programs that install."""

    root: Path
    # The folder that `_ensure_tools` made.
    tools: Path
    packages: tuple[Package, ...] = ()

    def around(self, job: Job, modules: Sequence[Path]) -> Job:
        """The job, with these packages to read, and `modules` to import from."""
        node_modules = self.root / "lib" / "node_modules"
        env = {
            "VIRTUAL_ENV": str(self.root),
            "AIDAEMON_MODULES": ":".join(map(str, [self.tools / "modules", *modules])),
            "AIDAEMON_PLACE": str(self.root),
            "npm_config_prefix": str(self.root),
        }
        has_node = any(package.manager == "npm" for package in self.packages)
        if has_node:
            hook = (self.tools / "resolve.mjs").as_uri()
            env |= {"NODE_PATH": str(node_modules), "NODE_OPTIONS": f"--import={hook}"}
        # The stand-in answers for these, so the daemon's own stay out of sight.
        programs = [name for name in job.programs if name not in ("pip", "pip3")]
        return replace(
            job,
            readable=[*job.readable, self.root, self.tools],
            programs=[*programs, *(["node"] if has_node else [])],
            path=[self.tools / "bin", self.root / "bin", node_modules / ".bin"],
            env={**env, **job.env},
        )


def _python_key() -> str:
    """An environment works only with the Python that it was made for."""
    return f"{sys.version_info[0]}.{sys.version_info[1]} {sys.base_prefix}"


def _ensure_pip(tools: Path) -> Path:
    """What Python runs to be pip. A copy, so that a job sees nothing else of the daemon's."""

    def fill(draft: Path) -> None:
        if (found := importlib.util.find_spec("pip")) and found.origin:
            shutil.copytree(Path(found.origin).parent, draft / "pip")
            return
        # Environments made by uv and pipx have none, but Python comes with a copy.
        bundled = Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
        folder = Path(sysconfig.get_config_var("WHEEL_PKG_DIR") or bundled)
        if not (wheel := next(folder.glob("pip-*.whl"), None)):
            raise AidaemonError("This Python has no pip. Add it with: python -m ensurepip")
        shutil.unpack_archive(wheel, draft, "zip")

    _make_once(tools / _PIP.parent, fill)
    return tools / _PIP


def _ensure_tools(parent: Path) -> Path:
    """Makes, once, the stand-ins and the environment `bare`, which has no packages."""
    tools = parent / f"tools-{_version()}"

    def fill(draft: Path) -> None:
        from aidaemon.features.scripts.packages.build import create

        create(draft / "bare")
        for folder in ("bin", "modules"):
            (draft / folder).mkdir()
        for file in _COPIED:
            shutil.copyfile(file, draft / file.name)
        (draft / "modules" / "pip.py").write_text(_AS_MODULE)
        start = (
            f'#!/bin/sh\nexec "$AIDAEMON_PLACE/bin/python" {shlex.quote(str(tools))}/stand_in.py'
        )
        for name in _STAND_INS:
            (draft / "bin" / name).write_text(f'{start} {name} "$@"\n')
            (draft / "bin" / name).chmod(0o755)

    _make_once(tools, fill)
    return tools


def _make_once(folder: Path, fill: Callable[[Path], None]) -> None:
    if folder.exists():
        return
    draft = folder.with_name(f".draft-{secrets.token_hex(8)}")
    with making(folder):
        try:
            fill(draft)
            draft.rename(folder)
        except OSError:
            # Unless another got there first.
            if not folder.exists():
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@cache
def _version() -> str:
    sources = (file.read_bytes() for file in (*_COPIED, _HERE / "build.py", Path(__file__)))
    return hashlib.sha256(
        b"".join([f"{_python_key()} {sys.version}".encode(), *sources])
    ).hexdigest()[:12]


class Environments:
    def __init__(self, cache_dir: Path) -> None:
        self._folder = cache_dir.absolute() / PACKAGES_FOLDER
        self._installs = Places(MAX_INSTALLS)
        self._in_use: list[Path] = []

    def current(self, key: str) -> Environment:
        """The last good one. It reads the disk."""
        tools, place = _ensure_tools(self._folder), self._place(key)
        with suppress(FileNotFoundError):
            record = json.loads((place / _CURRENT).read_bytes())
            root = place / record["folder"]
            if record["python"] == _python_key() and (root / "bin" / "python").exists():
                return Environment(root, tools, tuple(Package(*one) for one in record["packages"]))
        return Environment(tools / "bare", tools)

    def pip(self) -> Path:
        return _ensure_pip(_ensure_tools(self._folder))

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
                record = {"folder": new.name, "python": _python_key(), "packages": listed}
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
    script, pip = _HERE / "build.py", _ensure_pip(old.tools)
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
