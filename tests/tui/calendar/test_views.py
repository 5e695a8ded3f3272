"""The agenda, the week and the month."""

import re
import subprocess
import sys
from datetime import date, datetime, time, timedelta

import pytest
from rich.cells import cell_len

from shep_tui.keys.keymap import Keymap
from shep_tui.keys.presets import PRESETS
from shep_tui.keys.registry import COMMANDS
from shep_tui.screens.calendar.week import clusters
from store.accounts.config import parse
from tests.support.tiers import slow
from tests.tui.calendar.events import MONDAY, add, chosen, in_calendar, invited_to, items
from tests.tui.driver import running


def a_week(world):
    add(world, "Review", "5 March 2040 11:00", "90m", location="Room 4", notes="Bring [b]numbers[/b]")
    add(world, "Lunch", "5 March 2040 12:00")
    add(world, "東京の会議", "6 March 2040 9:00")
    add(world, "Fair", "7 March 2040", "8 March 2040")
    add(world, "Dentist", "20 September 2040 16:00")


async def test_keys_move_by_event_day_week_and_month(home):
    a_week(home)
    async with in_calendar(home) as app:
        assert re.search(r"▎ +11:00–12:30 +↑ ▎Review  Room 4", app.text)
        seen = []
        for _ in range(6):
            await app.press("j")
            seen.append(chosen(app))
        assert seen == ["Mon Lunch", "Tue 東京の会議", "Wed Fair", "Wed Fair", "Thu Dentist", "Thu Dentist"]
        assert "No later event" in app.text and "September 2040" in app.lines[0]
        await app.press("g", "+31 Jan 2040", "enter", "}", "]", "h", "w")
        assert "Mon 5 Mar – Sun 11 Mar 2040" in app.lines[0] and chosen(app) == "Tue 東京の会議"
        assert re.search(r"12:00 +▎.*▎↑Lu", app.text) and app.lines[2].count("Fair") == 2
        await app.press("m", "j", "t")
        assert f"{date.today():%B %Y}" in app.lines[0] and "c Add an event" in app.text


async def test_it_filters_shows_details_takes_clicks_and_follows_the_store(home):
    a_week(home)
    async with in_calendar(home) as app:
        await app.press("/", "+dentist", "enter")
        assert chosen(app) == "Thu Dentist" and "Lunch" not in app.text
        await app.press("escape", "g", f"+{MONDAY}", "enter", "w")
        await app.click("↑Lu")
        assert chosen(app) == "Mon Lunch"
        add(home, "Early", "5 March 2040 9:00")
        await app.until("Early")
        assert chosen(app) == "Mon Lunch"
        await app.click("a Agenda")
        await app.press("k", "enter")
        assert "Bring [b]numbers[/b]" in app.text and "Room 4" in app.text


def test_only_events_that_share_a_time_or_a_first_row_are_side_by_side(home):
    for start, end in (
        ("10:00", "11:30"),
        ("11:30", "12:30"),
        ("12:00", "13:00"),
        ("15:00", "15:15"),
        ("15:30", "16:00"),
    ):
        add(home, start, f"5 March 2040 {start}", end)
    found = [[block[1:] for block in cluster] for cluster in clusters(items(home), MONDAY, 1)]
    assert found == [[(10, 11, 0)], [(11, 13, 0), (12, 13, 1)], [(15, 16, 0), (15, 16, 1)]]


@slow
@pytest.mark.parametrize("size", [(20, 6), (40, 12), (80, 24), (120, 40), (200, 50)])
async def test_every_view_fills_its_lines_exactly(home, size):
    a_week(home)
    add(home, "Night train " * 40, "6 March 2040 22:00", "8 March 2040 7:00")
    add(home, "Now", "now")
    for number in range(9):
        invited_to(home, f"面接 {number} 🎉", datetime.combine(MONDAY, time(14)) + timedelta(minutes=10 * number))
    async with in_calendar(home, size=size) as app:
        for view in "wma":
            for keys in (["t"], ["g", f"+{MONDAY}", "enter"], *[["J"] * 3] * 5, ["enter"], ["escape"]):
                await app.press(*([view] if keys == ["t"] else []), *keys)
                assert {cell_len(line) for line in app.lines} == {size[0]}, app.text


async def test_the_week_marks_the_present_time_and_starts_on_the_day_that_is_set(home):
    home.configure({"calendar.week_starts": "sunday"})
    async with running(home.config_path) as app:
        await app.press(":", "+week", "enter")
        assert re.search(r"\d\d:\d\d▸.*│───", app.text) and app.lines[0].startswith(" Sun ")


@pytest.mark.parametrize("preset", PRESETS)
def test_no_preset_takes_a_calendar_command_its_keys(tmp_path, preset):
    default, keymap = (Keymap(parse(f'[app]\nkeymap = "{name}"', tmp_path / "c.toml")) for name in ("default", preset))
    own = ("calendar", "rsvp-yes", "rsvp-maybe", "rsvp-no", "event-apply")
    wanted = [(name, "calendar") for name in COMMANDS if default.keys_for(name, "calendar")] + [
        (n, "mail") for n in own
    ]
    assert [each for each in wanted if not keymap.keys_for(*each)] == []


def test_the_mail_and_calendar_screens_open_without_icalendar():
    screens = "shep_tui.launch, shep_tui.screens.mail.screen, shep_tui.screens.calendar.screen"
    subprocess.run([sys.executable, "-c", f"import sys, {screens}; assert 'icalendar' not in sys.modules"], check=True)


async def test_a_reminder_is_told_once(home):
    add(home, "Tea", "in 5 minutes", location="Kitchen")
    async with running(home.config_path) as app:
        app.app.session.reminders.look()
        await app.until(lambda: re.search(r"In \d min: Tea.*Kitchen", app.text))
        app.app.toasts.clear()
        app.app.session.reminders.look()
        await app.settle()
        assert app.app.toasts.current is None


async def test_the_lines_below_a_view_keep_the_title_and_a_meetings_place(home):
    invited_to(home, "Plan", more=["LOCATION:Room 4"])
    add(home, "Trip", "6-8 March 2040")
    async with in_calendar(home, "w") as app:
        assert re.search(r"Plan  Room 4 +Mon 5 Mar 2040, 14:00", app.text)
    async with in_calendar(home, "w", "l", size=(40, 12)) as app:
        assert re.search(r"Trip +Tue 6 Mar 2040", app.text)
