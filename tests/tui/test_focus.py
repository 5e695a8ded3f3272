"""In the reader, a key acts on the message that is shown in focus, whatever has happened meanwhile."""

import pytest

from shep_tui.model import conversation
from store.actions.intents.filing import MoveTo, Purge
from store.producer.producer import Target
from store.terms import Role, Scope
from tests.support.threads import deliver, names, post, thread
from tests.tui.driver import running, write_lock
from tests.tui.test_threads import LONG, TALL, focus, found

SEEN = ["\\Seen"]


def target(world, name):
    return [Target(world.reader.ids(Scope(f"mid:{name}@x"))[0])]


@pytest.mark.parametrize(
    ("keys", "trashed"),
    [
        ("T enter p q enter d", "c"),
        ("T enter p x d y", "b"),
        ("o j enter J J q enter d", "c"),
        ("enter d u d", "c"),
        ("/ +from:b@ enter enter J ctrl+d", "a b c"),
        ("S +text enter enter ctrl+d", "a b c"),
    ],
)
async def test_what_is_trashed(world, keys, trashed):
    *others, mine = thread("a b:a c:b mine:c")
    deliver(world, others, flags=SEEN)
    deliver(world, [mine], "Sent", SEEN)
    async with running(world.config_path) as app:
        for key in keys.split():
            await app.press(key)
    assert found(world, "folder:trash") == trashed


async def test_the_focus_stays_on_screen_below_a_long_reply(world):
    deliver(world, [*thread("a b:a"), post("long", "a", "b", minute=9, body=TALL)], flags=SEEN)
    deliver(world, [post("c", "a", minute=2)])
    async with running(world.config_path) as app:
        await app.press("enter")
        assert "\n Text of c." in app.text
        deliver(world, [post("late", "a", "b", minute=10, body=TALL)])
        await app.until("of 5")
        assert "\n Text of c." in app.text and found(world, "is:unread") == "late"


@pytest.mark.parametrize("intent", [MoveTo(Role.TRASH), Purge()], ids=["trashed", "purged"])
async def test_no_other_message_takes_the_focus_of_one_that_leaves(world, intent):
    deliver(world, thread(LONG))
    async with running(world.config_path) as app:
        await app.press("enter", "J")
        world.producer.stage(intent, target(world, "b"))
        await app.settle()
        await app.press("a")
        assert "c" in found(world, "folder:inbox").split()


async def test_purged_text_and_old_trash_stay_off_the_screen(world):
    deliver(world, thread("a b:a c:b"), flags=SEEN)
    deliver(world, [post("binned", "a", minute=-1)], "Trash")
    async with running(world.config_path) as app:
        await app.press("enter", "d")
        assert "of 3" in app.lines[0]
        await app.press("D", "y")
        await app.press("E")
        assert "Text of b" not in app.text and "Text of a" in app.text


async def test_a_reply_from_the_list_is_not_to_a_message_whose_trashing_is_unsaved(world):
    deliver(world, thread("a b:a c:b"), flags=SEEN)
    async with running(world.config_path) as app:
        await app.press("enter")
        with write_lock(world.store):
            await app.type("d", "q")
            app.app.run_next("reply")
        await app.until("> Text of b.")


async def test_far_jumps_load_the_message_that_they_come_to(dovecot_world, monkeypatch):
    monkeypatch.setattr(conversation, "REACH", 6)
    world = dovecot_world
    world.mailbox.fill("INBOX", thread("a b:a " + " ".join(f"m{number}:b" for number in range(30))), "S")
    world.sync()
    async with running(world.config_path) as app:
        await app.press("enter", "E", "G")
        assert "Text of m29." in app.text
        await app.press("home", "s")
        await app.press("G", "E", "p", "s")
        assert focus(app) == "b" and names(world.reader.page(Scope("is:flagged"), None)) == "b a"


async def test_a_new_order_waits_for_the_reader_to_close(world):
    deliver(world, thread(LONG))
    async with running(world.config_path) as app:
        await app.press("enter")
        world.configure({"app.sort": "subject"})
        await app.until(lambda: app.app.store.config.app.sort == "subject")
        await app.press("d", "q")
        assert found(world, "folder:trash") == "a" and "By subject" in app.lines[0]
