"""Where skill files are found."""

import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from aidaemon.config import trust
from aidaemon.config.load import Config, user_config_path
from aidaemon.config.variables import credential_folders, environment_file
from aidaemon.skills.changes import identity
from aidaemon.skills.manifest import INSTRUCTIONS, MANIFESTS
from aidaemon.skills.project.files import is_settled
from aidaemon.skills.skill import PLUGIN_FOLDER, Format, Source

MAX_SKILLS = 50_000
MAX_DEPTH = 8
# The file beside a skill in which Codex is told how the skill may be started.
POLICY = "agents/openai.yaml"

PERSONAL_FOLDERS = ("~/.agents/skills", "~/.claude/skills", "~/.jarvis/skills")
# Tells the shipped skills from a user's own when `dir` is the checkout's skills folder.
SHIPPED = frozenset(
    [
        "code-review.md",
        "data-analysis/SKILL.md",
        "devops.md",
        "email-drafting/SKILL.md",
        "refactor/SKILL.md",
        "sdd-implementation/SKILL.md",
        "skill-writing/SKILL.md",
        "summarize.md",
        "troubleshooting/SKILL.md",
        "unit-testing/SKILL.md",
    ]
)

_MARKDOWN = re.compile(r"(.+?)\.(?:md|markdown)(?:\.txt)?", re.IGNORECASE)
_NOT_A_SKILL = re.compile(
    r"(?i:readme|licen[cs]e|changelog|contributing|code_of_conduct)(\.[\w-]+|[-_](?:[A-Z]{2,}|[a-z]{2}(?:[-_][A-Z]{2})?))?"
    r"|SECURITY|AGENTS|CLAUDE|NOTICE"
)
_LEADS_OUT = "It is a link that leads out of the project. Put the skill itself in the repository."
_NO_SKILL = (
    "This folder is no skill. Give it a SKILL.md, or a skill.yaml and an instructions.md, "
    "or move it elsewhere."
)
_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "__MACOSX")


@dataclass(frozen=True)
class Root:
    source: Source
    # A folder of skills or, for the source `docs`, one document.
    path: Path
    # The project's folder, out of which no link may lead.
    within: Path | None = None


@dataclass(frozen=True, slots=True)
class Found:
    file: str
    alias: str
    source: Source
    format: Format
    # Equal signatures mean equal content. Empty when that can't be told.
    signature: str = ""
    error: str = ""
    # Its file for Codex, which the signature covers.
    policy: str = ""
    plugin: str = ""


def builtin_folder() -> Path:
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "data" / "skills"
    return in_wheel if in_wheel.is_dir() else package.parent / "skills"


def roots_for(config: Config) -> list[Root]:
    """In order of precedence."""
    settings = config.settings.skills
    if not settings.enabled:
        return []
    personal = PERSONAL_FOLDERS if settings.personal else ()
    return [
        Root("library", config.library_dir),
        Root("builtin", builtin_folder()),
        *(Root("personal", Path(folder).expanduser()) for folder in personal),
    ]


def private_paths(config: Config) -> list[Path]:
    """What no script or command may see or change."""
    skills = [root.path for root in roots_for(config) if root.source != "builtin"]
    credentials = [*credential_folders(), environment_file()]
    obeyed = [
        *filter(None, [config.path]),
        config.persona_file,
        user_config_path(),
        trust.records(),
    ]
    return [*obeyed, config.state_dir, config.cache_dir, *skills, *credentials]


def discover(roots: Sequence[Root], watch: Callable[[str], None]) -> list[Found]:
    """Each file once. `watch` is called on a path before it is read, so no change slips by."""
    walk = _Walk(watch)
    found: list[Found] = []
    for root in roots:
        for count, file in enumerate(walk.root(root)):
            if count == MAX_SKILLS:
                error = f"It holds over {MAX_SKILLS:,} skills; the rest are left out. Remove some."
                found.append(
                    Found(str(root.path), root.path.name, root.source, "markdown", "", error)
                )
                break
            found.append(file)
    return found


class _Walk:
    def __init__(self, watch: Callable[[str], None]) -> None:
        self._watch = watch
        self._seen: set[tuple[int, int]] = set()
        self._within: Path | None = None
        self._top = Path()
        builtin = builtin_folder()
        self._shipped = {identity(builtin / name) for name in SHIPPED}

    def root(self, root: Root) -> Iterator[Found]:
        self._within, self._top = root.within, root.path
        if root.source == "docs":
            yield from self._file(str(root.path), root.path.stem, root.source, "document")
        elif os.path.lexists(root.path):
            yield from self._folder(str(root.path), root.source, 0)

    def _folder(self, folder: str, source: Source, depth: int, plugin: str = "") -> Iterator[Found]:
        name = os.path.basename(folder)  # noqa: PTH119 (Path is too slow for 10,000 skills)
        if depth > MAX_DEPTH:
            error = f"It lies over {MAX_DEPTH} folders deep, so it is not searched. Move it up."
            yield Found(folder, name, source, "SKILL.md", error=error)
            return
        if self._leads_out(folder):
            yield Found(folder, name, source, "SKILL.md", error=_LEADS_OUT)
            return
        try:
            if not self._is_new(os.stat(folder)):  # noqa: PTH116
                return
            self._watch(folder)
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            self._watch_target(folder)
            yield Found(folder, name, source, "SKILL.md", error=unreadable(error))
            return
        names = {entry.name for entry in entries}
        # In a marketplace, a plugin needs no manifest of its own.
        if (".claude-plugin" in names or (plugin and "skills" in names)) and self._is_apart(folder):
            plugin = folder
        entries = [entry for entry in entries if not entry.name.startswith(".")]
        main = next((entry for entry in entries if _stem(entry).upper() == "SKILL"), None)
        manifest = next((entry for entry in entries if entry.name in MANIFESTS), None)
        # Some skills have a skill.yaml for another tool, beside their SKILL.md.
        whole = not main or any(entry.name == INSTRUCTIONS for entry in entries)
        if manifest and whole and depth > 0:
            yield from self._file(manifest.path, name, source, "skill.yaml")
        elif main and depth > 0:
            plugin = f"{folder}/{PLUGIN_FOLDER}" if _has_folder(entries, PLUGIN_FOLDER) else plugin
            policy = self._policy(folder) if "agents" in names else ""
            for file in self._file(main.path, name, source, "SKILL.md", policy):
                yield replace(file, plugin=plugin) if plugin else file
        elif self._within and depth > 0:
            # Other tools read no loose files here, so a stray note must not become a skill.
            found = list(self._inside([e for e in entries if not _stem(e)], source, depth, plugin))
            if depth == 1 and not found:
                found = [Found(folder, name, source, "SKILL.md", error=_NO_SKILL)]
            yield from found
        else:
            yield from self._inside(entries, source, depth, plugin)

    def _inside(
        self, entries: list[os.DirEntry[str]], source: Source, depth: int, plugin: str
    ) -> Iterator[Found]:
        for entry in entries:
            if os.path.isdir(entry) or _is_dangling(entry):  # noqa: PTH112
                if entry.name not in _SKIPPED_FOLDERS:
                    yield from self._folder(entry.path, source, depth + 1, plugin)
            elif (stem := _stem(entry)) and not _NOT_A_SKILL.fullmatch(stem):
                yield from self._file(entry.path, stem, source, "markdown")

    def _is_apart(self, folder: str) -> bool:
        """Jobs may read a plugin, so it can't be the source's folder, home, or above either."""
        real = os.path.realpath(folder)
        wider = (os.path.realpath(os.path.expanduser(path)) for path in (self._top, "~"))  # noqa: PTH111
        return not self._leads_out(folder) and not any(Path(p).is_relative_to(real) for p in wider)

    def _policy(self, folder: str) -> str:
        self._watch(str((file := Path(folder, POLICY)).parent))
        return str(file) if os.path.isfile(file) else ""  # noqa: PTH113

    def _file(
        self, file: str, alias: str, source: Source, format: Format, policy: str = ""
    ) -> Iterator[Found]:
        text = Path(file).with_name(INSTRUCTIONS) if format == "skill.yaml" else None
        files = [file, str(text)] if text and os.path.lexists(text) else [file]
        files += filter(None, [policy])
        try:
            infos = list(map(self._stat, files))
        except OSError as error:
            yield Found(file, alias, source, format, error=unreadable(error))
            return
        if any(map(self._leads_out, files)):
            yield Found(file, alias, source, format, error=_LEADS_OUT)
        elif not all(stat.S_ISREG(info.st_mode) for info in infos):
            yield Found(file, alias, source, format, error="It is not a regular file.")
        elif self._is_new(infos[0]):
            settled = all(map(is_settled, infos))
            parts = (f"{i.st_ino}:{i.st_size}:{i.st_mtime_ns}:{i.st_ctime_ns}" for i in infos)
            if not self._within and (infos[0].st_dev, infos[0].st_ino) in self._shipped:
                source = "builtin"
            yield Found(
                file, alias, source, format, " ".join(parts) if settled else "", policy=policy
            )

    def _stat(self, file: str) -> os.stat_result:
        if not stat.S_ISLNK((info := os.lstat(file)).st_mode):
            return info
        self._watch_target(file)
        return os.stat(file)  # noqa: PTH116

    def _leads_out(self, path: str) -> bool:
        return bool(self._within) and self._within not in Path(os.path.realpath(path)).parents

    def _watch_target(self, link: str) -> None:
        """Watch the nearest folder above the target, so that a missing one is seen to appear."""
        above = filter(os.path.isdir, Path(os.path.realpath(link)).parents)
        self._watch(str(next(above, link)))

    def _is_new(self, info: os.stat_result) -> bool:
        new = (info.st_dev, info.st_ino) not in self._seen
        self._seen.add((info.st_dev, info.st_ino))
        return new


def _stem(entry: os.DirEntry[str]) -> str:
    match = _MARKDOWN.fullmatch(entry.name)
    return match[1] if match else ""


def _has_folder(entries: list[os.DirEntry[str]], name: str) -> bool:
    """A link doesn't count, since it could lead anywhere."""
    return any(entry.name == name and entry.is_dir(follow_symlinks=False) for entry in entries)


def _is_dangling(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() and not _stem(entry) and not Path(entry.path).exists()


def unreadable(error: Exception) -> str:
    cause = getattr(error, "strerror", None) or error
    return f"It can't be read: {cause}. Check its permissions and, for a link, its target."
