"""All that a skill's jobs are given, as it stands on disk and in the config now."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from aidaemon.core.people import Grant
from aidaemon.core.secrets import is_secret
from aidaemon.skills.needs import NOTHING, Needs
from aidaemon.skills.packages import Declared
from aidaemon.skills.skill import Skill
from aidaemon.skills.vault import key_of

# In a URL: the login, a path such as webhooks have, and the query's longer values.
_URL = re.compile(
    r"(?P<start>https?://)(?:(?P<user>[^/?#@:]*:)?(?P<password>[^/?#]+)@)?"
    r"(?P<host>[^/?#]+/?)(?P<path>[^?#]*)(?P<query>.*)"
)
_QUERY_VALUE = re.compile(r"(?<==)[^&#]{8,}|(?i:(?<=key=)|(?<=token=)|(?<=secret=))[^&#]+")
_LONG_CHARS = 16


@dataclass(frozen=True)
class Mask:
    """What a job gets in place of a secret."""

    text: str
    # The real value of each placeholder in the text.
    values: dict[str, str] = field(repr=False)


def masked(skill_key: str, name: str, secret: str) -> Mask:
    """The same in every job, since a skill may save it in its HOME. A URL stays a URL."""
    values: dict[str, str] = {}

    def hide(value: str) -> str:
        digest = hashlib.sha256(ascii((skill_key, name, len(values))).encode()).hexdigest()
        values[placeholder := f"aidaemon_placeholder_{digest[:24]}"] = value
        return placeholder

    def part(text: str) -> str:
        return hide(unquote(text)) if len(text) >= _LONG_CHARS or is_secret("", text) else text

    if not (url := _URL.fullmatch(secret)):
        # Programs split "user:token" at its colon.
        first, colon, rest = secret.partition(":")
        return Mask(f"{part(first)}:{hide(rest)}" if colon and rest else hide(secret), values)
    user = url["user"] and f"{part(url['user'][:-1])}:"
    login = url["password"] and f"{user or ''}{hide(unquote(url['password']))}@"
    path = url["path"] and part(url["path"])
    query = _QUERY_VALUE.sub(lambda value: hide(unquote(value[0])), url["query"])
    return Mask(f"{url['start']}{login or ''}{url['host']}{path}{query}", values)


@dataclass(frozen=True)
class Place:
    """The defaults are for a command that runs for no skill."""

    # It lasts, and is this person's or group's own.
    home: Path
    confined: bool
    skill: Skill | None = None
    mode: str = "allow"
    digest: str = ""
    # Real folders, by the names under which the model knows them.
    folders: Mapping[Path, Path] = field(default_factory=dict)
    has_code: bool = False
    # Its files that may hold keys, which its scripts can read and a command can't.
    private: Sequence[Path] = ()
    # Its files that differ from those that were installed.
    changed: Sequence[str] = ()
    declared: Declared = field(default_factory=Declared)
    needs: Needs = NOTHING
    # Of its own files, as the review of an install shows it. `digest` is only for keys.
    hash: str = ""
    hosts: tuple[str, ...] = ()
    # If it declares the whole network and has secrets: the hosts in its code and variables.
    named_hosts: tuple[str, ...] = ()
    settings: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()

    @property
    def key(self) -> str:
        return key_of(self.skill) if self.skill else ""

    @property
    def title(self) -> str:
        return f"the skill {self.skill.name}" if self.skill else "commands that run for no skill"

    @property
    def packages(self) -> list[str]:
        """Of every script, since one approval covers them all."""
        groups = (self.declared.packages, *self.declared.apart.values())
        return sorted({package.requirement for group in groups for package in group})

    @property
    def asks_for_more(self) -> bool:
        more = (self.settings, self.secrets, self.readable, self.writable, self.hosts)
        return self.needs.network or any(more) or bool(self.packages)

    @property
    def needs_grant(self) -> bool:
        """A repository's own files grant nothing, so what they declare is always asked about."""
        if not (self.skill and (self.has_code or self.asks_for_more)):
            return False
        in_project = bool(self.skill.project) and self.asks_for_more
        return self.mode == "ask" or in_project or bool(self.changed)

    @property
    def grant(self) -> Grant:
        assert self.skill
        # The same files under other terms, such as with the sandbox off, are asked about again.
        names = sorted({*self.settings, *self.secrets})
        terms = ascii((names, self.readable, self.writable, self.confined))
        if self.asks_for_more:
            terms += ascii((self.packages, self.named_hosts, list(self.secrets)))
        key = f"script:{self.skill.key}:{self.digest}:{hashlib.sha256(terms.encode()).hexdigest()}"
        return Grant(key, f"the scripts of {self.skill.name} ({self.hash[:8]})", implied=True)

    def host_grant(self, host: str) -> Grant:
        return Grant(f"host:{self.key}:{host}", f"{self.title} to reach {host}")

    def reveal_grant(self, name: str) -> Grant:
        label = f"the scripts of {self.title} ({self.hash[:8]}) to hold {name}"
        return Grant(f"reveal:{self.key}:{self.digest}:{name}", label)

    def standing_hosts(self, granted: frozenset[str]) -> tuple[str, ...]:
        """Those that it declares, and those that an owner allowed for good."""
        start = self.host_grant("").key
        allowed = sorted(key.removeprefix(start) for key in granted if key.startswith(start))
        return tuple(dict.fromkeys([*self.hosts, *allowed]))

    def mask(self, name: str) -> Mask:
        return masked(self.key, name, self.secrets[name])
