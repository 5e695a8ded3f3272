import pytest

from store.actions.flags import FLAGGED, SEEN
from store.errors import ShepError
from store.producer.history import History
from store.producer.staging import Options
from tests.support.messages import make_message


@pytest.fixture
def world(dovecot_world):
    dovecot_world.deliver("one", "two", "three")
    dovecot_world.sync()
    return dovecot_world


def writes(world):
    return [line for line in world.relay.commands if line.startswith(("UID STORE", "UID MOVE", "UID COPY", "APPEND"))]


def test_undo_before_dispatch_sends_nothing(world):
    world.producer.file_as(world.targets("one"), "trash")
    world.producer.save(make_message("saved"), world.folder("inbox").id)
    world.history.undo()
    world.history.undo()
    world.sync()
    assert (writes(world), world.subjects()) == ([], ["one", "three", "two"])


def test_undo_and_redo_work_after_a_sync_and_a_restart(world):
    world.producer.move(world.targets("one"), "Archive")
    world.producer.move(world.targets("one"), "Sent")
    for step, folder in (("undo", "archive"), ("undo", "inbox"), ("redo", "archive"), ("redo", "sent")):
        world.sync()
        world.reopen()
        assert getattr(world.history, step)().count == 1
        world.sync()
        assert "one" in world.on_server(folder)


def test_an_undone_upload_keeps_its_body_for_a_redo(world):
    world.producer.save(make_message("saved"), world.folder("inbox").id)
    world.history.undo()
    world.sync()
    world.history.redo()
    world.sync()
    assert "saved" in world.on_server()


@pytest.mark.parametrize("synced", [False, True])
def test_undoing_the_older_of_two_groups_skips_what_the_newer_set_and_says_so(world, synced):
    older = world.producer.mark(world.targets("one", "two"), "read")
    world.producer.mark(world.targets("two", "three"), "read")
    if synced:
        world.sync()
    assert "Skipped 1: changed again by a newer action" in world.history.undo(older.group).summary()
    world.sync()
    assert [SEEN in world.server_message(subject).flags for subject in ("one", "two", "three")] == [False, True, True]


def test_undo_reverses_only_what_the_row_changed_and_is_still_so(world):
    world.server.store("INBOX", world.server_message("one").uid, "+FLAGS", [FLAGGED])
    world.sync()
    flagging = world.producer.mark(world.targets("one", "two"), "flagged")
    moving = world.producer.move(world.targets("three"), "Archive")
    world.sync()
    world.server.move("Archive", world.server_message("three", "archive").uid, "Sent")
    world.sync()
    world.history.undo(flagging.group)
    assert world.history.undo(moving.group).count == 0
    assert (world.search("is:flagged"), world.subjects("sent")) == (["one"], ["three"])


@pytest.mark.parametrize(("cut", "moves"), [("drop_reply", 2), ("drop_request", 1)])
def test_undo_during_an_unknown_result_waits_and_repeats_nothing(world, cut, moves):
    world.producer.file_as(world.targets("one"), "archive")
    getattr(world.relay, cut)("^UID MOVE")
    world.sync(expect=75)
    assert world.history.undo().waiting == 1
    assert "one" in world.subjects()
    world.sync()
    assert (world.on_server(), world.states(), len(writes(world))) == (["one", "three", "two"], [], moves)


def test_undo_during_an_unknown_result_is_not_dropped_by_a_uidvalidity_reset(world):
    world.server.expunge("INBOX", world.server_message("one").uid)
    world.producer.file_as(world.targets("two"), "archive")
    world.relay.drop_reply("^UID MOVE")
    world.sync(expect=75)
    world.history.undo()
    world.mailbox.reset_uidvalidity("INBOX")
    world.sync()
    assert (world.on_server(), world.on_server("archive"), world.states()) == (["three", "two"], [], [])


def test_undo_of_a_flag_that_reached_only_one_of_two_folders_clears_both(world):
    world.producer.copy(world.targets("one"), "Archive")
    world.sync()
    world.producer.mark(world.targets("one"), "read")
    world.relay.drop_reply("^UID STORE")
    world.sync(expect=75)
    world.history.undo()
    world.sync()
    assert world.server_message("one").flags == world.server_message("one", "archive").flags == set()


@pytest.mark.parametrize("pulled", [False, True])
def test_undoing_a_copy_whose_original_has_gone_keeps_it(world, pulled):
    world.producer.copy(world.targets("one"), "Archive")
    world.sync()
    world.server.expunge("INBOX", world.server_message("one").uid)
    if pulled:
        world.sync()
    world.history.undo()
    world.sync()
    assert world.on_server("archive") == world.subjects("archive") == ["one"]


def test_a_plain_undo_keeps_to_its_own_origin_and_passes_over_what_is_no_step(world):
    app = History(world.store, "app")
    world.producer.mark(world.targets("one"), "flagged")
    world.producer.mark(world.targets("two"), "read", Options(undo_stop=False))
    with pytest.raises(ShepError, match="nothing to undo"):
        app.undo()
    world.history.undo()
    assert (world.search("is:flagged"), world.search("is:read")) == ([], ["two"])


def test_a_purge_can_be_undone_only_until_it_is_applied(world):
    staged = world.producer.purge(world.targets("one"))
    assert world.activity.group(staged.group).can_undo
    original = world.reader.raw(world.reader.ids(world.reader.scope())[-1])
    world.sync()
    assert not world.activity.group(staged.group).can_undo
    assert world.history.undo().skipped == {"cannot be reversed": 1}
    kept = [path.read_bytes() for path in (world.data_dir / "originals").rglob("*") if path.is_file()]
    assert len(kept) == 2 and original in kept
    assert world.store.db.value("SELECT count(*) FROM words('one')") == 0


def test_redo_of_a_group_that_was_never_approved_is_held_again(world):
    world.producer.purge(world.targets("one"), Options(hold=True))
    world.history.undo()
    world.history.redo()
    assert world.states() == ["held"]


def test_folder_changes_are_undone_but_a_folder_with_mail_stays(world):
    created = world.folder_producer.create(None, "New")
    world.folder_producer.create(None, "New/Inner")
    world.producer.move(world.targets("one"), "New/Inner")
    world.folder_producer.rename(world.folder("New").id, "Newer")
    assert world.subjects("Newer/Inner") == ["one"]
    world.sync()
    world.history.undo()
    world.sync()
    assert world.on_server("New/Inner") == ["one"]
    assert world.history.undo(created.group).count == 0
    for _ in range(2):
        world.history.undo()
    world.history.undo(created.group)
    world.sync()
    assert not {"New", "New/Inner"} & set(world.server.folders())
    world.assert_agrees()


def test_a_whole_membership_is_one_decision(world):
    world.producer.copy(world.targets("one"), "Junk")
    world.producer.set_folders(world.targets("one"), ["Archive", "Sent", "Drafts"])

    def where():
        world.sync()
        return {folder for folder in world.server.folders() if "one" in world.on_server(folder)}

    assert where() == {"Archive", "Sent", "Drafts"}
    world.history.undo()
    assert where() == {"INBOX", "Junk"}


class TestBetweenAccounts:
    @pytest.fixture(autouse=True)
    def home(self, world):
        self.home = world.new_mailbox()
        world.add_account("home", self.home)
        world.sync()
        self.staged = world.producer.move(world.targets("one"), world.folder("Archive", "home").id)

    def test_one_sync_moves_it_and_undo_brings_it_back(self, world):
        raw = world.server_message("one").raw
        world.sync()
        assert [message.raw for message in self.home.client().messages("Archive")] == [raw]
        assert (world.on_server(), world.states()) == (["three", "two"], [])
        assert world.history.undo().count == 1
        world.sync()
        assert (world.on_server(), self.home.client().subjects("Archive")) == (["one", "three", "two"], [])

    @pytest.mark.parametrize("synced", [False, True])
    def test_it_can_be_undone_and_redone_again_and_again(self, world, synced):
        world.sync()
        for _ in range(2):
            assert world.history.undo().count == 1
            if synced:
                world.sync()
                assert "one" in world.on_server()
            assert [step().count for step in (world.history.redo, world.history.undo, world.history.redo)] == [1, 1, 1]
            world.sync()
            assert (world.on_server(), self.home.client().subjects("Archive")) == (["three", "two"], ["one"])

    @pytest.mark.parametrize("first", ["work", "home"])
    def test_a_damaged_file_does_not_replace_the_message(self, world, first):
        path = world.reader.paths([world.activity.rows()[1].message])[0]
        whole = path.read_bytes()
        path.write_bytes(whole[:-5])
        world.sync(expect=None, account=first)
        world.sync(expect=None)
        # The source's sync mends the file. An upload that came before that is parked.
        copies = [m.raw for m in world.server.messages("INBOX") + self.home.client().messages("Archive")]
        assert [raw for raw in copies if b"Subject: one" in raw] == [whole]

    def test_the_source_stays_while_the_target_is_offline_or_refuses(self, world):
        self.home.relay.down = True
        world.sync()
        assert "one" in world.on_server()
        self.home.relay.down = False
        self.home.set_rights("Archive", "lr")
        world.sync()
        assert world.states() == ["failed", "failed"]
        assert "one" in world.on_server()
        assert "one" in world.subjects("inbox", "work")


class TestBehindACopyToAnotherAccount:
    @pytest.fixture(autouse=True, params=["purge", "folder delete"])
    def staged(self, world, request):
        self.home = world.new_mailbox()
        world.add_account("home", self.home)
        world.server.create("Old")
        world.deliver("only", folder="Old")
        world.sync()
        targets, old = world.targets("only"), world.folder("Old")
        self.copy = world.producer.copy(targets, world.folder("Archive", "home").id)
        if request.param == "purge":
            world.producer.purge(targets)
        else:
            world.folder_producer.delete(old.id, world.reader.contents(old))

    def test_deleting_waits_until_the_copy_is_made(self, world):
        self.home.relay.down = True
        world.sync()
        assert world.on_server("Old") == ["only"]
        self.home.relay.down = False
        world.sync()
        assert (self.home.client().subjects("Archive"), world.states()) == (["only"], [])

    def test_nothing_is_deleted_if_the_copy_is_refused(self, world):
        self.home.set_rights("Archive", "lr")
        world.sync(expect=None)
        assert (world.on_server("Old"), world.states()) == (["only"], ["failed", "failed"])

    def test_nothing_is_deleted_if_the_copy_is_undone(self, world):
        world.history.undo(self.copy.group)
        world.sync(expect=None)
        assert world.on_server("Old") == ["only"]
