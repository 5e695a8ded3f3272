"""A server that is restored from a backup issues the same UIDs again, under the same UIDVALIDITY."""

import pytest

from store.actions.flags import FLAGGED
from store.backends.imap import pull, uids
from store.owner.sync import deliver
from tests.support.backups import back_up_server, restore_server


@pytest.fixture(params=["dovecot", "bare"])
def world(request, make_world):
    world = make_world(request.param)
    world.deliver("one", "two")
    world.sync()
    return world


def reissue(world, folder="INBOX", new=("new",)):
    """Shep knows "old" under the UID that the server now has for the first of `new`."""
    backup = back_up_server(world.mailbox)
    world.deliver("old", folder=folder)
    world.sync()
    world.sync()
    uid = world.server_message("old", folder).uid
    restore_server(world.mailbox, backup)
    world.deliver(*new, folder=folder)
    assert all(world.server_message(subject, folder).uid == uid for subject in new[:1])


def test_mail_that_is_read_again_is_not_counted_as_new(world):
    reissue(world)
    assert ": 1 new, 2 downloaded again" in world.shep("sync").stdout


@pytest.mark.parametrize("new", [(), ("new",), ("new", "newer")])
@pytest.mark.parametrize("folder", ["INBOX", "Archive"])
def test_new_mail_shows_and_what_the_backup_lacks_is_kept_and_announced(world, folder, new):
    ids = {entry.subject: entry.id for entry in world.entries()}
    reissue(world, folder, new)
    assert "1 message vanished" in world.sync().alerts[0]
    assert world.search("is:gone") == ["old"]
    assert {subject: world.entry(subject).id for subject in ids} == ids
    world.assert_agrees()


def test_every_folder_gets_its_turn_to_be_checked(world, monkeypatch):
    monkeypatch.setattr(pull, "PROBED_FOLDERS", 2)
    world.deliver("sent", folder="Sent")
    world.deliver("junk", folder="Junk")
    reissue(world, "Archive")
    for _ in range(3):
        world.sync()
    assert world.subjects("archive") == ["new"]


@pytest.mark.parametrize("decision", ["purge", "move", "flag", "delete the folder"])
def test_a_row_never_hits_the_mail_that_took_over_its_uid(world, decision):
    world.server.create("Old")
    reissue(world, "Old")
    targets, folder = world.targets("old"), world.folder("Old")
    {
        "purge": lambda: world.producer.purge(targets),
        "move": lambda: world.producer.move(targets, "Junk"),
        "flag": lambda: world.producer.mark(targets, "flagged"),
        "delete the folder": lambda: world.folder_producer.delete(folder.id, world.reader.contents(folder)),
    }[decision]()
    world.sync(expect=None)
    assert FLAGGED not in world.server_message("new", "Old").flags
    world.assert_agrees()


def test_a_purge_identifies_its_own_message_whatever_the_anchors_say(world, monkeypatch):
    monkeypatch.setattr(uids, "ANCHORS", 0)
    backup = back_up_server(world.mailbox)
    world.deliver("same", message_id="same@example.org", body="Before.\n")
    world.sync()
    raw = world.server_message("same").raw.replace(b"Before.", b"After, and longer.")
    restore_server(world.mailbox, backup)
    world.server.append("INBOX", raw)
    world.producer.purge(world.targets("same"))
    world.sync()
    assert world.server_message("same").raw == raw


def test_a_move_that_the_restore_took_back_shows_where_the_server_has_it(world):
    backup = back_up_server(world.mailbox)
    world.producer.file_as(world.targets("one"), "archive")
    world.relay.drop_request("^LIST")  # So that no pull has confirmed the move.
    world.sync(expect=75)
    restore_server(world.mailbox, backup)
    world.sync()
    assert (world.subjects(), world.subjects("archive"), world.search("is:gone")) == (["one", "two"], [], [])


def test_a_move_into_a_restored_folder_hides_nothing_there(world):
    reissue(world, "Archive")
    world.producer.file_as(world.targets("one"), "archive")
    world.sync()
    assert (world.subjects("archive"), world.search("is:gone")) == (["new", "one"], ["old"])


def test_a_reissued_uid_is_found_below_anchors_that_have_all_left(world, monkeypatch):
    monkeypatch.setattr(uids, "ANCHORS", 1)
    backup = back_up_server(world.mailbox)
    world.deliver("old", "older")
    world.sync()
    restore_server(world.mailbox, backup)
    world.deliver("new", "deleted", "newest")
    world.server.expunge("INBOX", world.server_message("deleted").uid)
    world.sync()
    assert world.subjects() == ["new", "newest", "one", "two"]


@pytest.mark.parametrize("change", ["purge", "flag"])
def test_a_restore_to_the_very_state_of_the_last_pull_is_noticed(world, change):
    world.deliver("oldest", *(f"newer {number}" for number in range(12)), folder="Archive")
    world.sync()
    backup, targets = back_up_server(world.mailbox), world.targets("oldest")
    world.producer.purge(targets) if change == "purge" else world.producer.mark(targets, "flagged")
    assert deliver(world.store, "work").applied == 1  # It does not pull.
    restore_server(world.mailbox, backup)
    world.sync()
    assert FLAGGED not in world.entry("oldest").flags
    world.assert_agrees()
