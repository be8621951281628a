"""A folder of packages as a job sees it, with stand-ins for the programs that install."""

import hashlib
import importlib.util
import secrets
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from aidaemon.core import installers
from aidaemon.core.errors import AidaemonError
from aidaemon.core.packages import Package
from aidaemon.sandbox.job import Job, making

STAND_INS = ("pip", "pip3", "pipx", "uv", "uvx", "npm", "npx", "pnpm", "yarn")

_PIP = Path("installer", "pip")
_HERE = Path(__file__).parent
_COPIED = (_HERE / "stand_in.py", _HERE / "resolve.mjs", Path(installers.__file__))
_AS_MODULE = """import os, sys
os.execv(sys.executable, [sys.executable, os.path.dirname(__file__) + "/../stand_in.py", "pip",
    *sys.argv[1:]])
"""


@dataclass(frozen=True)
class Environment:
    root: Path
    # The folder that `ensure_tools` made.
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


def python_key() -> str:
    """An environment works only with the Python that it was made for."""
    return f"{sys.version_info[0]}.{sys.version_info[1]} {sys.base_prefix}"


def ensure_pip(tools: Path) -> Path:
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


def ensure_tools(parent: Path) -> Path:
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
        for name in STAND_INS:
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
        b"".join([f"{python_key()} {sys.version}".encode(), *sources])
    ).hexdigest()[:12]
