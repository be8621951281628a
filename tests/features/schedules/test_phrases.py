import pytest

from aidaemon.core.errors import InvalidInput
from tests.features.schedules.test_timing import runs

WEDNESDAY = "2030-01-02 10:00"


@pytest.mark.parametrize(
    ("when", "run"),
    [
        ("4pm", "Wed 01-02 16:00"),
        ("at 4:30 P.M.", "Wed 01-02 16:30"),
        ("9:00", "Thu 01-03 09:00"),
        ("12am", "Thu 01-03 00:00"),
        ("today at noon", "Wed 01-02 12:00"),
        ("tonight", "Wed 01-02 20:00"),
        ("tonight at 9", "Wed 01-02 21:00"),
        ("at 4 in the afternoon", "Wed 01-02 16:00"),
        ("tomorrow morning", "Thu 01-03 09:00"),
        ("tomorrow at 7 o'clock", "Thu 01-03 07:00"),
        ("6pm on Fri", "Fri 01-04 18:00"),
        ("Wednesday 11am", "Wed 01-02 11:00"),
        ("Wednesday 9am", "Wed 01-09 09:00"),
        ("next Wednesday 11am", "Wed 01-09 11:00"),
        ("the 3rd of March, 8am", "Sun 03-03 08:00"),
        ("Sunday, March 3 at 8am", "Sun 03-03 08:00"),
        ("January 2 at 9am", "Thu 01-02 09:00"),
        ("29 feb 9am", "Sun 02-29 09:00"),
        ("May 1, 2031 at 14:00", "Thu 05-01 14:00"),
        ("2030-01-31 09:00 pm", "Thu 01-31 21:00"),
        ("in two hours", "Wed 01-02 12:00"),
        ("in half an hour", "Wed 01-02 10:30"),
    ],
)
def test_a_day_and_time_runs_once(when, run):
    assert [found[:15] for found in runs(when, WEDNESDAY)] == [run]


@pytest.mark.parametrize(
    ("when", "cron"),
    [
        ("every day at 8am", "0 8 * * *"),
        ("7:15 daily", "15 7 * * *"),
        ("every evening at 6", "0 18 * * *"),
        ("weekdays at 9", "0 9 * * 1-5"),
        ("every weekend 10:30", "30 10 * * 6,0"),
        ("each Monday and Thursday, 6pm", "0 18 * * 1,4"),
        ("on Sundays at noon", "0 12 * * 0"),
    ],
)
def test_days_and_a_time_repeat(when, cron):
    assert runs(when, WEDNESDAY, count=8) == runs(cron, WEDNESDAY, count=8)


def test_a_time_that_has_passed_today_is_not_moved():
    assert runs("today at 9am", WEDNESDAY) == []


def test_the_local_time_holds_across_a_clock_change():
    assert runs("tomorrow 9am", "2030-03-30 10:00") == ["Sun 03-31 09:00 CEST"]


@pytest.mark.parametrize(
    ("when", "hint"),
    [
        ("tomorrow at 4", "am or pm"),
        ("tomorrow 25:00", "hour must be"),
        ("1 May 2099 9am", "10 years"),
        *(
            (when, "can't be read")
            for when in (
                *("tomorrow", "in 1:30", "every 1:30", "9am UTC", "9am and 5pm", "30 February 9am"),
                *("Monday 3 March 8am", "every other Monday 9am", "in 3 days at 9am"),
            )
        ),
    ],
)
def test_what_is_unclear_is_refused_and_not_guessed(when, hint):
    with pytest.raises(InvalidInput, match=hint):
        runs(when, WEDNESDAY)
