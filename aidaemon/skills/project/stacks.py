"""Tells a project's stacks from its manifest files, without walking the repository."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from aidaemon.core.errors import AidaemonError
from aidaemon.skills.project.files import NOT_SOURCE, ProjectReader

_NODE = {
    **{name: f'"{name}"\\s*:' for name in ("typescript", "react", "react-native", "vue")},
    **{name: f'"{name}"\\s*:' for name in ("svelte", "express", "electron", "jest", "vitest")},
    **{"nextjs": r'"next"\s*:', "angular": '"@angular/core"', "nestjs": '"@nestjs/core"'},
}
_PYTHON = {name: rf"\b{name}\b" for name in ("django", "flask", "fastapi", "pytest")}
_JVM = {
    "kotlin": r"kotlin\b",
    "spring": "springframework",
    "android": r"com\.android\b",
    "ktor": r"io\.ktor",
}
# For each manifest: the stacks that it shows by being there, and those shown by a pattern in it.
_MANIFESTS: dict[str, tuple[str, dict[str, str]]] = {
    "package.json": ("node javascript", _NODE),
    "tsconfig.json": ("typescript", {}),
    **dict.fromkeys(
        ("pyproject.toml", "requirements.txt", "setup.py", "Pipfile"), ("python", _PYTHON)
    ),
    "pom.xml": ("java maven", _JVM),
    "build.gradle": ("java gradle", _JVM),
    "build.gradle.kts": ("gradle", _JVM | {"java": r"\bjava\b"}),
    "build.sbt": ("scala", {}),
    "go.mod": ("go", {}),
    "Cargo.toml": ("rust", {}),
    "Gemfile": ("ruby", {"rails": r"\brails\b"}),
    "composer.json": ("php", {"laravel": "laravel/", "symfony": "symfony/"}),
    "pubspec.yaml": ("dart", {"flutter": r"\bflutter\b"}),
    "Package.swift": ("swift", {}),
    "mix.exs": ("elixir", {"phoenix": ":phoenix"}),
    "CMakeLists.txt": ("cpp cmake", {}),
    "Dockerfile": ("docker", {}),
    **dict.fromkeys((".csproj", ".sln"), ("dotnet csharp", {})),
    ".tf": ("terraform", {}),
}
_OTHER_NAMES = {
    **{"js": "javascript", "ts": "typescript", "nodejs": "node", "golang": "go", "c++": "cpp"},
    **{"c#": "csharp", "net": "dotnet", "next": "nextjs", "nest": "nestjs", "reactjs": "react"},
    **{"vuejs": "vue", "spring-boot": "spring", "springboot": "spring"},
}
# Where a monorepo keeps its parts.
_GROUPS = frozenset({"apps", "packages", "services", "libs", "modules", "crates"})
_MAX_FOLDERS = 100
_MAX_ENTRIES = 500


def stack_name(text: str) -> str:
    name = text.lower().replace(".", "").replace(" ", "-")
    return _OTHER_NAMES.get(name, name)


def detect(reader: ProjectReader) -> tuple[str, ...]:
    found: set[str] = set()
    for manifest in _manifests(reader.root):
        always, by_pattern = _MANIFESTS.get(manifest.name) or _MANIFESTS[manifest.suffix]
        found.update(always.split())
        with suppress(AidaemonError):
            text = reader.text(manifest).lower() if by_pattern else ""
            found.update(name for name, sign in by_pattern.items() if re.search(sign, text))
    return tuple(sorted(found))


def _manifests(root: Path) -> Iterator[Path]:
    """Those in the root, in its folders, and in the parts of a monorepo."""
    folders = [root]
    for folder in islice(folders, _MAX_FOLDERS):
        with suppress(OSError), os.scandir(folder) as listing:
            entries = list(listing if folder is root else islice(listing, _MAX_ENTRIES))
            for entry in sorted(entries, key=lambda entry: (entry.name not in _GROUPS, entry.name)):
                name = entry.name
                if name in _MANIFESTS or name[name.rfind(".") :] in _MANIFESTS:
                    yield Path(entry.path)
                elif folder is root or (folder.parent == root and folder.name in _GROUPS):
                    skipped = name[0] == "." or name in NOT_SOURCE
                    if not skipped and entry.is_dir(follow_symlinks=False):
                        folders.append(Path(entry.path))
