"""Dovecot reads a large inbox whole to open it or to move mail out of it, so a drain does each as seldom as it can."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from store.actions.flags import FLAGGED, SEEN
from store.backends.imap import client
from tests.support.backups import back_up_server, restore_server
from tests.support.messages import make_message


@pytest.fixture
def world(dovecot_world, monkeypatch):
    """One message is read and then archived, one is archived, and one is read and then trashed."""
    monkeypatch.setattr(client, "LARGE_INBOX", 5)
    world = dovecot_world
    world.mailbox.fill("INBOX", map(make_message, "abcdefgh"))
    world.sync()
    world.producer.file_as(world.targets("a"), "archive")
    for subject, role in (("b", "archive"), ("c", "trash")):
        world.producer.mark(world.targets(subject), "read")
        world.producer.file_as(world.targets(subject), role)
    world.relay.commands.clear()
    return world


def sent(world, *starts):
    return sum(line.startswith(starts) for line in world.relay.commands)


def sync_with(world, meanwhile, expect=0):
    """`meanwhile` runs once the inbox is open, and before anything is moved."""
    hold = world.relay.hold_reply(r"^UID FETCH \S+ \(UID FLAGS\)$")
    hold.release()  # That is the look before the STORE, and the next is the one after it.
    hold = world.relay.hold_reply(r"^UID FETCH \S+ \(UID FLAGS\)$")
    with ThreadPoolExecutor(1) as pool:
        syncing = pool.submit(world.sync, expect)
        try:
            assert hold.reached.wait(20)
            meanwhile()
        finally:
            hold.release()
        return syncing.result()


def test_the_drain_and_the_pull_each_open_it_once_and_each_target_takes_one_move(world):
    world.sync()
    assert sent(world, 'SELECT "INBOX"', 'EXAMINE "INBOX"') == 2
    assert (sent(world, "UID STORE"), sent(world, "UID MOVE"), sent(world, "LOGIN")) == (1, 2, 2)
    assert (world.on_server("archive"), world.on_server("trash")) == (["a", "b"], ["c"])
    world.assert_agrees()


def test_what_another_device_does_to_the_open_folder_is_seen(world):
    def meanwhile():
        world.server.move("INBOX", world.server_message("a").uid, "Junk")
        world.server.store("INBOX", world.server_message("b").uid, "+FLAGS", [FLAGGED])

    sync_with(world, meanwhile, expect=None)
    assert 'UID MOVE 2 "Archive"' in world.relay.commands
    assert set(world.entry("b").flags.split()) == {FLAGGED, SEEN} and world.subjects("junk") == ["a"]
    world.assert_agrees()


def test_an_open_folder_that_is_renumbered_loses_no_other_mail(world):
    def meanwhile():
        world.server.expunge("INBOX", world.server_message("a").uid)
        world.mailbox.reset_uidvalidity("INBOX")

    sync_with(world, meanwhile, expect=None)
    world.sync(expect=None)
    assert (world.on_server("archive"), world.on_server("trash"), world.on_server()) == (["b"], ["c"], [*"defgh"])


def test_a_uid_that_a_restore_issues_again_in_the_open_inbox_is_not_moved(world):
    world.sync()
    backup = back_up_server(world.mailbox)
    world.deliver("old")
    world.sync()
    world.producer.mark(world.targets("old"), "read")
    world.producer.file_as(world.targets("old"), "junk")

    def meanwhile():
        restore_server(world.mailbox, backup)
        world.deliver("new")

    sync_with(world, meanwhile, expect=None)
    assert "new" in world.on_server() and world.on_server("junk") == []


def test_one_connection_will_do(world):
    sync_with(world, lambda: world.relay.answer("^LOGIN", b"NO [UNAVAILABLE] Maximum number of connections exceeded"))
    assert sent(world, "LOGIN") == 2
    assert (world.on_server("archive"), world.on_server("trash")) == (["a", "b"], ["c"])
