"""Dataclasses to and from JSON columns and files."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

T = TypeVar("T")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def dump(kind: type[T], value: T) -> str:
    return _adapter(cast(Any, kind)).dump_json(value, exclude_defaults=True).decode()


def load(kind: type[T], text: str) -> T:
    return cast(T, _adapter(cast(Any, kind)).validate_json(text))


def read(kind: type[T], file: Path) -> T | None:
    """For a file that can be done without: None if it is missing or damaged."""
    with suppress(OSError, ValueError):
        return load(kind, file.read_text("utf-8"))
    return None
