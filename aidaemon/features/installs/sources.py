"""From what a person typed to where a skill comes from. Nothing here touches the network."""

import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from aidaemon.core.errors import Forbidden, InvalidInput
from aidaemon.skills.hidden import label
from aidaemon.skills.lockfile import Location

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


def parse_source(text: str, *, local: bool = False) -> Location:
    """Only `local` text, which the owner typed or configured, can name this machine's files."""
    text = text.strip()
    if _LOCAL.match(text) and not local:
        raise Forbidden("A local path can be added only on the command line: aidaemon skills add.")
    if text.startswith("/"):
        return Location("path", text)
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


def checked_path(path: str) -> str:
    """Without `./`, and sure to stay inside the folder that it is joined to."""
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]
    absolute = path.startswith(("/", "\\")) or path[1:3] in (":/", ":\\")
    if absolute or ".." in parts:
        raise InvalidInput(f"The path {path[:100]!a} leads out of its folder. Use another source.")
    if not path.isprintable() or len(parts) > 32 or any(len(p.encode()) > 255 for p in parts):
        raise InvalidInput(f"The path {path[:100]!a} can't be a file's name. Use another source.")
    return "/".join(parts)


def publisher_of(source: Location, author: str) -> str:
    """What the address proves, which an `author` field doesn't."""
    parts, host = urlsplit(source.url), "this machine"
    if source.kind != "path" and parts.netloc:
        account = parts.path.rpartition("/")[0] if source.kind in ("git", "clawhub") else ""
        host = label(parts.netloc + account, 200)
    return f"{host} (says it is by {author})" if author else host


def _on_clawhub(rest: str, fragment: str) -> Location:
    if not (named := _ON_CLAWHUB.fullmatch(rest)):
        raise InvalidInput("Name a skill on ClawHub, as @owner/slug or by the URL of its page.")
    version = named[3] or (fragment if fragment[:1].isdigit() else "")
    return Location("clawhub", f"{CLAWHUB}/{named[1]}/{named[2]}".lower(), version)


def _on_github(rest: str, *, shorthand: bool = False) -> Location:
    parts = [unquote(part) for part in rest.partition("?")[0].split("/") if part]
    if len(parts) < 2 or not all(re.fullmatch(r"[\w.-]+", part) for part in parts[:2]):
        raise InvalidInput("Name a repository on GitHub, as owner/repo.")
    url, inside = f"{GITHUB}/{parts[0]}/{parts[1].removesuffix('.git')}.git", parts[2:]
    if inside and inside[0] in _GITHUB_DOWNLOADS and not shorthand:
        return Location("url", f"{GITHUB}/{rest}")
    if len(inside) > 1 and inside[0] in ("tree", "blob"):
        return Location("git", url, inside[1], "/".join(inside[2:]))
    return Location("git", url, path="/".join(inside))


def _at_url(address: str, local: bool) -> Location:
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
            return Location("path", path)
        return Location("git", url)
    return Location("git" if is_git else "url", url)
