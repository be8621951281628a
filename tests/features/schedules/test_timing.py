from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from aidaemon.core.errors import InvalidInput
from aidaemon.features.schedules.timing import local, read_when


def runs(when, start, zone="Europe/Paris", count=3):
    zone, found = ZoneInfo(zone), []
    given = datetime.fromisoformat(start)
    moment = given.replace(tzinfo=given.tzinfo or zone).timestamp()
    timing = read_when(when, zone, moment)
    while len(found) < count and (moment := timing.after(moment)):
        found.append(f"{local(moment, zone):%a %m-%d %H:%M %Z}")
    return found


@pytest.mark.parametrize(
    ("when", "secs"),
    [
        ("in 2 minutes", 120),
        ("90s", 90),
        ("1h30m", 5400),
        ("In 1 hour 30 minutes", 5400),
        ("1 hour, and 5 mins from now", 3900),
        ("in an hour", 3600),
        ("1.5d", 129_600),
        ("PT2M", 120),
        ("P1W1DT1H", 694_800),
        ("1970-01-01 02:00", 3600),
        ("1970-01-01T02:00:00Z", 7200),
    ],
)
def test_a_one_off_runs_once(when, secs):
    timing = read_when(when, ZoneInfo("Europe/Paris"), 0)
    assert (timing.after(0), timing.after(secs)) == (secs, None)


def test_cron_lines_mean_what_they_do_in_cron():
    assert runs("0 9 * * 1", "2030-01-01", count=1) == ["Mon 01-07 09:00 CET"]
    assert runs("0 3 * * 0", "2030-01-01", count=1) == ["Sun 01-06 03:00 CET"]
    assert runs("0 0 2 * fri", "2030-01-01", count=2) == [
        "Wed 01-02 00:00 CET",
        "Fri 01-04 00:00 CET",
    ]


def test_midnight_comes_on_the_day_after_a_clock_change():
    assert runs("0 0 * * *", "2030-03-09 12:00", "America/New_York", 2) == [
        "Sun 03-10 00:00 EST",
        "Mon 03-11 00:00 EDT",
    ]


def test_a_time_that_is_skipped_or_repeated_runs_once_on_each_date():
    daily = "30 2 * * *"
    assert runs(daily, "2030-03-30")[1:] == ["Sun 03-31 03:00 CEST", "Mon 04-01 02:30 CEST"]
    assert runs(daily, "2030-10-26")[1:] == ["Sun 10-27 02:30 CEST", "Mon 10-28 02:30 CET"]
    assert runs(daily, "2030-10-27 02:10+01:00", count=1) == ["Mon 10-28 02:30 CET"]


def test_days_keep_the_local_time_and_hours_are_exact():
    assert runs("every day", "2030-03-30 09:00", count=1) == ["Sun 03-31 09:00 CEST"]
    assert runs("every 24h", "2030-03-30 09:00", count=1) == ["Sun 03-31 10:00 CEST"]
    assert runs("every 1d", "2030-10-26 09:00")[:2] == [
        "Sun 10-27 09:00 CET",
        "Mon 10-28 09:00 CET",
    ]
    assert runs("in 5m", "2030-10-27 02:10+01:00") == ["Sun 10-27 02:15 CET"]


@pytest.mark.parametrize(
    ("when", "hint"),
    [
        ("", "Give a cron line"),
        ("soon", "Give a cron line"),
        ("-5m", "Give a cron line"),
        ("P1M", "Give a cron line"),
        ("in 2 months", "Give a cron line"),
        ("2030-01-31", "Give a cron line"),
        ("* * * * * *", "Give a cron line"),
        ("61 * * * *", "Bad minute"),
        ("0 0 30 2 *", "Bad day-of-month"),
        ("2030-13-01 09:00", "month must be"),
        ("every 0m", "shortest interval"),
        ("9999-01-01 00:00", "10 years"),
        ("9" * 100 + "w", "10 years"),
        ("9" * 400 + "w", "200 characters"),
    ],
)
def test_what_cannot_be_read_says_why(when, hint):
    with pytest.raises(InvalidInput, match=hint):
        read_when(when, ZoneInfo("UTC"), 0)
