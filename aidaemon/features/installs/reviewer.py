"""Makes a review: what a download asks for, needs and gives cause to doubt."""

from collections.abc import Iterable, Iterator

from aidaemon.core import packages
from aidaemon.features.installs.fetch.package import Download
from aidaemon.features.installs.offers import Entry, KnownNames
from aidaemon.features.installs.review import Finding, Review, diff_folders
from aidaemon.features.installs.scanner import scan
from aidaemon.features.installs.sources import publisher_of
from aidaemon.skills.bundle import is_code
from aidaemon.skills.checklist import Need, checklist
from aidaemon.skills.folders import MAIN, Files, hash_of
from aidaemon.skills.hidden import label, text_of, visible
from aidaemon.skills.machine import Machine
from aidaemon.skills.mentions import Mentions
from aidaemon.skills.needs import Needs
from aidaemon.skills.packages import Contents, declared_in
from aidaemon.skills.reader import parse_header
from aidaemon.skills.skill import Header, slugify
from aidaemon.skills.sources import Found


def review_of(
    package: Download,
    ticket: str,
    listed: Entry | None,
    known: Iterable[str],
    old: Files | None,
    machine: Machine,
) -> Review:
    """`known` are the names that it could be mistaken for, and `old` what it would replace."""
    files, skill = package.files, package.skill
    asked, granted = _permissions(files), _permissions(old or {})
    return Review(
        ticket=ticket,
        name=label(skill.name, 200),
        description=label(skill.description, 1024),
        version=label(skill.version, 40),
        source=label(str(package.source), 2000),
        publisher=publisher_of(package.source, listed.author if listed else ""),
        registry=listed.registry if listed else "",
        revision=package.revision,
        hash=hash_of(files),
        files={visible(path): len(data) for path, data in files.items()},
        permissions=asked,
        findings=[*scan(files), *_doubts(package, listed, known), *package.warnings],
        text=visible(text_of(files[MAIN]) or ""),
        replaces=hash_of(old) if old else "",
        new_permissions=tuple(item for item in asked if old and item not in granted),
        diff=diff_folders(old, files) if old else "",
        needs=_needs(package, old, machine),
    )


def _permissions(files: Files) -> list[str]:
    needs = Needs.of(_header(files).metadata)
    asked = ["use the network"] if needs.network else []
    if any(is_code(path) or data.startswith(b"#!") for path, data in files.items()):
        asked.append("run its own scripts")
    named = {
        "run the program": [*needs.programs, *needs.one_program_of],
        "install the package": sorted({package.requirement for package in _packages(files)}),
        "get the variable": needs.variables,
        "read": needs.read,
        "write": needs.write,
    }
    return asked + [label(f"{verb} {item}", 200) for verb, items in named.items() for item in items]


def _needs(package: Download, old: Files | None, machine: Machine) -> tuple[Need, ...]:
    header, body = _header(package.files, package.skill.name), package.skill.body
    if not old:
        return tuple(checklist(header, body, Contents.held(package.files), machine, ()))
    # An update keeps its secrets and its packages, so of those only the new are listed.
    kept = {
        p.requirement
        for p in (*_packages(old), *Mentions.of(text_of(old.get(MAIN, b"")) or "").packages)
    }
    header = machine.with_box(header, "library")
    needs = checklist(header, body, Contents.held(package.files), machine, ())
    return tuple(need for need in needs if need.kind not in ("pip", "npm") or need.name not in kept)


def _header(files: Files, name: str = "skill") -> Header:
    return parse_header(Found(MAIN, name, "library", "SKILL.md", ""), files.get(MAIN, b""))


def _packages(files: Files) -> list[packages.Package]:
    found = declared_in(Contents.held(files), _header(files).metadata)
    return [package for own in (found.packages, *found.apart.values()) for package in own]


def _doubts(package: Download, listed: Entry | None, known: Iterable[str]) -> Iterator[Finding]:
    name, source = package.skill.name, package.source
    if alike := KnownNames(known).like(name):
        message = f"Its name is like {', '.join(alike)}. Check that this is the one you mean."
        yield Finding("warn", "look-alike", label(message, 400))
    if listed and slugify(listed.name) != slugify(name):
        yield Finding("warn", "other-name", f"The registry lists it as {listed.name}.")
    if source.url.startswith(("http:", "git:")):
        yield Finding("warn", "unencrypted", "It came over a connection that others could alter.")
