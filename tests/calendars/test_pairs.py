"""A move and a split are two rows on two events. Either row alone would lose or double occurrences."""

import pytest

from tests.support.dav.relay import Reply
from tests.support.events import day, ics, stamp
from tests.support.tiers import slow

SPLIT = ("--on", day(7), "--and-later", "--summary", "New")
MOVE = ("--calendar", "Work")
WHOLE, HALVED = ["Planning"] * 3, ["Planning", "New", "New"]


@pytest.fixture
def ana(person):
    """She has a series, e1, and a second calendar."""
    ana = person()
    ana.dav.make_calendar("Work")
    ana.has(ics("RRULE:FREQ=WEEKLY;COUNT=3", "LOCATION:Hall"))
    return ana


def refuse_writes(ana):
    ana.dav.relay.intercept = lambda it, forward: Reply(403) if it.method == "PUT" else forward(it)


@slow
@pytest.mark.parametrize("change", [SPLIT, MOVE])
def test_two_devices_that_do_the_same_make_one_copy(ana, change):
    laptop = type(ana)(ana.world.second_install())
    laptop("sync")
    for each in (ana, laptop):
        each("event", "edit", "e1", *change)
    ana("sync")
    assert "Another device" in laptop("sync", code=1).err
    assert laptop.agenda() == ana.agenda()


@slow
@pytest.mark.parametrize("change", [SPLIT, MOVE])
@pytest.mark.parametrize("line", ["LOCATION:Park", f"LOCATION:Hall\r\nEXDATE:{stamp(14)}"])
def test_a_copy_that_lacks_another_devices_change_is_not_made(ana, change, line):
    ana("event", "edit", "e1", *change)
    ana.dav.edit("u1", lambda text: text.replace("LOCATION:Hall", line))
    assert "Another device has changed" in ana("sync", code=1).err
    assert ana.writes() == []


@slow
@pytest.mark.parametrize("change", [SPLIT, MOVE])
def test_cancelling_the_second_half_cancels_the_first(ana, change):
    ana("event", "edit", "e1", *change)
    ana("queue", "cancel", "q2", "--yes")
    assert ana.rows() == [] and ana.agenda() == WHOLE


def test_the_rest_of_a_series_that_has_been_cut_cannot_be_cancelled_alone(ana):
    ana("event", "edit", "e1", *SPLIT)
    ana.dav.relay.intercept = lambda it, forward: Reply(503) if "If-None-Match" in it.headers else forward(it)
    ana("sync", code=75)
    assert "would be lost" in ana("queue", "cancel", "q2", "--yes", code=1).err
    assert ana.agenda() == HALVED


@slow
@pytest.mark.parametrize("change", [SPLIT, MOVE])
def test_a_parked_half_is_not_edited_or_retried_without_the_other(ana, change):
    ana("event", "edit", "e1", *change)
    expected = ana.agenda("summary", "calendar")
    refuse_writes(ana)
    ana("sync", code=1)
    for row in ("q1", "q2"):
        ana("event", "edit", row, "--notes", "More", code=1)
    ana.dav.relay.intercept = None
    ana("queue", "retry", "q2")
    ana("sync")
    assert ana.agenda("summary", "calendar") == expected and ana.rows() == []


@slow
@pytest.mark.parametrize("change", [SPLIT, MOVE])
def test_an_undo_deletes_the_new_event_only_once_the_old_one_is_back(ana, change):
    ana("event", "edit", "e1", *change)
    ana("sync")
    changed = ana.agenda("summary", "calendar")
    ana("undo")
    refuse_writes(ana)
    ana("sync", code=1)
    assert ana.agenda("summary", "calendar") == changed
    ana.dav.relay.intercept = None
    ana("queue", "retry", "q3")
    ana("sync")
    assert ana.agenda("summary", "calendar") == [("Planning", "Personal")] * 3


@slow
def test_a_move_is_not_half_undone_or_half_redone(ana):
    moved = ana.json("event", "edit", "e1", *MOVE)
    ana("sync")
    ana("event", "edit", moved["event"], "--location", "Park")
    ana("undo", moved["group"], code=1)
    assert ana.agenda("calendar") == [("Work",)] * 3
    ana("undo")
    ana("undo", moved["group"])
    ana("sync")
    ana.dav.edit("u1", lambda text: text.replace("Hall", "Town"))
    ana("sync")
    ana("redo", moved["group"], code=1)
    assert ana.agenda("calendar") == [("Personal",)] * 3
