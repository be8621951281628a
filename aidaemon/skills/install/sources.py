"""From what a person typed to where a skill comes from. Nothing here touches the network."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from aidaemon.core.errors import Forbidden, InvalidInput
from aidaemon.skills.install.files import checked_path

GITHUB = "https://github.com"
CLAWHUB = "https://clawhub.ai"

_LOCAL = re.compile(r"[/.~]|(?:git\+)?file:", re.I)
_SHORTHAND = re.compile(r"(?:github:)?([A-Za-z0-9][\w-]*/[\w.-]+(?:/.*)?)")
_GITHUB_PREFIX = re.compile(r"(?:(?:https?://)?(?:www\.)?github\.com/|git@github\.com:)", re.I)
_CLAWHUB_PREFIX = re.compile(r"@|(?:https?://)?(?:www\.)?clawd?hub\.(?:ai|com)/(?!api/)", re.I)
_ON_CLAWHUB = re.compile(
    r"@?(?!(?:skills|plugins)/)(\w[\w.-]*)/(?:skills/)?(\w[\w.-]*)(?:@(\d[\w.+-]*))?/?(?:\?.*)?",
    re.ASCII,
)
_GITHUB_DOWNLOADS = ("archive", "releases", "raw", "zipball", "tarball", "files")


@dataclass(frozen=True)
class Source:
    # `files` is a folder on a web server, each of whose `files` is fetched by itself.
    kind: Literal["url", "files", "git", "path", "clawhub"]
    url: str
    # A branch, tag or commit. Empty for the default branch. On ClawHub, a version.
    ref: str = ""
    # Inside a repository, an archive or a local folder.
    path: str = ""
    files: tuple[str, ...] = ()
    # Of the download, as sha256:HEX, if a registry gave one.
    digest: str = ""

    def __str__(self) -> str:
        place = f"{self.ref}:{self.path}" if self.path else self.ref
        return f"{self.url}#{place}" if place else self.url


def parse_source(text: str, *, local: bool = False) -> Source:
    """Only `local` text, which the owner typed or configured, can name this machine's files."""
    text = text.strip()
    if _LOCAL.match(text) and not local:
        raise Forbidden("A local path can be added only on the command line: aidaemon skills add.")
    if text.startswith("/"):
        return Source("path", text)
    address, _, fragment = text.partition("#")
    if prefix := _CLAWHUB_PREFIX.match(address):
        return _on_clawhub(address[prefix.end() :], fragment)
    if prefix := _GITHUB_PREFIX.match(address):
        source = _on_github(address[prefix.end() :])
    elif short := _SHORTHAND.fullmatch(address):
        source = _on_github(short[1], shorthand=True)
    else:
        source = _at_url(address, local)
    # A browser's anchor, such as #readme or #L10, is no branch.
    if source.kind == "git" and fragment and not source.ref and fragment != "readme":
        ref, _, path = fragment.partition(":")
        source = replace(source, ref=ref, path=path or source.path)
    elif source.kind == "url" and fragment.startswith(":"):
        source = replace(source, path=fragment[1:])
    return replace(source, path=checked_path(source.path))


def publisher_of(source: Source) -> str:
    """What the address proves, which an `author` field doesn't."""
    parts = urlsplit(source.url)
    if source.kind == "path" or not parts.netloc:
        return "this machine"
    account = parts.path.rpartition("/")[0] if source.kind in ("git", "clawhub") else ""
    return parts.netloc + account


def _on_clawhub(rest: str, fragment: str) -> Source:
    if not (named := _ON_CLAWHUB.fullmatch(rest)):
        raise InvalidInput("Name a skill on ClawHub, as @owner/slug or by the URL of its page.")
    version = named[3] or (fragment if fragment[:1].isdigit() else "")
    return Source("clawhub", f"{CLAWHUB}/{named[1]}/{named[2]}".lower(), version)


def _on_github(rest: str, *, shorthand: bool = False) -> Source:
    parts = [unquote(part) for part in rest.partition("?")[0].split("/") if part]
    if len(parts) < 2 or not all(re.fullmatch(r"[\w.-]+", part) for part in parts[:2]):
        raise InvalidInput("Name a repository on GitHub, as owner/repo.")
    url, inside = f"{GITHUB}/{parts[0]}/{parts[1].removesuffix('.git')}.git", parts[2:]
    if inside and inside[0] in _GITHUB_DOWNLOADS and not shorthand:
        return Source("url", f"{GITHUB}/{rest}")
    if len(inside) > 1 and inside[0] in ("tree", "blob"):
        return Source("git", url, inside[1], "/".join(inside[2:]))
    return Source("git", url, path="/".join(inside))


def _at_url(address: str, local: bool) -> Source:
    url = address.removeprefix("git+")
    try:
        parts = urlsplit(url)
        known = local if parts.scheme == "file" else bool(parts.hostname) and parts.port != 0
    except ValueError:
        known = False
    if not known or parts.scheme not in ("http", "https", "git", "file"):
        raise InvalidInput(
            "That is not a source. Give an http(s) URL, a git URL (not ssh), owner/repo, "
            "or @owner/slug for ClawHub."
        )
    if "@" in parts.netloc:
        raise InvalidInput(
            "The URL holds a user or password, which the lockfile would keep. Take it out, and "
            "give that host a token in skills.registry_tokens."
        )
    is_git = url != address or parts.scheme == "git" or parts.path.rstrip("/").endswith(".git")
    if parts.scheme == "file":
        path = unquote(parts.path)
        if not (is_git or Path(path, ".git").exists() or Path(path, "objects").is_dir()):
            return Source("path", path)
        return Source("git", url)
    return Source("git" if is_git else "url", url)
