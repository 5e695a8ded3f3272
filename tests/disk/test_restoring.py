"""Files and an index from different moments change nothing on the server."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from store.actions.flags import FLAGGED, SEEN
from tests.support.backups import back_up_home
from tests.support.maildirs import as_mutt_writes, file_of, installed, with_mail

DOCS = (Path(__file__).parents[2] / "docs/backup.md").read_text()


@pytest.fixture
def world(world):
    installed("rsync")
    return with_mail(world)


def carry_on(world, who):
    """Junks one message, flags another, and syncs."""
    if who == "shep":
        world.producer.file_as(world.targets("one"), "junk")
        world.producer.mark(world.targets("two"), "flagged")
    else:  # No row is dispatched, so `state_dir` shows nothing.
        world.server.move("INBOX", world.server_message("one").uid, "Junk")
        world.server.store("INBOX", world.server_message("two").uid, "+FLAGS", [FLAGGED])
    world.sync()


def assert_changes_nothing_and_then_follows_mutt(world):
    before, decisions = world.server.snapshot(), len(world.activity.history(None))
    world.sync()
    world.sync()
    assert (world.server.snapshot(), len(world.activity.history(None))) == (before, decisions)
    world.assert_agrees()
    path = file_of(world, "three")
    path.rename(f"{path}S")
    world.sync()
    assert SEEN in world.server_message("three").flags


@pytest.mark.parametrize("who", ["shep", "phone"])
@pytest.mark.parametrize(
    "older", ["index", "index and state", "index with no marks", "mail", "mail over the newer", "one maildir"]
)
def test_a_part_of_the_store_from_an_earlier_moment_changes_nothing(world, older, who):
    backup = back_up_home(world)
    carry_on(world, who)
    if older.startswith("index"):  # What the newer files show is no longer so.
        world.server.move("Junk", world.server_message("one", "junk").uid, "INBOX")
        world.server.store("INBOX", world.server_message("two").uid, "-FLAGS", [FLAGGED])
    world.reopen()
    if older.startswith("index"):
        shutil.copyfile(backup / "data/index.sqlite", world.data_dir / "index.sqlite")  # Keeps its inode.
        if "no marks" in older:  # As in format 1.
            with world.store.db.write():
                world.store.db.run("UPDATE folder SET disk_mark = NULL")
        if "state" in older:
            shutil.copytree(backup / "state", world.state_dir, dirs_exist_ok=True)
    else:
        part = "mail/work/INBOX" if older == "one maildir" else "mail"
        options = "-aH" if "over" in older else "-aH --delete"
        subprocess.run(["rsync", *options.split(), f"{backup}/data/{part}/", world.data_dir / part], check=True)
    assert_changes_nothing_and_then_follows_mutt(world)


def test_a_move_by_mutt_that_is_in_a_backup_is_not_made_again(world):
    path = file_of(world, "one")
    (world.mail / "Archive/new/1.host").write_bytes(as_mutt_writes(path.read_bytes()))
    path.unlink()
    backup = back_up_home(world)
    world.sync()
    world.producer.file_as(world.targets("one"), "junk")
    world.sync()
    subprocess.run(["rsync", "-aH", f"{backup}/data/mail/", world.data_dir / "mail"], check=True)
    assert_changes_nothing_and_then_follows_mutt(world)


def run_as_documented(world, lines):
    script = "\n".join(lines).replace("~/.local/share/shep", str(world.data_dir))
    script = f'shep() {{ {shlex.join(world.command)} "$@"; }}\n' + script.replace(
        "/backup/shep", f"{world.root}/backup"
    )
    subprocess.run(["sh", "-ec", script], check=True, env=world.environment)


@pytest.mark.parametrize("order", ["as written", "files first"])
def test_the_documented_backup_restores_although_a_sync_ran_between_its_steps(world, order):
    installed("sqlite3")
    (make, index, files), restore = (block.splitlines() for block in re.findall(r"```sh\n(.*?)```", DOCS, re.S)[:2])
    world.deliver("secret", "vanished")
    world.sync()
    run_as_documented(world, [make, index, files])
    world.producer.purge(world.targets("secret"))
    world.server.expunge("INBOX", world.server_message("vanished").uid)
    world.sync()

    first, second = (index, files) if order == "as written" else (files, index)
    run_as_documented(world, [make, first])
    carry_on(world, "shep")
    run_as_documented(world, [second])
    before = world.server.snapshot()
    world.reopen()
    run_as_documented(world, restore)

    assert (world.server.snapshot(), world.search("is:gone")) == (before, ["vanished"])
    assert world.store.db.path.stat().st_mode & 0o077 == 0
    assert_changes_nothing_and_then_follows_mutt(world)
