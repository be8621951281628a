"""Where a skill says that it applies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from aidaemon.core.errors import InvalidInput
from aidaemon.core.text import did_you_mean, one_line
from aidaemon.skills import globs
from aidaemon.skills.kinds import known_kind
from aidaemon.skills.project.stacks import stack_name
from aidaemon.skills.values import names, table

_SIGNALS: dict[str, Callable[[str], str]] = {
    "agents": str.lower,
    "kinds": known_kind,
    "stacks": stack_name,
    "paths": globs.checked,
}
_VENDORS = ("jarvis", "aidaemon")


@dataclass(frozen=True, slots=True)
class AppliesTo:
    """An empty one of the last three stands for any."""

    agents: tuple[str, ...]
    kinds: tuple[str, ...] = ()
    stacks: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()


def read_scope(header: dict[str, Any]) -> tuple[AppliesTo | None, tuple[str, ...], list[str]]:
    """The scope, the globs of the standards that the skill requires, and what was wrong."""
    given, scoped, problems = {}, False, []
    try:
        top = table({key: value for key, value in header.items() if ":" not in key}, "The header")
        metadata = top.get("metadata")
        for key, value in (metadata if isinstance(metadata, dict) else {}).items():
            vendor, _, name = key.lower().partition("/")
            if vendor in _VENDORS:
                given[name.replace("required", "").strip("-_")] = value
                if vendor == "jarvis" and name not in _SIGNALS:
                    problems += _slip(name)
        if "appliesto" in top:
            applies = table(top["appliesto"], "`appliesTo`")
            problems += [slip for key in applies if key not in _SIGNALS for slip in _slip(key)]
            if not applies and not top.keys().isdisjoint(_SIGNALS):
                raise InvalidInput("`appliesTo` is empty. Indent its keys under it.")
            given, scoped = given | applies, True
        standards = names(top.get("requiredstandards", given.get("standards")), "The standards")
    except InvalidInput as error:
        return None, (), [_unscoped(error)]
    if problems or not (scoped or given.keys() & _SIGNALS.keys()):
        return None, standards, list(map(_unscoped, problems))
    values = {}
    for key, check in _SIGNALS.items():
        try:
            values[key] = _valid(names(given.get(key), f"`{key}`"), check, problems)
        except InvalidInput as error:
            return None, standards, [*problems, _unscoped(error)]
    values["agents"] = values["agents"] or ("implementation",)
    return AppliesTo(**values), standards, problems


def _valid(
    items: tuple[str, ...], check: Callable[[str], str], problems: list[str]
) -> tuple[str, ...]:
    """Wrong ones are left out, but not all: an empty list would widen the scope to any."""
    valid, errors = [], []
    for item in items:
        try:
            valid.append(check(item))
        except InvalidInput as error:
            errors.append(error)
    if errors and not valid:
        raise errors[0]
    problems += map(str, errors)
    return tuple(valid)


def _slip(key: str) -> list[str]:
    hint = did_you_mean(key, _SIGNALS) if "standards" not in key else ""
    return [f"Its scope has the unknown key `{one_line(key, 40)}`.{hint}"] if hint else []


def _unscoped(cause: object) -> str:
    return f"{cause} Until then it is not picked by scope."
