"""Rules 28 to 30 for mail of which only the headers are here."""

import signal

import pytest

from store.actions.flags import FLAGGED
from store.errors import ShepError
from store.owner.sync import sync
from store.producer.producer import Target
from tests.support.backups import back_up_server, restore_server
from tests.support.crash import killed_at
from tests.support.messages import make_message
from tests.support.relay import Reply

# Only their bodies tell these two apart.
CHEAP, DEAR = (make_message("bill", message_id="bill@example.org", body=f"Pay {sum}.\n") for sum in (100, 900))


@pytest.fixture
def listing(make_world):
    """`listing(kind)` is a world that has listed "one" and "two", and leaves every body on the server."""

    def make(kind="dovecot"):
        world = make_world(kind, settings="body_max_kb = 0")
        world.deliver("one", "two")
        world.sync()
        assert world.search("is:partial") == ["two", "one"]
        return world

    return make


@pytest.fixture
def world(listing):
    return listing()


def raws(world, folder):
    return sorted(each.raw for each in world.server.messages(folder) if "\\Deleted" not in each.flags)


def downloads(world):
    return [line for line in world.relay.commands if "BODY.PEEK[]" in line]


@pytest.mark.parametrize("kind", ["dovecot", "pymap", "gmail", "microsoft", "courier", "proton", "yahoo", "stalwart"])
def test_it_is_flagged_moved_undone_and_purged_without_its_body(listing, kind):
    world = listing(kind)
    number = world.entry("one").id
    world.producer.mark(world.targets("one"), "flagged")
    world.producer.file_as(world.targets("one", folder="inbox"), "trash")
    world.sync()
    assert (world.on_server(), world.on_server("trash")) == (["two"], ["one"])
    world.history.undo()
    world.producer.purge(world.targets("two", folder="inbox"))
    world.sync()
    assert (world.on_server(), world.on_server("trash")) == (["one"], [])
    assert FLAGGED in world.server_message("one").flags and world.entry("one").id == number
    assert (world.search("is:partial"), world.search("is:gone"), downloads(world)) == (["one"], [], [])


@pytest.mark.parametrize("reply", [b"OK Done", b"OK [COPYUID 1 1 1] Done"])
def test_it_stays_in_its_source_if_the_server_keeps_no_copy(world, intercept, reply):
    intercept(world.mailbox, "UID COPY", lambda run, command: Reply(reply))
    world.producer.move(world.targets("one"), "Archive")
    world.sync(expect=1)
    assert world.on_server() == ["one", "two"] and not any("MOVE" in line for line in world.relay.commands)


def test_with_no_room_for_a_copy_it_is_downloaded_and_then_moved(world):
    world.relay.answer("^UID COPY", b"NO [OVERQUOTA] Quota exceeded", times=None)
    world.producer.move(world.targets("one"), "Archive")
    world.sync()
    assert (world.on_server("Archive"), world.search("is:partial")) == (["one"], ["two"])


@pytest.mark.parametrize("whole_first", [False, True])
@pytest.mark.parametrize("act", ["move", "purge"])
def test_a_lookalike_is_never_taken_for_a_copy(world, act, whole_first):
    world.server.append("INBOX", CHEAP)
    world.sync()
    if whole_first:
        world.open("bill")
    world.server.append("Archive", DEAR)
    world.relay.drop_request(r"BODY\.PEEK\[\]")
    world.sync(expect=None)
    world.relay.clear_rules()
    assert len(world.entry("bill").members[0].placements) == 2  # Presumed to be one message.
    target = Target(world.entry("bill").id, world.folder("inbox").id)
    world.producer.move([target], "Archive") if act == "move" else world.producer.purge([target])
    world.sync(expect=None)
    kept = [
        world.reader.raw(entry.id)
        for folder in ("inbox", "archive")
        for entry in world.entries(folder)
        if entry.subject == "bill"
    ]
    assert sorted(kept) == sorted(raw for raw in raws(world, "INBOX") + raws(world, "Archive") if b"bill" in raw)
    assert DEAR in kept and (CHEAP in kept or act == "purge")


def test_new_mail_with_the_same_headers_is_no_proof_of_a_copy_whose_reply_was_lost(world):
    world.server.append("INBOX", CHEAP)
    world.sync()
    world.producer.move(world.targets("bill"), "Archive")
    world.relay.drop_request("^UID COPY")
    world.sync(expect=75)
    world.server.append("Archive", DEAR)
    world.sync(expect=None)
    assert CHEAP in raws(world, "INBOX") + raws(world, "Archive")


def test_a_uid_that_a_restored_server_has_given_to_other_mail_is_neither_purged_nor_shown(world):
    backup = back_up_server(world.mailbox)
    world.deliver("old")
    world.sync()
    restore_server(world.mailbox, backup)
    world.deliver("new")
    with pytest.raises(ShepError, match="not downloaded yet"):
        world.open("old")
    world.producer.purge(world.targets("old"))
    world.sync(expect=None)
    assert world.on_server() == world.subjects() == ["new", "one", "two"]


def test_it_keeps_its_id_through_another_devices_move_and_a_reset(world):
    ids = {subject: world.entry(subject).id for subject in ("one", "two")}
    world.server.move("INBOX", world.server_message("one").uid, "Archive")
    assert b"Subject: one" in world.open("one")  # Although the index still has it in the inbox.
    world.mailbox.reset_uidvalidity("INBOX")
    world.sync()
    assert (world.subjects(), world.subjects("archive"), world.search("is:gone")) == (["two"], ["one"], [])
    assert {subject: world.entry(subject).id for subject in ids} == ids


def test_it_is_downloaded_before_it_goes_to_another_account(world, home):
    raw = world.server_message("one").raw
    world.producer.move(world.targets("one"), home.archive)
    world.relay.down = True
    world.sync(expect=75)
    assert home.server.subjects("Archive") == []
    world.relay.down = False
    world.sync()
    assert (world.on_server(), [each.raw for each in home.server.messages("Archive")]) == (["two"], [raw])


def test_a_move_from_another_account_finds_the_copy_that_is_only_listed(world, home):
    home.server.append("Archive", world.server_message("one").raw)
    world.sync()
    world.producer.move([Target(world.entries("Archive", "home")[0].id)], world.folder("inbox", "work").id)
    world.sync()
    assert (world.on_server(), home.server.subjects("Archive")) == (["one", "two"], [])
    world.history.undo()
    world.sync()
    assert (world.on_server(), home.server.subjects("Archive")) == (["one", "two"], ["one"])


def test_mail_that_vanishes_before_its_download_is_listed_as_gone_and_says_what_is_missing(world):
    for subject in ("one", "two"):
        world.server.expunge("INBOX", world.server_message(subject).uid)
    assert "2 of them had not been downloaded" in world.sync().alerts[0]
    assert world.search("is:gone is:partial") == ["two", "one"]
    for attempt in (lambda: world.open("one"), lambda: world.producer.restore(world.targets("one"))):
        with pytest.raises(ShepError, match="left the server before it was downloaded"):
            attempt()


def test_a_purge_leaves_no_body_behind_that_a_killed_download_had_written(make_world, monkeypatch):
    world = make_world("dovecot")
    world.deliver("secret", body="Swordfish.\n")
    with monkeypatch.context() as patched:
        patched.setattr("store.backends.imap.bodies.take_in", lambda *_: signal.raise_signal(signal.SIGKILL))
        assert killed_at(world, -1, lambda: sync(world.store))

    def holding_it():
        return [path for path in world.data_dir.rglob("*") if path.is_file() and b"wordfish" in path.read_bytes()]

    assert world.search("is:partial") == ["secret"] and holding_it()
    world.producer.purge(world.targets("secret"))
    world.sync()
    assert (world.on_server(), holding_it()) == ([], [])
