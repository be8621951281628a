"""The format that has its header in skill.yaml and its text in instructions.md.

The two are joined into what one file would hold, so versions, diffs and search need no second way.
"""

import re
from pathlib import Path

from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import InvalidInput
from aidaemon.core.files import write_atomically
from aidaemon.skills.header import BrokenSkill
from aidaemon.skills.skillfile import MAX_SKILL_BYTES
from aidaemon.skills.values import tidied

MANIFESTS = ("skill.yaml", "skill.yml")
INSTRUCTIONS = "instructions.md"

_DOCUMENT_MARK = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_JOINED = re.compile(r"\s*---[ \t]*\n(.*?\n)---[ \t]*\n(.*)", re.DOTALL)


def joined(manifest: Path) -> bytes:
    if not (instructions := manifest.with_name(INSTRUCTIONS)).is_file():
        raise BrokenSkill(f"There is no {INSTRUCTIONS} beside it. Write the skill's text there.")
    # Marks become blank lines, so that line numbers stay true.
    header = _DOCUMENT_MARK.sub("", tidied(_text(manifest))).rstrip("\n")
    return f"---\n{header}\n---\n{_text(instructions)}".encode()


def own_line(problem: str) -> str:
    """A problem found in the joined text, with the line that it has in skill.yaml."""
    return re.sub(r"^line (\d+)", lambda line: f"line {max(int(line[1]) - 1, 1)}", problem)


def write_skill_file(target: Path, content: bytes) -> None:
    (_write_apart if target.name in MANIFESTS else write_atomically)(target, content)


def _write_apart(manifest: Path, content: bytes) -> None:
    """The text first, so that a crash in between leaves no new version number on the old text."""
    if not (parts := _JOINED.fullmatch(decode_text(content))):
        raise InvalidInput("The skill needs a header between two `---` lines.")
    for file, text in ((manifest.with_name(INSTRUCTIONS), parts[2]), (manifest, parts[1])):
        before = file.read_bytes() if file.is_file() else b""
        if decode_text(before).strip() != text.strip():
            write_atomically(
                file, text.replace("\n", "\r\n" if b"\r\n" in before else "\n").encode()
            )


def _text(file: Path) -> str:
    with file.open("rb") as stream:
        data = stream.read(MAX_SKILL_BYTES + 1)
    try:
        return decode_text(data)
    except InvalidInput as error:
        raise BrokenSkill(f"{file.name} can't be read as text. {error}") from None
