"""Reads the packages that a Python script declares inline (PEP 723)."""

import platform
import re
from typing import Any

import tomli

from aidaemon.core.errors import InvalidInput
from aidaemon.core.packages import Package
from aidaemon.core.text import one_line

OPENING = "# /// script"


def inline_packages(source: str) -> tuple[Package, ...]:
    """Raises InvalidInput for a block that can't be honoured in full."""
    metadata = toml_table(_block(source), f"The '{OPENING}' block")
    check_python(metadata.get("requires-python", ""))
    found = map(python_package, dependencies_in(metadata))
    return tuple(dict.fromkeys(filter(None, found)))


def python_package(entry: object) -> Package | None:
    """Without its environment marker, or None if that rules this machine out."""
    from packaging.requirements import Requirement

    requirement = Requirement(Package.of("pip", entry).requirement)
    try:
        if requirement.marker and not requirement.marker.evaluate():
            return None
    except (ValueError, KeyError) as error:
        raise InvalidInput(
            f'The marker of "{one_line(str(entry), 100)}" can\'t be evaluated. Correct it.'
        ) from error
    requirement.marker = None
    return Package.of("pip", str(requirement))


def toml_table(text: str, what: str) -> dict[str, Any]:
    try:
        return tomli.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{what} is not TOML: {error}. Correct it.") from error


def dependencies_in(table: dict[str, Any]) -> list[object]:
    dependencies = table.get("dependencies", [])
    if not isinstance(dependencies, list):
        raise InvalidInput('The dependencies must be a list, like ["pandas>=2"].')
    return dependencies


def check_python(wanted: object) -> None:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    shown = one_line(str(wanted), 100)
    try:
        versions = SpecifierSet(wanted if isinstance(wanted, str) else "?")
    except InvalidSpecifier as error:
        raise InvalidInput(f'requires-python is {shown}. Write it like ">=3.11".') from error
    ours = platform.python_version().rstrip("+")
    if not versions.contains(ours, prereleases=True):
        raise InvalidInput(
            f"It needs Python {shown}, and aidaemon runs on {ours}. "
            "Change requires-python, or install aidaemon with another Python."
        )


def _block(source: str) -> str:
    lines = [line.rstrip() for line in re.split(r"\r\n?|\n", source.removeprefix("\ufeff"))]
    if OPENING not in lines:
        return ""
    if lines.count(OPENING) > 1:
        raise InvalidInput(f"The script has two '{OPENING}' blocks. Merge them.")
    comments = []
    for line in lines[lines.index(OPENING) + 1 :]:
        if line != "#" and not line.startswith("# "):
            break
        comments.append(line[2:])
    if "///" not in comments:
        raise InvalidInput(f"The '{OPENING}' block is not closed. End it with '# ///'.")
    # The last "///" ends the block: an earlier one may be inside a string.
    while comments.pop() != "///":
        pass
    return "\n".join(comments)
