"""Gives a script the packages that it declares inline (PEP 723), in a cached environment."""

import asyncio
import hashlib
import os
import platform
import re
import secrets
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import tomli
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from aidaemon.core.errors import AidaemonError, InvalidInput
from aidaemon.sandbox.plan import Plan
from aidaemon.sandbox.supervision import MB, supervise

INSTALL_SECS = 900
MAX_INSTALLS = 2
# pip takes a name that ends like this for a file.
ARCHIVE = re.compile(r"\.(whl|zip|tar|tgz|tbz|txz|tlz|tar\.\w+)$", re.IGNORECASE)


def inline_dependencies(source: str) -> tuple[str, ...]:
    try:
        metadata = tomli.loads(_block(source))
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise InvalidInput(f"The '# /// script' block is not TOML: {error}. Correct it.") from error
    _check_python(metadata.get("requires-python", ""))
    dependencies = metadata.get("dependencies", [])
    if not isinstance(dependencies, list):
        raise InvalidInput('The script\'s dependencies must be a list, like ["pandas>=2"].')
    return tuple(dict.fromkeys(str(_requirement(entry)) for entry in dependencies))


def _block(source: str) -> str:
    lines = [line.rstrip() for line in re.split(r"\r\n?|\n", source.removeprefix("\ufeff"))]
    if "# /// script" not in lines:
        return ""
    if lines.count("# /// script") > 1:
        raise InvalidInput("The script has two '# /// script' blocks. Merge them.")
    comments = []
    for line in lines[lines.index("# /// script") + 1 :]:
        if line != "#" and not line.startswith("# "):
            break
        comments.append(line[2:])
    if "///" not in comments:
        raise InvalidInput("The '# /// script' block is not closed. End it with '# ///'.")
    # The last "///" ends the block: an earlier one may be inside a string.
    while comments.pop() != "///":
        pass
    return "\n".join(comments)


def _check_python(wanted: object) -> None:
    try:
        versions = SpecifierSet(wanted if isinstance(wanted, str) else "?")
    except InvalidSpecifier as error:
        raise InvalidInput(f'requires-python is {wanted!r}. Write it like ">=3.11".') from error
    ours = platform.python_version().rstrip("+")
    if not versions.contains(ours, prereleases=True):
        raise InvalidInput(
            f"The script needs Python {wanted}, and aidaemon runs on {ours}. "
            "Change requires-python, or install aidaemon with another Python."
        )


def _requirement(entry: object) -> Requirement:
    with suppress(InvalidRequirement, RecursionError):
        requirement = Requirement(entry if isinstance(entry, str) else "")
        name, versions = requirement.name, str(requirement.specifier)
        # After "===" any text is a version, a path too.
        plain = re.fullmatch(r"[\w.,*+!<>=~-]*", versions) and not ARCHIVE.search(versions)
        if plain and not requirement.url and not ARCHIVE.search(name):
            return requirement
    raise InvalidInput(
        f"{entry!r} is not allowed as a dependency. Give a package's name and versions, like "
        '"pandas>=2", and no URL, path or option.'
    )


class Environments:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._locks: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._slots = asyncio.Semaphore(MAX_INSTALLS)

    async def python_for(self, dependencies: Sequence[str]) -> Path:
        wanted = _normalised(dependencies)
        key = "\n".join([sys.version, sys.base_prefix, *wanted])
        root = self._folder / hashlib.sha256(key.encode()).hexdigest()[:24]
        python = root / "bin" / "python"
        async with self._locks[root]:
            if not await asyncio.to_thread(python.exists):
                async with self._slots:
                    await self._install(wanted, root)
        return python

    async def _install(self, wanted: list[str], root: Path) -> None:
        outcome, limit = await supervise(partial(self._plan, wanted, root), INSTALL_SECS)
        if outcome.exit_code or limit:
            cause = f"pip reached its {limit} limit." if limit else _cause(outcome.stderr)
            raise AidaemonError(
                f"Cannot install {', '.join(wanted)}: {cause}\nCheck the names and versions, "
                "that each has a wheel for this machine, and that pip reaches its index."
            )

    def _plan(self, wanted: list[str], root: Path) -> Plan:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise AidaemonError(
                f"Cannot make {self._folder}: {error.strerror}. Check its permissions."
            ) from error
        self._sweep(root)
        scratch = self._folder / f".draft-{secrets.token_hex(8)}"
        installer = Path(__file__).with_name("installer.py")
        return Plan(
            argv=[sys.executable, "-P", str(installer), str(scratch / "venv"), str(root), *wanted],
            env={**os.environ, "PIP_REQUIRE_VIRTUALENV": "0", "TMPDIR": str(scratch)},
            cwd=str(scratch),
            scratch=str(scratch),
            folders=[],
            links={},
            memory_bytes=8192 * MB,
            processes=16,
            file_bytes=8192 * MB,
        )

    def _sweep(self, root: Path) -> None:
        """Removes drafts left by a power cut, and an environment whose Python is gone."""
        for draft in self._folder.glob(".draft-*"):
            with suppress(OSError):
                if draft.stat().st_mtime < time.time() - 2 * INSTALL_SECS:
                    shutil.rmtree(draft)
        if root.exists() and not (root / "bin" / "python").exists():
            shutil.rmtree(root, ignore_errors=True)


def _normalised(dependencies: Iterable[str]) -> list[str]:
    requirements = [_requirement(entry) for entry in dependencies]
    for requirement in requirements:
        requirement.name = canonicalize_name(requirement.name)
    return sorted({str(requirement) for requirement in requirements})


def _cause(stderr: str) -> str:
    lines = [line.strip() for line in stderr.splitlines() if line.strip()]
    retries = [line for line in lines if line.startswith("WARNING: Retrying")]
    errors = [line.removeprefix("ERROR: ") for line in lines if line.startswith("ERROR: ")]
    text = "\n".join(line[:500] for line in [*retries[-1:], *(errors[-3:] or lines[-3:])])
    # The address of an index may hold a password.
    return re.sub(r"(?<=://)[^/\s]*@", "", text) or "pip gave no reason."
