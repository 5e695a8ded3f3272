"""A disk that is really full: a small tmpfs in a mount namespace of the test's own."""

import os
import shutil
import subprocess
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from store.actions.flags import FLAGGED
from tests.disk.sample import unpack
from tests.support.maildirs import unprivileged
from tests.support.messages import make_message
from tests.support.terminal import Terminal, app_command
from tests.support.world import eventually


class Disk:
    """Commands that start with `enter` see it at `point`. This process sees it at `outside`."""

    def __init__(self, holder, point):
        self.point = point
        self.outside = Path(f"/proc/{holder.pid}/root{point}")
        self.enter = ("nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials", "--wd=.")

    def take(self, world):
        """Moves the store and the state there."""
        world.reopen()
        subprocess.run(["cp", "-a", world.data_dir, world.state_dir, self.outside], check=True)
        world.configure({"data_dir": str(self.point / "data"), "state_dir": str(self.point / "state")})
        world.command = (*self.enter, *world.command)

    def give_back(self, world):
        """For the doctor's check."""
        subprocess.run(["cp", "-a", self.outside / "data", self.outside / "state", self.point], check=True)

    def fill(self, leaving=0):
        """`leaving` bytes, or no inode."""
        (self.outside / "filler").mkdir()
        with suppress(OSError), open(self.outside / "filler/bytes", "wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        if leaving == "no inode":
            with suppress(OSError):
                for number in count():
                    (self.outside / f"filler/{number}").touch()
        else:
            os.truncate(self.outside / "filler/bytes", (self.outside / "filler/bytes").stat().st_size - leaving)

    def free(self):
        shutil.rmtree(self.outside / "filler")


@pytest.fixture
def disk(world, tmp_path):
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("there is no unshare")
    point = tmp_path / "disk"
    point.mkdir()
    script = 'mount -t tmpfs -o size=8m,nr_inodes=400 none "$0" && echo ready && exec cat'
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, point]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"ready\n":
            pytest.skip("no right to make a mount namespace")
        disk = Disk(holder, point)
        yield disk
        disk.give_back(world)


def use_format_1(world, folder):
    world.config_path = unpack(Path(__file__).parent / "formats/1.tar.xz", folder)
    world.data_dir, world.state_dir = folder / "data", folder / "state"
    world.state_dir.mkdir()
    world.configure({"accounts.work.enabled": False})  # Its server is no more.


def assert_readable(world, subject, word):
    message = world.shep("list", word, "--format", "ids").stdout.strip()
    assert subject in world.shep("list").stdout
    assert f"Subject: {subject}" in world.shep("show", message).stdout
    for words in (["status"], ["queue", "list"], ["folder", "list"]):
        assert not world.shep(*words, expect=None).stderr
    return message


def assert_refused(world, *words, **options):
    told = world.shep(*words, expect=1, **options).stderr
    assert "is full" in told or "No space left" in told, told


@pytest.mark.parametrize(
    ("leaving", "killed"), [(0, False), (32768, False), ("no inode", False), (0, True), ("no inode", True)]
)
def test_mail_can_be_read_and_a_write_fails_cleanly(world, disk, leaving, killed):
    world.deliver("one", body="needle\n")
    world.sync()
    world.producer.mark(world.targets("one"), "flagged")
    if killed:  # The flag is only in the WAL, and there is no -shm.
        kept = {name: (world.data_dir / name).read_bytes() for name in ("index.sqlite", "index.sqlite-wal")}
    disk.take(world)
    for name, data in kept.items() if killed else ():
        (disk.outside / "data" / name).write_bytes(data)
    disk.fill(leaving)

    message = assert_readable(world, "one", "needle")
    assert "one" in world.shep("list", "is:flagged").stdout
    assert_refused(world, "archive", message)
    assert_refused(world, "sync")
    assert_refused(world, "save", "--folder", "inbox", input=make_message("big", body="word " * 1_000_000))
    disk.free()
    world.shep("sync", expect=1)  # The store was moved, so its queued row needs review.
    world.shep("queue", "resolve", "g1", "--again")
    world.shep("sync")
    assert (world.on_server(), world.server_message("one").flags) == (["one"], {FLAGGED})


def test_a_disk_that_fills_up_in_the_middle_of_a_write_loses_nothing(world, disk):
    world.deliver("one")
    world.sync()
    disk.take(world)
    world.shep("sync")
    disk.fill(300_000)
    world.server.append("INBOX", make_message("big", body="word " * 100_000))
    assert_refused(world, "sync")
    # Larger than SQLite's cache, so that it is a statement that fails and not the commit.
    huge = make_message("huge") + (b"x" * 998 + b"\r\n") * 36_000
    assert_refused(world, "save", "--folder", "inbox", input=huge)
    disk.free()
    world.shep("sync")
    assert ("big" in world.shep("list").stdout, world.on_server()) == (True, ["big", "one"])


@pytest.mark.parametrize("leaving", [0, 32768, "no inode"])
def test_a_store_in_format_1_can_be_read_and_is_upgraded_once_there_is_room(world, disk, tmp_path, leaving):
    use_format_1(world, tmp_path)
    disk.take(world)
    disk.fill(leaving)
    message = assert_readable(world, "kept", "crème")
    assert_refused(world, "archive", message)
    disk.free()
    world.shep("archive", message)
    assert "kept" in world.shep("list", "--folder", "archive").stdout


@pytest.mark.parametrize("older_format", [False, True])
def test_the_app_reads_and_writes_again_once_there_is_room(world, disk, tmp_path, older_format):
    if older_format:
        use_format_1(world, tmp_path)
    else:
        world.deliver("other")
        world.deliver("kept", body="Crème\n")
        world.sync()
    disk.take(world)
    disk.fill()
    with Terminal(*disk.enter, *app_command(world.config_path)) as terminal:
        terminal.wait_for("kept")
        terminal.send("/", "crème", "enter")
        terminal.wait_for("1 found")
        terminal.send("enter")
        terminal.wait_for("Crème")
        terminal.send("a")
        terminal.wait_for("is full")
        disk.free()
        terminal.wait_for("kept")
        terminal.send("a")
        eventually(lambda: terminal.read() is None or "kept" in world.shep("list", "--folder", "archive").stdout)
    eventually(
        lambda: str(world.config_path) not in subprocess.check_output(["ps", "-axww", "-o", "command"], text=True)
    )


def test_a_read_only_store_can_be_read(world):
    world.deliver("one")
    world.sync()
    world.reopen()
    subprocess.run(["chmod", "-R", "u-w", world.data_dir], check=True)
    try:
        assert "Hello" in unprivileged(world, "show", 1, expect=0)
    finally:
        subprocess.run(["chmod", "-R", "u+w", world.data_dir], check=True)
