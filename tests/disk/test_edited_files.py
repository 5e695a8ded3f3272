"""A file that another program edits or empties under its own name."""

import os

import pytest

from store.errors import ShepError
from store.owner import audit, doctor
from tests.support.maildirs import file_of, holding, uploads, with_mail


@pytest.fixture
def world(world):
    return with_mail(world)


def in_place(path, data):
    path.write_bytes(data)


def by_rename(path, data):
    draft = path.parent.parent / "tmp/editor"
    draft.write_bytes(data)
    draft.replace(path)


either_way = pytest.mark.parametrize("write", [in_place, by_rename])


def edit(world, write, subject="one"):
    """Keeps the size, and returns the true bytes."""
    path = file_of(world, subject)
    raw = path.read_bytes()
    write(path, raw.replace(b"Hello", b"NOTES"))
    return raw


def assert_kept_and_held(world):
    assert (world.states(), uploads(world), len(holding(world.mail, b"NOTES"))) == (["held"], [], 1)


@either_way
@pytest.mark.parametrize("repair_first", [False, True])
def test_an_edit_is_kept_and_held_and_the_true_bytes_come_back(world, write, repair_first):
    message, raw = world.entry("one").id, edit(world, write)
    if repair_first:
        assert doctor.check(world.store) and doctor.repair(world.store)
    assert "queue approve" in world.sync().notices[-1]
    assert_kept_and_held(world)
    assert (world.reader.raw(message), file_of(world, "one").read_bytes()) == (raw, raw)
    assert world.sync().notices == []

    world.recovery.approve([f"q{world.activity.rows()[0].id}"])
    world.sync()
    assert (world.on_server().count("one"), world.search("notes")) == (2, ["one"])
    world.assert_agrees()


@either_way
def test_an_emptied_file_comes_back(world, write):
    write(file_of(world, "one"), b"")
    assert (len(world.sync().notices), world.states()) == (1, [])
    world.assert_agrees()


@either_way
def test_text_that_is_not_mail_is_kept_and_told(world, write):
    write(file_of(world, "one"), b"NOTES to self")
    (alert,) = world.sync().alerts
    (kept,) = holding(world.data_dir / "originals", b"NOTES")
    assert str(kept.parent) in alert
    world.assert_agrees()


def test_a_message_that_was_cut_short_by_an_edit_is_kept(world):
    path = file_of(world, "one")
    shorter = path.read_bytes().removesuffix(b"lo.\r\n")
    path.write_bytes(shorter)
    world.sync()
    assert shorter in [each.read_bytes() for each in path.parent.iterdir()]


def purged(world):
    world.producer.purge(world.targets("one"))


def deleted_elsewhere(world):
    world.server.expunge("INBOX", world.server_message("one").uid)


def archived(world):
    world.producer.file_as(world.targets("one"), "archive")


def downloaded_again(world):
    world.server.copy("INBOX", world.server_message("one").uid, "Archive")
    with world.store.db.write():
        world.store.db.run("UPDATE message SET server_id = NULL")


def flagged_by_mutt(world):
    path = file_of(world, "one")
    path.rename(f"{path}F")


def index_lost(world):
    world.reopen()
    (world.data_dir / "index.sqlite").unlink()


@either_way
@pytest.mark.parametrize("then", [purged, deleted_elsewhere, archived, downloaded_again, flagged_by_mutt, index_lost])
def test_an_edit_outlives_whatever_happens_to_its_message(world, write, then):
    edit(world, write)
    then(world)
    world.sync()
    assert_kept_and_held(world)
    assert world.sync().notices == []
    if then is deleted_elsewhere and write is in_place:  # The true bytes are nowhere, which the doctor goes on saying.
        assert b"NOTES" in world.reader.raw(world.entry("one").id)
        purged(world)
        world.sync()
        assert_kept_and_held(world)


def test_each_sync_checks_a_bounded_stretch_and_comes_round_to_every_file(world, monkeypatch):
    world.deliver(*"abcdefg")
    world.sync()
    monkeypatch.setattr(audit, "NEWEST", 1)
    monkeypatch.setattr(audit, "STRETCH", 3)
    monkeypatch.setattr("store.disk.stamps.is_settled", lambda stamp: True)
    world.sync()
    for entry in world.entries():
        os.truncate(file_of(world, entry.subject), 0)
    monkeypatch.setattr("store.owner.maildirs.compare", lambda *_: None)
    assert world.sync().downloaded == 4
    for _ in range(3):
        world.sync()
    world.assert_agrees()


def test_reading_an_edited_message_says_so_and_has_the_next_sync_mend_it(world, monkeypatch):
    monkeypatch.setattr(audit, "_check_stretch", lambda *_: 0)
    monkeypatch.setattr("store.owner.maildirs.compare", lambda *_: None)
    message, raw = world.entry("one").id, edit(world, in_place)
    assert world.sync().downloaded == 0
    with pytest.raises(ShepError, match="was edited"):
        world.reader.raw(message)
    world.sync()
    assert world.reader.raw(message) == raw
    assert_kept_and_held(world)


def test_a_file_that_was_only_touched_is_no_edit(world):
    file_of(world, "one").touch()
    report = world.sync()
    assert (report.notices, report.downloaded, world.states()) == ([], 0, [])
