"""A busy store of format 1 is whole after the upgrade. formats/make_1_busy.py says what is in it."""

import json
import os
import shutil
import signal
import sqlite3
import tarfile
import threading
from contextlib import closing
from itertools import count
from pathlib import Path

import msgspec
import pytest

from store.accounts.config import load
from store.actions import registry
from store.disk import keys, migrations, mirror, reindex
from store.disk.store import Store
from store.errors import ShepError
from store.owner import doctor
from store.owner.sync import sync
from store.owner.watch import Watcher
from store.producer import editor
from store.reader.drafts import DraftReader
from tests.cli.driver import Cli
from tests.support.backups import restore_server
from tests.support.crash import killed_at
from tests.support.providers import imitate
from tests.support.smtp_server import SmtpServer
from tests.support.tiers import slow
from tests.support.world import World

EVERYTHING = "to:example OR subject:- OR folder:trash OR folder:junk"
OFFLINE = """
[accounts.work]
address = "user1@example.com"
name = "Ana Roux"
password_command = "false"
imap = { host = "127.0.0.1" }
smtp = { host = "127.0.0.1" }
[accounts.home]
address = "user2@example.com"
password_command = "false"
imap = { host = "127.0.0.1" }
"""


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    with tarfile.open(Path(__file__).parent / "formats/1-busy.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def world_in(root):
    world = World(root)
    world.said, world.cli = json.loads((world.root / "said.json").read_text()), Cli(world.config_path, world)
    return world


def vouch_for(world):
    """Or the store would count as a restored copy, and its open rows would wait for review."""
    for account in world.store.accounts:
        mirror.write(world.store.db, world.store.config, account)


@pytest.fixture
def old(sample, tmp_path):
    """The busy store, not yet opened by this version."""

    def copy(source, target):
        (shutil.copy if source.endswith((".sqlite", ".note")) else os.link)(source, target)

    world = world_in(shutil.copytree(sample / "busy", tmp_path / "busy", copy_function=copy))
    world.config_path.write_text(world.config_path.read_text() + OFFLINE)
    yield world
    world.reopen()


def tables(path):
    with closing(sqlite3.connect(path)) as index:
        index.row_factory = sqlite3.Row
        names = [name for (name,) in index.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        return {name: [dict(row) for row in index.execute(f"SELECT * FROM {name}")] for name in names}


def test_every_stored_value_is_kept(old):
    before = tables(old.data_dir / "index.sqlite")
    after = tables(old.store.db.path)
    renamed = {"decision": "group_id", "step": "undo_stop", "staged": "stagings"}
    for name in before.keys() - {"sqlite_sequence"}:
        for was, now in zip(before[name], after[name.replace("decision", "row_group")], strict=True):
            if name in ("message", "facet", "initials", "visible"):
                now["key"] = keys.rowid_of(now["key"])
            same = was.keys() - ({"kind", "payload"} if name == "queue" else set())
            assert {column: now[renamed.get(column, column)] for column in same} == {c: was[c] for c in same}, name
    counters = {row["name"].replace("decision", "row_group"): row["seq"] for row in before["sqlite_sequence"]}
    assert {row["name"]: row["seq"] for row in after["sqlite_sequence"]} == counters | {"collection": 1}
    assert old.activity.reindexing() == (0, len(before["message"]))

    actions = [registry.decode(row["payload"]) for row in after["queue"]]
    assert [(a.kind, a.public_kind, a.own_subject()) for a in actions] == [
        (now["kind"], was["kind"], now["subject"]) for was, now in zip(before["queue"], after["queue"], strict=True)
    ]
    # The sample is as rich as it claims to be.
    found = {(row["kind"], row["state"]) for row in after["queue"]}
    kinds = ("set-flags", "move", "copy", "remove", "save", "save-draft", "file-sent", "copy-across", "restore", "send")
    for kind in (*kinds, "folder-create", "folder-rename", "folder-delete"):
        states = {"held", "queued", "running", "acknowledged", "needs-review", "failed", "complete", "cancelled"}
        assert states - {state for each, state in found if each == kind} == (
            {"held"} if kind == "save-draft" else set()
        )
    assert {("move", "kept"), ("set-flags", "kept")} <= found


def within(was, now):
    """`now`, without the keys that have been added since."""
    if isinstance(was, dict) and isinstance(now, dict):
        return {key: within(was[key], now[key]) for key in was.keys() & now.keys()}
    if isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        return list(map(within, was, now))
    return now


def test_commands_say_what_they_said_before(old):
    # Shep has since come to name the mail in a copy between accounts, and in the undoing of one.
    for row in old.said["queue"]["rows"]:
        if row["kind"] == "remove" and not row["subject"] and row["state"] == "waiting":
            row["subject"] = old.activity.row(int(row["id"][1:])).subject
            assert row["subject"] in ("copyto-recalled", "moveto-recalled")
        if row["subject"].startswith(("copyto", "moveto")):
            row["from"] = {"name": "Ada Lovelace", "address": "ada@example.org"}
    # It also no longer says that the server has the text of a send that never left.
    for draft in old.said["drafts"]["drafts"]:
        draft["synced"] &= not draft["subject"].startswith("send-")
    for name, words in {
        "queue": ("queue", "list"),
        "history": ("history", "--limit", 0),
        "drafts": ("draft", "list"),
        "gone": ("list", "is:gone", "--limit", 0),
        "mail": ("list", EVERYTHING, "--limit", 0),
    }.items():
        assert within(old.said[name], old.cli.json(*words)) == old.said[name], name
    assert old.search("creme") == ["thread-1"]
    assert doctor.check(old.store) == []


def test_a_key_still_stands_for_its_request(old):
    vouch_for(old)
    rows = old.store.db.next_id("queue")
    for each in old.said["keyed"]:
        again = json.loads(old.cli("--json", *each["words"], stdin=each["stdin"]).out)
        same = ("group", "count", "row")
        assert [again[key] for key in same] == [each["said"][key] for key in same], each["words"]
        if each["other"]:
            assert "already used" in old.cli(*each["words"], *each["other"], stdin=each["stdin"], code=1).err
    assert old.store.db.next_id("queue") == rows


def test_text_that_was_left_in_the_apps_editor_becomes_a_draft(old):
    note = old.state_dir / "editing/draft-1.note"  # It names its store by a path, which the sample cannot know.
    note.write_bytes(
        msgspec.msgpack.encode(msgspec.msgpack.decode(note.read_bytes()) | {"store": str(old.store.db.path)})
    )
    assert editor.recover(old.store, "app") == [""]
    drafts = DraftReader(old.store)
    (kept,) = [drafts.get(each.id) for each in drafts.list() if each.subject == "left in the editor"]
    assert "Typed before the upgrade" in kept.letter.body
    assert list(note.parent.iterdir()) == []


@slow
def test_a_kill_at_any_statement_leaves_the_old_store_which_then_upgrades(old):
    path = old.data_dir / "index.sqlite"
    before = tables(path)

    def upgrade(last):
        statements, migrate = count(), migrations.migrate

        def traced(database, path):
            database.execute_sql("PRAGMA cache_size = 1")  # So that the half-done work reaches the disk.
            run = database.execute_sql

            def execute(*given):
                result = run(*given)
                if next(statements) == last:
                    os.kill(os.getpid(), signal.SIGKILL)
                return result

            database.execute_sql = execute
            migrate(database, path)

        migrations.migrate = traced
        Store(load(old.config_path))

    for last in count():
        killed = killed_at(old, -1, lambda last=last: upgrade(last))
        with closing(sqlite3.connect(path)) as index:
            if index.execute("PRAGMA user_version").fetchone() != (1,):
                break
        assert killed
        assert tables(path) == before
    assert last > len(migrations._TO_FORMAT_2)
    assert old.store.db.column("PRAGMA integrity_check") == ["ok"]
    assert [f"q{row.id}" for row in old.activity.rows()] == [row["id"] for row in old.said["queue"]["rows"]]


def test_a_sync_finishes_the_open_rows_once_and_old_groups_undo_and_redo(sample):
    world = world_in(sample / "open")
    with imitate("dovecot") as server, server.new_user() as work, server.new_user() as home:
        for mailbox in (work, home):
            saved = world.root / "server" / mailbox.user / "mail"
            mailbox.backend._server.hand_over(saved)
            restore_server(mailbox, saved)
        with SmtpServer(user=work.user, password=work.password) as smtp:
            world.add_account("work", work, smtp)
            world.add_account("home", home)
            vouch_for(world)
            finish_open_rows(world, home)
            undo_and_redo(world, home)
            world.close()


def whereabouts(world, home):
    """For each subject, the folders that have it on the servers."""
    found = {}
    for prefix, client in (("", world.server), ("home/", home.client())):
        for folder in client.folders():
            for subject in client.subjects(folder):
                found.setdefault(subject, []).append(prefix + folder)
    return {subject: sorted(folders) for subject, folders in found.items()}


DONE = {
    "flag": ["INBOX"],
    "move": ["Archive"],
    "copy": ["Archive", "INBOX"],
    "copyto": ["INBOX", "home/INBOX"],
    "moveto": ["home/INBOX"],
}
PERMANENT = {"purge": None, "save": ["Archive"], "draft": ["Drafts"], "update": ["Drafts"], "restore": ["INBOX"]}


def finish_open_rows(world, home):
    groups, ids = world.said["groups"], {each["subject"]: each["id"] for each in world.said["mail"]["messages"]}
    assert [report.downloaded for report in sync(world.store)] == [0, 0]
    held = [group for name, group in groups.items() if name.endswith("-held")]
    world.recovery.approve(held)
    # Nobody can tell whether the send that was cut off went out. The sample's server did get it.
    (unknown,) = [row for row in world.activity.rows() if row.state == "needs-review"]
    assert unknown.subject == "send-running"
    world.recovery.resolve([f"q{unknown.id}"], done=True)
    assert [(report.downloaded, report.exit_code) for report in sync(world.store)] == [(0, 0), (0, 0)]

    assert {row.subject for row in world.activity.rows()} == {"key-later"}
    assert [raw.split(b"Subject: ")[1].split()[0] for *_, raw in world.smtp.delivered] == [b"send-queued", b"send-held"]
    found, folders = whereabouts(world, home), world.server.folders()
    for tag in ("running", "acknowledged", "queued", "held"):
        for kind, expected in (DONE | PERMANENT | {"send": ["Sent"]}).items():
            assert f"{kind}-{tag}" not in groups or found.get(f"{kind}-{tag}") == expected, (kind, tag)
        assert {name for name in folders if name.endswith(tag)} == {f"mkdir-{tag}", f"renamed-{tag}"}
        assert "\\Flagged" in world.server_message(f"flag-{tag}").flags
        assert world.entry(f"move-{tag}").id == ids[f"move-{tag}"]
    for tag in ("running", "acknowledged"):
        assert (found[f"send-half-{tag}"], found[f"moveto-half-{tag}"]) == (["Sent"], ["home/INBOX"])
        assert f"stale-{tag}" not in found
    assert world.subjects("snoozed", "work") == ["key12", "snoozed"]
    assert world.entry("snoozed").snoozed_until
    assert {"gone", "gone-trash"} <= set(world.search("is:gone"))
    world.assert_agrees()


def undo_and_redo(world, home):
    def run(verb, tag):
        for kind in (*DONE, "mkdir", "rename"):
            if f"{kind}-{tag}" in world.said["groups"]:
                world.cli(verb, world.said["groups"][f"{kind}-{tag}"])

    for tag in ("done", "running", "acknowledged"):
        run("undo", tag)
    run("redo", "undone")
    assert [report.exit_code for report in sync(world.store)] == [0, 0]
    found, folders = whereabouts(world, home), world.server.folders()
    for tag in ("done", "running", "acknowledged", "undoing", "recalled"):
        assert {kind: found[f"{kind}-{tag}"] for kind in DONE} == {kind: ["INBOX"] for kind in DONE}
        assert "\\Flagged" not in world.server_message(f"flag-{tag}").flags
        assert {name for name in folders if name.endswith(f"-{tag}")} - {f"rmdir-{tag}"} == {f"rename-{tag}"}
    assert {kind: found[f"{kind}-undone"] for kind in DONE} == DONE
    assert {"mkdir-undone", "renamed-undone"} <= set(folders)


def test_a_running_watcher_of_format_1_can_no_longer_poll_and_so_exits(old):
    with closing(sqlite3.connect(old.data_dir / "index.sqlite")) as watcher:
        assert watcher.execute("SELECT staged FROM store_info").fetchall()
        assert old.store.accounts
        with pytest.raises(sqlite3.OperationalError):
            watcher.execute("SELECT staged FROM store_info")


def test_a_running_shep_stops_once_a_newer_one_has_upgraded_the_store(old):
    watcher = Watcher(old.store, None, print)
    with closing(sqlite3.connect(old.store.db.path)) as newer:
        newer.execute(f"PRAGMA user_version = {migrations.FORMAT + 1}")
    with pytest.raises(ShepError, match="start it again"):
        watcher.run(threading.Event())
    with pytest.raises(ShepError, match="newer Shep"):
        old.producer.mark(old.targets("thread-1"), "flagged")


def test_an_index_that_is_laid_out_otherwise_is_named(old):
    old.store.db.run("ALTER TABLE row_group RENAME TO other")
    assert "not laid out as this version" in old.cli("history", code=1).err


def test_mail_from_before_the_upgrade_gains_its_details_in_the_reindex(old):
    def recipients():
        return [each["to"] for each in old.cli.json("list", "--sort", "subject", "--tree")["messages"]]

    assert recipients() and not any(recipients())
    while reindex.is_due(old.store.db):
        reindex.advance(old.store.db)
    assert all(recipients())


def test_until_the_reindex_a_reply_in_a_tree_shows_its_subject(local_world):
    world = local_world
    world.deliver("Tea", message_id="tea@example.org")
    world.deliver("Re: Tea", references=["tea@example.org"], body="Gladly.\n")
    world.sync()
    assert "“Gladly.”" in world.shep("list", "--tree").stdout
    with world.store.db.write():
        world.store.db.run("UPDATE detail SET first_words = '', addressed = '[]'")  # As the migration leaves it.
    assert "Re: Tea" in world.shep("list", "--tree").stdout
