"""Changes to events in the queue: seen at once, merged, parked, undone."""

from datetime import timedelta

import pytest

from store.calendar.records import Typed
from store.producer.events import Events
from store.producer.history import History
from store.terms import Origin
from tests.support.dav.relay import Reply
from tests.support.events import MONDAY, SERVERS, Person, calendar, day, ics, part, parts_of, stamp, told


def replacing(old, new):
    def change(text):
        assert old in text
        return text.replace(old, new)

    return change


@pytest.mark.parametrize("kind", SERVERS)
def test_an_event_shows_at_once_reaches_the_server_later_and_each_step_is_undone(person, kind):
    ana = person(kind)
    assert ana.json("calendar", "list")["calendars"] == [
        {"account": "work", "name": "Personal", "writable": True},
        {"account": None, "name": "Local", "writable": True},
    ]
    added = ana.json("event", "add", "Dentist; Dr. Müller, 2nd floor", "--start", f"{day()} 9-10:30am")
    event = added["event"]
    assert ana.agenda("id", "start", "end", "pending") == [(event, f"{day()}T09:00:00Z", f"{day()}T10:30:00Z", True)]
    assert ana.rows() == [("event-create", "queued")] and ana.dav.events() == {}
    ana("sync")
    (uid,) = ana.dav.events()
    assert ana.on_server(uid)["SUMMARY"] == "Dentist; Dr. Müller, 2nd floor"
    assert ana.agenda("id", "pending") == [(event, False)]

    ana("event", "edit", event, "--start", "14:00", "--location", "Town")
    ana("sync")
    assert (ana.on_server(uid).start.hour, ana.on_server(uid).duration) == (14, timedelta(minutes=90))
    ana("event", "delete", event)
    ana("sync")
    assert ana.dav.events() == {} and ana.agenda() == []

    for expected in ([(event, "Town")], [(event, "")], []):
        ana("undo")
        assert ana.agenda("id", "location") == expected
        ana("sync")
        assert [str(parts_of(text)[0].get("LOCATION", "")) for text in ana.dav.events().values()] == [
            place for _, place in expected
        ]
    ana("redo")
    ana("redo")
    ana("sync")
    assert ana.on_server(uid)["LOCATION"] == "Town" and ana.rows() == []
    assert all("If-Match" in each.headers or "If-None-Match" in each.headers for each in ana.writes())


def test_the_server_never_hears_of_what_is_undone_cancelled_or_held(person):
    ana = person()
    ana("event", "add", "Undone", "--start", day())
    ana("undo")
    ana("queue", "cancel", ana.json("event", "add", "Cancelled", "--start", day())["row"], "--yes")
    held = ana.json("event", "add", "Held", "--start", day(), "--hold")
    ana("event", "add", "Rehearsed", "--start", day(), "--dry-run")
    ana("sync")
    assert ana.agenda() == [] and ana.writes() == []
    ana("queue", "approve", held["group"])
    once = [ana.json("event", "add", "Keyed", "--start", day(1), "--key", "k") for _ in range(2)]
    assert once[0] == once[1]
    ana("sync")
    assert ana.agenda() == ["Held", "Keyed"] and len(ana.dav.events()) == 2


@pytest.mark.parametrize("kind", SERVERS)
def test_another_devices_change_to_other_fields_is_merged_and_outlives_the_undo(person, kind):
    ana = person(kind)
    event = ana.has(ics("LOCATION:Room 1", "X-OTHER;X-P=1:kept"))
    ana("event", "edit", event, "--summary", "Review")
    ana.dav.edit("u1", replacing("Room 1", "Room 2"))
    ana("sync")
    assert ana.agenda("summary", "location") == [("Review", "Room 2")]
    ana("undo")
    ana("sync")
    stored = ana.on_server()
    assert (stored["SUMMARY"], stored["LOCATION"], stored["X-OTHER"].params["X-P"]) == ("Planning", "Room 2", "1")


@pytest.mark.parametrize("kind", SERVERS)
def test_a_clash_is_parked_with_both_versions_and_a_retry_keeps_ones_own(person, kind):
    ana = person(kind)
    event = ana.has(ics())
    staged = ana.json("event", "edit", event, "--summary", "Mine")
    ana.dav.edit("u1", replacing("Planning", "Theirs"))
    assert "the title is “Theirs” there, and “Mine” here" in ana("sync", code=1).err
    assert ana.agenda() == ["Theirs"] and ana.rows() == [("event-edit", "failed")]
    assert ana.json("event", "show", staged["row"])["summary"] == "Mine"
    ana("queue", "retry", staged["row"])
    ana("sync")
    assert ana.on_server()["SUMMARY"] == "Mine"
    ana("undo")
    assert ana.agenda() == ["Theirs"]


def test_a_change_between_the_look_and_the_write_is_merged_too(person):
    ana = person()
    ana("event", "edit", ana.has(ics("LOCATION:Room 1")), "--summary", "Review")

    def quicker(request, forward):
        if request.method == "PUT":
            ana.dav.relay.intercept = None
            ana.dav.edit("u1", replacing("Room 1", "Room 2"))
        return forward(request)

    ana.dav.relay.intercept = quicker
    ana("sync")
    assert (ana.on_server()["SUMMARY"], ana.on_server()["LOCATION"]) == ("Review", "Room 2")


def test_cancelling_an_edit_leaves_a_later_one_of_the_same_field_no_clash(person):
    ana = person()
    event = ana.has(ics())
    first = ana.json("event", "edit", event, "--summary", "One")
    ana("event", "edit", event, "--summary", "Two")
    ana("queue", "cancel", first["row"], "--yes")
    ana("sync")
    assert ana.on_server()["SUMMARY"] == "Two"


def test_undo_leaves_what_has_been_changed_since(person):
    ana = person()
    added = ana.json("event", "add", "Lunch", "--start", day())
    edit = ana.json("event", "edit", added["event"], "--summary", "Brunch", "--location", "Café")
    assert "newer action" in ana("undo", added["group"], code=1).out
    ana("sync")
    ana.dav.edit(*ana.dav.events(), replacing("Brunch", "Dinner"))
    ana("sync")
    ana("undo", edit["group"])
    assert ana.agenda("summary", "location") == [("Dinner", "")]


def test_an_event_that_another_device_has_changed_is_not_deleted_unseen(person):
    ana = person()
    staged = ana.json("event", "delete", ana.has(ics()))
    ana.dav.edit("u1", replacing("Planning", "Now important"))
    assert "“Now important” there" in ana("sync", code=1).err
    assert ana.agenda() == ["Now important"]
    ana("queue", "retry", staged["row"])
    ana("sync")
    ana("undo")
    assert ana.agenda() == ["Now important"]


def test_an_edit_of_an_event_that_was_deleted_meanwhile_can_put_it_back(person):
    ana = person()
    event = ana.has(ics())
    staged = ana.json("event", "edit", event, "--notes", "A long text")
    ana.dav.delete("u1")
    assert "no longer in the calendar" in ana("sync", code=1).err
    assert ana.agenda() == []
    ana("event", "edit", staged["row"])
    ana("sync")
    assert ana.on_server()["DESCRIPTION"] == "A long text" and ana.agenda("id") == [(event,)] and ana.rows() == []


def test_an_edit_follows_its_event_to_another_calendar(person):
    ana = person()
    event = ana.has(ics())
    ana("event", "edit", event, "--summary", "Review")
    ana.dav.make_calendar("Work")
    ana.dav.delete("u1")
    ana.dav.put(ics(), "Work", name="other%20name.ics")
    ana("sync")
    assert ana.agenda("id", "calendar", "summary") == [(event, "Work", "Review")]
    moved = ana.json("event", "edit", event, "--calendar", "personal")["event"]
    ana("sync")
    assert ana.agenda("id", "calendar") == [(moved, "Personal")] and ana.dav.events("Work") == {}


def test_a_refusal_brings_back_the_confirmed_event_and_keeps_the_typed_content(person):
    ana = person()
    event = ana.has(ics())
    staged = ana.json("event", "edit", event, "--summary", "Typed", "--notes", "At length")
    ana.dav.relay.intercept = lambda request, forward: Reply(403) if request.method == "PUT" else forward(request)
    assert "HTTP 403" in ana("sync", code=1).err
    assert ana.agenda() == ["Planning"]
    ana.dav.relay.intercept = None
    ana("event", "edit", staged["row"], "--summary", "Mended")
    ana("sync")
    assert (ana.on_server()["SUMMARY"], ana.on_server()["DESCRIPTION"], ana.rows()) == ("Mended", "At length", [])


def test_a_server_that_says_ok_and_keeps_nothing_is_found_out(person):
    ana = person()
    ana("event", "edit", ana.has(ics()), "--summary", "Review")
    ana("event", "add", "New", "--start", day())
    ana.dav.relay.intercept = lambda request, forward: Reply(201) if request.method == "PUT" else forward(request)
    assert ana("sync", code=1).err.count("said OK, but has not made the change") == 2
    assert ana.agenda() == ["Planning"]


@pytest.mark.parametrize(("trouble", "code", "words"), [("down", 75, "127.0.0.1"), ("login", 77, "refused the login")])
def test_a_calendar_out_of_reach_waits_is_reported_and_holds_up_nothing_else(person, trouble, code, words):
    ana = person()
    ana("event", "add", "Remote", "--start", day())
    ana("event", "add", "Here", "--start", day(), "--calendar", "Local")
    ana.world.deliver("Mail")
    if trouble == "down":
        ana.dav.relay.down = True
    else:
        ana.dav.relay.intercept = lambda request, forward: Reply(401)
    assert words in ana("sync", code=code).err
    assert ana.rows() == [("event-create", "waiting")] and ana.world.subjects() == ["Mail"]
    status = ana.json("status")["accounts"][0]
    assert words in status["calendar_problem"] and status["problem"] is None
    assert "may be out of date" in ana("agenda").err
    ana.dav.relay.down, ana.dav.relay.intercept = False, None
    ana("sync")
    assert ana.rows() == [] and ana.json("status")["accounts"][0]["calendar_problem"] is None


@pytest.mark.parametrize("kind", SERVERS)
def test_one_occurrence_this_and_later_and_all(person, kind, zone):
    zone("Europe/Berlin")
    ana = person(kind)
    event = ana.json("event", "add", "Gym", "--start", f"{day()} 18:00", "--repeat", "weekly, 5 times")["event"]
    ana("event", "edit", event, "--on", day(7), "--start", f"{day(8)} 7am")
    ana("event", "delete", event, "--on", day(21))
    ana("event", "edit", event, "--on", day(28), "--location", "Park")
    ana("sync")
    before = ana.agenda("summary", "start", "location")
    later = ana.json("event", "edit", event, "--on", day(14), "--and-later", "--summary", "Swim", "--start", "19:00")
    ana("event", "edit", event, "--location", "Hall")
    ana("sync")

    def seen_by_another_client():
        found = ana.dav.between(MONDAY, MONDAY + timedelta(60))
        return sorted(
            (each.start.astimezone().strftime("%F %H"), each["SUMMARY"], each.get("LOCATION")) for each in found
        )

    assert seen_by_another_client() == [
        (f"{day()} 18", "Gym", "Hall"),
        (f"{day(8)} 07", "Gym", "Hall"),
        (f"{day(14)} 19", "Swim", None),
        (f"{day(28)} 19", "Swim", "Park"),
    ]
    assert ana.agenda("id") == [(event,), (event,), (later["event"],), (later["event"],)]
    for _ in range(2):
        ana("undo")
    ana("sync")
    assert ana.agenda("summary", "start", "location") == before and len(ana.dav.events()) == 1


def test_an_exception_to_a_series_that_another_device_has_moved_is_parked_and_not_doubled(person):
    ana = person()
    event = ana.has(ics("RRULE:FREQ=WEEKLY;COUNT=3"))
    ana("event", "edit", event, "--on", day(7), "--summary", "Special")
    ana.dav.edit("u1", replacing(f"DTSTART:{stamp()}", f"DTSTART:{stamp(hour=8)}"))
    assert "would no longer fit the series" in ana("sync", code=1).err
    assert ana.agenda() == ["Planning"] * 3


def test_an_occurrence_that_another_device_has_changed_is_not_deleted_unseen(person):
    ana = person()
    ana("event", "delete", ana.has(ics("RRULE:FREQ=WEEKLY;COUNT=2")), "--on", day(7))
    special = part(f"RECURRENCE-ID:{stamp(7)}", summary="Special", start=stamp(7), end=stamp(7, 10))
    ana.dav.edit("u1", lambda _: calendar(part("RRULE:FREQ=WEEKLY;COUNT=2"), special))
    assert "is changed there, and deleted here" in ana("sync", code=1).err
    assert ana.agenda() == ["Planning", "Special"]


def test_a_split_that_clashes_makes_no_second_series(person):
    ana = person()
    event = ana.has(ics("RRULE:FREQ=WEEKLY;COUNT=3"))
    ana("event", "edit", event, "--on", day(7), "--and-later", "--summary", "New")
    moved = part(f"RECURRENCE-ID:{stamp(14)}", summary="Moved", start=stamp(15), end=stamp(15, 10))
    ana.dav.edit("u1", lambda _: calendar(part("RRULE:FREQ=WEEKLY;COUNT=3"), moved))
    ana("sync", code=1)
    assert ana.agenda() == ["Planning", "Planning", "Moved"] and len(ana.dav.events()) == 1


def test_a_split_is_not_half_undone(person):
    ana = person()
    event = ana.has(ics("RRULE:FREQ=WEEKLY;COUNT=3"))
    split = ana.json("event", "edit", event, "--on", day(7), "--and-later", "--summary", "New")
    ana("event", "edit", split["event"], "--location", "Hall")
    for _ in range(2):
        ana("undo", split["group"], code=1)
        assert ana.agenda() == ["Planning", "New", "New"]
        ana("sync")


def test_the_local_calendar_is_files_that_outlive_the_index_and_the_other_way_round(alone):
    alone("event", "add", "Here", "--start", day())
    alone("sync")
    folder = alone.world.data_dir / "calendars/local"
    (folder / "other.ics").write_text(ics(summary="From khal"))
    alone("sync")
    assert alone.agenda() == ["Here", "From khal"]
    folder.rename(folder.with_name("lost"))
    alone("sync")
    alone.world.reopen()
    for path in alone.world.data_dir.glob("index.sqlite*"):
        path.unlink()
    alone("sync")
    assert Person(alone.world).agenda() == ["Here", "From khal"]


def test_a_retry_takes_along_the_mail_behind_a_row_and_its_sent_copy(person):
    ana = person(smtp=True)
    ana.dav.relay.intercept = lambda it, forward: Reply(403) if it.method == "PUT" else forward(it)
    ana("event", "add", "Kick-off", "--start", f"{day()} 9:00", "--invite", "bo@elsewhere.example")
    ana("sync", code=1)
    assert ana.rows() == [("event-create", "failed"), ("send", "failed"), ("create", "failed")]
    ana.dav.relay.intercept = lambda it, forward: forward(it)
    ana("queue", "retry", "q1")
    ana("sync")
    assert ana.rows() == [] and told(ana.world) == [("REQUEST", "bo@elsewhere.example")]


def test_a_redo_that_mails_people_has_its_own_time_to_be_undone(alone):
    alone.world.configure({"compose.undo_seconds": 3600})
    typed = Typed("Kick-off", f"{day()} 9:00", invite=("bo@elsewhere.example",))
    Events(alone.world.store, Origin.APP, delay=0.001).add(typed)
    history = History(alone.world.store, Origin.APP)
    history.undo()
    history.redo()
    alone("sync")
    assert told(alone.world) == [] and history.undo().count == 1
