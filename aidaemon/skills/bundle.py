"""The files that come with a skill."""

import hashlib
import re
import shutil
import stat
import time
from functools import lru_cache
from itertools import islice
from pathlib import Path, PurePath

from aidaemon.core import trees
from aidaemon.core.errors import InvalidInput, NotFound, TooLarge
from aidaemon.core.files import write_atomically
from aidaemon.core.folder import Folder
from aidaemon.core.text import well_formed
from aidaemon.skills.folders import Files, write_folder
from aidaemon.skills.manifest import INSTRUCTIONS
from aidaemon.skills.skill import PLUGIN_VARIABLE, Skill

MAX_FILES = 20_000
MAX_BYTES = 500_000_000

INTERPRETERS = {
    **{".py": "python", ".sh": "bash", ".bash": "bash"},
    **{".js": "node", ".mjs": "node", ".cjs": "node"},
}
_OTHER_CODE = (".pl", ".rb", ".php", ".ps1", ".bat", ".zsh")
_OWN_VARIABLES = ("CLAUDE_SKILL_DIR", "HERMES_SKILL_DIR")
_OWN = "|".join(_OWN_VARIABLES)
# With a dollar before it, {baseDir} is JavaScript's or a shell's. Each choice starts with a fixed
# character, so that a search can skip the rest of the text.
_TOKEN = re.compile(
    rf"\{{(?<!\$\{{)baseDir\}}|\$\{{(?:{_OWN})\}}|\$(?:{_OWN})\b"
    rf"|\$(?P<plugin>\{{{PLUGIN_VARIABLE}\}}|{PLUGIN_VARIABLE}\b)"
    r"(?P<below>/skills/(?P<name>[\w.-]*\w))?"
)
# It stays in a skill's text, which may well set it first.
_OUR_TOKEN = re.compile(r"\A\$(?:\{SKILL_DIR\}|SKILL_DIR\b)")
_MAX_LISTED = 200
# File times tick coarsely, on some file systems every two seconds, so a file this fresh could
# change again without its time changing.
_SETTLE_NS = 3_000_000_000


def folder_of(skill: Skill) -> Folder:
    if skill.folder is None:
        raise NotFound(f"The skill {skill.name} is a single file, with no others.")
    return Folder(skill.folder, f"the skill {skill.name}")


def is_code(path: str) -> bool:
    """What is hidden from the model when scripts are off."""
    file = PurePath(path.lower())
    return file.suffix in (*INTERPRETERS, *_OTHER_CODE) or not {"scripts", "bin"}.isdisjoint(
        file.parts[:-1]
    )


def is_script(skill: Skill, path: str) -> bool:
    """In a team's skill, code under references/ is there to be read."""
    return is_code(path) and not (skill.project and path.startswith("references/"))


def bundled_files(skill: Skill, *, with_code: bool = True) -> list[str]:
    if skill.folder is None:
        return []
    paths = (path for path, _ in folder_of(skill).files((".", "__", "node_modules")))
    own = (skill.path.name, INSTRUCTIONS) if skill.format == "skill.yaml" else (skill.path.name,)
    shown = (p for p in paths if p not in own and (with_code or not is_script(skill, p)))
    return [well_formed(path) for path in islice(shown, _MAX_LISTED)]


def write_copy(original: Path | Files | None, main_file: Path, content: bytes) -> None:
    """Make the folder of `main_file`, with the other files of `original`."""
    # Under a hidden name, so that the folder appears whole.
    partial = main_file.parent.with_name(f".{time.time_ns()}.partial")
    try:
        if isinstance(original, Path):
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(original, partial, symlinks=True, ignore=ignored)
        elif original:
            write_folder(partial, original)
        write_atomically(partial / main_file.name, content)
        partial.rename(main_file.parent)
    except RecursionError:
        raise InvalidInput(
            f"{original} has folders nested too deep to copy. Remove them."
        ) from None
    finally:
        trees.remove(partial)


def digest(by_path: dict[str, str]) -> str:
    """Of a folder's `file_hashes`, as stored approvals name it."""
    return hashlib.sha256("".join(map(ascii, by_path.items())).encode()).hexdigest()


def file_hashes(folder: Folder) -> dict[str, str]:
    """Of everything that a script could load, so that one changed byte needs a new approval."""
    found, size = {}, 0
    for count, (path, info) in enumerate(folder.files(skipped=())):
        size += info.st_size
        if count >= MAX_FILES or size > MAX_BYTES:
            raise TooLarge(
                f"Scripts run only from a skill of up to {MAX_FILES:,} files and "
                f"{MAX_BYTES // 10**6} MB, and {folder.title} is larger."
            )
        if stat.S_ISLNK(info.st_mode):
            content = f"link to {(folder.root / path).readlink()}"
        elif time.time_ns() - info.st_ctime_ns < _SETTLE_NS:
            content = _file_digest(folder, path)
        else:
            content = _cached_digest(folder, path, (info.st_ino, info.st_size, info.st_ctime_ns))
        found[path] = content
    return found


@lru_cache(maxsize=MAX_FILES)
def _cached_digest(folder: Folder, path: str, signature: object) -> str:
    return _file_digest(folder, path)


def _file_digest(folder: Folder, path: str) -> str:
    with folder.open(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def virtual_directory(skill: Skill) -> Path:
    return Path("/skills", skill.header.slug)


def places(skill: Skill) -> dict[Path, Path]:
    """The real folders that its jobs may read, by the names under which the model knows them."""
    if skill.folder is None:
        return {}
    plugin = {_plugin_directory(skill): Path(skill.plugin).resolve()} if skill.plugin else {}
    return {virtual_directory(skill): skill.folder.resolve(), **plugin}


def variables(skill: Skill) -> dict[str, str]:
    """Its real folders, under each name by which scripts written for other hosts look for them."""
    if not (real := places(skill)):
        return {}
    own, plugin = real[virtual_directory(skill)], real[_plugin_directory(skill)]
    return dict.fromkeys(("SKILL_DIR", *_OWN_VARIABLES), str(own)) | {PLUGIN_VARIABLE: str(plugin)}


def with_directories(skill: Skill, text: str) -> str:
    """With other hosts' tokens for its folders turned into the virtual directories."""

    def directory(token: re.Match[str]) -> str:
        if not token["plugin"]:
            return str(virtual_directory(skill))
        # The skill may have been taken out of its plugin.
        if token["name"] in (skill.alias, skill.header.slug):
            return str(virtual_directory(skill))
        return f"{_plugin_directory(skill)}{token['below'] or ''}"

    return _TOKEN.sub(directory, text) if skill.folder else text


def locate(skill: Skill, path: str) -> tuple[Folder, str]:
    """The folder and the path inside it, for a path that is relative, virtual or has a token."""
    folder = folder_of(skill)
    written = PurePath(with_directories(skill, _OUR_TOKEN.sub("{baseDir}", path)))
    if written.is_relative_to(virtual_directory(skill)):
        written = written.relative_to(virtual_directory(skill))
    elif written.is_relative_to(_plugin_directory(skill)):
        folder = Folder(Path(skill.plugin), f"the plugin of {skill.name}")
        written = written.relative_to(_plugin_directory(skill))
    return folder, str(folder.inside(str(written)))


def _plugin_directory(skill: Skill) -> Path:
    """A skill with no plugin around it is its own."""
    return Path("/plugins", skill.header.slug) if skill.plugin else virtual_directory(skill)
