"""The form, deleting, and what says first that it mails people."""

import re

from store.calendar.records import Typed
from store.errors import ShepError
from store.producer.events import Events
from tests.support.tiers import slow
from tests.tui.calendar.events import add, chosen, in_calendar, items, mailed
from tests.tui.driver import running, write_lock


def listed(world):
    return [f"{item.start:%a %d %H:%M}–{item.end:%H:%M} {item.title}" for item in items(world)]


async def test_the_form_shows_how_it_reads_dates_and_keeps_text_that_is_refused(home):
    async with in_calendar(home, "l") as app:
        await app.do("c", "tab", "+2-3:30pm", see="→ Tue 6 Mar 2040, 14:00–15:30")
        await app.do("tab", "tab", "+sometimes", "ctrl+s", see="Not saved. 'sometimes' is not a way to repeat")
        await app.do("ctrl+u", "+weekly", see="→ every week")
        await app.do("ctrl+s", see="An event needs a title.")
        await app.press("escape", "n", "up", "up", "up", "+Tea", "ctrl+s")
        assert "Added “Tea”" in app.text and chosen(app) == "Tue Tea"
    assert listed(home) == ["Tue 06 14:00–15:30 Tea", "Tue 13 14:00–15:30 Tea"]


async def test_an_edit_sends_only_what_was_changed_and_the_end_follows_the_start(home):
    event = add(home, "Tea", "5 March 2040 10:00", "45m", location="Kitchen")
    async with in_calendar(home) as app:
        await app.do("e", "tab", "+16:00", see=lambda: re.search("End +16:45", app.text))
        Events(home.store, "script").edit(event, Typed(location="Garden"))
        await app.press("ctrl+s")
        assert (listed(home), items(home)[0].details.location) == (["Mon 05 16:00–16:45 Tea"], "Garden")
        await app.press("u")
        assert "10:00–10:45" in app.text
        await app.do("e", "+ for two", "escape", "y", "c", see="New event")
        assert not any(old in "".join(app.lines[:-2]) for old in ("Tea", "Garden", "10:45"))


async def test_a_series_asks_which_occurrences_are_meant(home):
    add(home, "Run", "5 March 2040 7:00", repeat="daily, 5 times")
    async with in_calendar(home) as app:
        await app.do("j", "e", "+!", "ctrl+s", see="This and later")
        await app.press("o", "j", "d", "o", "j", "j", "d", "l")
        assert listed(home) == ["Mon 05 07:00–08:00 Run", "Tue 06 07:00–08:00 Run!", "Thu 08 07:00–08:00 Run"]
        await app.press("k", "d", "a")
        assert listed(home) == [] and "Deleted" in app.text


async def test_a_delete_shows_before_it_is_saved_and_is_withdrawn_if_that_fails(home, monkeypatch):
    add(home, "Tea", "5 March 2040 10:00")
    add(home, "Cake", "5 March 2040 11:00")
    async with in_calendar(home) as app:
        with write_lock(home.store):
            await app.close("d", gone="▎Tea")
        frames = app.record()
        await app.settle()
        assert not any("▎Tea" in frame for frame in frames)

        def refuse(*_):
            raise ShepError("The disk is full.")

        monkeypatch.setattr(Events, "delete", refuse)
        await app.press("d")
        assert "▎Cake" in app.text and "The disk is full." in app.text
        await app.press("u")
        assert "▎Tea" in app.text
        await app.press("U")
        assert "▎Tea" not in app.text


async def test_what_mails_people_names_them_first(home):
    home.deliver("Hello", sender="Grace Hopper <grace@example.org>")
    home.sync()
    async with in_calendar(home) as app:
        await app.do("c", "+Tea", *["tab"] * 5, "+grac", "tab", "+bo@example.org", "ctrl+s", see="This mails:")
        assert "  grace@example.org" in app.text and "  bo@example.org" in app.text
        await app.press("n")
        assert (items(home), mailed(home)) == ([], [])
        await app.press("ctrl+s", "y")
        assert sorted(mailed(home)) == ["bo@example.org", "grace@example.org"]
        await app.do("d", see="Delete and mail")
        await app.press("n", "u")
        assert (items(home), mailed(home)) == ([], [])
        await app.do("U", see="Redo and mail")
        assert "grace@example.org" in app.text and mailed(home) == []
        await app.press("y")
        assert len(items(home)) == 1 and len(mailed(home)) == 2


@slow
async def test_an_event_can_be_added_from_the_mail_screen(home):
    async with running(home.config_path) as app:
        await app.back_to_mail(":", "+event-add Tea", "enter", "tab", "+5 March 2040 3pm", "ctrl+s")
    assert listed(home) == ["Mon 05 15:00–16:00 Tea"]


async def test_no_toast_covers_the_reason_why_the_form_is_not_saved(home):
    async with in_calendar(home) as app:
        await app.do("c", "+Tea", "ctrl+s", see="Added “Tea”")
        await app.press("c", "ctrl+s")
        assert "An event needs a title." in app.text


async def test_the_cursor_lands_on_the_occurrence_that_was_saved(home):
    add(home, "Run", "5 March 2040 7:00", repeat="daily, 2 times")
    async with in_calendar(home) as app:
        await app.press("e", "tab", "+tue 18:00", "ctrl+s", "o", "d", "o")
        assert listed(home) == ["Tue 06 07:00–08:00 Run"]
        await app.do("c", "+Choir", *["tab"] * 3, "+every fri", see="→ Fri 9 Mar 2040, 09:00–10:00")
        await app.press("ctrl+s")
        assert chosen(app) == "Fri Choir"


async def test_a_filter_goes_if_it_would_hide_the_event_that_was_saved(home):
    add(home, "Run", "5 March 2040 7:00")
    async with in_calendar(home, "/", "+run", "enter") as app:
        await app.press("e", "+ far", "ctrl+s")
        assert "with “run”" in app.text
        await app.press("c", "+Tea", "ctrl+s", "e", "+ for two", "ctrl+s")
        assert "with “run”" not in app.text
    assert [each.title for each in items(home)] == ["Run far", "Tea for two"]


async def test_saving_asks_before_it_replaces_what_came_while_the_form_was_open(home):
    event = add(home, "Tea", "5 March 2040 10:00")
    async with in_calendar(home) as app:
        await app.press("e", "+ for two")
        Events(home.store, "script").edit(event, Typed("Coffee"))
        await app.do("ctrl+s", see="Title is now “Coffee”.")
        await app.press("n")
        assert items(home)[0].title == "Coffee"
        await app.press("ctrl+s", "y")
    assert items(home)[0].title == "Tea for two"


async def test_the_form_says_that_an_event_with_no_reminder_gets_the_usual_one(home):
    add(home, "Tea", "5 March 2040 10:00", remind="1h")
    async with in_calendar(home, "e") as app:
        assert "10m before" not in app.text
        await app.do(*["tab"] * 6, "ctrl+u", "+none", see="→ 10m before, as for any event")


async def test_in_a_low_window_the_form_scrolls_to_the_field_in_focus(home):
    async with in_calendar(home, size=(40, 12)) as app:
        await app.do("c", *["tab"] * 7, see="Calendar Local")
        await app.do("tab", "+Bring cake", see="Bring cake")
