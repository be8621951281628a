"""Dataclasses to and from JSON, and what to say of data that doesn't fit."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

T = TypeVar("T")


@cache
def adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def dump(kind: type[T], value: T) -> str:
    return adapter(cast(Any, kind)).dump_json(value, exclude_defaults=True).decode()


def load(kind: type[T], text: str) -> T:
    return cast(T, adapter(cast(Any, kind)).validate_json(text))


def read(kind: type[T], file: Path) -> T | None:
    """For a file that can be done without: None if it is missing or damaged."""
    with suppress(OSError, ValueError):
        return load(kind, file.read_text("utf-8"))
    return None


def explain(error: ValidationError) -> str:
    """Pydantic's findings, as a sentence for whoever sent the data."""
    problems = []
    for problem in error.errors()[:5]:
        field = ".".join(str(part) for part in problem["loc"])
        problems.append(f"{field}: {problem['msg']}" if field else problem["msg"])
    return "; ".join(problems) + "."
