"""How servers differ in naming, listing and renaming folders."""

import pytest

from store.actions.folders import NoSuchFolder
from store.errors import ShepError
from store.mail.compose.letter import Letter


@pytest.mark.parametrize("kind", ["courier", "real-courier", "real-cyrus"])
def test_a_folder_made_inside_the_inbox_keeps_answering_to_that_name(make_world, kind):
    world = make_world(kind, settings='roles = { snoozed = "INBOX/Sub" }\nexclude_folders = ["INBOX/*"]')
    world.deliver("one", "two")
    world.sync()
    world.folder_producer.create(None, "INBOX/Sub")
    world.producer.move(world.targets("one"), "INBOX/Sub")
    world.sync()
    world.producer.move(world.targets("two"), "INBOX/Sub")
    world.sync()

    assert world.on_server("Sub") == world.subjects("Sub") == world.subjects("INBOX/Sub") == ["one", "two"]
    assert (world.folder("Sub").role, world.folder("Sub").synced) == ("snoozed", True)
    for name in ("Sub", "INBOX/Sub"):
        with pytest.raises(ShepError, match="already a folder Sub"):
            world.folder_producer.create(None, name)


def test_elsewhere_a_folder_inside_the_inbox_is_another_folder(dovecot_world):
    dovecot_world.server.create("Sub")
    dovecot_world.sync()
    with pytest.raises(NoSuchFolder):
        dovecot_world.folder("INBOX/Sub")


@pytest.mark.parametrize("reply_lost", [False, True])
@pytest.mark.parametrize("kind", ["dovecot", "real-courier", "real-cyrus", "real-gluon"])
def test_subscriptions_follow_a_rename_and_end_with_a_delete(make_world, kind, reply_lost):
    world = make_world(kind)
    world.sync()
    before = {"INBOX", *world.server.subscriptions()}  # Courier adds INBOX to the first subscription.

    def subscribed_after(command):
        if reply_lost:
            world.relay.drop_reply(command)
            world.sync(expect=75)
        world.sync()
        return set(world.server.subscriptions()) - before

    for path in ("Old", "Old/Child", "Older"):
        world.folder_producer.create(None, path)
    assert subscribed_after("^CREATE") == {"Old", "Old/Child", "Older"}
    world.folder_producer.rename(world.folder("Old").id, "New")
    assert subscribed_after("^RENAME") == {"New", "New/Child", "Older"}
    world.folder_producer.delete(world.folder("New/Child").id, [])
    assert subscribed_after("^DELETE") == {"New", "Older"}


@pytest.fixture
def courier(make_world, request):
    """Work holds UIDs 2 and 3, which a rename turns into 1 and 2."""
    world = make_world(request.param)
    world.server.create("Work")
    world.deliver("dropped", "one", "two", folder="Work")
    world.deliver("three")
    world.server.expunge("Work", world.server_message("dropped", "Work").uid)
    world.sync()
    return world


@pytest.mark.parametrize("courier", ["real-courier"], indirect=True)
@pytest.mark.parametrize("renamer", ["shep", "phone"])
def test_on_courier_a_renamed_folder_keeps_its_id_its_mail_and_its_queued_rows(courier, renamer):
    world = courier
    folder, ids = world.folder("Work").id, {entry.subject: entry.id for entry in world.entries("Work")}
    if renamer == "shep":
        world.folder_producer.rename(folder, "Play")
    else:
        world.server.rename("Work", "Play")
    world.producer.mark(world.targets("one"), "flagged")
    world.producer.move(world.targets("three"), folder)
    world.sync()

    assert (world.folder("Play").id, world.on_server("Play"), world.states()) == (folder, ["one", "three", "two"], [])
    assert [message.subject for message in world.server.messages("Play") if "\\Flagged" in message.flags] == ["one"]
    assert {subject: world.entry(subject).id for subject in ids} == ids
    world.assert_agrees()


@pytest.mark.parametrize("courier", ["real-courier"], indirect=True)
def test_on_courier_a_new_folder_with_other_mail_is_no_rename(courier):
    world = courier
    folder = world.folder("Work").id
    world.server.create("Play")
    world.deliver("a", "b", "c", folder="Play")
    world.server.delete("Work")
    world.sync(expect=None)
    assert world.folder("Play").id != folder
    assert sorted(world.search("is:gone")) == ["one", "two"]


def test_on_proton_new_folders_go_under_folders_and_answer_to_their_short_names(make_world):
    world = make_world("proton")
    world.server.delete("Drafts")
    world.deliver("one")
    world.sync()
    with pytest.raises(NoSuchFolder, match="shep folder create Snoozed"):
        world.folder("snoozed")
    for path in ("Snoozed", "Work", "labels/Red"):
        world.folder_producer.create(None, path)
    world.folder_producer.rename(world.folder("Work").id, "Play")
    world.producer.move(world.targets("one"), "Play")
    world.drafts.create(None, Letter(sender=world.mailbox.user, subject="plan"))
    world.sync()

    assert (world.on_server("Folders/Play"), world.on_server("Folders/Drafts")) == (["one"], ["plan"])
    assert (world.folder("snoozed").path, world.folder("Labels/Red").role) == ("Folders/Snoozed", None)
    world.assert_agrees()


def test_mailutils_has_subfolders_although_its_inbox_has_no_delimiter(make_world):
    world = make_world("real-mailutils")
    world.sync()
    world.folder_producer.create(None, "Work/Old (2026) mail")
    world.sync()
    assert "Work/Old (2026) mail" in world.server.folders()
    world.deliver("one", folder="Work/Old (2026) mail")
    assert world.sync(dry_run=True).downloaded == 1


@pytest.mark.parametrize("kind", ["dovecot", "proton"])  # With NAMESPACE and without.
def test_an_inbox_without_a_delimiter_does_not_forbid_subfolders(make_world, kind):
    world = make_world(kind)
    world.mailbox.provider.rewrite(rb'"/" INBOX', b"NIL INBOX")
    world.sync()
    world.folder_producer.create(None, "Folders/Work")
    world.sync()
    assert "Folders/Work" in world.server.folders()


def test_an_empty_delimiter_means_none(dovecot_world):
    world = dovecot_world
    world.mailbox.provider.rewrite(rb'"/"', b'""')
    world.deliver("one")
    world.sync()
    world.assert_agrees()
    with pytest.raises(ShepError, match="no subfolders"):
        world.folder_producer.create(None, "A/B")


@pytest.mark.parametrize("status", [b"BAD Unknown argument", b"OK Done"])
def test_a_list_with_return_options_that_yields_nothing_is_asked_again_without(dovecot_world, status):
    world = dovecot_world
    world.relay.answer(r"^LIST .* RETURN", status, times=None)
    world.deliver("one")
    world.sync()
    world.assert_agrees()
    assert sum("RETURN" in line for line in world.relay.commands) == 1


def test_microsofts_folders_of_stubs_are_left_out_unless_named(make_world):
    world = make_world("microsoft")
    for folder in ("Calendar", "Calendar/Birthdays", "Contacts", "Tasks", "Kalender"):
        world.server.create(folder)
        world.deliver(f"in {folder}", folder=folder)
    world.sync()
    assert world.search("in") == ["in Kalender"]
    world.configure({"accounts.work.folders": ["*", "Tasks"]})
    world.sync()
    assert world.search("in") == ["in Kalender", "in Tasks"]


def test_elsewhere_such_names_are_folders_of_mail(dovecot_world):
    for folder in ("Calendar", "Contacts", "Tasks"):
        dovecot_world.server.create(folder)
    dovecot_world.deliver("one", folder="Tasks")
    dovecot_world.sync()
    assert dovecot_world.subjects("Tasks") == ["one"]
