"""Dataclasses to and from JSON columns."""

from functools import cache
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
