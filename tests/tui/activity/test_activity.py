"""The Activity screen, on work that a real server refused or has yet to hear of."""

import re

from shep_tui.screens.activity import screen
from store.actions.intents.filing import MoveTo, Purge
from store.actions.intents.flagging import mark
from store.disk import alerts
from store.mail.compose.letter import Letter
from store.producer.staging import Options
from store.terms import Role
from tests.tui.driver import running


def offered(app):
    labels = [hint.partition(" ")[2] for hint in re.split(" {2,}", app.hints.strip())]
    return [label for label in labels if label not in ("Sync", "Back", "One by one", "Help")]


async def test_a_partly_refused_move_shows_why_and_can_be_kept_and_retried(world, snapshot):
    world.deliver("One", "[b]Two\x1b[31m", "Three")
    world.sync()
    world.producer.stage(MoveTo(Role.TRASH), world.reader.scope())
    world.relay.refuse_uids([world.server.messages("INBOX")[1].uid], b"NO [b]Not that one")
    world.sync(expect=1)
    async with running(world.config_path) as app:
        await app.do("A", see="✓ Done")
        await app.settle()
        assert app.text.split("\n") == snapshot
        await app.do("h", see="Kept here")
        assert world.subjects() == []
        await app.click("Retry")
        await app.until("Waiting")
        world.relay.clear_rules()
        world.sync()
        await app.until("Nothing is waiting")
    assert world.on_server() == []


async def test_a_refused_sent_copy_is_not_taken_for_a_failed_send(sending_world):
    world = sending_world
    world.drafts.send_letter(None, Letter(sender=world.mailbox.user, to="bo@example.org", subject="hello"))
    world.relay.answer("^APPEND", b"NO [OVERQUOTA] Full")
    world.sync(expect=1)
    async with running(world.config_path) as app:
        await app.do("A", see="The message was sent")


async def test_of_two_refused_rows_one_can_be_retried_and_the_other_kept(world):
    world.deliver("One", "Two", "Three")
    world.sync()
    world.producer.stage(MoveTo(Role.TRASH), world.reader.scope())
    world.relay.refuse_uids([each.uid for each in world.server.messages("INBOX")[:2]], b"NO Not that one")
    world.sync(expect=1)
    first, second = (row.subject for row in world.activity.rows())
    async with running(world.config_path) as app:
        await app.do("A", "enter", "r", "k", "h", see=lambda: world.states() == ["queued", "kept"])
        await app.until("Kept here")
        await app.do("G", see=lambda: offered(app) == [])
        await app.do("q", see="One by one")
    world.relay.clear_rules()
    world.sync()
    assert (world.on_server(), sorted(world.on_server("trash"))) == ([second], sorted([first, "Three"]))


async def test_held_work_runs_only_once_approved_and_resumed_and_the_cursor_stays_on_it(world):
    world.deliver("One", "Two")
    world.sync()
    world.producer.stage(mark("flagged"), world.targets("One"))
    world.producer.stage(MoveTo(Role.ARCHIVE), world.targets("Two"), Options(hold=True))
    async with running(world.config_path) as app:
        await app.do("A", see="Staged for review")
        assert offered(app) == ["Approve", "Cancel", "Undo"]
        await app.do("a", see="Approve this?")
        await app.do("y", see=lambda: "Pause" in offered(app))
        await app.do("p", see="Paused")
        world.sync()
        assert world.on_server("archive") == []
        assert "\\Flagged" in world.server_message("One").flags
        await app.do("p", see="Waiting")
    world.sync()
    assert world.on_server("archive") == ["Two"]


async def test_cancel_asks_and_its_refusal_during_a_sync_outlives_the_toast(world):
    world.deliver("One")
    world.sync()
    world.producer.stage(MoveTo(Role.ARCHIVE), world.targets("One"))
    async with running(world.config_path) as app:
        with world.store.sync_lock(world.store.only(None)):
            await app.do("A", "x", see="Cancel this?")
            await app.do("y", see="Errors (1)")
        await app.click("3 Errors")
        await app.until("A sync is running")
        assert world.states() == ["queued"]
        await app.do("1", "x", see="Cancel this?")
        await app.do("y", see="Nothing is waiting")
    assert world.subjects() == ["One"]


async def test_any_earlier_group_can_be_undone_and_redone_from_history(world):
    world.deliver("One", "Two")
    world.sync()
    world.producer.stage(MoveTo(Role.ARCHIVE), world.targets("One"))
    world.producer.stage(Purge(), world.targets("Two"))
    world.sync()
    async with running(world.config_path) as app:
        await app.do("A", "tab", see="from a script")
        assert offered(app) == []
        await app.do("j", "u", see="Undone")
        assert (world.subjects(), offered(app)) == (["One"], ["Redo"])
        await app.do("U", see=lambda: offered(app) == [])
        assert world.subjects("archive") == ["One"]


async def test_an_unknown_send_goes_again_only_when_a_person_says_so(sending_world):
    world = sending_world
    world.drafts.send_letter(None, Letter(sender="ana@example.org", to="bob@example.org", subject="Doubt"))
    world.smtp.drop_at = "data"
    world.sync(expect=None)
    async with running(world.config_path) as app:
        await app.do("A", see="Needs review")
        assert offered(app) == ["Resolve", "Cancel"]
        await app.do("v", see="delivers it twice")
        await app.do("a", see="Waiting")
    world.sync()
    assert len(world.smtp.delivered) == 1


async def test_a_large_group_shows_its_progress_and_only_its_first_rows(world, monkeypatch):
    monkeypatch.setattr(screen, "MOST_ROWS", 3)
    world.deliver(*"ABCDE")
    world.sync()
    world.producer.stage(mark("read"), world.reader.scope())
    async with running(world.config_path, size=(200, 50)) as app:
        await app.do("A", see="the first 3 of 5")
        assert (app.text.count("+Seen"), "0/5" in app.text) == (3, True)


async def test_alerts_show_until_they_are_dealt_with_and_only_the_one_that_was_read_is_dismissed(world):
    world.sync()
    db, account = world.store.db, world.store.only("work").id
    with db.write():
        alerts.put_news(db, account, "a", "[b]Forty messages\x1b[31m vanished. " + "Look into it. " * 9 + "Finis.")
        alerts.put_news(db, account, "b", "A second thing")
        alerts.put_left_out(db, account, {"c": "Receipts cannot be opened"}, whole=True)
    async with running(world.config_path) as app:
        await app.until("3 alerts")
        assert "[b]Forty" in app.text
        await app.do("A", see="Finis.")
        await app.do("d", see="Alerts (2)")
        assert world.activity.accounts()[0].alerts == ["A second thing"]
        await app.do("d", see="until a sync gets past it")
        assert offered(app) == []
        await app.back_to_mail("q")
        await app.until("Not all synced")
        world.sync()
        await app.until(lambda: "Synced" in app.text and "alert" not in app.text)
