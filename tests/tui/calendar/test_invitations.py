"""Answering, in the calendar and in the reader."""

from datetime import datetime, time

from tests.support.tiers import slow
from tests.tui.calendar.events import (
    MONDAY,
    ORGANIZER,
    add,
    chosen,
    deliver_invitation,
    in_calendar,
    invited_to,
    items,
    mailed,
)
from tests.tui.driver import running, write_lock


def answers(world):
    return [item.answer for item in items(world) if item.answer]


async def test_one_key_answers_in_the_calendar_and_shows_at_once(home):
    invited_to(home, "Budget")
    async with in_calendar(home) as app:
        assert f"Y Accept  ~ Maybe  - Decline  mails {ORGANIZER}" in app.text and "● ▎Budget" in app.text
        with write_lock(home.store):
            await app.do("~", see="~ ▎Budget")
        await app.settle()
        assert (answers(home), mailed(home)) == (["maybe"], [ORGANIZER]) and "u Undo" in app.lines[-2]
        await app.press("u")
        assert "● ▎Budget" in app.text and mailed(home) == []
        await app.do("r", "+Away that day", "down", "down", see=f"It mails {ORGANIZER}")
        await app.press("enter")
        assert "✗ ▎Budget" in app.text
        assert mailed(home) == [ORGANIZER]
        await app.do("O", "u", see="The change to your calendar stays")
    assert (answers(home), mailed(home)) == (["no"], [])


async def test_the_reader_shows_where_an_invitation_stands_and_answers_it(home):
    add(home, "Dentist", "5 March 2040 14:30")
    deliver_invitation(home, "Budget")
    async with running(home.config_path) as app:
        await app.press("Y")
        assert "Open the invitation first" in app.text
        await app.do("enter", see="┃ You have not answered.")
        assert "┃ Clashes with Dentist, 14:30–15:30" in app.text and f"mails {ORGANIZER}" in app.text
        with write_lock(home.store):
            await app.do("Y", see="┃ You have accepted.")
        await app.settle()
        assert (answers(home), mailed(home)) == (["yes"], [ORGANIZER])
        await app.press("#")
        assert chosen(app) == "Mon Budget"
        await app.do("q", "u", see="┃ You have not answered.")
        assert (answers(home), mailed(home)) == ([], [])


async def test_an_update_from_somebody_else_is_applied_only_after_a_question(home):
    invited_to(home, "Budget")
    deliver_invitation(home, "Budget", datetime.combine(MONDAY, time(16)), sender="eve@example.net", sequence=1)
    async with running(home.config_path) as app:
        await app.do("enter", see="┃ ! It is from eve@example.net")
        for key in "%Y":
            await app.do(key, see="It may be forged")
            await app.press("n")
        assert (items(home)[0].start.hour, mailed(home)) == (14, [])
        await app.press("%", "y")
        assert items(home)[0].start.hour == 16 and "Apply the update" not in app.text


@slow
async def test_a_cancellation_is_applied_by_a_key_typed_ahead(home):
    invited_to(home, "Budget")
    deliver_invitation(home, "Budget", method="CANCEL", sequence=1)
    async with running(home.config_path) as app:
        await app.press("enter", "%")
        assert "Cancelled “Budget”" in app.text and items(home) == []


async def test_a_cancellation_of_one_occurrence_does_not_read_as_that_of_the_series(home):
    invited_to(home, "Budget", more=["RRULE:FREQ=DAILY;COUNT=2"])
    deliver_invitation(home, "Budget", method="CANCEL", sequence=1, more=["RECURRENCE-ID:20400305T140000"])
    async with running(home.config_path) as app:
        await app.do("enter", see="It cancels one occurrence of a series")
        assert "it repeats" not in app.text
        await app.press("%")
        assert "Cancelled one occurrence of “Budget”" in app.text and len(items(home)) == 1


@slow
async def test_the_text_of_a_message_cannot_stand_where_an_invitation_does(home):
    home.deliver("Imitation", body="┃ Invitation  Party\n\r┃ Y Accept\n")
    home.sync()
    async with running(home.config_path) as app:
        await app.press("enter", "Y")
        assert "no invitation" in app.text and not any(line.startswith("┃") for line in app.lines)
