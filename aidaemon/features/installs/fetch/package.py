"""One skill's files out of a tree, with what it needs of its Claude Code plugin."""

import asyncio
import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from aidaemon.core.errors import InvalidInput
from aidaemon.features.installs.fetch.listing import name_from
from aidaemon.features.installs.fetch.trees import FileTree, is_main
from aidaemon.features.installs.review import Finding
from aidaemon.features.installs.sources import checked_path
from aidaemon.skills.folders import MAIN, Files, check_size
from aidaemon.skills.header import BrokenSkill
from aidaemon.skills.hidden import label, text_of
from aidaemon.skills.lockfile import Location
from aidaemon.skills.manifest import INSTRUCTIONS, MANIFESTS
from aidaemon.skills.skill import PLUGIN_FOLDER, PLUGIN_VARIABLE
from aidaemon.skills.skillfile import SkillFile, parse_skill

_PLUGIN_PART = re.compile(rf"""\$\{{?{PLUGIN_VARIABLE}\}}?["']?/((?:skills/)?[\w.-]*\w)""")
_PAGE = re.compile(r"\s*(<!--.*?-->\s*|<\?xml.*?>\s*)*+<(!doctype|html|head|body)\b", re.I | re.S)


@dataclass(frozen=True)
class Download:
    source: Location
    revision: str
    files: Files
    skill: SkillFile
    warnings: list[Finding]


async def package_at(tree: FileTree, source: Location, name: str = "") -> Download:
    inside = {MAIN: source.path} if source.path in tree.sizes else tree.under(source.path)
    files = await _read(tree, inside)
    skill = await asyncio.to_thread(_parsed, files[MAIN], name or name_from(source))
    if more := await asyncio.to_thread(_plugin_files, tree, source.path, skill.body):
        inside = more | inside
        files = await _read(tree, inside)
    left_out = {own: "It is a link" for own, path in inside.items() if tree.sizes[path] is None}
    left_out |= dict.fromkeys(_rivals(files), f"It would be loaded in place of {MAIN}")
    kept = {path: data for path, data in files.items() if path not in left_out}
    warnings = [Finding("warn", "flagged", warning) for warning in tree.warnings]
    for path, why in left_out.items():
        warnings.append(Finding("warn", "left-out", f"{why}, so it is left out.", label(path, 200)))
    return Download(source, tree.revision, kept, skill, warnings)


async def _read(tree: FileTree, inside: dict[str, str]) -> Files:
    sizes = {path: size for path in inside.values() if (size := tree.sizes[path]) is not None}
    check_size(sizes.values())
    content = await tree.read(list(sizes))
    return _laid_out([(own, content[path]) for own, path in inside.items() if path in content])


def _rivals(files: Files) -> list[str]:
    """Paths that the library would prefer to the main file, which is the one under review."""
    tops = {path: path.partition("/")[0].casefold() for path in files if path != MAIN}
    manifests = MANIFESTS if INSTRUCTIONS in tops.values() else ()
    return [path for path, top in tops.items() if top in manifests or is_main(top)]


def _laid_out(found: list[tuple[str, bytes]]) -> Files:
    """With one main file, so that the text under review is the one that gets loaded."""
    paths = [MAIN if "/" not in path and is_main(path) else checked_path(path) for path, _ in found]
    folded = {path.casefold() for path in paths}
    folders = {str(parent) for path in folded for parent in PurePosixPath(path).parents}
    if len(folded) < len(paths) or folded & folders or "" in folded:
        raise InvalidInput("Two of the skill's files have the same name. Use another source.")
    if MAIN not in paths:
        raise InvalidInput("Its SKILL.md is a link. Give the path that the link leads to.")
    return {path: data for path, (_, data) in zip(paths, found, strict=True)}


def _parsed(data: bytes, name: str) -> SkillFile:
    text = (text_of(data[:20_000]) or "").strip()
    if _PAGE.match(text) or re.match(r'\[?\s*\{\s*"', text):
        raise InvalidInput(
            f"That is {'an HTML page' if text[0] == '<' else 'JSON'}, not a skill. Give the URL of "
            "the raw file, or one that ends in .git; a registry goes in skills.registries."
        )
    try:
        return parse_skill(data, name)
    except BrokenSkill as error:
        raise InvalidInput(f"The skill can't be read: {error}") from None


def _plugin_files(tree: FileTree, folder: str, text: str) -> dict[str, str]:
    """The tree's paths, by what they become inside the skill at `folder`, whose text is `text`.

    A folder comes whole, since its scripts import each other. The skill's own isn't repeated.
    """
    parts = {*_PLUGIN_PART.findall(text)} - {"skills"}
    if not parts or (root := _plugin_root(tree, PurePosixPath(folder))) is None:
        return {}
    return {
        f"{PLUGIN_FOLDER}/{inside}": path
        for inside, path in tree.under(root).items()
        if not parts.isdisjoint("/".join(inside.split("/")[:depth]) for depth in (1, 2))
        and not path.startswith(f"{folder}/")
    }


def _plugin_root(tree: FileTree, skill: PurePosixPath) -> str | None:
    """The nearest folder above with a manifest, or with the skill under its `skills`."""
    for above in skill.parents:
        has_manifest = str(above / ".claude-plugin/plugin.json") in tree.sizes
        if has_manifest or skill.is_relative_to(above / "skills"):
            return "/".join(above.parts)
    return None
