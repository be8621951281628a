"""All that an owner is shown before a skill is installed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from aidaemon.core import packages
from aidaemon.core.text import clip, counted, fenced
from aidaemon.skills.amend import difference
from aidaemon.skills.bundle import is_code
from aidaemon.skills.checklist import Need, checklist, lines, summary
from aidaemon.skills.install.fetching import Package
from aidaemon.skills.install.files import MAIN, Files, hash_of
from aidaemon.skills.install.hidden import label, text_of, visible
from aidaemon.skills.install.listing import Entry
from aidaemon.skills.install.ranking import Names
from aidaemon.skills.install.scanner import Finding, scan
from aidaemon.skills.install.sources import Source, publisher_of
from aidaemon.skills.machine import Machine
from aidaemon.skills.mentions import Mentions
from aidaemon.skills.needs import Needs
from aidaemon.skills.packages import Contents, declared_in
from aidaemon.skills.reader import parse_header
from aidaemon.skills.skill import Header, slugify
from aidaemon.skills.sources import Found

SHORT_HASH = 12
_MAX_COMPARED_BYTES = 300_000
_BRIEF_ITEMS = 30
_BRIEF_CHARS = 8_000


@dataclass(frozen=True)
class Review:
    # Names what is staged.
    ticket: str
    name: str
    description: str
    version: str
    source: str
    publisher: str
    registry: str
    revision: str
    hash: str
    # Sizes by path.
    files: dict[str, int]
    permissions: list[str]
    findings: list[Finding]
    blocked: bool
    # Of SKILL.md, raw, with hidden characters spelled out.
    text: str
    # For an update: the hash of the folder as it is, and what differs.
    replaces: str = ""
    new_permissions: tuple[str, ...] = ()
    diff: str = ""
    needs: tuple[Need, ...] = ()


def review_of(
    package: Package,
    ticket: str,
    listed: Entry | None,
    known: Iterable[str],
    old: Files | None,
    machine: Machine,
) -> Review:
    """`known` are the names that it could be mistaken for, and `old` what it would replace."""
    files, skill = package.files, package.skill
    findings = [*scan(files), *_doubts(package, listed, known)]
    asked, granted = permissions(files), permissions(old or {})
    return Review(
        ticket=ticket,
        name=label(skill.name, 200),
        description=label(skill.description, 1024),
        version=label(skill.version, 40),
        source=label(str(package.source), 2000),
        publisher=publisher(listed.author if listed else "", package.source),
        registry=listed.registry if listed else "",
        revision=package.revision,
        hash=hash_of(files),
        files={visible(path): len(data) for path, data in files.items()},
        permissions=asked,
        findings=findings,
        blocked=any(finding.level == "block" for finding in findings),
        text=visible(text_of(files[MAIN]) or ""),
        replaces=hash_of(old) if old else "",
        new_permissions=tuple(item for item in asked if old and item not in granted),
        diff=diff(old, files) if old else "",
        needs=_needs(package, old, machine),
    )


def overrides(given: str, review: Review) -> bool:
    return len(given) >= SHORT_HASH and review.hash.startswith(given.lower())


def publisher(author: str, source: Source) -> str:
    host = label(publisher_of(source), 200)
    return f"{host} (says it is by {author})" if author else host


def permissions(files: Files) -> list[str]:
    needs = Needs.of(_header(files).metadata)
    asked = ["use the network"] if needs.network else []
    if any(_is_script(path, data) for path, data in files.items()):
        asked.append("run its own scripts")
    named = {
        "run the program": [*needs.programs, *needs.one_program_of],
        "install the package": sorted({package.requirement for package in _packages(files)}),
        "get the variable": needs.variables,
        "read": needs.read,
        "write": needs.write,
    }
    return asked + [label(f"{verb} {item}", 200) for verb, items in named.items() for item in items]


def diff(before: Files, after: Files) -> str:
    parts = []
    for path in sorted({*before, *after}):
        old, new = before.get(path), after.get(path)
        if old == new:
            continue
        names = ["/dev/null" if data is None else path for data in (old, new)]
        a, b = _comparable(old or b""), _comparable(new or b"")
        text = "" if a is None or b is None else difference(visible(a), visible(b), *names)
        if not text and path == MAIN and new:
            # Padding must not keep new instructions from being shown.
            text = f"{MAIN}, in full:\n{text_of(new)}"
        parts.append(text or f"{path}: {len(old or b''):,} -> {len(new or b''):,} bytes")
    return visible("\n".join(parts))


def render(review: Review, *, brief: bool = False) -> str:
    """A stranger's words stay inside fences, where they can't pass for ours or be rendered."""

    def section(title: str, items: Iterable[str]) -> str:
        shown = list(items)
        if brief and len(shown) > _BRIEF_ITEMS:
            shown[_BRIEF_ITEMS:] = [f"and {len(shown) - _BRIEF_ITEMS:,} more"]
        text = "\n".join(shown)
        return f"{title}:\n{fenced(text)}" if text else f"{title}: none."

    facts = {
        "Skill": f"{review.name} {review.version}".strip(),
        "Source": review.source,
        "Publisher": review.publisher,
        "Registry": review.registry,
        "Revision": review.revision,
        "Hash": review.hash,
    }
    files = sorted(review.files.items(), key=lambda file: (not is_code(file[0]), file[0]))
    body = (review.diff if review.replaces else review.text).rstrip()
    cut = brief and len(body) > _BRIEF_CHARS
    parts = [
        fenced("\n".join(f"{key}: {value}" for key, value in facts.items() if value)),
        section(counted(len(files), "file"), (f"{path} ({size:,} bytes)" for path, size in files)),
        f"{'Changes' if review.replaces else MAIN}"
        f"{' (cut; the command line shows it all)' if cut else ''}:\n"
        f"{fenced(clip(body, _BRIEF_CHARS) if cut else body)}",
        section("Permissions", review.permissions),
        section("New permissions", review.new_permissions) if review.replaces else "",
        f"{section('Needs', lines(review.needs))}\n{summary(review.needs)}" if review.needs else "",
        section("Findings", map(describe, review.findings)),
    ]
    return "\n\n".join(filter(None, parts))


def describe(finding: Finding) -> str:
    place = visible(f"{finding.path}:{finding.line}" if finding.line else finding.path)
    head = " ".join(filter(None, [finding.level.upper(), place, finding.message]))
    return f"{head}\n    {finding.excerpt}" if finding.excerpt else head


def _needs(package: Package, old: Files | None, machine: Machine) -> tuple[Need, ...]:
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


def _doubts(package: Package, listed: Entry | None, known: Iterable[str]) -> Iterator[Finding]:
    name, source = package.skill.name, package.source
    if alike := Names(known).like(name):
        message = f"Its name is like {', '.join(alike)}. Check that this is the one you mean."
        yield Finding("warn", "look-alike", label(message, 400))
    if listed and slugify(listed.name) != slugify(name):
        yield Finding("warn", "other-name", f"The registry lists it as {listed.name}.")
    if source.url.startswith(("http:", "git:")):
        yield Finding("warn", "unencrypted", "It came over a connection that others could alter.")
    yield from (Finding("warn", "flagged", warning) for warning in package.warnings)
    for path, reason in package.left_out.items():
        yield Finding("warn", "left-out", f"{reason}, so it is left out.", label(path, 200))


def _comparable(data: bytes) -> str | None:
    return text_of(data) if len(data) < _MAX_COMPARED_BYTES else None


def _is_script(path: str, data: bytes) -> bool:
    return is_code(path) or data.startswith(b"#!")
