"""Reads the packages that a script declares inline (PEP 723)."""

import platform
import re
from collections.abc import Iterable
from contextlib import suppress

import tomli
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from aidaemon.core.errors import InvalidInput

# pip takes a name that ends like this for a file.
_ARCHIVE = re.compile(r"\.(whl|zip|tar|tgz|tbz|txz|tlz|tar\.\w+)$", re.IGNORECASE)


def inline_dependencies(source: str) -> tuple[str, ...]:
    try:
        metadata = tomli.loads(_block(source))
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise InvalidInput(f"The '# /// script' block is not TOML: {error}. Correct it.") from error
    _check_python(metadata.get("requires-python", ""))
    dependencies = metadata.get("dependencies", [])
    if not isinstance(dependencies, list):
        raise InvalidInput('The script\'s dependencies must be a list, like ["pandas>=2"].')
    return tuple(dict.fromkeys(str(_requirement(entry)) for entry in dependencies))


def normalised(dependencies: Iterable[str]) -> list[str]:
    requirements = [_requirement(entry) for entry in dependencies]
    for requirement in requirements:
        requirement.name = canonicalize_name(requirement.name)
    return sorted({str(requirement) for requirement in requirements})


def _block(source: str) -> str:
    lines = [line.rstrip() for line in re.split(r"\r\n?|\n", source.removeprefix("\ufeff"))]
    if "# /// script" not in lines:
        return ""
    if lines.count("# /// script") > 1:
        raise InvalidInput("The script has two '# /// script' blocks. Merge them.")
    comments = []
    for line in lines[lines.index("# /// script") + 1 :]:
        if line != "#" and not line.startswith("# "):
            break
        comments.append(line[2:])
    if "///" not in comments:
        raise InvalidInput("The '# /// script' block is not closed. End it with '# ///'.")
    # The last "///" ends the block: an earlier one may be inside a string.
    while comments.pop() != "///":
        pass
    return "\n".join(comments)


def _check_python(wanted: object) -> None:
    try:
        versions = SpecifierSet(wanted if isinstance(wanted, str) else "?")
    except InvalidSpecifier as error:
        raise InvalidInput(f'requires-python is {wanted!r}. Write it like ">=3.11".') from error
    ours = platform.python_version().rstrip("+")
    if not versions.contains(ours, prereleases=True):
        raise InvalidInput(
            f"The script needs Python {wanted}, and aidaemon runs on {ours}. "
            "Change requires-python, or install aidaemon with another Python."
        )


def _requirement(entry: object) -> Requirement:
    with suppress(InvalidRequirement, RecursionError):
        requirement = Requirement(entry if isinstance(entry, str) else "")
        name, versions = requirement.name, str(requirement.specifier)
        # After "===" any text is a version, a path too.
        plain = re.fullmatch(r"[\w.,*+!<>=~-]*", versions) and not _ARCHIVE.search(versions)
        if plain and not requirement.url and not _ARCHIVE.search(name):
            return requirement
    raise InvalidInput(
        f"{entry!r} is not allowed as a dependency. Give a package's name and versions, like "
        '"pandas>=2", and no URL, path or option.'
    )
