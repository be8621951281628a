"""Reads one commit of a repository. There is no checkout, so no hook, filter or submodule runs."""

import asyncio
import base64
import io
import os
import re
import shutil
import signal
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from aidaemon.core import trees
from aidaemon.core.errors import InvalidInput, NotFound, TooLarge
from aidaemon.features.installs.fetch.remote import Remote, megabytes, port_of
from aidaemon.features.installs.fetch.trees import FileTree
from aidaemon.net.addresses import literal, parse_url
from aidaemon.net.guard import FetchError
from aidaemon.skills.folders import Files
from aidaemon.skills.lockfile import Location

MAX_BYTES = 500_000_000
_MAX_LISTING_BYTES = 50_000_000
_MAX_SLASHES_IN_A_REF = 3
_REF = re.compile(r"\w[\w./+@-]*")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "http.followRedirects": "false",
    # Objects stay packed, so that the size on disk is the size that was downloaded.
    "fetch.unpackLimit": "1",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
# What git says may quote the server, so it is only matched.
_CAUSES = {
    r"error: 30\d": "redirects, which git may not follow. Use the address that it leads to.",
    r"error: 429": "is limiting requests. Try again later.",
    r"error: 40[13]|Authentication failed|could not read Username": (
        "has no such repository, or wants a token. Check the URL and skills.registry_tokens."
    ),
    r"not found|not exported|not valid|not appear to be": "has no such repository. Check the URL.",
    r"SSL|certificate": "could not set up a secure connection. Check the URL.",
    r"onnect": "could not be reached. Check the URL, or try again later.",
}


class _Failed(Exception):
    """With what git wrote."""


class GitRepository:
    """Lives in `scratch`, an empty folder that the caller clears away."""

    def __init__(self, source: Location, scratch: Path, remote: Remote) -> None:
        self.source = source
        self._scratch = scratch
        self._remote = remote
        self._host = urlsplit(source.url).netloc or source.url
        self._settings = dict(_SETTINGS)
        self._objects: dict[str, str] = {}

    async def fetch(self, commit: str = "") -> FileTree:
        """At `commit`, or else at the source's ref."""
        if not shutil.which("git"):
            raise NotFound("This source needs git. Install it on the daemon's PATH.")
        if not _REF.fullmatch(commit or self.source.ref or "HEAD"):
            raise InvalidInput("That can't be a branch, tag or commit. Check what follows the #.")
        try:
            async with asyncio.timeout(self._remote.timeout_secs):
                url = await self._guarded_url()
                await self._git("init", "--bare", "--template=")
                return await self._tree(await self._fetched(url, commit))
        except TimeoutError:
            raise FetchError(
                f"{self._host} did not finish answering in {self._remote.timeout_secs:g} seconds. "
                "Try again later, or raise skills.download_timeout_secs."
            ) from None
        except _Failed as failure:
            if re.search("remote ref|not our ref|single revision", str(failure)):
                raise NotFound(f"{self.source.url} has no such branch, tag or commit.") from None
            causes = (cause for sign, cause in _CAUSES.items() if re.search(sign, str(failure)))
            cause = next(causes, "gave git no usable answer. Check the URL, or try again later.")
            raise FetchError(f"{self._host} {cause}") from None

    async def _guarded_url(self) -> str:
        """Git gets the address that was checked, as a second look-up could give another."""
        url, parts = self.source.url, urlsplit(self.source.url)
        if parts.scheme == "file":
            return url
        if parts.scheme not in ("http", "https", "git"):
            raise InvalidInput("A repository is fetched over https, http or git:// only.")
        found = await self._remote.addresses(url)
        addresses = [f"[{address}]" if address.version == 6 else str(address) for address in found]
        if parts.scheme == "git":
            return f"git://{addresses[0]}:{port_of(url)}{parts.path}"
        # Spelled anew, so that git can't read another host in it than the guard did.
        target = parse_url(url)
        if not literal(host := target.raw_host or ""):
            version = re.findall(rb"\d+", await self._git("version"))
            if tuple(map(int, version[:2])) < (2, 37):
                raise InvalidInput("This source needs git 2.37 or newer. Upgrade git.")
            self._settings["http.curloptResolve"] = f"{host}:{target.port}:{','.join(addresses)}"
        if token := self._remote.token_for(url):
            basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
            self._settings["http.extraHeader"] = f"Authorization: Basic {basic}"
        return str(target)

    async def _fetched(self, url: str, commit: str, slashes: int = 0) -> str:
        """A name for the commit that was asked for."""
        fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
        wanted = commit or self.source.ref or "HEAD"
        try:
            await self._git(*fetch, "--depth=1", "--", url, wanted)
        except _Failed as failure:
            first, _, rest = self.source.path.partition("/")
            if "dumb http" in str(failure) and not _COMMIT.fullmatch(wanted):
                await self._git(*fetch, "--", url, wanted)
            elif re.fullmatch("[0-9a-f]{7,40}", wanted):
                # Not every server hands out a single commit, and none does by a short name.
                await self._git(*fetch, "--", url, "+refs/*:refs/*")
                return wanted
            elif "remote ref" in str(failure) and self.source.ref and _REF.fullmatch(first):
                if slashes == _MAX_SLASHES_IN_A_REF:
                    raise
                # A link doesn't say where a branch such as feature/x ends and the path begins.
                self.source = replace(self.source, ref=f"{wanted}/{first}", path=rest)
                return await self._fetched(url, "", slashes + 1)
            else:
                raise
        return "FETCH_HEAD"

    async def _tree(self, name: str) -> FileTree:
        commit = (await self._git("rev-parse", "--verify", f"{name}^{{commit}}")).decode().strip()
        listing = await self._git("ls-tree", "-r", "-l", "-z", commit, limit=_MAX_LISTING_BYTES)
        return FileTree(await asyncio.to_thread(self._sizes, listing), self._read, commit)

    def _sizes(self, listing: bytes) -> dict[str, int | None]:
        sizes = {}
        for line in listing.decode(errors="replace").split("\0")[:-1]:
            about, _, path = line.partition("\t")
            mode, _, self._objects[path], size = about.split()
            sizes[path] = int(size) if mode.startswith("100") and size.isdigit() else None
        return sizes

    async def _read(self, paths: Sequence[str]) -> Files:
        wanted = "".join(f"{self._objects[path]}\n" for path in paths)
        try:
            async with asyncio.timeout(self._remote.timeout_secs):
                out = io.BytesIO(await self._git("cat-file", "--batch", given=wanted.encode()))
        except (_Failed, TimeoutError):
            raise FetchError(f"{self._host} sent a damaged repository. Try again later.") from None
        return {path: out.read(int(out.readline().split()[2]) + 1)[:-1] for path in paths}

    async def _git(self, *arguments: str, given: bytes = b"", limit: int = MAX_BYTES) -> bytes:
        # Files, not pipes, so that one limit on the folder's size covers them too.
        stdin, stdout, stderr = (self._scratch / name for name in ("in", "out", "err"))
        stdin.write_bytes(given)
        with stdin.open("rb") as source, stdout.open("wb") as out, stderr.open("wb") as err:
            process = await asyncio.create_subprocess_exec(
                *("git", *arguments),
                stdin=source,
                stdout=out,
                stderr=err,
                cwd=self._scratch,
                env=self._environment(),
                start_new_session=True,
            )
        ended = asyncio.create_task(process.wait())
        try:
            while not ended.done():
                await asyncio.wait([ended], timeout=0.1)
                size = await asyncio.to_thread(trees.size, self._scratch)
                if size > MAX_BYTES or stdout.stat().st_size > limit:
                    raise TooLarge(
                        f"The repository is over the limit of {MAX_BYTES // 10**6} MB, or has too "
                        "many files. Use an archive of the skill alone."
                    )
                if arguments[0] == "fetch":
                    self._remote.report(f"Downloading from {self._host}: {megabytes(size)}")
        finally:
            if not ended.done():
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await ended
        if process.returncode:
            raise _Failed(stderr.read_bytes()[-2000:].decode(errors="replace"))
        return await asyncio.to_thread(stdout.read_bytes)

    def _environment(self) -> dict[str, str]:
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(self._scratch),
            "LC_ALL": "C",
            "GIT_DIR": str(self._scratch / "repository"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_NO_REPLACE_OBJECTS": "1",
            "GIT_ALLOW_PROTOCOL": urlsplit(self.source.url).scheme,
            # Not on the command line, where other users could read a token.
            "GIT_CONFIG_COUNT": str(len(self._settings)),
        }
        for number, (key, value) in enumerate(self._settings.items()):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        if certificates := os.environ.get("SSL_CERT_FILE"):
            environment["GIT_SSL_CAINFO"] = certificates
        return environment
