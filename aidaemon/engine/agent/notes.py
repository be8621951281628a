"""What the model is told beside a tool's result, so that its next call can be better."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from aidaemon.core.text import did_you_mean
from aidaemon.core.tools import Tool, ToolContext

_MOST_NAMED = 10


def unknown_arguments(tool: Tool[Any], given: Mapping[str, Any]) -> list[str]:
    if tool.arguments.model_config.get("extra") == "allow":
        return []
    known = [field.alias or name for name, field in tool.arguments.model_fields.items()]
    # No more than a name, since a URL in a web tool's result would count as the page's own.
    unknown = [re.sub(r"[^\w-]", "_", name[:60]) for name in given if name not in known]
    listing = f" It takes {', '.join(known) or 'no arguments'}."
    return [
        f"`{name}` was ignored: {tool.name} has no such argument."
        + (did_you_mean(name, known) or listing)
        for name in unknown[:_MOST_NAMED]
    ]


def unused_arguments(tool: Tool[Any], args: BaseModel) -> list[str]:
    """An empty or default value says nothing, and some models send every argument."""
    action = getattr(args, "action", "") if tool.action_arguments else ""
    if (used := tool.action_arguments.get(action)) is None:
        return []
    return [
        f"`{name}` was ignored: {action} takes {', '.join(used) or 'no other argument'}."
        for name, value in args.model_dump(exclude_defaults=True).items()
        if value and name not in ("action", *used)
    ]


def other_projects(
    given: Mapping[str, Any], roots: Mapping[str, Path], context: ToolContext
) -> list[str]:
    """For a call that failed: the projects, among `roots`, in which it named a path."""
    projects = {text: name for name, root in roots.items() for text in _spellings(root)}
    # These may lie inside another project, and can be reached all the same.
    for root in filter(None, (context.workspace.root, roots.get(context.actor.project))):
        projects |= dict.fromkeys(_spellings(root), "")
    innermost_first = "|".join(map(re.escape, sorted(projects, key=len, reverse=True)))
    path = re.compile(rf"(?<![\w./-])(?:{innermost_first})(?![\w.-])")
    values = (
        v for value in given.values() for v in (value if isinstance(value, list) else [value])
    )
    named = (projects[found] for v in values if isinstance(v, str) for found in path.findall(v))
    return [
        f"{roots[name]} belongs to the project {name}. This conversation is not in it, so file "
        f"tools and the sandbox can't reach it. The user can enter it with `/project {name}`, or "
        f"with `--project {name}` on the command line."
        for name in dict.fromkeys(filter(None, named))
    ]


def _spellings(root: Path) -> set[str]:
    paths, home = {Path(os.path.normpath(root)), Path(os.path.realpath(root))}, Path.home()
    at_home = [path.relative_to(home) for path in paths if path.is_relative_to(home)]
    short = (Path(start, path) for path in at_home for start in ("~", "$HOME", "${HOME}"))
    return set(map(str, (*paths, *short)))
