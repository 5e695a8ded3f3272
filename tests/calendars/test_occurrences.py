"""When events take place, as other programs write them."""

import sys
from datetime import date

import pytest

from store.calendar import exports
from store.calendar.document import text_of
from store.calendar.event import Event
from store.calendar.expansion import expand
from store.calendar.occurrences import BAD_RULE, TOO_FREQUENT, Series
from store.calendar.records import Unreadable
from tests.support.events import SERVERS, calendar, ics, part, stamp


def starts(text, first="2026-01-01", last="2026-12-31"):
    found = Series(Event(text)).around(date.fromisoformat(first), date.fromisoformat(last))
    return [f"{each.local_start:%m-%d %H:%M}" for each in found if first <= f"{each.local_start:%F}" <= last]


def custom_zone(offset, name="Customized Time Zone", *more):
    rule = ["BEGIN:STANDARD", "DTSTART:16010101T000000", f"TZOFFSETFROM:{offset}", f"TZOFFSETTO:{offset}", *more]
    return ["BEGIN:VTIMEZONE", f"TZID:{name}", *rule, "END:STANDARD", "END:VTIMEZONE"]


@pytest.mark.parametrize(
    "name",
    [
        "Europe/Berlin",
        "W. Europe Standard Time",
        "/mozilla.org/20070129_1/Europe/Berlin",
        '"(UTC+01:00) Amsterdam, Berlin, Bern, Rome, Stockholm, Vienna"',
    ],
)
def test_a_series_keeps_its_hour_across_daylight_saving_however_its_zone_is_named(name):
    text = ics(f"DTSTART;TZID={name}:20260322T100000", "RRULE:FREQ=WEEKLY;UNTIL=20260405")
    assert starts(text) == ["03-22 09:00", "03-29 08:00", "04-05 08:00"]


def test_two_custom_zones_of_one_name_stay_apart_also_in_an_export():
    start = "DTSTART;TZID=Customized Time Zone:20260601T120000"
    texts = [calendar(custom_zone(offset), part(start, uid=offset)) for offset in ("+0300", "-0500")]
    again = [each.text for each in exports.split(exports.join(texts)).events]
    assert list(map(starts, texts)) == list(map(starts, again)) == [["06-01 09:00"], ["06-01 17:00"]]


def test_whole_days_and_floating_times_are_the_same_in_every_zone_that_reads_the_index(alone, zone):
    text = calendar(part("DTSTART;VALUE=DATE:20260601", uid="day"), part("DTSTART:20260601T230000", uid="floating"))
    alone("event", "import", "-", stdin=text)
    for name, hour in (("Pacific/Kiritimati", "2026-06-01T09"), ("Pacific/Pago_Pago", "2026-06-02T10")):
        zone(name)
        assert alone.agenda("start", first="2026-06-01", days=1) == [("2026-06-01",), (f"{hour}:00:00Z",)]
        assert alone.agenda(first="2026-05-31", days=1) == alone.agenda(first="2026-06-02", days=1) == []


def test_moved_cancelled_left_out_and_added_occurrences():
    rules = "RRULE:FREQ=DAILY;COUNT=5", "EXDATE;TZID=Europe/Berlin:20260602T110000", "RDATE:20260610T090000Z"
    text = calendar(
        part("DTSTART:20260601T090000Z", *rules),
        part("RECURRENCE-ID:20260603T090000Z", "DTSTART:20260620T150000Z"),
        part("RECURRENCE-ID:20260604T090000Z", "DTSTART:20260604T090000Z", "STATUS:CANCELLED"),
    )
    assert starts(text) == ["06-01 09:00", "06-05 09:00", "06-10 09:00", "06-20 15:00"]


def test_a_series_is_listed_far_outside_the_days_that_are_indexed(alone):
    alone("event", "import", "-", stdin=ics("DTSTART;VALUE=DATE:19600229", "RRULE:FREQ=YEARLY"))
    assert alone.agenda("start", first="2096-01-01", days=3000) == [("2096-02-29",), ("2104-02-29",)]


@pytest.mark.parametrize(
    ("rule", "count", "caveat"),
    [
        ("FREQ=SECONDLY", 7, TOO_FREQUENT),
        ("FREQ=SECONDLY;COUNT=999999999999", 7, TOO_FREQUENT),
        ("FREQ=SECONDLY;BYSETPOS=2;BYMONTH=2;BYMONTHDAY=30", 0, TOO_FREQUENT),
        (f"FREQ=YEARLY;BYDAY=MO;BYHOUR={str([*range(24)])[1:-1]};BYMINUTE={str([*range(60)])[1:-1]}", 1, TOO_FREQUENT),
        ("FREQ=DAILY;BYSETPOS=2;BYDAY=MO", 0, ""),
        ("FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30", 0, ""),
        ("FREQ=HOURLY", 168, ""),
        ("FREQ=DAILY;INTERVAL=0", 7, ""),
        ("FREQ=SOMETIMES", 0, BAD_RULE),
    ],
)
def test_any_rule_gets_bounded_work(rule, count, caveat):
    text, calls = ics("DTSTART:19700101T000000Z", f"RRULE:{rule}"), 0

    def tally(*_):
        nonlocal calls
        calls += 1
        assert calls < 1_000_000

    sys.setprofile(tally)
    try:
        assert len(starts(text, "2026-06-01", "2026-06-07")) == count
    finally:
        sys.setprofile(None)
    assert expand(text, date(2026, 6, 1), date(2026, 6, 7)).details[""].caveat == caveat


def test_a_zone_that_changes_every_second_is_not_followed():
    text = calendar(custom_zone("+0300", "Odd", "RRULE:FREQ=SECONDLY"), part("DTSTART;TZID=Odd:20260601T120000"))
    assert "Its time zone, Odd, is unknown" in expand(text).details[""].caveat


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\r\n", "\n").encode(),
        lambda text: text.replace("\r\n", "\r").encode(),
        lambda text: text.replace("\r\n", "\r\n\r\n").rstrip().encode(),
        lambda text: text.encode().replace(b"\xc3\xbc", b"\xc3\r\n \xbc"),
        lambda text: text.replace("SUMMARY", "summary").replace("VEVENT", "vevent").encode(),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(save):
    (event,) = exports.split(text_of(save(ics("DTSTART:20260601T090000Z", summary="Grüße")))).events
    assert (event.summary, starts(event.text)) == ("Grüße", ["06-01 09:00"])


@pytest.mark.parametrize(
    ("text", "said"),
    [("Subject,Start Date\n", "no BEGIN:VCALENDAR"), (ics()[:-30], "cut short"), ("BEGIN:X\n" * 99, "nested")],
)
def test_a_file_that_is_no_calendar_is_refused_with_the_cause(text, said):
    with pytest.raises(Unreadable, match=said):
        exports.split(text)


@pytest.mark.parametrize("kind", SERVERS)
def test_slips_that_servers_refuse_are_mended_on_import(person, kind):
    start = f"DTSTART:{stamp()}"
    slips = [
        (start, f"DTEND:{stamp(hour=10)}", "DURATION:PT0S", "X-EMPTY:", "RRULE:"),
        (start, f"DTEND:{stamp(hour=8)}"),
        (f"DTSTART:{stamp()[:8]}", f"DTEND:{stamp()[:8]}"),
        (f"DTSTART;VALUE=DATE:{stamp()[:8]}", f"DTEND:{stamp()}"),
        (start, "DURATION:PT2H", "RRULE:FREQ=YEARLY;COUNT=-1", "LOCATION:cut in t", "wo lines"),
    ]
    ana = person(kind)
    ana("event", "import", "-", stdin=calendar(*(part(*lines, uid=f"u{n}") for n, lines in enumerate(slips))))
    ana("sync")
    assert len(ana.dav.events()) == len(slips)
    assert sorted(
        (start[11:13], end[11:13], place) for start, end, place in ana.agenda("start", "end", "location")
    ) == [
        *(("", "", ""), ("00", "09", ""), ("08", "09", ""), ("09", "10", "")),
        ("09", "11", "cut in two lines"),
    ]
