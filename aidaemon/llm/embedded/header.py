"""Checks a GGUF file and reads its header.

`gguf.GGUFReader` builds an array for every token of the vocabulary, which would add seconds to
each start. This reader steps over them.
"""

import math
import os
import struct
from pathlib import Path
from typing import Any, BinaryIO

from gguf import GGML_QUANT_SIZES

from aidaemon.core.errors import ModelError

_STRING, _ARRAY = 8, 9
_NUMBER_FORMATS = dict(zip((*range(8), 10, 11, 12), "BbHhIif?Qqd", strict=True))
_FIX = "Set [embedded] model_path to a chat model in GGUF format, or remove it to use the default."


def trained_context(path: Path) -> int | None:
    """How many tokens the model was trained on at once, if its file says so."""
    try:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ModelError(f"{path} is not a GGUF file. {_FIX}")
            metadata = _Header(file).read()
    except FileNotFoundError as error:
        raise ModelError(f"{path} does not exist. {_FIX}") from error
    except OSError as error:
        raise ModelError(f"{path} cannot be read ({error.strerror}). {_FIX}") from error
    except (EOFError, KeyError) as error:
        raise ModelError(
            f"{path} is truncated or damaged. Delete it and download it again."
        ) from error
    return metadata.get(f"{metadata.get('general.architecture')}.context_length")


class _Header:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._file_size = os.fstat(file.fileno()).st_size

    def read(self) -> dict[str, Any]:
        """Return the metadata, less its arrays. Raise EOFError if any tensor is cut short."""
        _version, tensor_count, key_count = self._number("I"), self._number("Q"), self._number("Q")
        metadata = {self._string(): self._value(self._number("I")) for _ in range(key_count)}
        data_size = max((self._tensor_end() for _ in range(tensor_count)), default=0)
        if data_size:
            padding = -self._file.tell() % (metadata.get("general.alignment") or 32)
            self._require(padding + data_size)
        return metadata

    def _tensor_end(self) -> int:
        self._string()
        elements: int = math.prod(self._number("Q") for _ in range(self._number("I")))
        kind = self._number("I")
        offset: int = self._number("Q")
        # llama.cpp may know a newer kind of tensor than the gguf package does.
        block_elements, block_bytes = GGML_QUANT_SIZES.get(kind, (1, 0))
        return offset + elements // block_elements * block_bytes

    def _value(self, kind: int) -> Any:
        if kind == _STRING:
            return self._string()
        if kind != _ARRAY:
            return self._number(_NUMBER_FORMATS[kind])
        item_kind, count = self._number("I"), self._number("Q")
        if item_kind == _STRING:
            for _ in range(count):
                self._string()
        else:
            self._bytes(count * struct.calcsize(_NUMBER_FORMATS[item_kind]))
        return None

    def _string(self) -> str:
        return self._bytes(self._number("Q")).decode(errors="replace")

    def _number(self, code: str) -> Any:
        return struct.unpack("<" + code, self._bytes(struct.calcsize(code)))[0]

    def _bytes(self, count: int) -> bytes:
        self._require(count)
        return self._file.read(count)

    def _require(self, count: int) -> None:
        if self._file.tell() + count > self._file_size:
            raise EOFError
