"""Python and Node packages, by name and version. Nothing here can be a path, a URL or an option."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from aidaemon.core.errors import InvalidInput
from aidaemon.core.installers import Install, installs_in
from aidaemon.core.text import one_line

Manager = Literal["pip", "npm"]

# Both installers take a name that ends like this for a file.
_ARCHIVE = re.compile(r"\.(whl|zip|tar|tgz|tbz|txz|tlz|tar\.\w+)$", re.IGNORECASE)
_NPM = re.compile(r"((?:@\w[\w.-]*/)?\w[\w.-]*)(?:@(?!\.)([\w.^~<>=*+| -]+))?", re.ASCII)
_MAX_CHARS = 500


@dataclass(frozen=True, order=True)
class Package:
    manager: Manager
    # In the spelling by which its installer tells one package from another.
    name: str
    # What the installer is given, such as pandas[excel]>=2 or docx@^9.
    requirement: str

    @classmethod
    def of(cls, manager: Manager, text: object) -> "Package":
        """Raises InvalidInput for all but a name and its versions."""
        usable = isinstance(text, str) and len(text) <= _MAX_CHARS
        found = (_python if manager == "pip" else _node)(str(text).strip()) if usable else None
        if not found:
            example = "pandas>=2" if manager == "pip" else "docx@9"
            raise InvalidInput(
                f'"{one_line(str(text), 100)}" is not allowed as a package for {manager}. Give a '
                f'name and versions, like "{example}", and no URL, path or option.'
            )
        return cls(manager, *found)

    def is_among(self, others: Iterable["Package"]) -> bool:
        """Whether one of them is this, or this names no version and one has its name."""
        any_version = self.requirement == self.name
        return any(self == other or (any_version and self.key == other.key) for other in others)

    @property
    def key(self) -> tuple[Manager, str]:
        return self.manager, self.name


def named(pip: Iterable[str], npm: Iterable[str]) -> tuple[Package, ...]:
    found = [*(Package.of("pip", one) for one in pip), *(Package.of("npm", one) for one in npm)]
    return tuple(dict.fromkeys(found))


def packages_in(command: str) -> tuple[Package, ...]:
    return tuple(dict.fromkeys(p for one in installs_in(command) for p in packages_of(one)))


def packages_of(install: Install) -> Iterator[Package]:
    """Paths, URLs and variables among the names are left out."""
    for name in install.names:
        with suppress(InvalidInput):
            yield Package.of(install.manager, name)


def merged(earlier: Iterable[Package], later: Iterable[Package]) -> tuple[Package, ...]:
    """A later one replaces its namesakes, unless it asks for nothing that they lack."""
    earlier = tuple(earlier)
    new = [package for package in later if not package.is_among(earlier)]
    replaced = {package.key for package in new}
    return tuple(sorted({*(p for p in earlier if p.key not in replaced), *new}))


def by_manager(packages: Iterable[Package]) -> Iterator[tuple[Manager, list[str]]]:
    groups: dict[Manager, list[str]] = {"pip": [], "npm": []}
    for package in packages:
        groups[package.manager].append(package.requirement)
    return ((manager, names) for manager, names in groups.items() if names)


def _python(text: str) -> tuple[str, str] | None:
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    with suppress(InvalidRequirement, RecursionError):
        requirement = Requirement(text)
        name, versions = requirement.name, str(requirement.specifier)
        # After "===" any text is a version, a path too.
        plain = re.fullmatch(r"[\w.,*+!<>=~-]*", versions) and not _ARCHIVE.search(versions)
        if plain and not requirement.url and not _ARCHIVE.search(name):
            requirement.name = canonicalize_name(name)
            return requirement.name, str(requirement)
    return None


def _node(text: str) -> tuple[str, str] | None:
    found = _NPM.fullmatch(text)
    return (found[1], text) if found and not _ARCHIVE.search(text) else None
