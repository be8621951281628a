from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from aidaemon.core.errors import InvalidInput
from aidaemon.features.schedules.timing import local, read_when, require_clear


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


@pytest.mark.parametrize(
    ("when", "same_as"),
    [
        ("@daily", "0 0 * * *"),
        ("@Hourly", "0 * * * *"),
        ("@weekly", "0 0 * * sun"),
        ("@monthly", "0 0 1 * *"),
        ("@annually", "0 0 1 jan *"),
        ("@every 90m", "every 90m"),
        ("2030-01-31 9:00", "2030-01-31 09:00"),
        ("2030-2-3T9:00:30+02:00", "2030-02-03T09:00:30+02:00"),
        ("2030/2/3 9:15pm", "2030-02-03 21:15"),
        ("2030-2-3 at 12:15", "2030-02-03 12:15"),
        ("0 9 * * fri-mon", "0 9 * * 5,6,0,1"),
        ("0 9 * * sat-sun,wed", "0 9 * * 6,0,3"),
        ("0 9 * * 7-2", "0 9 * * 0,1,2"),
        ("0 22-02/2 * * *", "0 22,0,2 * * *"),
        ("0 0 30-1 nov-feb *", "0 0 30,31,1 11,12,1,2 *"),
        ("fri-mon at 9", "0 9 * * 5,6,0,1"),
        ("every Friday to Monday 18:00", "0 18 * * 5,6,0,1"),
        ("8am from mon - wed and sat", "0 8 * * 1,2,3,6"),
    ],
)
def test_other_spellings(when, same_as):
    assert runs(when, "2030-01-01", count=15) == runs(same_as, "2030-01-01", count=15) != []


@pytest.mark.parametrize("when", ["@reboot", "fri-mon", "0 9 * * fri-moo", "0 25-2 * * *"])
def test_near_misses_are_refused(when):
    with pytest.raises(InvalidInput, match="can't be read"):
        runs(when, "2030-01-01")


@pytest.mark.parametrize("when", ["every 1M", "in 3 M", "6M", "@every 2M", "every 1M 2d"])
def test_a_capital_m_is_refused_but_still_read_when_stored(when):
    with pytest.raises(InvalidInput, match="minutes or months"):
        require_clear(when)
    assert runs(when, "2030-01-01") == runs(when.lower(), "2030-01-01")


@pytest.mark.parametrize("when", ["every 1m", "PT1M", "1H30M", "in 5 Min", "5 May 9AM", "9:00 PM"])
def test_what_can_only_be_minutes_is_clear(when):
    require_clear(when)
    assert runs(when, "2030-01-01")
