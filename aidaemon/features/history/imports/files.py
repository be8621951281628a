"""Reads and checks a whole export, in the command's own process, before any of it is stored."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import tzinfo
from pathlib import Path

from pydantic import ValidationError

from aidaemon.core.codec import explain
from aidaemon.core.encoding import decode_text
from aidaemon.core.errors import InvalidInput, TooLarge
from aidaemon.core.text import well_formed
from aidaemon.features.history.imports.formats import messages_in
from aidaemon.features.history.imports.store import Said

MAX_BYTES = 1_000_000_000
# A big export from ChatGPT comes in numbered parts.
_CONVERSATIONS = re.compile(r"(.*/)?conversations(-\d+)?\.json")
# So one loop reads both lines and an array, and holds one record at a time.
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]\ufeff]*")


def read_export(path: Path, zone: tzinfo) -> list[Said]:
    try:
        messages = [said for name, data in _files(path) for said in _read(name, data, zone)]
    except OSError as error:
        raise InvalidInput(f"{path} can't be read: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InvalidInput(f"{path} can't be unpacked: {error}. Download it again.") from None
    if not messages:
        raise InvalidInput(
            f"{path} holds no messages. Give JSON lines, or the export of ChatGPT or Claude: "
            "the zip file, its folder, or its conversations.json."
        )
    return messages


def _files(path: Path) -> Iterator[tuple[str, bytes]]:
    if path.is_dir():
        for file in sorted(path.iterdir()):
            if _CONVERSATIONS.fullmatch(file.name):
                yield from _files(file)
    elif path.suffix.lower() == ".zip" or (path.is_file() and zipfile.is_zipfile(path)):
        with zipfile.ZipFile(path) as archive:
            parts = [one for one in archive.infolist() if _CONVERSATIONS.fullmatch(one.filename)]
            _check_size(path, sum(part.file_size for part in parts))
            for part in parts:
                yield f"{path}: {part.filename}", archive.read(part)
    else:
        _check_size(path, path.stat().st_size)
        yield str(path), path.read_bytes()


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"{path} holds over 1 GB of conversations. Import it in parts.")


def _read(name: str, data: bytes, zone: tzinfo) -> Iterator[Said]:
    text, at, number, decoder = "", 0, 0, json.JSONDecoder()
    try:
        text = decode_text(data)
        while (at := _next_record(text, at)) < len(text):
            number += 1
            record, end = decoder.raw_decode(text, at)
            for said in messages_in(record, zone):
                if words := well_formed(said.text).strip():
                    yield said._replace(conversation=well_formed(said.conversation), text=words)
            at = end
        if _is_array(text) and not text.rstrip().endswith("]"):
            raise InvalidInput("the file is cut off there. Download it again.")
    except (InvalidInput, ValueError, RecursionError) as error:
        line = text.count("\n", 0, at) + 1
        place = f"line {line:,}" + (f", record {number:,}" if _is_array(text) else "")
        raise InvalidInput(f"{name}, {place}: {_cause(error)} Nothing was imported.") from None


def _next_record(text: str, at: int) -> int:
    between = _BETWEEN_RECORDS.match(text, at)
    return between.end() if between else at


def _is_array(text: str) -> bool:
    return text[:1000].lstrip().startswith("[")


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return explain(error)
    if isinstance(error, json.JSONDecodeError):
        return f"it is not JSON ({error.msg.removesuffix(' at').lower()}). Mend it, or take it out."
    return str(error) if isinstance(error, InvalidInput) else "it is too deep or too big to read."
