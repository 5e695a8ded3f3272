"""Roles belong to the person's own namespace. A shared or public folder gets one only by a setting."""

import pytest

from store.actions.folders import NoSuchFolder
from store.actions.layout import Layout
from store.mail.compose.letter import Letter
from tests.support.messages import make_message

both_namespaces = pytest.mark.parametrize("kind", ["real-cyrus", "real-cyrus-modern"])


def publish(world, *names):
    """Returns a function that lists the subjects in all of these public folders."""
    wires = [world.mailbox.backend.publish(name) for name in names]
    return lambda: [subject for wire in wires for subject in world.server.verbatim().subjects(wire)]


def roles(world):
    return {folder.role: folder.path for folder in world.reader.folders().shown() if folder.role}


def write_and_send(world):
    world.drafts.create(None, Letter(sender=world.mailbox.user, subject="draft", body="private"))
    world.drafts.send_letter(None, Letter(sender=world.mailbox.user, to="bo@example.org", subject="sent"))


@both_namespaces
def test_private_mail_is_filed_in_private_folders_beside_public_ones_of_the_same_names(make_world, kind):
    world = make_world(kind, smtp=True)
    in_public = publish(world, "Drafts", "Archive", "Trash", "Sent")
    world.deliver("one", "two")
    world.sync()
    world.producer.move(world.targets("one"), "Archive")
    world.producer.file_as(world.targets("two"), "trash")
    write_and_send(world)
    world.sync()

    assert in_public() == []
    filed = [world.on_server(role) for role in ("archive", "trash", "drafts", "sent")]
    assert filed == [["one"], ["two"], ["draft"], ["sent"]]
    assert roles(world) == world.roles
    assert world.folder("Shared Folders/Drafts").role is None


@both_namespaces
def test_a_public_folder_does_not_stand_in_for_a_missing_one(make_world, kind):
    world = make_world(kind, smtp=True)
    for folder in ("Drafts", "Archive", "Sent", "Trash"):
        world.server.delete(folder)
    in_public = publish(world, "Drafts", "Archive", "Sent", "Papierkorb")
    world.new_mailbox().backend.share("Trash", world.mailbox.backend)
    world.deliver("one")
    world.sync()
    assert roles(world) == {"inbox": "INBOX", "junk": "Junk"}
    for name in ("Archive", "archive", "trash"):
        with pytest.raises(NoSuchFolder, match="shep folder create"):
            world.producer.move(world.targets("one"), name)

    world.folder_producer.create(None, "Archive")
    world.producer.file_as(world.targets("one"), "archive")
    write_and_send(world)
    world.sync()
    assert in_public() == []
    assert [world.on_server(role) for role in ("archive", "drafts", "sent")] == [["one"], ["draft"], ["sent"]]


@both_namespaces
def test_a_setting_can_give_a_public_folder_a_role(make_world, kind):
    world = make_world(kind, settings='roles = { archive = "Shared Folders/Archive" }')
    in_public = publish(world, "Archive")
    world.deliver("one")
    world.sync()
    world.producer.file_as(world.targets("one"), "archive")
    world.sync()
    assert (in_public(), world.on_server("archive")) == (["one"], [])


@both_namespaces
def test_a_private_folder_keeps_its_name_and_id_and_never_passes_them_to_a_public_one(make_world, kind):
    world = make_world(kind)
    world.server.create("Team")
    world.deliver("mine", folder="Team")
    world.sync()
    private = world.folder("Team").id
    publish(world, "Team")
    world.sync()
    assert (world.folder("Team").id, world.subjects("Team")) == (private, ["mine"])

    world.server.delete("Team")
    world.sync()
    assert world.folder("Shared Folders/Team").id != private
    with pytest.raises(NoSuchFolder):
        world.folder("Team")


def test_mail_for_a_folder_that_is_yet_to_be_made_does_not_go_to_a_public_namesake(make_world):
    world = make_world("real-cyrus")
    world.deliver("one")
    world.sync()
    world.folder_producer.create(None, "Team")
    world.producer.move(world.targets("one"), "Team")
    in_public = publish(world, "Team")
    world.relay.answer("^CREATE", b"NO [INUSE] Try again")
    world.sync(expect=None)
    world.sync()
    assert (in_public(), world.on_server("Team")) == ([], ["one"])


def test_a_store_that_gave_public_folders_their_roles_files_nothing_more_there(make_world, monkeypatch):
    world = make_world("real-cyrus", smtp=True)
    in_public = publish(world, "Drafts", "Archive", "Sent")
    world.server.verbatim().append("Archive", make_message("theirs"))
    world.deliver("mine", folder="archive")
    world.deliver("one")
    with monkeypatch.context() as format_1:
        format_1.setattr(Layout, "is_own", lambda self, wire: True)
        world.sync()
    world.store.db.run("UPDATE account SET namespaces = NULL")
    private = world.folder("Archive′").id
    assert world.subjects("archive") == ["theirs"]
    world.producer.file_as(world.targets("one"), "archive")
    write_and_send(world)

    report = world.sync(expect=1)
    assert in_public() == ["theirs"]
    assert [world.on_server(role) for role in ("inbox", "drafts", "sent")] == [["one"], ["draft"], ["sent"]]
    assert "Other users can read Shared Folders/Archive" in world.activity.rows()[0].error
    assert any("Shared Folders/Drafts was used as your drafts folder" in text for text in report.alerts)
    assert (world.folder("archive").id, roles(world)) == (private, world.roles)
    (path,) = (world.data_dir / "mail/work/Archive/cur").iterdir()
    assert b"mine" in path.read_bytes()


@pytest.fixture
def shared_world(make_world):
    """Dovecot, made to call Public/ a shared namespace and to advertise Public/Old as an archive."""
    world = make_world("dovecot")
    world.server.delete("Archive")
    world.server.create("Public/Old")
    world.mailbox.provider.rewrite(rb"\A\* NAMESPACE .*", b'* NAMESPACE (("" "/")) NIL (("Public/" "/"))')
    world.mailbox.provider.rewrite(rb'\A\* LIST \(.*\)(?= "/" "?Public/Old)', rb"* LIST (\\Archive)")
    world.sync()
    return world


def test_special_use_on_a_shared_folder_gives_it_no_role(shared_world):
    assert shared_world.folder("Public/Old").role is None


def test_a_refused_namespace_command_makes_no_shared_folder_private(shared_world):
    shared_world.relay.answer("^NAMESPACE", b"NO Not now")
    shared_world.sync()
    assert shared_world.folder("Public/Old").role is None


def test_a_folder_that_is_renamed_into_a_shared_namespace_loses_its_role(shared_world):
    world = shared_world
    world.folder_producer.rename(world.folder("trash").id, "Public/Trash")
    world.relay.answer(r"^LIST .*STATUS", b"NO [UNAVAILABLE] Later")  # Only the pull asks for statuses.
    world.sync(expect=75)
    assert (world.states(), world.folder("Public/Trash").role) == ([], None)
