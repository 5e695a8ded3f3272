"""Each provider's own habits, on its imitation."""

import time

import pytest

from store.accounts.settings import Secret
from store.actions.flags import DELETED, SEEN
from store.backends.imap import providers
from store.backends.imap.backend import ImapBackend
from store.errors import LoginRefused
from tests.support.messages import make_message
from tests.support.tiers import slow


def test_gmail_downloads_and_finds_a_message_once_and_undo_of_trash_restores_its_labels(make_world):
    world = make_world("gmail")
    world.server.create("Work")
    world.deliver("one")
    world.server.copy("INBOX", world.server_message("one").uid, "Work")
    world.sync()
    assert sum("BODY.PEEK[]" in line for line in world.relay.commands) == 1
    assert world.search("one") == ["one"]

    def labels():
        world.sync()
        world.assert_agrees()
        return {folder for folder in world.server.folders() if world.on_server(folder)}

    world.producer.file_as(world.targets("one", folder="inbox"), "trash")
    assert world.subjects("Work") == world.subjects("all") == []
    assert labels() == {"[Gmail]/Trash"}
    world.history.undo()
    assert labels() == {"INBOX", "Work", "[Gmail]/All Mail"}
    world.producer.file_as(world.targets("one"), "archive")
    assert labels() == {"Work", "[Gmail]/All Mail"}


def test_gmail_archives_while_all_mail_is_not_downloaded(make_world):
    world = make_world("gmail", settings='exclude_folders = ["all"]')
    world.deliver("one")
    world.sync()
    world.producer.file_as(world.targets("one"), "archive")
    world.sync()
    assert (world.on_server(), world.on_server("archive"), world.subjects("all")) == ([], ["one"], ["one"])
    world.history.undo()
    world.sync()
    assert (world.on_server(), world.subjects(), world.states()) == (["one"], ["one"], [])


def test_gmail_snoozes_mail_that_is_only_in_all_mail(make_world):
    world = make_world("gmail")
    world.server.create("Snoozed")
    world.deliver("one", folder="archive")
    world.sync()
    world.producer.snooze(world.targets("one"), time.time() + 3600)
    world.sync()
    assert world.on_server("Snoozed") == ["one"]
    world.history.undo()
    world.sync()
    assert (world.on_server("Snoozed"), world.on_server("archive")) == ([], ["one"])
    world.assert_agrees()


def test_gmails_bandwidth_refusal_is_no_wrong_password(make_world):
    world = make_world("gmail")
    world.mailbox.provider.over_bandwidth = True
    assert "bandwidth" in str(world.sync(expect=75).error)
    world.mailbox.provider.over_bandwidth = False
    world.sync()


def test_microsoft_tags_stay_on_this_device_and_can_be_removed_and_undone(make_world):
    world = make_world("microsoft")
    world.deliver("one")
    world.sync()
    world.producer.tag(world.targets("one"), ["todo", "later"], [])
    world.sync()
    assert (world.search("tag:todo"), world.states(), world.server_message("one").flags) == (["one"], ["kept"], set())
    world.producer.tag(world.targets("one"), [], ["todo"])
    world.producer.file_as(world.targets("one"), "archive")
    world.sync()
    assert world.entry("one").flags == "later"
    world.history.undo()
    world.history.undo()
    world.sync()
    assert world.entry("one").flags == "later todo"
    world.producer.purge(world.targets("one"))
    world.sync()
    assert world.states() == []


def test_microsofts_suggested_delay_holds_across_runs(make_world, monkeypatch):
    world = make_world("microsoft")
    world.deliver("one")
    world.sync()
    world.producer.mark(world.targets("one"), "read")
    world.mailbox.provider.throttle_ms = 300_000
    world.sync(expect=75)
    world.mailbox.provider.throttle_ms = None
    world.relay.commands.clear()
    world.reopen()
    world.sync(expect=75)
    assert set(world.relay.commands) <= {"LOGOUT"}  # The first sync does not wait for its goodbye to arrive.
    assert world.states() == ["waiting"]
    later = time.time() + 301
    monkeypatch.setattr(time, "time", lambda: later)
    world.sync()
    assert SEEN in world.server_message("one").flags


def test_a_message_that_microsoft_gives_no_body_for_is_fetched_later(make_world):
    world = make_world("microsoft")
    world.deliver("one", "two")
    world.mailbox.provider.empty_bodies = {1}
    world.sync(expect=75)
    assert (world.subjects(), world.search("is:partial")) == (["one", "two"], ["one"])
    world.mailbox.provider.empty_bodies = False
    world.sync()
    world.assert_agrees()


def test_yahoos_hidden_mail_is_not_gone_and_its_limits_and_wrong_pairs_do_no_harm(make_world, monkeypatch):
    world = make_world("yahoo")
    monkeypatch.setattr(providers, "YAHOO", providers.YAHOO._replace(window=8))
    world.mailbox.provider.window, world.mailbox.provider.message_limit = 8, 3
    world.mailbox.fill("INBOX", (make_message(f"m{number}") for number in range(10)))
    world.sync()
    assert len(world.subjects()) == 8
    world.deliver("new")
    world.sync()
    assert (len(world.subjects()), world.search("is:gone")) == (9, [])

    world.producer.file_as(world.targets("m5", "m6", "m7", "m8", "m9"), "archive")
    world.sync()
    assert world.subjects() == ["m0", "m1", "m2", "m3", "m4", "new"]
    world.producer.purge(world.targets("m5"))
    world.sync()
    assert world.on_server("archive") == ["m6", "m7", "m8", "m9"]


def test_on_proton_a_copy_turns_out_to_be_a_move(make_world):
    world = make_world("proton")
    world.deliver("one")
    world.sync()
    world.producer.copy(world.targets("one"), "Archive")
    world.sync()
    assert (world.subjects(), world.subjects("archive")) == ([], ["one"])


def test_cyrus_gets_crlf_and_its_top_uid_vanishes(make_world):
    world = make_world("cyrus")
    world.deliver("one")
    world.sync()
    world.producer.save(b"Subject: bare\n\nline ends\n", world.folder("inbox").id)
    world.sync()
    world.server.expunge("INBOX", world.server_message("bare").uid)
    world.sync()
    assert world.subjects() == ["one"]


@pytest.mark.parametrize("kind", ["cyrus", "stalwart", "real-cyrus"])
def test_vanished_is_asked_for_up_to_uidnext_and_needs_no_second_listing(make_world, kind):
    world = make_world(kind)
    world.deliver("one", "two", "three")
    world.sync()
    world.server.expunge("INBOX", world.server_message("three").uid)
    world.relay.commands.clear()
    world.sync()
    assert world.subjects() == ["one", "two"]
    assert all("VANISHED" in line for line in world.relay.commands if "(UID FLAGS)" in line)


@pytest.mark.parametrize(
    ("kind", "status"), [("microsoft", b"NO Server Unavailable. 15"), ("gmail", b"NO System Error (Failure)")]
)
def test_a_passing_refusal_is_neither_a_wrong_password_nor_a_failed_row(make_world, kind, status):
    world = make_world(kind)
    world.deliver("one")
    world.relay.answer("^LOGIN", status)
    world.sync(expect=75)
    world.sync()
    world.producer.file_as(world.targets("one"), "trash")
    world.relay.answer("^UID MOVE", status)
    world.sync(expect=None)
    assert world.states() == ["waiting"]
    world.sync()
    assert world.on_server("trash") == ["one"]


def test_a_microsoft_login_that_opens_no_mailbox_fails_the_check_and_names_the_causes(make_world):
    world = make_world("microsoft")
    account, secret = world.store.only(None).settings, Secret(world.mailbox.password, False)
    world.mailbox.provider.connected = False
    with pytest.raises(LoginRefused, match=r"own address.*scope.*turned on"):
        ImapBackend.check_login(account, secret)
    assert "scope" in str(world.sync(expect=75).error)
    world.mailbox.provider.connected = True
    ImapBackend.check_login(account, secret)
    world.sync()


def test_exchanges_bare_copyuid_line_is_a_receipt(make_world):
    world = make_world("microsoft")
    world.deliver("one", "two")
    world.sync()
    ids = [entry.id for entry in world.entries()]
    world.producer.file_as(world.targets("one", "two"), "archive")
    world.relay.commands.clear()
    world.sync()
    assert [entry.id for entry in world.entries("archive")] == ids
    assert not any("BODY.PEEK[]" in line for line in world.relay.commands)


@slow
def test_that_davmail_ignores_uid_expunge_is_learned_once_and_the_mail_left_marked(make_world):
    world = make_world("davmail")
    world.configure({"sync.timeout_seconds": 3})
    world.deliver("one", "two")
    world.sync()
    for subject in ("one", "two"):
        world.producer.purge(world.targets(subject))
        world.sync()
        world.reopen()
    assert (world.subjects(), world.states()) == ([], [])
    assert [message.flags for message in world.server.messages("INBOX")] == [{DELETED}, {DELETED}]
    assert sum(line.startswith("UID EXPUNGE") for line in world.relay.commands) == 1


@slow
def test_a_link_that_stalls_during_uid_expunge_does_not_end_expunging(dovecot_world):
    world = dovecot_world
    world.configure({"sync.timeout_seconds": 3})
    world.deliver("one", "two")
    world.sync()
    world.producer.purge(world.targets("one"))
    hold = world.relay.hold_reply("^UID EXPUNGE")
    world.sync(expect=75)
    hold.release()
    world.producer.purge(world.targets("two"))
    world.sync()
    assert world.server.messages("INBOX") == []
