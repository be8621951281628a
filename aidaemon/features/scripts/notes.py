"""What the model is told of a place, before a job and after one."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from aidaemon.core.errors import AidaemonError
from aidaemon.core.packages import Package, by_manager
from aidaemon.core.people import Actor
from aidaemon.core.repository import Repository
from aidaemon.core.text import one_line
from aidaemon.features.scripts.call import Call
from aidaemon.features.scripts.finder import PlaceFinder
from aidaemon.features.scripts.packages.installer import Installer
from aidaemon.net.proxy.permit import Traffic
from aidaemon.sandbox.job import Outcome
from aidaemon.skills.machine import Machine
from aidaemon.skills.mentions import secrets_named
from aidaemon.skills.skill import Skill

_LACKS_A_PACKAGE = re.compile(
    r"No module named|ImportError|Cannot find (module|package)|not installed|pip3? install", re.I
)
_LACKS_THE_NETWORK = re.compile(
    r"resolve host|name resolution|Name or service|getaddrinfo|urlopen error|fetch failed"
    r"|Failed to connect|Couldn't connect|Network is unreachable|Failed to establish",
    re.I,
)
_ON_LOOPBACK = re.compile(r"connect to (localhost|127\.0\.0\.1)\b", re.I)
_LACKS_A_PROGRAM = re.compile(r"([\w.+-]{1,40}): (?:command )?not found")
_NAMES_HOME = re.compile(r"(?<![\w=])~/|\$\{?HOME\b")
_MAX_NAMED = 40
_MAX_UNSEEN = 20
_GIT_SECS = 10


@dataclass(frozen=True)
class SkillNotes:
    machine: Machine
    places: PlaceFinder
    installer: Installer

    async def standing(self, actor: Actor, skill: Skill, text: str, granted: frozenset[str]) -> str:
        """How things stand for its jobs. Empty for a skill that is only text."""
        variables = self.machine.variables(skill.header)
        unset = [name for name in secrets_named(text) if name not in variables]
        if not (skill.folder or variables or unset):
            return ""
        try:
            place = await self.places.of(actor, skill)
        except AidaemonError:
            return ""  # Its first job says why it can't run.
        if place.mode == "off":
            return ""
        installed = await self.installer.installed(skill)
        if not (place.has_code or place.asks_for_more or installed or unset):
            return ""
        pending = [one for one in place.declared.packages if not one.is_among(installed)]
        how = f"the owner sets one with `aidaemon secrets set {skill.header.slug} NAME`"
        facts = {
            "packages installed": _named(installed) or "none",
            "to be installed by themselves when it first runs": _named(pending),
            "variables set": ", ".join(place.settings),
            "secrets set": ", ".join(place.secrets),
            "not set": unset and f"{', '.join(unset[:5])} ({how}, never in a chat)",
            "hosts approved": ", ".join(place.standing_hosts(granted)),
        }
        return f"For {place.title}, {'; '.join(f'{k}: {v}' for k, v in facts.items() if v)}."


def after(
    call: Call, outcome: Outcome, tried: Traffic, installed: Sequence[Package]
) -> Iterator[str]:
    place, said = call.place, f"{outcome.stdout[-2000:]}\n{outcome.stderr}"
    offline = place.confined and not call.permit.hosts and _LACKS_THE_NETWORK.search(said)
    if tried.refused:
        hosts = json.dumps([*call.hosts, *tried.refused])
        yield (
            f"It was refused {', '.join(tried.refused)}. If it needs that, call again with "
            f"hosts={hosts}, and the owner is asked."
        )
    elif offline and _ON_LOOPBACK.search(said):
        yield (
            "Nothing listened there. localhost has only the servers of this conversation's "
            "background jobs, once they are up. For one on the machine itself, call again with "
            "`hosts`."
        )
    elif offline:
        yield "It had no network. Call again with `hosts` set to those that it needs."
    if tried.private:
        yield (
            f"{', '.join(tried.private)} is on this machine or a private network. An owner must "
            "add it to network.allow_hosts in the config; no argument can open it."
        )
    if call.placeholders and not (offline or tried.refused or tried.private):
        yield from _about_secrets(call, tried)
    if not outcome.worked and _LACKS_A_PACKAGE.search(said):
        yield (
            f"Packages installed for {place.title}: {_named(installed) or 'none'}. Call "
            "install_packages once with all that the skill's text or this job's imports need."
        )
        yield from place.declared.problems
    if program := _LACKS_A_PROGRAM.search(outcome.stderr):
        check = (
            place.skill and f" `aidaemon skills check {place.skill.header.slug}` tells them how."
        )
        yield (
            f"If {program[1]} comes from no pip or npm package, only the owner can install it."
            f"{check or ''}"
        )
    if place.skill and not call.script and names_home(call.command):
        yield f"~ was the HOME of {place.title}. Each skill has its own; `skill` picks another."
    if not outcome.worked and place.folders and "Read-only file system" in said:
        yield "The skill's folder and packages are read-only. Write to the workspace or to ~."


def names_home(command: str) -> bool:
    return bool(_NAMES_HOME.search(command))


def _about_secrets(call: Call, tried: Traffic) -> Iterator[str]:
    names = ", ".join(call.placeholders)
    if others := list(dict.fromkeys([*tried.unswapped, *(h for _, h in tried.withheld)])):
        yield (
            f"{names} stayed a placeholder for {', '.join(others)}. If the secret is meant for "
            "such a host, call again with it in `hosts`."
        )
    elif not tried.reached:
        yield (
            f"It had a placeholder for {names}, which becomes the real value only in HTTP requests "
            "to approved hosts. If it needs the value itself, as for signing, call again with "
            "that name in `reveal`."
        )


def _named(packages: Iterable[Package]) -> str:
    return ", ".join(
        f"{manager} {' '.join(names[:_MAX_NAMED])}" for manager, names in by_manager(packages)
    )


def unseen_changes(repository: Repository) -> list[str]:
    """The changes to hidden files, which git in the sandbox can't see."""
    try:
        names = [name for tree in repository.indexes for name in _changed(repository, *tree)]
    except (OSError, subprocess.SubprocessError):
        return ["Git can't see the project's hidden scripts here, and they may have changed."]
    listed = ", ".join(one_line(name, 200) for name in names[:_MAX_UNSEEN])
    more = f" and {len(names) - _MAX_UNSEEN} more" if names[_MAX_UNSEEN:] else ""
    note = f"Git doesn't show it here, but these hidden files are changed or new: {listed}{more}."
    return [f"{note} Say so in any account of the changes."] if names else []


def _changed(repository: Repository, top: Path, index: Path) -> Iterator[str]:
    """An empty repository borrows the index, so that no hook, filter or config of this one runs."""
    hidden = [str(path.relative_to(top)) for path in repository.hidden if top in path.parents]
    with tempfile.TemporaryDirectory(prefix="aidaemon-git-") as empty:
        env = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
        env |= {"GIT_DIR": empty, "GIT_WORK_TREE": str(top), "GIT_INDEX_FILE": str(index)}
        for folder in ("objects", "refs"):
            Path(empty, folder).mkdir()
        Path(empty, "HEAD").write_text("ref: refs/heads/main\n")
        for shared in index.parent.glob("sharedindex.*"):
            Path(empty, shared.name).symlink_to(shared)
        options = ["-z", "--modified", "--others", "--exclude-standard", "--directory"]
        argv = ["git", "--literal-pathspecs", "ls-files", *options, "--", *hidden]
        found = subprocess.check_output(
            argv, cwd=top, env=env, stderr=subprocess.DEVNULL, timeout=_GIT_SECS
        )
    for name in filter(None, found.decode(errors="replace").split("\0")):
        yield str((top / name).relative_to(repository.root))
