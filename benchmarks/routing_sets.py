"""Reads the routing sets, and installs one as the library of a daemon with default settings."""

import json
import tarfile
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from aidaemon.app import open_app
from aidaemon.core.secrets import Redactor
from aidaemon.engine.app import App, Options
from aidaemon.settings import load_config


def rows(data: Path, name: str, kind: str) -> list[dict[str, Any]]:
    file = data / "routing" / name / f"{kind}.jsonl"
    return [json.loads(line) for line in file.read_bytes().splitlines()] if file.exists() else []


def examples(data: Path, name: str) -> dict[str, list[str]]:
    by_skill = defaultdict(list)
    for row in rows(data, name, "examples"):
        by_skill[row["expect"][0]].append(row["text"])
    return by_skill


def skill_files(data: Path, name: str) -> Iterator[tuple[str, bytes]]:
    for row in rows(data, name, "skills"):
        header = (f"{key}: {json.dumps(row[key], ensure_ascii=False)}\n" for key in row)
        yield row["name"], f"---\n{''.join(header)}---\n".encode()
    if names := {row["path"]: row["name"] for row in rows(data, name, "library")}:
        with tarfile.open(data / "skills-corpus.tar.xz") as archive:
            for member in archive:
                path = member.name.removeprefix("./")
                if path in names and (file := archive.extractfile(member)):
                    yield names[path], file.read()


def install(folder: Path, files: Iterator[tuple[str, bytes]]) -> None:
    """Once: a later run finds the library and its vectors in place."""
    if not (library := folder / "state" / "skills").exists():
        for name, content in files:
            (library / name).mkdir(parents=True, exist_ok=True)
            (library / name / "SKILL.md").write_bytes(content)


@asynccontextmanager
async def running(folder: Path, embeddings: str, sampler: str = "") -> AsyncIterator[App]:
    """`sampler` is the `[provider]` section whose fast model may write sample requests."""
    provider = sampler or '[provider]\npreset = "embedded"'
    config = folder / "config.toml"
    config.write_text(
        f'[daemon]\nstate_dir = "state"\n{provider}\n'
        f'[skills]\npersonal = false\nembeddings = "{embeddings}"\n'
        f"samples_a_day = {100_000 if sampler else 0}\n"
    )
    opened = open_app(load_config(config), Options(), Redactor())
    async with opened as app:
        yield app
