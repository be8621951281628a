"""A skill's whole folder, held in memory, so that what was reviewed is what gets written."""

import hashlib
import io
import json
import os
import stat
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path

from aidaemon.core.errors import TooLarge
from aidaemon.core.folder import Folder

MAIN = "SKILL.md"
MAX_FILES = 2_000
MAX_BYTES = 50_000_000

# By path inside the folder.
Files = Mapping[str, bytes]


def check_size(sizes: Collection[int]) -> None:
    if len(sizes) > MAX_FILES or sum(sizes) > MAX_BYTES:
        raise TooLarge(
            f"A skill takes up to {MAX_FILES:,} files and {MAX_BYTES // 10**6} MB, and this one "
            f"has {len(sizes):,} files and {sum(sizes) / 1e6:.0f} MB. Use a smaller one."
        )


def hashes(files: Files) -> dict[str, str]:
    return {path: hashlib.sha256(files[path]).hexdigest() for path in sorted(files)}


def hash_of(files: Files) -> str:
    return hash_of_hashes(hashes(files))


def hash_of_hashes(by_path: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(by_path, sort_keys=True).encode()).hexdigest()


def read_folder(root: Path) -> dict[str, bytes]:
    """A link or a device stands as a note, so that it shows as a change and is never followed."""
    folder = Folder(root, str(root))
    found = dict(folder.files(skipped=()))
    check_size([info.st_size for info in found.values()])
    return {
        os.fsencode(path).decode(errors="replace"): (
            folder.read(path, MAX_BYTES) if stat.S_ISREG(info.st_mode) else b"Not a regular file.\n"
        )
        for path, info in found.items()
    }


def write_folder(root: Path, files: Files) -> None:
    for path, data in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        with (root / path).open("xb") as file:
            file.write(data)
            file.flush()
            # By content, so that the hash covers it and no source's modes are trusted.
            os.fchmod(file.fileno(), 0o755 if data.startswith(b"#!") else 0o644)
            os.fsync(file.fileno())


def pack(files: Files) -> bytes:
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        for path, data in files.items():
            packed.writestr(path, data)
    return out.getvalue()


def unpack(data: bytes) -> dict[str, bytes]:
    """Only for what `pack` made."""
    with zipfile.ZipFile(io.BytesIO(data)) as packed:
        return {path: packed.read(path) for path in packed.namelist()}
