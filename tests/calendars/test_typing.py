"""Times and rules as people type them, the nights on which the clocks change, and a server that moves or is empty."""

from datetime import UTC, date, datetime, timedelta
from io import StringIO
from zoneinfo import ZoneInfo

import pytest
from dateutil.tz import tzical

from store.calendar.days import week_of
from store.calendar.typed_rules import read_repeat
from store.calendar.typed_times import in_week, read_when
from store.calendar.zones import definition_of
from store.errors import UsageError
from tests.support.events import day


@pytest.mark.parametrize(
    ("typed", "start", "end"),
    [
        ("3-7 March 2040", "2040-03-03", "2040-03-08"),
        ("March 3-7, 2040", "2040-03-03", "2040-03-08"),
        ("28 Dec 2040 - 2 Jan", "2040-12-28", "2041-01-03"),
        ("2040-03-02 22:00 to sun 6am", "2040-03-02 22:00:00+00:00", "2040-03-04 06:00:00+00:00"),
        ("2040-03-02 09:00-24:00", "2040-03-02 09:00:00+00:00", "2040-03-03 00:00:00+00:00"),
        ("2040-03-02 9am asia/tokyo", "2040-03-02 09:00:00+09:00", "2040-03-02 10:00:00+09:00"),
        ("2040-03-02 9am utc", "2040-03-02 09:00:00+00:00", "2040-03-02 10:00:00+00:00"),
    ],
)
def test_a_start_can_have_its_end(typed, start, end):
    assert tuple(map(str, read_when(typed, None))) == (start, end)


@pytest.mark.parametrize(
    ("end", "expected"),
    [
        ("17:00", ("2040-03-09 10:00:00+00:00", "2040-03-09 17:00:00+00:00")),
        ("90m", ("2040-03-09 10:00:00+00:00", "2040-03-09 11:30:00+00:00")),
        ("2 days", ("2040-03-09", "2040-03-11")),
    ],
)
def test_a_new_day_keeps_the_time_unless_the_end_is_in_days(end, expected):
    assert tuple(map(str, read_when("9 March 2040", end, read_when("5 March 2040 10:00", None)))) == expected


@pytest.mark.parametrize(
    ("typed", "start", "end"),
    [
        ("fri 2-3pm", "2040-03-09 14:00:00+00:00", "2040-03-09 15:00:00+00:00"),
        ("3pm on Tuesday", "2040-03-06 15:00:00+00:00", "2040-03-06 16:00:00+00:00"),
        ("sat to mon", "2040-03-10", "2040-03-13"),
        ("Fri 2 Mar 2040", "2040-03-02", "2040-03-03"),
    ],
)
def test_a_weekday_is_in_the_later_week_that_is_looked_at(typed, start, end):
    week = week_of(date(2040, 3, 7), "monday")
    assert tuple(map(str, read_when(in_week(typed, week), None))) == (start, end)
    assert in_week(typed, week_of(date.today(), "monday")) == typed


@pytest.mark.parametrize("typed", ["9.30", "mon 9.30", "fri 9-10", "3 March - 7 March 2040"])
def test_what_has_two_readings_is_refused(typed):
    with pytest.raises(UsageError):
        read_when(typed, None)


def test_a_rule_can_last_for_a_while_and_is_said_back(alone):
    said = alone("event", "add", "Rent", "--start", "2040-01-31", "--repeat", "monthly for 6 months")
    assert "It repeats every month, until Mon 30 Jul 2040" in said.out + said.err
    assert "no day 31" in said.out + said.err
    with pytest.raises(UsageError):
        read_repeat("FREQ=DAILY;COUNT=0", datetime(2040, 1, 1))


def test_an_event_keeps_its_length_when_the_clocks_change(alone, zone):
    zone("Europe/Berlin")
    alone("event", "add", "Back", "--start", "2027-10-31 02:45", "--end", "30m")
    assert alone.agenda("start", "end", first="2027-10-31") == [("2027-10-31T00:45:00Z", "2027-10-31T01:15:00Z")]
    alone("event", "add", "Forward", "--start", "2027-03-27 02:30", "--repeat", "daily 2 times")
    assert alone.agenda("start", "end", first="2027-03-28") == [("2027-03-28T01:30:00Z", "2027-03-28T02:30:00Z")]


@pytest.mark.parametrize("name", ["Europe/Berlin", "Asia/Jerusalem", "America/Sao_Paulo", "Asia/Tokyo"])
def test_a_zone_is_defined_by_rules_that_another_reader_gets_right(name):
    text = definition_of(zone := ZoneInfo(name), 2018)
    read = tzical(StringIO(text)).get()
    for number in range(0, 14 * 365, 11):
        at = datetime(2018, 1, 1, 12, tzinfo=UTC) + timedelta(number)
        assert at.astimezone(read).utcoffset() == at.astimezone(zone).utcoffset()
    if name == "Europe/Berlin":
        assert "DTSTART:20170326T020000\r\nRRULE:FREQ=YEARLY;BYMONTH=3;BYDAY=-1SU\r\n" in text
        assert text.count("BEGIN") == 3


def test_a_new_event_follows_its_server_to_another_address(person):
    ana = person()
    ana("event", "add", "Waiting", "--start", day())
    ana("config", "set", "accounts.work.caldav.url", ana.dav.url.replace("127.0.0.1", "localhost"))
    ana("sync")
    assert ana.agenda() == ["Waiting"] and len(ana.dav.events()) == 1


def test_a_server_with_no_calendar_is_pointed_out(person):
    ana = person()
    ana.dav.delete_calendar("Personal")
    ana("sync")
    for said in (ana("calendar", "list"), ana("event", "add", "Here", "--start", day())):
        assert "no calendar that takes events" in said.out + said.err


@pytest.mark.parametrize(
    ("typed", "start", "end"),
    [
        (day(4), f"{day(4)}T09:00:00Z", f"{day(4)}T09:30:00Z"),
        (f"{day(4)} all day", day(4), day(5)),
        ("all day", day(), day(1)),
        (f"{day(4)} to {day(5)}", day(4), day(6)),
    ],
)
def test_an_edit_to_another_day_keeps_the_time_unless_it_says_all_day(alone, typed, start, end):
    alone("event", "add", "Dentist", "--start", f"{day()} 9:00-9:30")
    alone("event", "edit", "e1", "--start", typed)
    assert alone.agenda("start", "end") == [(start, end)]
