"""Headers are no proof. A *lookalike* has those of another message, but not its body."""

import signal
from contextlib import suppress

import pytest

from store.disk import traffic
from store.errors import ShepError
from store.owner.sync import sync
from store.producer.producer import Target
from tests.support.crash import killed_at
from tests.support.messages import make_message

CHEAP, DEAR = (make_message("bill", message_id="bill@example.org", body=f"Pay {sum}.\n") for sum in (100, 900))
NONE = "body_max_kb = 0"
BODY = r"BODY\.PEEK\[\]"


def everywhere(world):
    return [m.raw for f in world.server.folders() for m in world.server.messages(f) if "\\Deleted" not in m.flags]


def here(world):
    found = []
    for number in world.store.db.column("SELECT id FROM message"):
        with suppress(ShepError):
            found.append(world.reader.raw(number)[:])
    return found


@pytest.fixture
def with_gone_bill(make_world):
    """A world in which CHEAP has vanished from the inbox."""
    world = make_world("dovecot")
    world.deliver("a", "b", "c")
    world.server.append("INBOX", CHEAP)
    world.sync()
    world.server.expunge("INBOX", world.server_message("bill").uid)
    world.sync()
    return world


def test_deleting_a_folder_compares_a_presumed_copy(make_world):
    world = make_world("dovecot", settings=NONE)
    world.server.create("Copies")
    world.server.append("INBOX", CHEAP)
    world.server.append("Copies", DEAR)
    world.sync()
    world.producer.delete(world.folder("Copies").id, [world.entry("bill").id])
    world.sync(expect=None)
    assert DEAR in everywhere(world) + here(world) and CHEAP in everywhere(world)


def test_gone_mail_does_not_start_to_expire_because_a_lookalike_is_in_the_trash(with_gone_bill, pass_time):
    world = with_gone_bill
    world.server.append(
        world.roles["trash"], make_message("bill", message_id="bill@example.org", body="Removed text.\n")
    )
    world.sync()
    for _ in range(13):
        pass_time(3 * 86_400)
        world.sync()
    assert CHEAP in here(world)


def test_emptying_the_trash_does_not_destroy_gone_mail_that_was_presumed_there(with_gone_bill):
    world = with_gone_bill
    world.server.append(world.roles["trash"], DEAR)
    world.relay.drop_request(BODY)
    world.sync(expect=None)
    world.relay.clear_rules()
    world.producer.purge([Target(each.id, world.folder("trash").id) for each in world.entries("trash")])
    world.sync(expect=None)
    assert (CHEAP in here(world), world.states(), world.on_server("trash")) == (True, ["failed"], ["bill"])


def test_a_lookalike_can_be_read_under_body_limits(make_world):
    world = make_world("dovecot", settings=NONE)
    world.server.append("INBOX", CHEAP)
    world.server.append("Archive", DEAR)
    world.sync()
    world.open("bill")
    world.sync()
    world.sync()
    on_disk = [path.read_bytes() for path in (world.data_dir / "mail/work").glob("*/cur/*")]
    assert sorted(on_disk) == [CHEAP, DEAR]


def test_an_opened_body_in_two_folders_goes_after_a_week(make_world, pass_time):
    world = make_world("dovecot", settings=NONE)
    world.server.append("INBOX", CHEAP)
    world.server.append("Archive", CHEAP)
    world.sync()
    world.open("bill")
    for _ in range(3):
        pass_time(8 * 86_400)
        world.sync()
    assert world.entry("bill").is_partial


def test_a_body_is_not_removed_if_the_server_will_not_give_it(make_world):
    world = make_world("dovecot")
    world.server.append("INBOX", CHEAP)
    world.sync()
    world.relay.answer(BODY, b"NO [SERVERBUG] The message is corrupt", times=None)
    world.configure({"accounts.work.body_max_kb": 0})
    world.sync(expect=None)
    assert CHEAP in here(world)


def test_a_purge_leaves_no_body_that_a_killed_opening_had_written(make_world, monkeypatch):
    world = make_world("dovecot", settings=NONE)
    world.deliver("secret", body="Swordfish.\n")
    world.sync()
    with monkeypatch.context() as patched:
        patched.setattr("store.disk.files.make_durable", lambda *_: signal.raise_signal(signal.SIGKILL))
        assert killed_at(world, -1, lambda: world.open("secret"))
    world.producer.purge(world.targets("secret"))
    world.sync()
    assert [p for p in world.data_dir.rglob("*") if p.is_file() and b"wordfish" in p.read_bytes()] == []


@pytest.fixture
def estimating(make_world, intercept):
    """A server whose RFC822.SIZE is an estimate, as Exchange's is."""

    def make(settings=""):
        world = make_world("microsoft", settings=settings)
        intercept(world.mailbox, "UID FETCH", lambda run, command: run(command).sub(rb"RFC822.SIZE ", b"RFC822.SIZE 1"))
        return world

    return make


def test_with_estimated_sizes_trimmed_mail_keeps_its_id_through_a_move(estimating):
    world = estimating()
    world.deliver("one", "two", "three")
    world.sync()
    number = world.entry("one").id
    world.configure({"accounts.work.body_max_kb": 0})
    world.sync()
    assert world.entry("one").is_partial
    world.server.move("INBOX", world.server_message("one").uid, world.roles["trash"])
    world.sync()
    assert (world.search("is:gone"), world.entries("trash")[0].id) == ([], number)


def test_with_estimated_sizes_trimmed_mail_keeps_its_id_through_a_reset(estimating):
    world = estimating()
    world.deliver("one", "two", "three")
    world.sync()
    world.configure({"accounts.work.body_max_kb": 0})
    world.sync()
    world.mailbox.reset_uidvalidity("INBOX")
    report = world.sync()
    assert world.search("is:gone") == [], report.alerts


def test_with_estimated_sizes_a_purge_leaves_no_body_of_a_killed_download(estimating, monkeypatch):
    world = estimating()
    world.deliver("secret", body="Swordfish.\n")
    with monkeypatch.context() as patched:
        patched.setattr("store.backends.imap.bodies.take_in", lambda *_: signal.raise_signal(signal.SIGKILL))
        assert killed_at(world, -1, lambda: sync(world.store))
    world.producer.purge(world.targets("secret"))
    world.sync()
    assert world.search("is:gone") == []
    assert [p for p in world.data_dir.rglob("*") if p.is_file() and b"wordfish" in p.read_bytes()] == []


def test_with_estimated_sizes_a_lost_index_calls_no_mail_gone(estimating):
    world = estimating(NONE)
    world.deliver("one")
    world.sync()
    world.open("one")
    world.sync()
    world.reopen()
    for path in list(world.data_dir.glob("index.sqlite*")):
        path.unlink()
    report = world.sync()
    assert world.search("is:gone") == [], report.notices


def test_a_purge_of_partial_mail_spares_a_later_lookalike(make_world):
    world = make_world("dovecot", settings=NONE)
    world.server.append("INBOX", CHEAP)
    world.sync()
    world.producer.purge(world.targets("bill", folder="inbox"))
    world.server.expunge("INBOX", world.server_message("bill").uid)
    world.server.append("INBOX", DEAR)
    world.sync(expect=None)
    assert (everywhere(world), world.states()) == ([DEAR], ["failed"])


def test_gone_mail_is_restored_to_its_own_folder_after_a_lookalike_came(make_world):
    world = make_world("dovecot")
    world.deliver("a", "b", "c")
    world.server.append("INBOX", CHEAP)
    world.sync()
    number = world.entry("bill").id
    world.server.expunge("INBOX", world.server_message("bill").uid)
    world.sync()
    world.server.append("Archive", DEAR)
    world.sync()
    world.producer.restore([Target(number)])
    world.sync()
    assert "bill" in world.on_server(), world.on_server("Archive")


def test_mail_that_vanishes_beside_an_unchecked_lookalike_in_the_trash_does_not_expire(make_world, pass_time):
    world = make_world("dovecot", settings="daily_download_mb = 1")
    world.deliver("a", "b", "c")
    world.server.append("INBOX", CHEAP)
    world.sync()
    traffic.add(world.store.db, world.store.only("work").id, 10**6)
    world.server.append(world.roles["trash"], DEAR)
    world.sync(expect=75)
    world.server.expunge("INBOX", world.server_message("bill").uid)
    world.sync(expect=75)
    assert world.search("is:gone") == []
    for _ in range(14):
        pass_time(3 * 86_400)
        world.sync()
    assert (world.search("is:gone"), CHEAP in here(world)) == (["bill"], True)


def test_an_upload_is_one_message_with_its_partial_copy_and_so_is_not_copied_onto_it(make_world):
    world = make_world("dovecot", settings=NONE)
    world.server.append("Archive", CHEAP)
    world.sync()
    world.producer.save(CHEAP, world.folder("inbox").id)
    world.sync()
    world.producer.copy([Target(world.entries("inbox")[0].id, world.folder("inbox").id)], "Archive")
    world.sync()
    assert (world.on_server(), world.on_server("Archive")) == (["bill"], ["bill"])
