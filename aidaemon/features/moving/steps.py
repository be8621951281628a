"""A line of the plan, and what carries it out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from aidaemon.features.moving.found import Kind

# "here": something has its place already. "left": it can't come.
Status = Literal["new", "here", "left", "added", "failed"]


@dataclass
class Step:
    kind: Kind
    name: str
    status: Status
    detail: str = ""
    do: Callable[[], object] | None = None
    # A skill's whole review.
    review: str = ""
