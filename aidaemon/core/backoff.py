"""How long to wait after a failure, and trying again."""

import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Temporary(Exception):
    """The same call may work later: after `seconds`, if the other side has said."""

    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds


@dataclass(frozen=True)
class Backoff:
    """A wait that doubles with each failure in a row."""

    first_secs: float
    longest_secs: float

    def after(self, failures: int) -> float:
        # Bounded, since a long outage would overflow a float.
        return min(self.first_secs * 2.0 ** min(failures - 1, 64), self.longest_secs)

    def retrying(
        self,
        call: Callable[P, T],
        on: type[Temporary],
        tries: float = math.inf,
        patience: Callable[[], float] | None = None,
    ) -> Callable[P, T]:
        """`call`, plain or async, made again while it raises `on`.

        The last error is raised once the tries are used up, or a wait would outlast `patience`,
        which is the longest wait unless given.
        """
        import tenacity

        def wait(state: Any) -> float:
            return state.outcome.exception().seconds or self.after(state.attempt_number)

        def stop(state: tenacity.RetryCallState) -> bool:
            longest = patience() if patience else self.longest_secs
            return state.attempt_number >= tries or state.upcoming_sleep > longest

        return tenacity.retry(
            retry=tenacity.retry_if_exception_type(on), wait=wait, stop=stop, reraise=True
        )(call)


def retry_after(header: str | None) -> float | None:
    """The seconds that a Retry-After header asks for, as a number or as a date."""
    value = (header or "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    try:
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return None
