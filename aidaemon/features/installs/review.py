"""All that an owner is shown before a skill is installed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from aidaemon.core.diffs import difference
from aidaemon.core.text import clip, counted, fenced
from aidaemon.skills.bundle import is_code
from aidaemon.skills.checklist import Need, lines, summary
from aidaemon.skills.folders import MAIN, Files
from aidaemon.skills.hidden import text_of, visible

_SHORT_HASH = 12
_MAX_COMPARED_BYTES = 300_000
_BRIEF_ITEMS = 30
_BRIEF_CHARS = 8_000


Level = Literal["block", "warn"]


@dataclass(frozen=True)
class Finding:
    level: Level
    rule: str
    message: str
    path: str = ""
    line: int = 0
    # With hidden characters spelled out.
    excerpt: str = ""

    def __str__(self) -> str:
        place = visible(f"{self.path}:{self.line}" if self.line else self.path)
        head = " ".join(filter(None, [self.level.upper(), place, self.message]))
        return f"{head}\n    {self.excerpt}" if self.excerpt else head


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
    # Of SKILL.md, raw, with hidden characters spelled out.
    text: str
    # For an update: the hash of the folder as it is, and what differs.
    replaces: str = ""
    new_permissions: tuple[str, ...] = ()
    diff: str = ""
    needs: tuple[Need, ...] = ()

    @property
    def short_hash(self) -> str:
        return self.hash[:_SHORT_HASH]

    @property
    def blocked(self) -> bool:
        return any(finding.level == "block" for finding in self.findings)

    def refuses(self, override: str) -> bool:
        """Findings that block give way only to an override that names this hash."""
        named = len(override) >= _SHORT_HASH and self.hash.startswith(override.lower())
        return self.blocked and not named


def diff_folders(before: Files, after: Files) -> str:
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
        section("Findings", map(str, review.findings)),
    ]
    return "\n\n".join(filter(None, parts))


def _comparable(data: bytes) -> str | None:
    return text_of(data) if len(data) < _MAX_COMPARED_BYTES else None
