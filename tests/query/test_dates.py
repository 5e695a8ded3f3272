import time
from datetime import UTC, datetime

import pytest

from store.errors import UsageError
from store.query.dates import parse_age, parse_day, parse_when

NOW = "2025-03-12 15:30"  # A Wednesday.


@pytest.fixture(autouse=True)
def paris():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("meant", "spellings"),
    {
        "2024-03-05": "2024-03-05|2024/3/5|2024.03.05|20240305|5 March 2024|Mar 5th, 2024|5-Mar-2024|Tue, 5 Mar 2024",
        "2024-03-01": "2024-03|March 2024|3/2024",
        "2024-01-01": "2024|last year",
        "2024-12-25": "25/12/2024|12/25/2024|25.12.2024|25/12|25th of December",
        "2024-02-02": "02/02/2024",
        "2025-03-05": "March 5|5 mar",
        "2025-03-01": "march|this month",
        "2025-03-11": "Yesterday",
        "2025-03-10": "monday|mon|this week",
        "2025-03-12": "today|wednesday",
        "2025-03-07": "last friday",
        "2025-03-11 14:00": "yesterday 2pm|2025-03-11 14:00|2025-03-11T13:00:00Z",
        "2025-03-09 15:30": "3 days ago|3d",
    }.items(),
)
def test_dates_are_read_as_people_type_them(meant, spellings):
    assert {text: parse_day(text, at(NOW)) for text in spellings.split("|")} == dict.fromkeys(
        spellings.split("|"), at(meant)
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("01/02/2024", "1 February or 2 January"),
        ("5/3", "5 March or 3 May"),
        ("24-03-05", "four digits"),
        ("5 March 24", "four digits"),
        ("2024-02-30", "no such date"),
        ("2024-13", "no such date"),
        ("Mon 5 March 2024", "is a Tuesday"),
        ("last monday", "2025-03-10 or 2025-03-03"),
        ("5", "not a date"),
        ("", "not a date"),
        ("soon", "not a date"),
    ],
)
def test_a_date_with_two_readings_or_none_is_refused_with_the_reason(text, reason):
    with pytest.raises(UsageError, match=reason):
        parse_day(text, at(NOW))


def test_a_day_starts_at_local_midnight():
    assert parse_day("2024-07-01") == datetime(2024, 6, 30, 22, tzinfo=UTC).timestamp()


def test_ages_count_calendar_months():
    assert parse_age("1m", at("2025-03-31 10:00")) == at("2025-02-28 10:00")
    assert parse_age("2 years", at(NOW)) == at("2023-03-12 15:30")
    assert parse_age("90min", at(NOW)) == at("2025-03-12 14:00")


@pytest.mark.parametrize(
    ("text", "meant"),
    {
        "tomorrow 9am": "2025-03-13 09:00",
        "9 a.m. tomorrow": "2025-03-13 09:00",
        "tomorrow at 12am": "2025-03-13 00:00",
        "tomorrow": "2025-03-13 08:00",
        "tomorrow evening": "2025-03-13 18:00",
        "this evening": "2025-03-12 18:00",
        "fri": "2025-03-14 08:00",
        "wed": "2025-03-19 08:00",
        "wed 5.30pm": "2025-03-12 17:30",
        "next monday": "2025-03-17 08:00",
        "next week": "2025-03-17 08:00",
        "weekend": "2025-03-15 08:00",
        "tonight": "2025-03-12 20:00",
        "tonight 9:30": "2025-03-12 21:30",
        "in 2 hours": "2025-03-12 17:30",
        "in an hour": "2025-03-12 16:30",
        "2h": "2025-03-12 17:30",
        "30m": "2025-03-12 16:00",
        "1h30m": "2025-03-12 17:00",
        "3w": "2025-04-02 15:30",
        "16:00": "2025-03-12 16:00",
        "9am": "2025-03-13 09:00",
        "3 March 14:00": "2026-03-03 14:00",
        "2025-04-01": "2025-04-01 08:00",
        "2025-04-01T10:00": "2025-04-01 10:00",
        "2025-04-01T10:00:00-04:00": "2025-04-01 16:00",
    }.items(),
)
def test_times_to_come_are_read_as_people_type_them(text, meant):
    assert parse_when(text, at(NOW)) == at(meant)


def test_hours_are_real_hours_across_a_clock_change():
    start = at("2025-03-30 01:00")
    assert parse_when("3h", start) == start + 3 * 3600


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("yesterday", "in the past"),
        ("today 9am", "in the past"),
        ("12 March 14:00", "in the past"),
        ("0h", "in the past"),
        ("tomorrow 9", "9am or 9pm"),
        ("next fri", "2025-03-14 or 2025-03-21"),
        ("tomorrow 25:00", "no such time"),
        ("999999999y", "no such time"),
        ("whenever", "not a time"),
    ],
)
def test_a_past_or_unclear_time_is_refused(text, reason):
    with pytest.raises(UsageError, match=reason):
        parse_when(text, at(NOW))
