import time
from email.utils import formatdate

import pytest

from aidaemon.core.backoff import Backoff, Temporary, retry_after


def test_the_wait_doubles_up_to_the_longest_however_long_the_outage():
    assert [Backoff(1, 5).after(failures) for failures in (1, 2, 3, 4, 10**6)] == [1, 2, 4, 5, 5]


@pytest.mark.parametrize(
    ("header", "seconds"),
    [(" 7 ", 7), ("0.5", 0.5), (formatdate(0), 0), (None, None), ("-1", None), ("²", None)],
)
def test_retry_after_is_read_or_ignored(header, seconds):
    assert retry_after(header) == seconds


def test_retry_after_may_be_a_date():
    assert retry_after(formatdate(time.time() + 9000, usegmt=True)) == pytest.approx(9000, abs=200)


@pytest.mark.parametrize(
    ("error", "calls"), [(Temporary("busy"), 3), (Temporary("busy", 61), 1), (KeyError(), 1)]
)
async def test_retrying_ends_with_the_tries_the_patience_or_another_error(error, calls):
    made = []

    async def fail(word):
        made.append(word)
        raise error

    with pytest.raises(type(error)):
        await Backoff(0.001, 1).retrying(fail, Temporary, 3, lambda: 60)("hi")
    assert made == ["hi"] * calls
