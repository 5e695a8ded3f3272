"""The calendar with a real server that refuses, is down, or mails people itself."""

import re

import pytest

from store.calendar.records import Extent, Typed
from store.producer.event_staging import Which
from store.producer.events import Events
from tests.support.dav.relay import Reply
from tests.support.tiers import slow
from tests.tui.calendar.events import add, in_calendar, items
from tests.tui.driver import running


@pytest.fixture
def world(make_calendar_world, request):
    """A fixture, since its servers cannot start inside a test's event loop."""
    return make_calendar_world(request.param)


@pytest.mark.parametrize("world", ["radicale"], indirect=True)
async def test_a_refused_event_shows_its_reason_and_opens_in_the_form(world):
    world.sync()
    add(world, "Tea", "5 March 2040 10:00", location="Kitchen")
    world.dav.relay.intercept = lambda request, forward: Reply(403) if request.method == "PUT" else forward(request)
    world.sync(expect=None)
    world.dav.relay.intercept = None
    async with in_calendar(world) as app:
        await app.until("✗ Not saved: Tea.")
        await app.do("A", see="or mend it in the calendar")
        assert "Outbox" not in app.text
        await app.do("q", "p", "enter", see=lambda: re.search("Location +Kitchen", app.text))
        await app.press("+ for two", "ctrl+s")
        assert "▎Tea for two" in app.text and "Not saved" not in app.text
        world.sync()
        await app.until(lambda: re.search("11:00 +▎Tea for two", app.text))
    assert len(world.dav.events()) == 1 and world.states() == []


@slow
@pytest.mark.parametrize("world", ["radicale"], indirect=True)
async def test_a_calendar_server_that_is_down_shows_in_the_status_line_and_in_activity(world):
    world.sync()
    world.dav.relay.down = True
    world.sync(expect=None)
    async with running(world.config_path) as app:
        await app.until("● Calendar not synced")
        await app.do("#", see=lambda: "a Agenda" in app.text and "● Calendar not synced" in app.text)
        await app.do("A", see=lambda: re.search("work's calendar +✗ Cannot sync", app.text))


@slow
@pytest.mark.parametrize("world", ["xandikos"], indirect=True)
async def test_an_event_that_the_server_mails_about_is_no_message_in_activity(world):
    world.configure({"compose.undo_seconds": 3600})
    world.sync()
    async with in_calendar(world) as app:
        await app.do("c", "+Tea", *["tab"] * 5, "+bo@example.org", "ctrl+s", see="  bo@example.org")
        await app.press("y")
        assert "Mail to bo@example.org leaves" in app.text
        await app.do("A", see=lambda: re.search(r"Add e\d+ in Personal, mails bo@", app.text))
        await app.until("It is applied with the first sync after")
        await app.press("u")
    world.sync()
    assert (items(world), world.dav.events(), world.activity.outbox()) == ([], {}, [])


@slow
@pytest.mark.parametrize("world", ["radicale"], indirect=True)
async def test_a_move_to_another_calendar_asks_before_it_changes_a_whole_series(world):
    world.sync()
    add(world, "Run", "5 March 2040 7:00", repeat="daily, 2 times")
    async with in_calendar(world) as app:
        await app.do("j", "e", "+!", *["tab"] * 7, "+Local", "ctrl+s", see="Only a whole series can move")
        assert "This one" not in app.text and {each.title for each in items(world)} == {"Run"}
        await app.press("a")
    assert [(each.title, each.calendar.name) for each in items(world)] == [("Run!", "Local")] * 2


@slow
@pytest.mark.parametrize("world", ["radicale"], indirect=True)
async def test_a_parked_change_to_one_occurrence_is_mended_for_that_one(world):
    world.sync()
    event = add(world, "Run", "5 March 2040 7:00", repeat="daily, 3 times")
    world.sync()
    Events(world.store, "script").edit(event, Typed("Race"), Which(items(world)[1].key, Extent.ONE))
    world.dav.relay.intercept = lambda request, forward: Reply(403) if request.method == "PUT" else forward(request)
    world.sync(expect=None)
    world.dav.relay.intercept = None
    async with in_calendar(world) as app:
        await app.do("p", see="Retry or cancel one")
        await app.do("enter", see=lambda: re.search("Title +Race.*Start +Tue 6 Mar", app.text, re.DOTALL))
        await app.press("+ day", "ctrl+s")
    world.sync()
    assert [each.title for each in items(world)] == ["Run", "Race day", "Run"] and world.states() == []
