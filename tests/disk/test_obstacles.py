"""A maildir or file that cannot be used is told, is left alone, and blocks nothing else."""

import shutil
import tempfile
from itertools import product
from pathlib import Path

import pytest

from store.actions.flags import FLAGGED, SEEN
from store.mail.compose.letter import Letter
from tests.support.maildirs import file_of, holding, unprivileged, with_mail
from tests.support.messages import make_message

MBOX = b"From ada Mon Mar  2 09:30:00 2026\nSubject: only here\n\nHello.\n"


@pytest.fixture
def world(make_world):
    return with_mail(make_world(smtp=True))


def stage_work(world):
    world.producer.file_as(world.targets("one"), "archive")
    world.producer.mark(world.targets("two"), "flagged")
    world.drafts.send_letter(None, Letter(sender=world.mailbox.user, to="bo@example.org", subject="out"))
    world.deliver("fresh")


def assert_work_done(world):
    assert (world.on_server("archive"), world.on_server("sent"), world.states()) == (["one"], ["out"], [])
    assert (world.on_server(), world.subjects()) == (["fresh", "three", "two"],) * 2
    assert world.server_message("two").flags == {FLAGGED}
    assert all(world.reader.raw(world.entry(subject).id) for subject in ("one", "fresh"))


@pytest.mark.parametrize("place", ["mail", "mail/work", "mail/work/INBOX", "mail/work/Archive", "mail/work/Sent/cur"])
@pytest.mark.parametrize("obstacle", ["an mbox", "a link to nowhere"])
def test_something_where_a_maildir_belongs(world, place, obstacle):
    path = world.data_dir / place
    shutil.rmtree(path)
    path.write_bytes(MBOX) if obstacle == "an mbox" else path.symlink_to(world.root / "unplugged")
    stage_work(world)
    for _ in range(2):
        (told,) = world.sync(expect=1).left_out.values()
        assert told.text.startswith(f"{path} ")
    assert_work_done(world)
    assert str(path) in world.shep("status", expect=None).stdout
    assert path.read_bytes() == MBOX if obstacle == "an mbox" else not path.exists()

    path.unlink()
    world.sync()
    assert_work_done(world)
    world.assert_agrees()


def test_a_folder_renamed_onto_an_mbox(world):
    world.server.create("Old")
    world.deliver("filed", folder="Old")
    world.sync()
    (world.mail / "Later").write_bytes(MBOX)
    world.folder_producer.rename(world.folder("Old").id, "Later")
    world.sync(expect=1)
    assert (world.subjects("Later"), (world.mail / "Later").read_bytes()) == (["filed"], MBOX)
    (world.mail / "Later").unlink()
    world.sync()
    assert not (world.mail / "Old").exists()
    world.assert_agrees()


@pytest.mark.parametrize(("place", "mode"), [("INBOX", 0), *product(["INBOX/cur", "Archive/cur"], [0, 0o500, 0o300])])
def test_a_maildir_without_permission_and_the_stale_names_that_it_keeps(world, place, mode):
    stage_work(world)
    (world.mail / place).chmod(mode)
    try:
        for _ in range(2):
            assert str(world.mail / place) in unprivileged(world, "sync", expect=1)
    finally:
        (world.mail / place).chmod(0o700)
    assert_work_done(world)
    world.sync()
    assert_work_done(world)
    world.assert_agrees()


@pytest.mark.parametrize("whose", ["shep's", "another program's"])
def test_an_unreadable_file(world, whose):
    path = file_of(world, "three")
    if whose != "shep's":
        path = world.mail / "INBOX/new/1.host"
        path.write_bytes(make_message("stranger"))
    path.chmod(0)
    stage_work(world)
    for _ in range(2):
        assert str(path) in unprivileged(world, "sync", expect=1)
    assert_work_done(world)
    path.chmod(0o600)
    world.sync()
    assert world.states() == ([] if whose == "shep's" else ["held"])


@pytest.fixture
def other_disk(tmp_path):
    shared = Path("/dev/shm")
    if not shared.is_dir() or shared.stat().st_dev == tmp_path.stat().st_dev:
        pytest.skip("there is no second file system")
    with tempfile.TemporaryDirectory(dir=shared) as directory:
        yield Path(directory)


@pytest.mark.parametrize("place", ["mail", "mail/work", "mail/work/INBOX", "mail/work/Archive"])
def test_maildirs_linked_to_another_file_system_work(other_disk, world, place):
    shutil.move(world.data_dir / place, other_disk / "moved")
    (world.data_dir / place).symlink_to(other_disk / "moved")
    stage_work(world)
    assert world.sync().notices == []
    assert_work_done(world)
    world.assert_agrees()

    path = file_of(world, "fresh")
    shutil.move(path, world.mail / "Archive/cur" / f"{path.name}S")
    world.producer.purge(world.targets("one"))
    assert world.sync().notices == []
    assert (world.server_message("fresh", "archive").flags, holding(other_disk, b"Subject: one")) == ({SEEN}, [])
    world.assert_agrees()

    path = file_of(world, "fresh")
    raw = path.read_bytes()
    path.write_bytes(raw.replace(b"Hello", b"NOTES"))
    world.sync()
    assert (path.read_bytes(), world.states()) == (raw, ["held"])
