"""Finds the skills whose scope fits the agent, the kind of task, the stacks and the files."""

from collections import defaultdict
from collections.abc import Iterator
from typing import get_args

from aidaemon.core.assignments import Signals
from aidaemon.skills import globs
from aidaemon.skills.catalog import Catalog
from aidaemon.skills.scope import AppliesTo
from aidaemon.skills.skill import Skill, Source


def scoped_by_agent(catalog: Catalog) -> dict[str, list[tuple[Skill, AppliesTo]]]:
    """The most specific first, which doesn't depend on the task."""
    scoped = [(skill, scope) for skill in catalog.automatic if (scope := skill.header.applies_to)]
    by_agent = defaultdict(list)
    for skill, scope in sorted(scoped, key=lambda pair: _rank(*pair)):
        for agent in scope.agents:
            by_agent[agent].append((skill, scope))
    return dict(by_agent)


def scope_matches(work: Signals, catalog: Catalog) -> Iterator[tuple[Skill, str, bool]]:
    """Each with why it fits, and whether it is for certain files while none is known yet."""
    for skill, scope in catalog.derived(scoped_by_agent).get(work.agent, ()):
        stack = next((stack for stack in scope.stacks if stack in work.stacks), None)
        if (scope.kinds and work.kind not in scope.kinds) or (scope.stacks and not stack):
            continue
        file = next((p for p in work.paths for g in scope.paths if globs.matches(g, p)), None)
        if scope.paths and work.paths and not file:
            continue
        kind = work.kind if scope.kinds else None
        signals = {"agent": work.agent, "kind": kind, "stack": stack, "file": file}
        fits = ", ".join(f"the {signal} {value}" for signal, value in signals.items() if value)
        yield skill, f"its scope fits {fits}", bool(scope.paths) and not file


def _rank(skill: Skill, scope: AppliesTo) -> tuple[int, list[bool], int]:
    """By the number of signals, then by the narrowest of them, then by source."""
    open_to_any = [not scope.paths, not scope.stacks, not scope.kinds]
    return sum(open_to_any), open_to_any, get_args(Source).index(skill.source)
