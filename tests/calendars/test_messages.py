"""Messages about meetings as other programs write them, and Shep's as their readers see them."""

import email
import email.policy

import pytest

from tests.support.events import BOSS, MONDAY, calendar, day, ics, part, parts_of, people, stamp, told

ANA, BO, CY = "ana@example.org", "bo@elsewhere.example", "cy@elsewhere.example"
WEEKLY = "RRULE:FREQ=WEEKLY;COUNT=3"


def series(*lines, **fields):
    return ics(*people(ANA), WEEKLY, *lines, method="REQUEST", **fields)


def second(named, method="REQUEST"):
    """The second occurrence, at two."""
    times = {"start": stamp(7, 14), "end": stamp(7, 15), "stamped": "20260102T000000Z"}
    return ics(*people(ANA), named, "SEQUENCE:1", method=method, **times)


def hours(ana):
    return [start[11:13] for (start,) in ana.agenda("start")]


def sent(ana):
    """(recipients, text, VEVENTs) of each message since the last call."""
    ana("sync")
    found = []
    while ana.world.smtp.delivered:
        _, to, data = ana.world.smtp.delivered.pop(0)
        text, event = email.message_from_bytes(data, policy=email.policy.default).iter_parts()
        found.append((sorted(to), text.get_content(), parts_of(event.get_content())))
    return found


@pytest.mark.parametrize("kind", ["xandikos", "real-cyrus"])
def test_a_server_sends_the_answer_however_the_invitation_spells_the_address(person, kind):
    ana = person(kind)
    lines = [
        line.replace(f"mailto:{ana.dav.address}", f"MAILTO:{ana.dav.address.title()}")
        for line in people(ana.dav.address)
    ]
    ana("rsvp", ana.receives(ics(*lines, method="REQUEST")), "yes")
    ana("sync")
    assert told(ana.world) == [("REPLY", BOSS)]
    ana("rsvp", ana.receives(ics(*lines, "SEQUENCE:1", start=stamp(hour=8), method="REQUEST"), "Moved"), "maybe")
    ana("sync")
    assert told(ana.world) == [("REPLY", BOSS)] * 2 and ana.agenda("answer") == [("maybe",)]


@pytest.mark.parametrize("named", [f"RECURRENCE-ID:{stamp(7, 0)}", f"RECURRENCE-ID;VALUE=DATE:{stamp(7)[:8]}"])
def test_an_occurrence_that_is_named_by_its_day_is_moved_and_cancelled(alone, named):
    alone("event", "apply", alone.receives(series()))
    assert "” on Mon" in alone("event", "apply", alone.receives(second(named), "Moved")).out
    assert hours(alone) == ["09", "14", "09"]
    assert f"RECURRENCE-ID:{stamp(7)}" in alone("event", "export").out
    cancellation = alone.receives(second(named, "CANCEL"), "Off")
    assert "takes it out" in alone("show", cancellation).out
    alone("event", "apply", cancellation)
    assert hours(alone) == ["09", "09"]


def test_a_change_to_one_occurrence_is_outdated_by_a_later_one_to_the_series(alone):
    alone("event", "apply", alone.receives(series("SEQUENCE:2", stamped="20260103T000000Z")))
    stale = alone.receives(second(f"RECURRENCE-ID:{stamp(7)}"), "Stale")
    assert "`shep event show e1`" in alone("show", stale).out
    alone("rsvp", stale, "yes", code=1)
    assert hours(alone) == ["09"] * 3


def test_an_answer_for_one_occurrence_outlasts_an_update_that_does_not_ask_anew(alone):
    alone("rsvp", alone.receives(series()), "yes")
    alone("rsvp", "e1", "no", "--on", day(7))
    alone("event", "apply", alone.receives(series(summary="Renamed", stamped="20260102T000000Z"), "Renamed"))
    assert alone.agenda("summary", "answer") == [("Renamed", "yes"), ("Renamed", "no"), ("Renamed", "yes")]


def test_guests_are_told_which_occurrence_has_changed_and_only_if_it_is_theirs(alone):
    alone("event", "add", "Sync", "--start", f"{day()} 9:00", "--repeat", "weekly 4 times", "--invite", BO)
    alone("event", "edit", "e1", "--on", day(21), "--invite", CY)
    sent(alone)
    alone("event", "edit", "e1", "--on", day(7), "--start", "14:00")
    ((to, text, (moved,)),) = sent(alone)
    assert to == [BO] and "14:00–15:00" in text and "In a series: only the one of Mon" in text
    assert moved["RECURRENCE-ID"].to_ical().decode() == stamp(7)
    alone("event", "delete", "e1", "--on", day())
    ((to, text, _),) = sent(alone)
    assert to == [BO] and f"No longer on: Mon {MONDAY.day} " in text
    alone("event", "edit", "e1", "--invite", CY)
    ((to, _, parts),) = sent(alone)
    assert to == [CY] and "RRULE" in parts[0]


def test_an_answer_counts_though_another_guest_has_been_taken_off_meanwhile(alone):
    alone("event", "add", "Sync", "--start", f"{day()} 9:00", "--invite", f"{BO}, {CY}")
    ((_, _, (invited,)),) = sent(alone)
    alone("event", "edit", "e1", "--uninvite", CY)
    assert [to for to, _, _ in sent(alone)] == [[CY]]

    def answer(said, subject):
        lines = f"ORGANIZER:mailto:{ANA}", f"ATTENDEE;PARTSTAT={said}:mailto:{BO}"
        return alone.receives(calendar(part(*lines, uid=invited["UID"]), method="REPLY"), subject, BO)

    alone("event", "apply", answer("ACCEPTED", "Yes"))
    alone("event", "edit", "e1", "--start", "15:00")
    alone("event", "apply", answer("DECLINED", "No"), code=1)
