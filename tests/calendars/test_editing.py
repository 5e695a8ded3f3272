"""What people type, and what an edit does to an event's text."""

import time
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from store.calendar import editing, patches, series_edits
from store.calendar.event import Event
from store.calendar.occurrences import Series
from store.calendar.records import MASTER, Guest, Typed
from store.calendar.typed_times import read_when
from store.errors import UsageError
from tests.support.events import calendar, ics, part, parts_of

ANA = Guest("ana@example.org")
SERIES = calendar(
    part(
        "DTSTART;TZID=Europe/Berlin:20260302T100000",
        "DURATION:PT1H",
        "RRULE:FREQ=WEEKLY;BYDAY=MO,WE;COUNT=12",
        "EXDATE;TZID=Europe/Berlin:20260309T100000,20260401T100000",
        'X-ODD;A=b;C="d,e":f\\,g',
        "DESCRIPTION:folded in an",
        "\t odd place",
    ),
    part("RECURRENCE-ID:20260316T090000Z", "DTSTART:20260317T150000Z", "DTEND:20260317T160000Z", summary="Moved"),
)


def listed(*events):
    found = [(each, event) for event in events for each in Series(event).around(date(2026, 1, 1), date(2032, 1, 1))]
    return sorted(f"{each.words} {event.parts[each.part].text_of('SUMMARY')}" for each, event in found)


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ("3 March 2031", None, "Mon 3 Mar 2031, all day"),
        ("3 March 2031", "wed", "Mon 3 Mar 2031 – Wed 5 Mar 2031, all day"),
        ("2031-03-03", "2 days", "Mon 3 Mar 2031 – Tue 4 Mar 2031, all day"),
        ("2031-03-03 9am", None, "Mon 3 Mar 2031, 09:00–10:00"),
        ("March 3rd, 2031 at 11-1pm", None, "Mon 3 Mar 2031, 11:00–13:00"),
        ("3 mar 2031 from 14:00 to 15:30", None, "Mon 3 Mar 2031, 14:00–15:30"),
        ("2031-03-03 9-17:00", None, "Mon 3 Mar 2031, 09:00–17:00"),
        ("2031-03-03 noon", "1h30", "Mon 3 Mar 2031, 12:00–13:30"),
        ("2031-03-03 22:00", "1am", "Mon 3 Mar 2031, 22:00 – Tue 4 Mar 2031, 01:00"),
        ("2031-03-03 9am America/New_York", "11am", "Mon 3 Mar 2031, 15:00–17:00"),
        ("2031-03-03T09:00:00Z", "2031-03-03T10:30:00Z", "Mon 3 Mar 2031, 10:00–11:30"),
        ("2031-03-03T09:00-05:00", "30m", "Mon 3 Mar 2031, 15:00–15:30"),
        ("2031-03-30 01:30", "1h", "Sun 30 Mar 2031, 01:30–03:30"),
    ],
)
def test_times_as_people_type_them(zone, start, end, expected):
    zone("Europe/Berlin")
    event = editing.new_event(Typed("X", start, end), ANA)
    assert listed(event) == [f"{expected} X"]
    shown = editing.as_typed(event, MASTER, lambda address: False)
    assert listed(editing.new_event(Typed("X", shown.start, shown.end), ANA)) == listed(event)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        (Typed("X", "tomorrow 9"), "morning or evening"),
        (Typed("X", "3/4/2031"), "could be"),
        (Typed("X", "1400"), "not a day or a time"),
        (Typed("X", "2031-02-30"), "no such"),
        (Typed("X", "2031-03-30 02:30"), "clocks go forward"),
        (Typed("X", "2031-03-03 14:00", "13:00"), "before it starts"),
        (Typed("X", "2031-03-03", "15:00"), "both the start and the end"),
        (Typed("X", "2031-03-03", repeat="biweekly"), "not a way to repeat"),
        (Typed("X", "2031-03-03", repeat="FREQ=MINUTELY"), "more than 24 times"),
        (Typed("X", "2031-03-03", repeat="weekly until 2030-01-01"), "ends before"),
        (Typed("X", "2031-03-03", invite=("bo",)), "bo"),
        (Typed(" ", "2031-03-03"), "needs a title"),
    ],
)
def test_what_is_unclear_is_refused_with_the_cause(zone, typed, said):
    zone("Europe/Berlin")
    with pytest.raises(UsageError, match=said):
        editing.new_event(typed, ANA)


@pytest.mark.parametrize(
    ("repeat", "days"),
    [
        ("daily, 3 times", ["3 Mar", "4 Mar", "5 Mar"]),
        ("every other week until 31 March", ["3 Mar", "17 Mar", "31 Mar"]),
        ("weekends 3 times", ["8 Mar", "9 Mar", "15 Mar"]),
        ("every Tue and Thu until 11 Mar", ["4 Mar", "6 Mar", "11 Mar"]),
        ("monthly on the last fri, 2 times", ["28 Mar", "25 Apr"]),
        ("last day of the month 2x", ["31 Mar", "30 Apr"]),
        ("RRULE:FREQ=MONTHLY;BYDAY=1MO;COUNT=2", ["3 Mar", "7 Apr"]),
    ],
)
def test_rules_as_people_type_them(repeat, days):
    event = editing.new_event(Typed("X", "2031-03-03 9am", repeat=repeat), ANA)
    assert [
        f"{each.start.day} {each.start:%b}" for each in Series(event).around(date(2031, 1, 1), date(2031, 12, 1))
    ] == days
    shown = editing.as_typed(event, MASTER, lambda address: False)
    assert listed(editing.new_event(Typed("X", shown.start, repeat=shown.repeat), ANA)) == listed(event)


def test_typed_text_stays_text():
    title, name = "a;b,c\\n\r\nATTENDEE:mailto:x@y.example", '"Bo; \\"B\\":x" <bo@example.org>'
    (read,) = parts_of(editing.new_event(Typed(title, "today", notes=title, invite=(name,)), ANA).text)
    assert read["DESCRIPTION"] == title.replace("\r", "") and len(read["ATTENDEE"]) == 2
    assert read["ATTENDEE"][1].params["CN"] == 'Bo; "B":x'


def test_an_edit_changes_its_own_line_and_no_other():
    old, new = Event(SERIES), Event(SERIES)
    editing.edit_all(new, Typed(summary="Review"), ANA)
    assert patches.merge(old, patches.difference(old, new)).event.text == SERIES.replace("Planning", "Review")


def test_a_series_that_moves_takes_its_weekdays_and_exceptions_along(zone):
    zone("Europe/Berlin")
    event = Event(SERIES)
    editing.edit_all(event, Typed(start="2026-04-07 8am"), ANA, editing.occurrence_on(event, "2026-04-06"))
    found = Series(event).around(date(2026, 1, 1), date(2027, 1, 1))
    assert [f"{each.local_start:%d %H}" for each in found] == [
        *("03 08", "05 08", "12 08", "17 16", "19 08", "24 08", "26 08", "31 08", "07 08", "09 08")
    ]


def test_a_change_to_all_reaches_the_exception_that_it_is_made_from(zone):
    zone("Europe/Berlin")
    event = Event(SERIES)
    editing.edit_one(event, editing.occurrence_on(event, "2026-03-04").key, Typed("Other", "3pm"), ANA)
    editing.edit_all(event, Typed("Review", "8am"), ANA, editing.occurrence_on(event, "2026-03-17"))
    assert {
        "Mon 2 Mar 2026, 08:00–09:00 Review",
        "Wed 4 Mar 2026, 15:00–16:00 Other",
        "Tue 17 Mar 2026, 08:00–09:00 Review",
    } < set(listed(event))


def test_a_series_that_stops_repeating_keeps_the_occurrence_that_was_chosen(zone):
    zone("Europe/Berlin")
    event = Event(SERIES)
    editing.edit_all(event, Typed(repeat=""), ANA, editing.occurrence_on(event, "2026-04-06"))
    assert listed(event) == ["Mon 6 Apr 2026, 10:00–11:00 Planning"]


@pytest.mark.parametrize(
    ("repeat", "days"),
    [("weekly", ["Thu 5 Mar", "Thu 12 Mar"]), ("monthly", ["Thu 12 Mar", "Sun 12 Apr"]), ("yearly", ["Thu 12 Mar"])],
)
def test_a_new_rule_for_all_falls_on_the_day_that_it_is_typed_on(zone, repeat, days):
    zone("Europe/Berlin")
    event = editing.new_event(Typed("Run", "2026-03-02 10:00", repeat="daily"), ANA)
    editing.edit_all(
        event, Typed(repeat=f"{repeat} {len(days)} times"), ANA, editing.occurrence_on(event, "2026-03-12")
    )
    assert [each.partition(" 2026")[0] for each in listed(event)] == sorted(days)


def test_a_start_may_hold_a_length_or_two_weekdays():
    start, end = read_when("tomorrow 3pm for 2h", None)
    assert (start.hour, end.hour) == (15, 17)
    start, end = read_when("fri-sun", None)
    assert (start.weekday(), (end - start).days) == (4, 3)


EDITS = st.builds(
    Typed,
    summary=st.sampled_from([None, "New"]),
    start=st.sampled_from([None, None, "7am", "23:30", "2026-03-12 9am", "2026-03-05"]),
    end=st.sampled_from([None, None, "2 days"]),
    location=st.sampled_from([None, "Hall"]),
    remind=st.sampled_from([None, "5m"]),
)
STEPS = st.tuples(st.sampled_from(["one", "all", "rule", "drop", "cut"]), st.integers(0, 20), EDITS)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(STEPS, min_size=1, max_size=3))
def test_a_patch_makes_what_the_edit_made_only_once_and_its_inverse_takes_it_back(steps):
    assert time.tzname[0] == "UTC"
    old = Event(SERIES)
    for what, index, typed in steps:
        new, found = old.copy(), Series(old).around(date(2026, 1, 1), date(2027, 1, 1))
        if len(found) < 2 or not old.repeats:
            return
        chosen = found[index % len(found)]
        try:
            if what == "one":
                editing.edit_one(new, chosen.key, typed, ANA)
            elif what == "drop":
                series_edits.leave_out(new, chosen.key)
            elif what == "cut" and series_edits.has_earlier(new, chosen.key):
                rest = series_edits.cut(new, chosen.key)
                assert listed(new, rest) == listed(old)
            else:
                editing.edit_all(new, Typed(repeat="weekly 6x") if what == "rule" else typed, ANA, chosen)
        except UsageError:
            continue
        patch = patches.difference(old, new)
        made, _, clashes = patches.merge(old, patch)
        assert clashes == [] and listed(made) == listed(new) and patches.differences(made.text, new.text) == []
        assert patches.merge(made, patch).changed == []
        back, _, clashes = patches.merge(made, patch.inverse())
        assert clashes == [] and listed(back) == listed(old) and back.parts.keys() == old.parts.keys()
        old = made


def test_a_series_in_utc_that_gets_a_rule_follows_the_local_clock(zone):
    zone("Europe/Berlin")
    event = Event(ics("DTSTART:20260323T090000Z"))
    editing.edit_all(event, Typed(repeat="weekly 2x"), ANA)
    assert listed(event) == ["Mon 23 Mar 2026, 10:00 Planning", "Mon 30 Mar 2026, 10:00 Planning"]
