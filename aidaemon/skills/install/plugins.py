"""What a skill takes along from the Claude Code plugin that it is installed out of."""

import re
from pathlib import PurePosixPath

from aidaemon.skills.install.listing import under
from aidaemon.skills.install.trees import Tree
from aidaemon.skills.skill import PLUGIN_FOLDER, PLUGIN_VARIABLE

_PART = re.compile(rf"""\$\{{?{PLUGIN_VARIABLE}\}}?["']?/((?:skills/)?[\w.-]*\w)""")


def plugin_files(tree: Tree, folder: str, text: str) -> dict[str, str]:
    """The tree's paths, by what they become inside the skill at `folder`, whose text is `text`.

    A folder comes whole, since its scripts import each other. The skill's own isn't repeated.
    """
    parts = {*_PART.findall(text)} - {"skills"}
    if not parts or (root := _root(tree, PurePosixPath(folder))) is None:
        return {}
    return {
        f"{PLUGIN_FOLDER}/{inside}": path
        for inside, path in under(tree, root).items()
        if not parts.isdisjoint("/".join(inside.split("/")[:depth]) for depth in (1, 2))
        and not path.startswith(f"{folder}/")
    }


def _root(tree: Tree, skill: PurePosixPath) -> str | None:
    """The nearest folder above with a manifest, or with the skill under its `skills`."""
    for above in skill.parents:
        has_manifest = str(above / ".claude-plugin/plugin.json") in tree.sizes
        if has_manifest or skill.is_relative_to(above / "skills"):
            return "/".join(above.parts)
    return None
