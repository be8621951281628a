"""Lets a method say, where it is written, which chat command or page it serves."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def label(value: object, *arguments: object) -> Callable[[F], F]:
    """A method with several labels tells them apart by the `arguments` that it is given first."""

    def attach(function: F) -> F:
        vars(function).setdefault("labels", []).insert(0, (value, arguments))
        return function

    return attach


def labelled(owner: object) -> Iterator[tuple[Any, Any]]:
    """Each label with its bound method, in the order in which they are written."""
    for name, member in vars(type(owner)).items():
        for value, arguments in getattr(member, "labels", ()):
            yield value, partial(getattr(owner, name), *arguments)
