import shutil
import signal
import stat
import time
from datetime import UTC, datetime

import pytest

from store.actions.flags import FLAGGED, SEEN
from store.backends import parsing, turns
from store.backends.imap import bodies, listing, pipeline, pull
from store.backends.imap.wire import Wire
from store.owner import doctor
from store.owner.sync import sync
from tests.support.crash import killed_at
from tests.support.messages import make_message
from tests.support.relay import Reply
from tests.support.world import eventually


@pytest.fixture(params=["dovecot", "bare"])
def world(request, make_world):
    world = make_world(request.param)
    world.deliver("one", "two", "three")
    world.sync()
    return world


def changes(world):
    return [line for line in world.relay.commands if any(verb in line for verb in ("STORE", "APPEND", "MOVE", "COPY"))]


def downloads(world):
    return [line for line in world.relay.commands if "BODY.PEEK[]" in line]


def test_a_pull_never_hides_what_is_staged(world):
    staged = world.producer.mark(world.targets("one"), "read")
    world.recovery.pause([f"g{staged.group}"])
    world.server.store("INBOX", world.server_message("one").uid, "+FLAGS", [FLAGGED])
    world.sync()
    assert world.entry("one").flags == f"{FLAGGED} {SEEN}"


def test_a_stale_listing_does_not_bring_back_what_was_moved(make_world, monkeypatch):
    world = make_world("microsoft")
    world.deliver("one", "two")
    world.sync()
    provider, listings = world.mailbox.provider, {}
    honest = provider.misbehave

    def lagging(link, command):
        if command.name == "EXAMINE":
            link.notes["open"] = command.line
        if command.name == "SELECT":
            link.notes["open"] = None
        reply = honest(link, command)
        replayed = command.name == "EXAMINE" or command.line.startswith("UID FETCH 1:*")
        return listings.setdefault((link.notes["open"], command.line), reply) if replayed else reply

    monkeypatch.setattr(provider, "misbehave", lagging)
    world.sync()
    world.producer.file_as(world.targets("one"), "archive")
    world.sync()
    assert (world.subjects(), world.subjects("archive"), world.search("is:gone")) == (["two"], ["one"], [])


def test_an_incomplete_listing_removes_nothing(make_world):
    world = make_world("bare")
    world.deliver("one")
    world.sync()
    world.relay.answer(r"^UID FETCH 1:\*", b"OK Nothing to see")
    world.sync()
    world.relay.answer("^LIST", b"OK Nothing to see")
    world.sync(expect=75)
    assert world.subjects() == ["one"]


def test_mail_that_vanishes_keeps_its_id_and_file_and_can_be_restored(world):
    message, raw = world.entry("one").id, world.server_message("one").raw
    world.server.expunge("INBOX", world.server_message("one").uid)
    world.sync()
    assert (world.search("one"), world.search("is:gone"), world.reader.raw(message)) == ([], ["one"], raw)
    assert len(list((world.data_dir / "mail/work/INBOX/cur").iterdir())) == 2
    world.producer.restore(world.targets("one"))
    assert "one" in world.subjects()
    world.sync()
    assert (world.server_message("one").raw, world.entry("one").id, world.search("is:gone")) == (raw, message, [])


def test_mail_marked_deleted_and_then_unmarked_comes_back_with_its_id(world):
    message, uid = world.entry("one").id, world.server_message("one").uid
    world.server.store("INBOX", uid, "+FLAGS", ["\\Deleted"])
    world.sync()
    assert world.subjects() == ["three", "two"]
    world.server.store("INBOX", uid, "-FLAGS", ["\\Deleted"])
    world.sync()
    assert world.entry("one").id == message
    world.assert_agrees()


def test_a_uidvalidity_reset_keeps_ids_and_pending_rows(world):
    world.server.expunge("INBOX", world.server_message("one").uid)
    twin = make_message("twin")
    world.server.append("INBOX", twin)
    world.server.append("INBOX", twin)
    world.sync()
    ids = sorted(entry.id for entry in world.entries())
    world.producer.purge(world.targets("two"))
    world.producer.mark(world.targets("three"), "flagged")
    purged = next(row.message for row in world.activity.rows())
    world.mailbox.reset_uidvalidity("INBOX")
    world.sync()

    assert world.on_server() == ["three", "twin", "twin"]
    assert FLAGGED in world.server_message("three").flags
    assert sorted(entry.id for entry in world.entries()) == [message for message in ids if message != purged]
    world.assert_agrees()


def test_another_devices_rename_keeps_ids_and_rows_without_a_download(world):
    world.server.create("Old")
    world.deliver(*"abcdef", folder="Old")
    world.sync()
    folder, ids = world.folder("Old").id, [entry.id for entry in world.entries("Old")]
    world.producer.move(world.targets("one"), "Old")
    world.server.rename("Old", "New")
    assert world.sync().downloaded == 0
    assert world.folder("New").id == folder
    assert [entry.id for entry in world.entries("New")][:6] == ids
    assert "one" in world.on_server("New")
    assert not (world.data_dir / "mail/work/Old").exists()
    world.assert_agrees()


@pytest.mark.parametrize("lost", [["mail"], ["originals"], ["mail", "originals"], ["index.sqlite"], ["."]])
def test_losing_local_files_neither_deletes_nor_uploads(world, lost):
    before = world.server.snapshot()
    world.reopen()
    for name in lost:
        path = world.data_dir / name
        path.unlink() if path.is_file() else shutil.rmtree(path)
    report = world.sync()
    assert (world.server.snapshot(), changes(world)) == (before, [])
    assert any("missing" in notice for notice in report.notices) == ("mail" in lost)
    assert bool(doctor.repair(world.store)) == (lost == ["originals"])
    world.assert_agrees()


def test_after_losing_the_index_mail_that_is_only_here_is_kept_as_gone(world):
    world.server.expunge("INBOX", world.server_message("one").uid)
    world.sync()
    world.server.expunge("INBOX", world.server_message("two").uid)
    world.server.store("INBOX", world.server_message("three").uid, "+FLAGS", [SEEN])
    world.reopen()
    (world.data_dir / "index.sqlite").unlink()
    world.sync()
    assert (sorted(world.search("is:gone")), changes(world), world.states()) == (["one", "two"], [], [])
    world.assert_agrees()


def test_awkward_folder_names_stay_inside_the_maildir_and_apart(dovecot_world):
    world = dovecot_world
    names = ["cur", "a/new", "x[y", "50%", "R&D", "日本語", "Case", "case", 'say "hi"', "v1.2", "a\\b"]
    for name in names:
        world.mailbox.fill(name, [make_message(name)])
    world.sync()
    assert [world.subjects(name) for name in names] == [[name] for name in names]
    directories = [path.parent for path in (world.data_dir / "mail/work").rglob("tmp")]
    assert len({str(path).lower() for path in directories}) == len(world.reader.folders().shown())
    assert not [path for path in directories if path.name in ("cur", "new", "tmp")]


def test_everything_stored_is_private(world):
    for path in [world.data_dir, *world.data_dir.rglob("*"), *(world.root / "state").rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path
        assert path.is_dir() or world.mailbox.password.encode() not in path.read_bytes()


def test_a_pass_with_nothing_to_do_reads_only_a_few_anchors_and_takes_three_round_trips(dovecot_world):
    world = dovecot_world
    for number in range(20):
        world.mailbox.fill(f"F{number}", [make_message("m")])
    world.sync()
    world.sync()
    eventually(lambda: world.relay.commands.count("LOGOUT") == 2)
    world.relay.commands.clear()
    world.relay.delay, world.relay.round_trips = 0.02, 0
    world.sync()
    looks = [line for line in world.relay.commands if line.startswith(("SELECT", "EXAMINE", "STATUS", "UID"))]
    assert len(looks) == 2 * pull.PROBED_FOLDERS and not any(":*" in line for line in looks)
    assert world.relay.round_trips <= 3  # LOGIN, LIST, and a LOGOUT that is not waited for.


@pytest.fixture
def in_tens(monkeypatch):
    for module in (listing, bodies):
        monkeypatch.setattr(module, "MOST_MESSAGES", 10)
    monkeypatch.setattr(pipeline, "_MOST_REQUESTS", 2)
    monkeypatch.setattr(turns, "_GATHER_SECONDS", 0)


def test_a_long_download_is_newest_first_resumable_and_drains_between_batches(dovecot_world, in_tens):
    world = dovecot_world
    world.mailbox.fill("Archive", (make_message(f"old{number}") for number in range(30)))
    world.mailbox.fill("INBOX", (make_message(f"m{number:02}") for number in range(60)))

    def die(account, stage, done, total):
        if stage == "download" and done:
            signal.raise_signal(signal.SIGKILL)

    assert killed_at(world, -1, lambda: sync(world.store, progress=die))
    assert (len(world.subjects()), len(world.subjects("archive"))) == (60, 30)
    assert sorted(world.search("-is:partial")) == [f"m{number}" for number in range(50, 60)]

    def stage_once(account, stage, done, total):
        if stage == "download" and done == 10 and not world.activity.history(None):
            world.producer.mark(world.targets("m00"), "flagged")

    world.relay.commands.clear()
    assert world.sync(progress=stage_once).downloaded == 80
    order = [line for line in world.relay.commands if "STORE" in line or "BODY.PEEK[]" in line]
    assert 0 < next(index for index, line in enumerate(order) if "STORE" in line) < 4
    world.assert_agrees()


def test_each_pass_of_a_long_download_starts_with_new_mail(dovecot_world, monkeypatch, in_tens):
    world, partial = dovecot_world, []
    world.mailbox.fill("INBOX", (make_message(f"m{number}") for number in range(30)))
    monkeypatch.setattr(turns, "PASS_SECONDS", 0)

    def progress(account, stage, done, total):
        if stage == "download" and done == 10 and not partial:
            world.deliver("fresh")
        if stage == "download" and done:
            partial.append(world.search("is:partial"))

    world.sync(progress=progress)
    assert min(len(each) for each in partial if "fresh" in each) == 21
    assert len(world.subjects()) == 31


def test_a_second_process_parses_a_large_download(dovecot_world, monkeypatch, in_tens):
    world = dovecot_world
    world.mailbox.fill("INBOX", (make_message(f"m{number}") for number in range(50)))
    monkeypatch.setattr(parsing, "APART_FROM_MESSAGES", 1)
    world.sync()
    assert world.search("m17") == ["m17"]
    world.assert_agrees()


def test_narrowing_what_is_downloaded_deletes_nothing_and_widening_fetches_the_rest(world):
    world.server.append("INBOX", make_message("ancient"), date=datetime(2001, 1, 1, tzinfo=UTC))
    world.server.append("INBOX", make_message("recent"), date=datetime.fromtimestamp(time.time(), UTC))
    world.deliver("spam", folder="junk")
    before = world.server.snapshot()
    world.configure({"accounts.work.download_days": 30, "accounts.work.exclude_folders": ["junk"]})
    world.sync()
    assert (world.subjects(), world.subjects("junk")) == (["one", "recent", "three", "two"], [])
    world.configure({"accounts.work.download_days": None, "accounts.work.exclude_folders": None})
    world.sync()
    assert world.server.snapshot() == before
    world.assert_agrees()


def test_roles_come_from_the_setting_then_the_server_then_the_name(make_world):
    world = make_world("bare")
    world.server.rename("Trash", "Papierkorb")
    world.server.create("Keep")
    world.configure({"accounts.work.roles": {"archive": "keep"}})
    world.sync()
    assert (world.folder("trash").path, world.folder("archive").path) == ("Papierkorb", "Keep")


def test_a_folder_without_modseqs_and_a_wide_uidvalidity_sync(dovecot_world, monkeypatch):
    world, honest = dovecot_world, dovecot_world.mailbox.provider.misbehave

    def odd(link, command):
        if "CHANGEDSINCE" in command.line:
            return Reply(b"BAD This folder keeps no modseqs")
        reply = honest(link, command).sub(rb"\[HIGHESTMODSEQ \d+\]", b"[NOMODSEQ]")
        return reply.sub(rb"HIGHESTMODSEQ \d+", b"HIGHESTMODSEQ 0").sub(rb"UIDVALIDITY (\d+)", rb"UIDVALIDITY 9\1")

    world.deliver("one")
    world.sync()
    monkeypatch.setattr(world.mailbox.provider, "misbehave", odd)
    world.sync()
    world.server.store("INBOX", 1, "+FLAGS", [SEEN])
    world.sync()
    world.assert_agrees()


def test_a_change_needs_no_whole_listing_when_dovecot_answers_two_fetches_as_one(dovecot_world, monkeypatch):
    world = dovecot_world
    world.configure({"accounts.work.imap.port": world.mailbox.backend.port})  # The relay takes commands one by one.
    world.deliver("one", "two")
    world.sync()
    world.deliver("three")
    sent, send = [], Wire.send
    monkeypatch.setattr(Wire, "send", lambda wire, *commands: sent.extend(commands) or send(wire, *commands))
    assert world.sync().downloaded == 1
    assert all("CHANGEDSINCE" in command for command in sent if ":*" in command)
