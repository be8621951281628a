"""All that a skill needs, whether this machine has it, and the command that supplies it."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import PurePath
from typing import Literal

from aidaemon.core.packages import Package
from aidaemon.core.text import counted
from aidaemon.skills import system
from aidaemon.skills.bundle import INTERPRETERS
from aidaemon.skills.hidden import label
from aidaemon.skills.machine import Machine, command_for
from aidaemon.skills.mentions import Mentions
from aidaemon.skills.needs import Needs, is_there
from aidaemon.skills.packages import Contents, Declared, declared_in, install_entries
from aidaemon.skills.skill import Header
from aidaemon.skills.system import Hint

_IN_TEXT = "only its text names it"
_MAX_MENTIONS = 40
_TITLES = {"pip": "Python package", "npm": "Node package", "declaration": "a declaration in"}


@dataclass(frozen=True)
class Need:
    kind: Literal["system", "pip", "npm", "program", "variable", "path", "declaration"]
    name: str
    present: bool
    # False for what it may do without, such as all that only its text names.
    required: bool = True
    note: str = ""
    # For one that is not present, if there is a command for it.
    command: str = ""

    @property
    def status(self) -> str:
        if self.kind == "declaration":
            return "ignored"
        return "ok" if self.present else "missing" if self.required else "absent"

    @property
    def title(self) -> str:
        return f"{_TITLES.get(self.kind, self.kind)} {self.name}"


def checklist(
    header: Header,
    body: str,
    contents: Contents,
    machine: Machine,
    installed: Iterable[Package],
    project: str = "",
) -> list[Need]:
    """Blocks. What is missing comes first."""
    needs, mentions = Needs.of(header.metadata), Mentions.of(body)
    declared = declared_in(contents, header.metadata)
    found = [
        *_places(needs),
        *_programs(header, contents, declared, mentions, machine),
        *_variables(header, needs, mentions, machine, project),
        *_packages(header, declared, mentions, tuple(installed), project),
    ]
    for file, _, cause in (problem.partition(": ") for problem in declared.problems):
        found.append(Need("declaration", file, False, False, cause.removesuffix(".")))
    # Most of it is a stranger's words.
    shown = (
        replace(
            need,
            name=label(need.name, 500),
            note=label(need.note, 300),
            command=need.command if need.command.isprintable() and not need.present else "",
        )
        for need in found
    )
    return sorted(shown, key=lambda need: (need.present, not need.required))


def lines(needs: Sequence[Need]) -> Iterator[str]:
    """A command that supplies several in a row is given once, after the last."""
    for need, after in zip(needs, [*needs[1:], None], strict=False):
        line = f"{need.status:<8} {need.title}" + (f" ({need.note})" if need.note else "")
        last = need.command and not (after and after.command == need.command)
        yield f"{line}\n{'':<11}{need.command}" if last else line


def summary(needs: Sequence[Need]) -> str:
    statuses = [need.status for need in needs]
    if missing := statuses.count("missing"):
        return f"It lacks {counted(missing, 'thing')} that it requires."
    if absent := len(needs) - statuses.count("ok"):
        return (
            f"It has all that it requires, but lacks {counted(absent, 'thing')} that it may need."
        )
    return "It has all that it names." if needs else "It names no packages, programs or variables."


def _places(needs: Needs) -> Iterator[Need]:
    if needs.systems:
        yield Need("system", " or ".join(needs.systems), sys.platform in needs.systems)
    for name in dict.fromkeys((*needs.read, *needs.write)):
        present = is_there(name)
        yield Need("path", name, present, note="" if present else "create it, at a full path")


def _programs(
    header: Header, contents: Contents, declared: Declared, mentions: Mentions, machine: Machine
) -> Iterator[Need]:
    needs, own = Needs.of(header.metadata), system.own_manager()
    wanted: dict[tuple[str, ...], str] = {(name,): "" for name in needs.programs}
    if needs.one_program_of:
        wanted[needs.one_program_of] = ""
    for path in contents.paths:
        if (name := INTERPRETERS.get(PurePath(path).suffix.lower(), "python")) != "python":
            wanted.setdefault((name,), "its scripts need it")
    if any(package.manager == "npm" for package in declared.packages):
        wanted.setdefault(("npm",), "its packages need it")

    for names, why in wanted.items():
        hints = [*_hints(header, names), *(h for h in mentions.system_packages if h.name in names)]
        if own and names[0] in ("node", "npm"):
            package = "node" if own == "brew" else names[0].replace("node", "nodejs")
            hints.append(Hint(own, package))
        present = any(machine.has(header, name) for name in names)
        command, note = ("", "") if present else system.advice(names[0], hints)
        note = "; ".join(filter(None, [why, note]))
        yield Need("program", " or ".join(names), present, note=note, command=command)

    # Lines for other systems name the same programs again.
    hints = list(mentions.system_packages)
    manager = own if any(h.manager == own for h in hints) else hints[0].manager if hints else ""
    listed = {name for names in wanted for name in names}
    named = (hint for hint in hints if hint.manager == manager and hint.name not in listed)
    for hint in islice(named, _MAX_MENTIONS):
        present = hint.is_installed()
        command, note = ("", "") if present else system.advice(hint.name, [hint])
        note = f"{_IN_TEXT}; {note}" if note else _IN_TEXT
        yield Need("program", hint.name, present, False, note, command)


def _hints(header: Header, programs: Sequence[str]) -> Iterator[Hint]:
    for entry in install_entries(header.metadata):
        kind = str(entry.get("kind"))
        given = map(entry.get, ("formula", "cask", "module", "package"))
        name = str(next(filter(None, given), ""))
        gives = entry.get("bins") or programs
        for_these = isinstance(gives, list | tuple) and any(p in gives for p in programs)
        if for_these and kind in (*system.COMMANDS, "go") and system.NAME.fullmatch(name):
            yield Hint(kind, name)


def _variables(
    header: Header, needs: Needs, mentions: Mentions, machine: Machine, project: str
) -> Iterator[Need]:
    given = machine.variables(header)
    notes = dict.fromkeys(needs.variables, "")
    for note, names in {
        "optional": needs.optional_variables,
        _IN_TEXT: mentions.variables[:_MAX_MENTIONS],
        "you gave it": tuple(given),
    }.items():
        notes |= {name: note for name in names if name not in notes}
    for name, note in notes.items():
        command = command_for(project, "secrets", "set", header.slug, name)
        yield Need("variable", name, bool(given.get(name)), not note, note, command)


def _packages(
    header: Header,
    declared: Declared,
    mentions: Mentions,
    installed: Sequence[Package],
    project: str,
) -> Iterator[Need]:
    setup = (project, "skills", "setup", header.slug)
    for package in declared.packages:
        present = package.is_among(installed)
        yield Need(package.manager, package.requirement, present, command=command_for(*setup))
    for script, own in declared.apart.items():
        names = ", ".join(package.requirement for package in own)
        yield Need("pip", names, False, False, f"installed apart, when {script} first runs")

    known = {p.key for own in (declared.packages, *declared.apart.values()) for p in own}
    # The first line for a package is the usual way, and later ones are variants.
    first = {package.key: package for package in reversed(mentions.packages)}
    named = [p for p in mentions.packages if p.key not in known and first[p.key] == p]
    for package in named[:_MAX_MENTIONS]:
        command = command_for(*setup, f"--{package.manager}", package.requirement)
        present = package.is_among(installed)
        yield Need(package.manager, package.requirement, present, False, _IN_TEXT, command)
