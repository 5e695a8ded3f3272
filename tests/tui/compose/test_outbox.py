"""The Outbox, with sends that a real SMTP server refused or left in doubt."""

import time

from store.mail.compose.letter import Letter
from store.reader.drafts import DraftReader
from tests.tui.driver import running


def letter(subject, to="bob@example.org"):
    return Letter(sender="ana@example.org", to=to, subject=subject, body="Hello")


async def test_each_unsent_message_says_why_and_offers_only_what_applies(world, snapshot):
    world.smtp.refuse["nobody@example.org"] = "550 no such user"
    world.drafts.send_letter(None, letter("[red]Refused", "nobody@example.org"))
    world.drafts.send_letter(None, letter("Doubtful"))
    world.drafts.send_letter(None, letter("Birthday"), at=time.time() + 3.5 * 86400)
    world.drafts.create(None, letter("Half done"))
    world.smtp.drop_at = "after-data"
    world.sync(expect=None)
    async with running(world.config_path) as app:
        await app.do("O", see="550 no such user")
        await app.settle()
        assert app.text.split("\n") == snapshot
        await app.do("j", see="It may have been delivered")
        await app.do("r", "d", "enter", "v", see="delivers it twice")
        await app.close("d", gone="Doubtful")
        await app.do("u", see=lambda: "Scheduled" not in app.text and "Subject  Birthday" in app.text)
        await app.do("d", see="Discard this message?")
        await app.close("y", gone="Birthday")
        world.smtp.refuse.clear()
        await app.type("home")
        await app.click("Retry")
        await app.until("Waiting")
    world.sync()
    assert [recipients for _, recipients, _ in world.smtp.delivered] == [["bob@example.org"], ["nobody@example.org"]]
    assert [draft.subject for draft in DraftReader(world.store).list()] == ["Half done"]


async def test_a_refusal_is_announced_when_it_comes(world):
    world.smtp.refuse["nobody@example.org"] = "550 no such user"
    world.drafts.send_letter(None, letter("Minutes", "nobody@example.org"))
    async with running(world.config_path) as app:
        world.sync(expect=1)
        await app.until("Send “Minutes” failed")
        await app.click("Send “Minutes” failed")
        await app.until("1 failed")
        assert "error" not in app.lines[-2]
        await app.do("A", "3", see="Errors (1)")
        assert "nobody@example.org: 550" in app.text


async def test_a_scheduled_message_is_not_to_sync(world):
    world.drafts.send_letter(None, letter("Birthday"), at=time.time() + 86400)
    async with running(world.config_path) as app:
        await app.until("1 in outbox")
        assert "to sync" not in app.text
        await app.do("A", see="◷ Scheduled")


async def test_editing_a_refused_send_delivers_only_the_new_text(world):
    world.configure({"compose.undo_seconds": 0})
    world.smtp.refuse["nobody@example.org"] = "550 no such user"
    world.drafts.send_letter(None, letter("Typo", "nobody@example.org"))
    world.sync(expect=1)
    async with running(world.config_path) as app:
        await app.do("O", "enter", see="Hello")
        await app.do(*["shift+tab"] * 4, "ctrl+u", "+bob@example.org", "ctrl+s", see="Waiting")
    world.sync()
    assert [recipients for _, recipients, _ in world.smtp.delivered] == [["bob@example.org"]]
    assert world.states() == []
