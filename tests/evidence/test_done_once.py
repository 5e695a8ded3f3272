"""What another device, or the store that this one is a backup of, has done is not done again."""

import time

import pytest

from store.backends.imap import copies
from store.disk import messages
from store.errors import ShepError
from store.mail.compose.letter import Letter
from store.owner.cancel import cancel
from store.owner.sync import sync
from store.producer.producer import Target
from store.producer.staging import Options
from tests.support.backups import back_up_home, restore_home
from tests.support.messages import make_message


def everywhere(server, subject):
    return [folder for folder in server.folders() for each in server.subjects(folder) if each == subject]


def second(world):
    other = world.second_install()
    other.sync()
    return other


def letter(world, body="Hi"):
    return Letter(sender=world.mailbox.user, to="bo@example.org", subject="hello", body=body)


class TestAMoveToAnotherAccount:
    def test_it_is_redone_whole_or_not_at_all(self, world, home):
        moved = world.producer.move(world.targets("one"), home.archive)
        world.history.undo()
        world.producer.file_as(world.targets("one"), "archive")
        assert world.history.redo(moved.group).count == 0
        world.sync()
        assert (everywhere(world.server, "one"), everywhere(home.server, "one")) == (["Archive"], [])

    def test_it_is_not_redone_as_a_copy_when_a_newer_move_overrode_its_undo(self, world, home):
        held = world.producer.move(world.targets("one"), home.archive, Options(hold=True))
        world.producer.file_as(world.targets("one"), "archive")
        world.history.undo(held.group)
        assert world.history.redo(held.group).count == 0

    def test_it_is_retried_whole_or_not_at_all(self, world, home):
        moved = world.producer.move(world.targets("one"), home.archive)
        home.relay.answer("^APPEND", b"NO Full")
        world.sync()
        world.producer.file_as(world.targets("one"), "archive")
        with pytest.raises(ShepError, match="newer action"):
            world.recovery.retry([f"g{moved.group}"])

    def test_approving_it_after_half_of_another_move_makes_no_second_copy(self, world, home):
        held = world.producer.move(world.targets("one"), home.archive, Options(hold=True))
        world.producer.move(world.targets("one"), world.folder("Trash", "home").id)
        sync(world.store, "home")
        world.recovery.approve([f"g{held.group}"])
        for _ in range(2):
            world.sync(expect=None)
        assert (everywhere(world.server, "one"), everywhere(home.server, "one")) == ([], ["Trash"])

    def test_into_a_folder_that_has_just_lost_the_message_it_is_that_message_again(self, world, home):
        for folder in ("Archive", "Trash"):
            home.server.append(folder, world.server_message("one").raw)
        world.sync()
        home.server.expunge("Archive", 1)
        (source,) = [entry for entry in world.entries("inbox", "work") if entry.subject == "one"]
        (known,) = world.entries("Trash", "home")
        world.producer.move([Target(source.id)], home.archive)
        world.sync()
        assert [entry.id for entry in world.entries("Archive", "home")] == [known.id]
        world.history.undo()
        world.sync()
        assert (everywhere(world.server, "one"), everywhere(home.server, "one")) == (["INBOX"], ["Trash"])

    def test_cancelling_either_half_cancels_both(self, world, home):
        world.producer.move(world.targets("one"), home.archive)
        cancel(world.store, [f"q{world.activity.rows()[1].id}"])
        assert world.states() == []

    @pytest.mark.parametrize("by_hand", ["queued", "synced", "on the phone"])
    def test_holding_it_making_it_and_approving_it_gives_one_copy(self, world, home, by_hand):
        held = world.producer.move(world.targets("one"), home.archive, Options(hold=True))
        if by_hand == "on the phone":
            home.server.append("Archive", world.server_message("one").raw)
            world.server.expunge("INBOX", 1)
        else:
            world.producer.move(world.targets("one"), home.archive)
        if by_hand != "queued":
            world.sync()
        world.recovery.approve([f"g{held.group}"])
        world.sync()
        assert (everywhere(world.server, "one"), everywhere(home.server, "one")) == ([], ["Archive"])
        assert (world.states(), world.search("one"), world.search("is:gone")) == ([], ["one"], [])

    @pytest.mark.parametrize("folder", ["Archive", "Sent"])
    def test_making_it_on_two_devices_gives_one_copy(self, world, home, folder):
        other = second(world)
        world.producer.move(world.targets("one"), home.archive)
        other.producer.move(other.targets("one"), other.folder(folder, "home").id)
        world.sync()
        other.sync()
        assert (everywhere(world.server, "one"), everywhere(home.server, "one")) == ([], ["Archive"])
        assert (other.states(), other.search("is:gone")) == ([], [])

    def test_nothing_is_uploaded_once_another_device_has_filed_the_source(self, world, home):
        world.producer.move(world.targets("one"), home.archive)
        world.server.move("INBOX", 1, "Junk")
        world.sync(expect=None)
        assert (everywhere(home.server, "one"), world.states()) == ([], ["failed", "failed"])

    def test_a_source_that_has_left_its_server_is_uploaded_when_a_person_says_so(self, world, home):
        moved = world.producer.move(world.targets("one"), home.archive)
        world.server.expunge("INBOX", 1)
        world.sync(expect=None)
        assert everywhere(home.server, "one") == []
        world.recovery.resolve([f"g{moved.group}"], done=False)
        world.sync()
        assert (everywhere(home.server, "one"), world.states()) == (["Archive"], [])

    def test_it_follows_an_earlier_move_within_its_account(self, world, home):
        world.producer.file_as(world.targets("one"), "junk")
        world.producer.move(world.targets("one"), home.archive)
        world.sync(account="home")
        world.sync()
        assert (everywhere(world.server, "one"), everywhere(home.server, "one")) == ([], ["Archive"])

    def test_twins_that_move_together_stay_two(self, world, home):
        world.server.append("INBOX", world.server_message("one").raw)
        world.sync()
        world.producer.move(world.reader.scope("subject:one"), home.archive)
        world.sync()
        assert (everywhere(world.server, "one"), home.server.subjects("Archive")) == ([], ["one", "one"])

    def test_undo_leaves_the_copy_that_was_there_before(self, world, home):
        targets = world.targets("one")
        home.server.append("Archive", world.server_message("one").raw)
        world.sync()
        world.producer.move(targets, home.archive)
        world.sync()
        assert (everywhere(world.server, "one"), everywhere(home.server, "one")) == ([], ["Archive"])
        world.history.undo()
        world.sync()
        assert (everywhere(world.server, "one"), everywhere(home.server, "one")) == (["INBOX"], ["Archive"])


@pytest.mark.parametrize("verb", ["copy", "move"])
def test_a_folder_that_another_device_has_just_copied_it_to_gets_no_second_one(world, verb):
    getattr(world.producer, verb)(world.targets("one"), "Archive")
    world.server.copy("INBOX", 1, "Archive")
    world.sync()
    assert (world.on_server("archive"), "one" in world.on_server()) == (["one"], verb == "copy")
    world.assert_agrees()


@pytest.mark.parametrize("server", ["pymap", "dovecot", "real-gluon", "real-courier"])
@pytest.mark.parametrize("search", [False, True])
def test_restore_on_two_devices_gives_one_copy(make_world, monkeypatch, server, search):
    monkeypatch.setattr(copies, "_SEARCH_FROM", 0 if search else 500)
    world = make_world(server)
    world.deliver("one", "two")
    world.server.append("INBOX", b"From: a@example.org\r\nDate: 1 Jan 2026 10:00 +0000\r\nSubject: no id\r\n\r\nHi\r\n")
    world.sync()
    other = second(world)
    for message in world.server.messages("INBOX"):
        world.server.expunge("INBOX", message.uid)
    for install in (world, other):
        install.sync()
    for install in (world, other):
        install.producer.restore(install.reader.scope("is:gone"))
    for install in (world, other):
        install.sync()
        assert (install.search("is:gone"), install.states()) == ([], [])
    assert world.on_server() == other.subjects() == ["no id", "one", "two"]


def test_restore_finds_the_message_in_an_excluded_folder(world):
    world.configure({"accounts.work.exclude_folders": ["Old*"]})
    raw = world.server_message("one").raw
    world.server.expunge("INBOX", 1)
    world.sync()
    world.server.create("Old")
    world.server.append("Old", raw)
    world.producer.restore(world.targets("one"))
    world.sync()
    assert (everywhere(world.server, "one"), world.subjects("Old")) == (["Old"], ["one"])


class TestADraftOnTwoDevices:
    @pytest.fixture(autouse=True)
    def draft(self, world):
        self.draft = world.drafts.create(None, letter(world, "old text"))
        world.sync()
        self.other = second(world)
        self.theirs = self.other.drafts.open_message(self.other.entry("hello").id)

    @pytest.mark.parametrize("later", [False, True])
    def test_it_is_not_sent_here_once_it_was_changed_and_sent_there(self, world, pass_time, later):
        self.other.drafts.save(self.theirs.id, self.theirs.revision, letter(world, "new text"))
        self.other.drafts.send(self.theirs.id, None)
        self.other.sync()
        options = Options(typed_time="in 1h") if later else Options()
        world.drafts.send(self.draft.id, None, time.time() + 3600 if later else None, options)
        assert "draft is no longer on the server" in world.sync(expect=1).parked[0]
        pass_time(3601)
        world.sync()
        assert [b"new text" in raw for _, _, raw in world.smtp.delivered] == [True]

    @pytest.mark.parametrize("pulled", [False, True])
    def test_it_is_not_sent_here_while_its_sender_has_yet_to_clear_it_away(self, world, pulled):
        self.other.drafts.send(self.theirs.id, None)
        world.relay.drop_request("^UID STORE")
        self.other.sync(expect=75)
        if pulled:
            world.sync()
            with pytest.raises(ShepError, match="sent this draft already"):
                world.drafts.send(self.draft.id, None)
        else:
            world.drafts.send(self.draft.id, None)
            assert "Sent has this message already" in world.sync(expect=1).parked[0]
        assert len(world.smtp.delivered) == 1

    def test_a_change_here_to_what_was_sent_there_is_kept_and_told(self, world):
        self.other.drafts.send(self.theirs.id, None)
        self.other.sync()
        world.drafts.save(self.draft.id, self.draft.revision, letter(world, "newer text"))
        assert "another device changed, sent or deleted it" in world.sync().alerts[0]
        assert b"newer text" in world.server_message("hello", "drafts").raw

    def test_scheduling_it_here_keeps_it_from_being_sent_there(self, world, pass_time):
        world.drafts.send(self.draft.id, None, time.time() + 3600, Options(typed_time="in 1h"))
        world.sync()
        self.other.drafts.send(self.theirs.id, None)
        self.other.sync(expect=1)
        assert world.smtp.delivered == []
        pass_time(3601)
        world.sync()
        assert len(world.smtp.delivered) == 1


class TestAHomeFolderCopiedBack:
    def run_twice(self, world, meanwhile=lambda: None, expect=0):
        backup = back_up_home(world)
        world.sync()
        meanwhile()
        restore_home(world, backup)
        return world.sync(expect=expect)

    @pytest.mark.parametrize("filed", ["Sent", "Archive"])
    def test_a_send_is_not_repeated(self, world, filed):
        staged = world.drafts.send_letter(None, letter(world))
        report = self.run_twice(world, lambda: filed == "Sent" or world.server.move("Sent", 1, filed), expect=1)
        assert f"{filed} has this message already" in report.parked[0]
        world.recovery.resolve([f"q{staged.row}"], done=True)
        world.sync()
        assert (len(world.smtp.delivered), everywhere(world.server, "hello"), world.states()) == (1, [filed], [])

    def test_a_send_for_later_is_not_repeated_after_a_pull_has_brought_its_copy(self, world, pass_time):
        world.drafts.send_letter(None, letter(world), at=time.time() + 3600)
        backup = back_up_home(world)
        pass_time(3601)
        world.sync()
        restore_home(world, backup)
        pass_time(-3601)
        world.sync()
        pass_time(3601)
        world.sync(expect=1)
        assert len(world.smtp.delivered) == 1

    def test_a_person_can_still_send_it_again(self, world):
        staged = world.drafts.send_letter(None, letter(world))
        self.run_twice(world, expect=1)
        world.recovery.resolve([f"q{staged.row}"], done=False)
        world.sync()
        assert len(world.smtp.delivered) == 2

    @pytest.mark.parametrize("decision", ["save", "draft", "copy", "copy to another account"])
    def test_an_upload_or_copy_is_not_repeated(self, world, home, decision):
        {
            "save": lambda: world.producer.save(make_message("hello"), world.folder("Archive", "work").id),
            "draft": lambda: world.drafts.create("work", letter(world)),
            "copy": lambda: world.producer.copy(world.targets("one"), "Archive"),
            "copy to another account": lambda: world.producer.copy(world.targets("one"), home.archive),
        }[decision]()
        self.run_twice(world)
        assert len(world.on_server("archive") + world.on_server("drafts") + home.server.subjects("Archive")) == 1
        assert world.states() == []
        world.assert_agrees()

    def test_a_drafts_save_that_a_pull_has_brought_back_stays_one_message(self, world, pass_time):
        draft = world.drafts.create(None, letter(world))
        world.sync()
        world.drafts.save(draft.id, draft.revision, letter(world, "more"), typing=True)
        backup = back_up_home(world)
        pass_time(60)
        world.sync()
        restore_home(world, backup)
        pass_time(-60)
        world.sync()
        pass_time(60)
        assert world.sync().alerts == []
        assert (world.on_server("drafts"), world.subjects("drafts"), world.states()) == (["hello"], ["hello"], [])

    def test_an_upload_that_was_filed_elsewhere_since_needs_review(self, world):
        world.producer.save(make_message("hello"), world.folder("Archive").id)
        self.run_twice(world, lambda: world.server.move("Archive", 1, "Junk"), expect=1)
        assert (everywhere(world.server, "hello"), world.states()) == (["Junk"], ["needs-review"])


@pytest.mark.parametrize("synced_between", [False, True])
def test_a_deliberate_resend_or_second_save_goes_through(world, synced_between):
    raw = make_message("hello", sender=world.mailbox.user, to=world.mailbox.user)
    world.smtp.on_data = lambda: world.server.append("INBOX", b"Received: by us\r\n" + raw)
    for _ in range(2):
        world.drafts.send_bytes(raw)
        world.producer.save(make_message("saved", message_id="saved@example.org"), world.folder("Archive").id)
        if synced_between:
            world.sync()
    world.sync()
    assert (len(world.smtp.delivered), world.on_server("sent")) == (2, ["hello", "hello"])
    assert world.on_server("archive") == ["saved", "saved"]


def test_without_imap_only_a_send_of_moments_ago_leaves(world, pass_time):
    world.relay.down = True
    world.drafts.send_letter(None, letter(world))
    world.sync(expect=75)
    assert len(world.smtp.delivered) == 1
    world.drafts.send_letter(None, letter(world))
    pass_time(3600)
    world.sync(expect=75)
    assert len(world.smtp.delivered) == 1
    world.relay.down = False
    world.sync()
    assert len(world.smtp.delivered) == 2


def test_a_move_to_another_account_is_not_cut_in_half_by_an_earlier_refused_move(world, home):
    world.producer.move(world.targets("one"), "Junk")
    world.producer.move(world.targets("one"), home.archive)
    world.relay.answer("^UID MOVE", b"NO Not there")
    world.sync(expect=1)
    assert (everywhere(world.server, "one"), everywhere(home.server, "one")) == ([], ["Archive"])


def test_restore_does_not_double_a_message_that_came_back_under_another_id(world):
    (old,) = world.targets("one")
    world.producer.save(world.server_message("one").raw, world.folder("inbox").id)
    world.sync()
    world.server.expunge("INBOX", 1)
    world.sync()
    world.producer.restore([old])
    assert "on the server already" in world.sync().notices[0]
    assert world.on_server() == ["one", "two"]


def test_a_file_that_mutt_only_marked_is_not_offered_for_upload_when_a_phone_deletes_its_mail(world):
    (path,) = world.reader.paths([world.entry("one").id])
    path.rename(f"{path}S")
    world.server.expunge("INBOX", 1)
    world.sync()
    assert (world.states(), world.search("is:gone")) == ([], ["one"])
    world.assert_agrees()


def test_a_held_file_is_not_filed_unasked_when_its_message_arrives_elsewhere(world):
    raw = make_message("dropped")
    (world.data_dir / "mail/work/Junk/new/dropped").write_bytes(raw)
    world.sync()
    world.server.append("INBOX", raw)
    world.sync()
    assert (everywhere(world.server, "dropped"), world.states()) == (["INBOX"], ["held"])


class TestWhenTheServerCannotBeRead:
    """That is no evidence that it lacks the message."""

    def test_an_upload_that_it_will_not_show_is_not_repeated(self, world, home):
        world.producer.move(world.targets("one"), home.archive)
        home.relay.answer("^UID FETCH .*BODY", b"NO System Error (Failure)", times=None)
        for _ in range(3):
            world.sync(expect=None)
        home.relay.clear_rules()
        world.sync()
        assert (everywhere(world.server, "one"), everywhere(home.server, "one")) == ([], ["Archive"])

    def test_a_moved_message_that_it_will_not_show_is_not_put_back(self, world):
        world.producer.move(world.targets("two"), "Archive")
        world.relay.answer("^UID FETCH 1 .*(BODY|SIZE)", b"NO System Error (Failure)", times=None)
        world.sync(expect=None)
        world.relay.clear_rules()
        world.sync(expect=None)
        assert everywhere(world.server, "two") == ["Archive"]

    @pytest.mark.parametrize("when", ["before the removal", "after the removal"])
    def test_a_move_outlasts_a_target_that_is_busy(self, world, home, intercept, when):
        def busy(run=None, command=None):
            home.relay.answer("^EXAMINE", b"NO Server Unavailable. 15", times=None)
            return run and run(command)

        world.producer.move(world.targets("one"), home.archive)
        world.sync(account="home")
        busy() if when == "before the removal" else intercept(world.mailbox, "UID EXPUNGE", busy)
        world.sync(expect=None, account="work")
        home.relay.clear_rules()
        world.sync()
        assert (everywhere(world.server, "one"), everywhere(home.server, "one"), world.states()) == (
            [],
            ["Archive"],
            [],
        )

    def test_restore_waits_for_a_busy_folder(self, world):
        raw = world.server_message("one").raw
        world.server.expunge("INBOX", 1)
        world.sync()
        world.server.append("Archive", raw)
        world.producer.restore(world.targets("one"))
        world.relay.answer('^EXAMINE "Archive', b"NO [UNAVAILABLE] Try again later")
        world.sync(expect=75)
        world.sync()
        assert everywhere(world.server, "one") == ["Archive"]

    def test_a_sent_folder_that_stays_shut_does_not_hold_up_the_outbox(self, world, pass_time):
        world.relay.answer('^(EXAMINE|SELECT) "Sent', b"NO [NOPERM] Permission denied", times=None)
        world.drafts.send_letter(None, letter(world))
        pass_time(300)
        world.drafts.send_letter(None, letter(world, "fresh"))
        world.sync(expect=1)
        assert (world.states()[0], [b"fresh" in raw for _, _, raw in world.smtp.delivered]) == ("needs-review", [True])


def test_twins_that_move_to_another_account_one_by_one_stay_two(world, home):
    world.server.append("INBOX", world.server_message("one").raw)
    world.sync()
    for message in world.reader.ids(world.reader.scope("subject:one")):
        world.producer.move([(message, None)], home.archive)
        world.sync()
    assert (everywhere(world.server, "one"), home.server.subjects("Archive")) == ([], ["one", "one"])


def test_a_move_onto_a_copy_that_is_there_already_keeps_its_flags(world, home):
    targets = world.targets("one")
    world.producer.copy(targets, home.archive)
    world.sync()
    world.producer.mark(targets, "flagged")
    world.producer.tag(targets, ["todo"], [])
    world.producer.move(targets, home.archive)
    world.sync()
    assert [message.flags for message in home.server.messages("Archive")] == [{"\\Flagged", "todo"}]


@pytest.mark.parametrize("synced", [True, False])
def test_a_move_that_is_redone_while_its_undo_is_half_done_can_be_undone_again(world, home, synced):
    world.producer.move(world.targets("one"), home.archive)
    world.sync()
    world.history.undo()
    world.sync(account="work")
    assert world.history.redo().count == 1
    assert world.search("one") == world.subjects("Archive", "home") == ["one"]
    if synced:
        world.sync()
        assert (everywhere(world.server, "one"), everywhere(home.server, "one")) == ([], ["Archive"])
    assert world.history.undo().skipped == {}
    world.sync()
    assert (everywhere(world.server, "one"), everywhere(home.server, "one")) == (["INBOX"], [])


def test_a_move_is_redone_only_once_the_result_of_its_undo_is_known(world, home):
    world.producer.move(world.targets("one"), home.archive)
    world.sync()
    world.history.undo()
    world.relay.drop_reply("^APPEND")
    world.sync(account="work", expect=75)
    with pytest.raises(ShepError, match="Sync first"):
        world.history.redo()
    world.sync()
    assert (world.history.redo().count, world.history.undo().count) == (1, 1)
    world.sync()
    assert (everywhere(world.server, "one"), everywhere(home.server, "one")) == (["INBOX"], [])


def test_undo_leaves_a_move_whole_once_its_copy_has_been_filed_elsewhere(world, home):
    moved = world.producer.move(world.targets("one"), home.archive)
    world.producer.move(world.targets("one"), "Junk")
    world.sync(account="home")
    assert world.history.undo(moved.group).count == 0
    world.sync()
    assert (everywhere(world.server, "one"), everywhere(home.server, "one")) == ([], ["Junk"])


def test_moving_again_adds_no_second_damaged_copy(world, home, intercept):
    intercept(home, "APPEND", lambda run, command: run(command._replace(text=command.text.replace(b"@exa", b"@XXX"))))
    targets = world.targets("one")
    for _ in range(2):
        world.producer.move(targets, home.archive)
        world.sync(expect=1)
    assert (everywhere(world.server, "one"), everywhere(home.server, "one")) == (["INBOX"], ["Archive"])


def test_mail_that_shares_one_message_id_is_read_a_bounded_number_of_times(world, home, monkeypatch):
    world.mailbox.fill("Junk", [make_message("Cron", body=f"run {n}\n", message_id="x@y") for n in range(120)])
    world.sync()
    reads, raw = [], messages.raw
    monkeypatch.setattr(messages, "raw", lambda db, message: reads.append(message) or raw(db, message))
    world.producer.move(world.reader.scope(folder="junk", account="work"), home.archive)
    world.sync()
    assert len(home.server.subjects("Archive")) == 120
    assert 120 <= len(reads) < 10 * 120
