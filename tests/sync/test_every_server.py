"""The same scenarios on real servers and on imitations of providers."""

import pytest

from store.actions.flags import FLAGGED, SEEN
from store.mail.compose.letter import Letter
from tests.support.messages import make_message
from tests.support.providers import PROVIDERS, REAL_SERVERS

# Mailutils rewrites a message's headers as its flags and folder change, so its bytes never agree with ours.
SERVERS = [kind for kind in (*PROVIDERS, *REAL_SERVERS) if kind != "real-mailutils"]


@pytest.fixture(params=SERVERS)
def world(request, make_world):
    world = make_world(request.param)
    world.home = "Folders/" if request.param == "proton" else ""  # Where new folders go.
    if request.param == "davmail":
        world.configure({"sync.timeout_seconds": 3})
    world.deliver("one", "two", "three", "four")
    world.sync()
    yield world
    assert not [line for line in world.relay.commands if line.split()[0].upper() in ("EXPUNGE", "CLOSE")]


def test_staged_changes_reach_the_server_keep_their_ids_and_can_be_undone(world):
    ids = {entry.subject: entry.id for entry in world.entries()}
    world.producer.mark(world.targets("one", "two"), "read")
    world.producer.file_as(world.targets("two", "three"), "archive")
    world.producer.file_as(world.targets("four"), "trash")
    world.sync()

    assert world.states() == []
    assert world.on_server() == ["one"]
    assert {"two", "three"} <= set(world.on_server("archive"))
    assert world.on_server("trash") == ["four"]
    assert SEEN in world.server_message("two", "archive").flags
    assert {subject: world.entry(subject).id for subject in ids} == ids
    world.assert_agrees()

    for _ in range(3):
        assert world.history.undo().skipped == {}
    world.sync()
    world.sync()
    assert world.on_server() == ["four", "one", "three", "two"]
    assert SEEN not in world.server_message("two").flags
    assert {entry.subject: entry.id for entry in world.entries()} == ids
    world.assert_agrees()


def test_another_clients_changes_arrive(world):
    moved = world.entry("two").id
    world.server.create("Projects")
    world.server.store("INBOX", world.server_message("one").uid, "+FLAGS", [FLAGGED])
    world.server.move("INBOX", world.server_message("two").uid, "Projects")
    world.server.move("INBOX", world.server_message("four").uid, world.roles["trash"])
    world.server.expunge(world.roles["trash"], world.server_message("four", "trash").uid)
    world.deliver("five")
    world.sync()

    assert world.subjects() == ["five", "one", "three"]
    assert [entry.id for entry in world.entries("Projects")] == [moved]
    assert world.search("is:flagged") == ["one"]
    assert world.search("is:gone") == ["four"]
    world.assert_agrees()


def test_a_purge_spares_what_another_client_marked_deleted(world):
    world.server.store("INBOX", world.server_message("one").uid, "+FLAGS", ["\\Deleted"])
    world.producer.purge(world.targets("two"))
    world.sync()

    assert "one" in [message.subject for message in world.server.messages("INBOX")]
    assert all("two" not in world.server.subjects(folder) for folder in world.server.folders())
    assert "two" not in world.search("is:gone")
    world.assert_agrees()


def test_folders_are_created_filled_renamed_and_deleted(world):
    world.folder_producer.create(None, "Été & co")
    world.producer.move(world.targets("one", "two"), "été & co")
    world.folder_producer.rename(world.folder("Été & co").id, "Work [2027]")
    world.producer.save(make_message("saved"), world.folder("Work [2027]").id)
    ids = {entry.id for entry in world.entries("Work [2027]")}
    world.sync()

    assert world.on_server(f"{world.home}Work [2027]") == ["one", "saved", "two"]
    assert ids < {entry.id for entry in world.entries("Work [2027]")}
    world.assert_agrees()

    folder = world.folder("Work [2027]")
    world.folder_producer.delete(folder.id, world.reader.contents(folder))
    world.sync()
    assert f"{world.home}Work [2027]" not in world.server.folders()
    world.assert_agrees()


def test_a_draft_is_one_copy_that_keeps_its_id(world):
    draft = world.drafts.create(None, Letter(sender=world.mailbox.user, subject="plan", body="first"))
    world.sync()
    first = world.entry("plan").id
    world.drafts.save(draft.id, draft.revision, Letter(sender=world.mailbox.user, subject="plan", body="second"))
    world.sync()

    assert world.on_server("drafts") == ["plan"]
    assert [entry.id for entry in world.entries("drafts")] == [first]
    assert b"second" in world.reader.raw(first)
    world.drafts.discard(draft.id)
    world.sync()
    assert world.on_server("drafts") == world.subjects("drafts") == []
