"""Refusals park one row's effect, and nothing else."""

import sys

import pytest

from store.actions.flags import FLAGGED, SEEN
from store.errors import ShepError
from store.owner import drain
from store.owner.cancel import cancel
from tests.support.messages import make_message

TEN = [f"m{number}" for number in range(10)]


@pytest.fixture
def world(dovecot_world):
    dovecot_world.deliver("one", "two")
    dovecot_world.sync()
    return dovecot_world


@pytest.fixture
def partly_trashed(dovecot_world):
    world = dovecot_world
    world.deliver(*TEN)
    world.sync()
    world.group = world.producer.file_as(world.targets(*TEN), "trash").group
    world.relay.refuse_uids([world.server_message(subject).uid for subject in ("m2", "m7")], b"NO Under legal hold")
    world.sync(expect=1)
    world.relay.clear_rules()
    return world


def test_of_ten_trashed_the_two_refused_come_back_with_the_reason(partly_trashed):
    world = partly_trashed
    assert world.subjects() == world.on_server() == ["m2", "m7"]
    assert len(world.on_server("trash")) == 8
    assert [(row.subject, row.state, "legal hold" in row.error) for row in world.activity.rows()] == [
        ("m2", "failed", True),
        ("m7", "failed", True),
    ]
    assert world.search("is:failed") == ["m7", "m2"]


def test_a_refused_move_can_be_retried_or_kept(partly_trashed):
    world = partly_trashed
    retried, kept = (f"q{row.id}" for row in world.activity.rows())
    world.recovery.retry([retried])
    world.recovery.keep([kept])
    world.sync()
    assert (world.subjects(), world.on_server(), world.states()) == ([], ["m7"], ["kept"])

    world.producer.move(world.targets("m7"), "Archive")
    world.sync()
    assert (world.on_server(), world.on_server("archive"), world.states()) == ([], ["m7"], [])


def test_undo_restores_only_the_eight_and_the_failed_cannot_be_retried(partly_trashed):
    world = partly_trashed
    assert world.history.undo().count == 8
    world.sync()
    assert world.on_server() == TEN
    with pytest.raises(ShepError, match="undone"):
        world.recovery.retry([f"g{world.group}"])
    assert world.history.redo().count == 8


def test_one_message_that_spoils_a_whole_command_parks_alone(dovecot_world):
    world = dovecot_world
    world.deliver(*TEN)
    world.sync()
    world.producer.file_as(world.targets(*TEN), "trash")
    world.relay.answer(r"^UID MOVE 1\b(:\d+)? ", b"NO Corrupt message", times=99)
    world.sync(expect=1)
    assert world.on_server() == ["m0"]


def test_an_old_failed_mark_leaves_a_later_flag_and_move_alone(world):
    world.producer.mark(world.targets("one"), "read")
    world.producer.mark(world.targets("one"), "flagged")
    world.producer.file_as(world.targets("one"), "archive")
    world.relay.answer(r"UID STORE .*Seen", b"NO Not today")
    world.sync(expect=1)
    assert world.server_message("one", "archive").flags == {FLAGGED}
    assert (world.entry("one").flags, world.states()) == (FLAGGED, ["failed"])


def test_a_move_after_a_failed_move_still_happens(world):
    world.producer.move(world.targets("one"), "Junk")
    world.producer.move(world.targets("one"), "Archive")
    world.mailbox.set_rights("Junk", "lr")
    world.sync(expect=1)
    assert world.on_server("archive") == world.subjects("archive") == ["one"]


@pytest.mark.parametrize("synced_between", [False, True])
def test_a_purge_behind_a_refused_copy_does_not_run(world, synced_between):
    world.mailbox.set_rights("Archive", "lr")
    world.producer.copy(world.targets("one"), "Archive")
    if synced_between:
        world.sync(expect=1)
    world.producer.purge(world.targets("one", folder="inbox"))
    world.sync(expect=1)
    assert world.states() == ["failed", "failed"]
    assert "one" in world.on_server()
    assert "one" in world.subjects()


def test_a_purge_behind_a_cancelled_copy_does_not_run(world):
    copy = world.producer.copy(world.targets("one"), "Archive")
    world.producer.purge(world.targets("one", folder="inbox"))
    cancel(world.store, [f"q{copy.row}"])
    world.sync()
    assert "one" in world.on_server()


def test_a_flag_that_the_server_silently_ignores_is_parked(world):
    world.mailbox.set_rights("INBOX", "lr")
    world.producer.mark(world.targets("one"), "read")
    world.sync(expect=1)
    assert SEEN not in world.entry("one").flags


def test_a_move_that_may_copy_but_not_delete_is_not_copied_again_on_retry(make_world):
    world = make_world("bare")
    world.deliver("one")
    world.sync()
    world.mailbox.set_rights("INBOX", "lrs")
    staged = world.producer.file_as(world.targets("one"), "archive")
    assert "could not leave INBOX" in world.sync(expect=1).parked[0]
    world.mailbox.set_rights("INBOX", None)
    world.recovery.retry([f"q{staged.row}"])
    world.sync()
    assert (world.on_server(), world.on_server("archive")) == ([], ["one"])


def test_a_quota_refusal_keeps_the_message_for_a_retry(world):
    world.mailbox.set_quota(1000)
    staged = world.producer.save(make_message("big", body="word " * 2000), world.folder("inbox").id)
    assert "OVERQUOTA" in world.sync(expect=1).parked[0]
    world.mailbox.set_quota(None)
    world.recovery.retry([f"q{staged.row}"])
    world.sync()
    assert "big" in world.on_server()


def test_a_passing_refusal_waits_and_blocks_nothing_else(world):
    world.producer.file_as(world.targets("one"), "archive")
    world.producer.mark(world.targets("two"), "read")
    world.deliver("three")
    world.relay.answer("^UID MOVE", b"NO [INUSE] Mailbox is busy")
    world.sync(expect=75)
    assert (world.states(), world.subjects()) == (["waiting"], ["three", "two"])
    world.sync()
    assert world.on_server("archive") == ["one"]


def test_a_folder_that_cannot_be_read_blocks_no_other(world):
    world.deliver("hidden", folder="Archive")
    world.deliver("shown", folder="Sent")
    world.relay.answer('^EXAMINE "Archive"', b"NO Broken", times=9)
    assert "Archive could not be read" in str(world.sync(expect=1).left_out)
    assert world.subjects("sent") == ["shown"]


def test_a_move_into_a_folder_that_could_not_be_created_is_parked(world):
    world.folder_producer.create(None, "New")
    world.producer.move(world.targets("one"), "New")
    world.relay.answer("^CREATE", b"NO Too many folders")
    world.sync(expect=1)
    assert "could not be created" in world.activity.rows()[1].error
    assert world.subjects() == ["one", "two"]


def test_a_folder_with_mail_that_was_not_reviewed_is_not_deleted(world):
    world.server.create("Old")
    world.deliver("reviewed", folder="Old")
    world.sync()
    folder = world.folder("Old")
    world.folder_producer.delete(folder.id, world.reader.contents(folder))
    assert world.search("reviewed") == []
    world.deliver("late", folder="Old")
    assert "not reviewed" in world.sync(expect=1).parked[0]
    assert world.on_server("Old") == world.subjects("Old") == ["late", "reviewed"]


def test_rows_on_a_message_that_another_device_moved(world):
    world.deliver("three", "four")
    world.sync()
    world.producer.mark(world.targets("one"), "flagged")
    world.producer.move(world.targets("two"), "Archive")
    world.producer.move(world.targets("three"), "Sent")
    world.producer.purge(world.targets("four"))
    for message in world.server.messages("INBOX"):
        world.server.move("INBOX", message.uid, "Archive")
    world.sync(expect=1)

    assert FLAGGED in world.server_message("one", "archive").flags
    assert world.on_server("archive") == ["four", "one", "three", "two"]
    assert [(row.subject, row.state) for row in world.activity.rows()] == [("three", "failed"), ("four", "failed")]


def test_a_folders_name_does_not_make_its_refusal_look_passing(world):
    world.folder_producer.create(None, "Temporary")
    world.producer.move(world.targets("one"), "Temporary")
    world.relay.answer("^CREATE", b"NO Cannot create Temporary (0.001 secs)")
    world.sync(expect=1)
    assert world.states() == ["failed", "failed"]


def test_a_broken_folder_that_hides_a_lost_reply_does_not_stop_the_account(world):
    world.producer.copy(world.targets("one"), "Archive")
    world.relay.drop_reply("^UID COPY")
    world.sync(expect=75)
    world.deliver("three")
    world.relay.answer('^EXAMINE "Archive"', b"NO [SERVERBUG] Internal error occurred", times=99)
    world.sync(expect=1)
    assert (world.states(), "three" in world.subjects()) == (["needs-review"], True)


def test_rows_are_not_stuck_on_mail_that_has_left_a_folder_that_is_not_synced(world):
    world.deliver("three")
    world.configure({"accounts.work.exclude_folders": ["junk"]})
    world.sync()
    world.producer.copy(world.targets("one", "two"), "Junk")
    world.producer.move(world.targets("three"), "Junk")
    world.sync()
    for message in world.server.messages("Junk"):
        world.server.expunge("Junk", message.uid)
    world.producer.mark(world.targets("one"), "read")
    world.producer.move(world.targets("two", folder="inbox"), "Junk")
    world.producer.purge(world.targets("three"))
    world.sync()
    assert (world.states(), world.subjects("junk"), world.on_server("junk")) == ([], ["two"], ["two"])


def test_a_row_found_stale_during_a_pull_gets_a_whole_pull_of_its_own(world):
    world.deliver("new")

    def meanwhile(account, stage, done, total):
        if stage == "download" and "one" in world.on_server():
            world.server.move("INBOX", world.server_message("one").uid, "Archive")
            world.producer.mark(world.targets("one"), "flagged")

    world.sync(progress=meanwhile)
    assert FLAGGED in world.server_message("one", "archive").flags


def test_recovery_that_is_cut_short_after_a_uidvalidity_reset_deletes_no_other_message(make_world, monkeypatch):
    world = make_world("bare")
    world.deliver("zero", "one", "two")
    world.server.expunge("INBOX", world.server_message("zero").uid)
    world.sync()
    world.producer.file_as(world.targets("one"), "archive")
    world.relay.drop_reply("^UID COPY")
    world.sync(expect=75)
    uid = world.server_message("one").uid
    world.mailbox.reset_uidvalidity("INBOX")
    assert world.server_message("two").uid == uid
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(drain, "_settle", lambda *_: sys.exit())
        world.sync()
    world.sync()
    assert (world.on_server(), world.on_server("archive")) == (["two"], ["one"])


@pytest.mark.parametrize("kind", ["virtual", "alias"])
@pytest.mark.parametrize("decision", ["move into it", "move out of it", "undo a copy"])
def test_a_folder_that_only_shows_anothers_mail_is_no_second_copy(dovecot_world, monkeypatch, kind, decision):
    world, honest = dovecot_world, dovecot_world.mailbox.provider.misbehave
    world.server.create("Mirror")
    world.deliver("one")
    world.sync()
    world.producer.copy(world.targets("one"), "Archive")
    world.sync()
    world.server.expunge("INBOX", world.server_message("one").uid)

    def mirroring(link, command):
        reply = honest(link, command._replace(text=command.text.replace(b'"Mirror"', b'"Archive"')))
        if kind == "alias":
            return reply.without(rb"\* STATUS Mirror")
        reply = reply.without(rb"\* STATUS Mirror").sub(rb"\(.*\)( \S+ Mirror)", rb"(\\All)\1")
        return reply.sub(rb"UIDVALIDITY \d+", b"UIDVALIDITY 7") if b'"Mirror"' in command.text else reply

    monkeypatch.setattr(world.mailbox.provider, "misbehave", mirroring)
    world.sync()
    assert world.subjects("Mirror") == ["one"]
    if decision == "undo a copy":
        world.history.undo()
    else:
        source, target = ("Archive", "Mirror") if decision == "move into it" else ("Mirror", "Archive")
        world.producer.move(world.targets("one", folder=source), target)
    world.sync(expect=None)
    assert world.on_server("archive") == ["one"]
