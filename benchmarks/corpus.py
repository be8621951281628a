"""Parses every SKILL.md in a folder or tar archive, and compares with a plain YAML reading.

Usage: python benchmarks/corpus.py PATH
"""

import argparse
import re
import sys
import tarfile
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePath

import skills_ref
import yaml

from aidaemon.features.library.spec import violations
from aidaemon.skills.header import BrokenSkill
from aidaemon.skills.skillfile import SkillFile, parse_skill

HEADER = re.compile(r"---[ \t]*\n(.*?\n)---[ \t]*$", re.DOTALL | re.MULTILINE)


def skill_files(source: Path) -> Iterator[tuple[Path, bytes]]:
    if source.is_dir():
        for path in sorted(source.rglob("SKILL.md")):
            yield path.relative_to(source), path.read_bytes()
        return
    with tarfile.open(source) as archive:
        for member in archive:
            if Path(member.name).name == "SKILL.md" and (file := archive.extractfile(member)):
                yield Path(member.name), file.read()


def plain_reading(data: bytes) -> dict[str, object] | None:
    """What PyYAML's own Python parser makes of the header; shares no code with the product."""
    match = HEADER.match(data.decode("utf-8-sig", "replace").replace("\r\n", "\n"))
    try:
        header = yaml.safe_load(match[1]) if match else None
    except yaml.YAMLError:
        return None
    return header if isinstance(header, dict) else None


def compare(skill: SkillFile, plain: dict[str, object] | None) -> tuple[str, list[str]]:
    ours = {"name": skill.name, "description": skill.description}
    if plain is None:
        return "unreadable as plain YAML", [f"{key}: {value!r}" for key, value in ours.items()]
    differences = [
        f"{key}: ours {value!r}, plain YAML {plain.get(key)!r}"
        for key, value in ours.items()
        if value != str(plain.get(key)).strip()
    ]
    return "disagree" if differences else "agree", differences


def reference_refuses(path: PurePath, data: bytes) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, path.parent.name)
        folder.mkdir()
        (folder / "SKILL.md").write_bytes(data)
        return bool(skills_ref.validate(folder))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="a folder or a tar archive")
    source = parser.parse_args().path
    if not source.exists():
        parser.error(f"{source} does not exist")
    counts = Counter({"files": 0, "broken": 0, "agree": 0, "disagree": 0})
    seconds = 0.0
    for path, data in skill_files(source):
        counts["files"] += 1
        started = time.perf_counter()
        try:
            skill = parse_skill(data, path.parent.name)
        except BrokenSkill as error:
            verdict, notes = "broken", [str(error)]
        else:
            seconds += time.perf_counter() - started
            verdict, notes = compare(skill, plain_reading(data))
            notes += skill.warnings
            counts["with warnings"] += bool(skill.warnings)
            breaks = bool(violations(data, path.parent.name))
            counts["break the specification"] += breaks
            counts["judged otherwise by skills-ref"] += breaks != reference_refuses(path, data)
            counts["with triggers"] += bool(skill.triggers)
        counts[verdict] += 1
        if notes:
            print(f"{path} ({verdict})", *notes, sep="\n    ")
    for label, count in counts.items():
        print(f"{count:>6}  {label}")
    print(f"{seconds:>6.2f}  seconds in the parser")
    return 1 if counts["broken"] or not counts["files"] else 0


if __name__ == "__main__":
    sys.exit(main())
