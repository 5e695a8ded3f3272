"""How 1-busy.tar.xz was made: a store of format 1 in which every kind of row is in every state that it can be in.

This runs only with the code and the test helpers of format 1, and needs Dovecot:

    git worktree add --detach ../old e8bd054
    cd ../old && PYTHONPATH=. python PATH/make_1_busy.py PATH/1-busy.tar.xz

The archive has two snapshots. `open/` has only rows that a sync can finish, some of them cut off by a kill, and comes
with its server's mail. `busy/` is the same store later, with parked rows too. Each has what the old code said about it.
"""

import io
import json
import os
import signal
import sqlite3
import sys
import tarfile
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import msgspec
from shep_tui.compose.editor import Note

from store.disk import queue
from store.mail.compose.editing import to_text
from store.mail.compose.letter import Letter
from store.owner import drain, passes
from tests.cli.driver import Cli
from tests.support.crash import killed_at
from tests.support.dovecot import Dovecot
from tests.support.messages import make_message
from tests.support.smtp_server import SmtpServer
from tests.support.world import World

WORK, HOME = ("--account", "work"), ("--account", "home")
LATER = "2090-01-01 09:00"
KINDS = ("flag", "move", "copy", "purge", "save", "draft", "update", "restore", "copyto", "moveto", "send")
KINDS += ("mkdir", "rename", "rmdir")
TAGS = ("done", "undone", "redone", "undoing", "recalled", "running", "acknowledged", "queued", "held", "cancelled")
TAGS += ("failed", "review")
keyed = []


def number(subject):
    return world.entry(subject).id


def raw(subject):
    return make_message(subject, sender="user1@example.com", to="bo@example.org").decode()


def prepare(tags):
    """Mail, folders and drafts for each kind to act on, named KIND-TAG."""
    for tag in tags:
        world.deliver(*(f"{kind}-{tag}" for kind in ("flag", "move", "copy", "purge", "restore", "copyto", "moveto")))
        world.server.create(f"rename-{tag}")
        world.server.create(f"rmdir-{tag}")
        drafts[tag] = world.drafts.create("work", Letter(sender="user1@example.com", subject=f"stale-{tag}"))
    world.sync()
    for tag in tags:
        world.server.expunge("INBOX", world.server_message(f"restore-{tag}").uid)
    world.sync()


def stage(kind, tag, *more):
    """Returns the group."""
    name = f"{kind}-{tag}"
    if kind in ("draft", "update"):
        letter = Letter(sender="user1@example.com", subject=name, body="Half a thought\n")
        world.drafts.create("work", letter) if kind == "draft" else world.drafts.save(drafts[tag].id, 1, letter)
    else:
        words = {
            "flag": lambda: ("mark", "flagged", number(name)),
            "move": lambda: ("archive", number(name)),
            "copy": lambda: ("copy", number(name), "--to", "Archive"),
            "purge": lambda: ("purge", number(name), "--yes"),
            "save": lambda: ("save", "--folder", "Archive", *WORK),
            "restore": lambda: ("restore", number(name)),
            "copyto": lambda: ("copy", number(name), "--to", "INBOX", "--to-account", "home"),
            "moveto": lambda: ("move", number(name), "--to", "INBOX", "--to-account", "home"),
            "send": lambda: ("send", "--queue", *WORK),
            "mkdir": lambda: ("folder", "create", name, *WORK),
            "rename": lambda: ("folder", "rename", name, f"renamed-{tag}", *WORK),
            "rmdir": lambda: ("folder", "delete", name, "--yes", *WORK),
        }[kind]()
        cli(*words, *more, stdin=raw(name))
    groups[name] = f"g{world.store.db.value('SELECT max(id) FROM decision')}"
    return groups[name]


def rows_of(group):
    return queue.load(world.store.db, "decision = ?", int(group[1:]))


def kill(row, state):
    """Syncs this row alone, and dies just before its receipt (running) or just after it (acknowledged)."""

    def sync():
        passes.recover = lambda session: None  # The earlier kills' rows stay as they are.
        drain.ready_rows = lambda session: [row]
        setattr(drain, "_settle" if state == "running" else "_apply", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
        passes.run(passes.Session(world.store, world.store.accounts[row.account], threading.Event()), 0)

    assert killed_at(world, -1, sync) and queue.load(world.store.db, "id = ?", row.id)[0].state == state, row


def stage_keyed():
    world.deliver(*(f"key{n}" for n in range(14)), headers={"List-Unsubscribe": "<mailto:leave@example.org>"})
    world.server.create("key-old")
    world.server.create("key-doomed")
    world.sync()
    world.server.expunge("INBOX", world.server_message("key0").uid)
    cli("snooze", number("key1"), "--until", LATER)
    draft = world.drafts.create("work", Letter(sender="user1@example.com", to="bo@example.org", subject="key-draft"))
    world.sync()
    n, text = [number(f"key{n}") for n in range(14)], ("--body", "Hi", "--queue")
    for words, other in (  # A request, and what is added to make it a different one.
        (("restore", n[0]), ("--to", "Archive")),
        (("unsnooze", n[1]), (n[2],)),
        (("mark", "read", n[2]), (n[3],)),
        (("mark", "flagged", "--query", "subject:key2"), WORK),
        (("tag", n[2], "--add", "one", "--remove", "two"), ("--add", "three")),
        (("archive", n[3]), (n[2],)),
        (("trash", n[4]), (n[2],)),
        (("junk", "--query", "subject:key5"), WORK),
        (("move", n[6], "--to", "Archive"), ("--to", "Trash")),
        (("move", n[7], "--to", "INBOX", "--to-account", "home"), ("--to", "Trash")),
        (("copy", n[8], "--folder", "INBOX", "--to", "Archive"), ("--to", "Trash")),
        (("copy", n[9], "--to", "INBOX", "--to-account", "home"), ("--to", "Trash")),
        (("place", n[10], "--in", "Archive", "--in", "INBOX"), ("--in", "Trash")),
        (("purge", n[11], "--yes"), (n[2],)),
        (("snooze", n[12], "--until", LATER), ("--until", "2091-01-01 09:00")),
        (("save", "--folder", "Archive", *WORK), ("--folder", "Trash")),
        (("folder", "create", *WORK, "key-new"), HOME),
        (("folder", "rename", *WORK, "key-old", "key-renamed"), HOME),
        (("folder", "delete", *WORK, "key-doomed", "--yes"), HOME),
        (("compose", "bo@example.org", "-s", "key-compose", *WORK, *text), ("-s", "other")),
        (("compose", "bo@example.org", "-s", "key-later", "--at", LATER, *WORK, *text), ("-s", "other")),
        (("reply", n[13], *text), ("--no-quote",)),
        (("forward", n[13], "--to", "bo@example.org", *text), ("--attached",)),
        (("unsubscribe", n[13], "--yes", "--queue"), None),
        (("draft", "send", f"d{draft.id}", "--queue"), ("--at", LATER)),
        (("send", "--queue", *WORK), ("--at", LATER)),
        (("sendmail", "--queue", "-t"), ("cy@example.org",)),
    ):
        words, stdin = [*map(str, words), "--key", f"k{len(keyed)}"], raw(f"key-bytes{len(keyed)}")
        said = cli("--json", *words, stdin=stdin).out
        keyed.append({"words": words, "stdin": stdin, "other": other, "said": json.loads(said)})


def snapshot(name):
    said = {"queue": cli.json("queue", "list"), "history": cli.json("history", "--limit", 1000)}
    said |= {"drafts": cli.json("draft", "list"), "gone": cli.json("list", "is:gone", "--limit", 1000)}
    said |= {
        "mail": cli.json("list", "to:example OR subject:- OR folder:trash OR folder:junk", "--limit", 1000),
        "groups": groups,
        "keyed": keyed,
    }
    said["delivered"] = len(smtp.delivered)
    world.reopen()
    with closing(sqlite3.connect(world.data_dir / "index.sqlite")) as index:
        index.execute("VACUUM")
    add(f"{name}/said.json", json.dumps(said).encode())
    archive.add(world.data_dir, f"{name}/data", filter=anonymous)


def add(name, data):
    member = tarfile.TarInfo(name)
    member.size = len(data)
    archive.addfile(member, io.BytesIO(data))


def anonymous(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return None if ".cache" in member.name else member


with (
    tempfile.TemporaryDirectory() as root,
    Dovecot() as server,
    tarfile.open(sys.argv[1], "w:xz") as archive,
    server.new_user() as work,
    SmtpServer(user=work.user, password=work.password) as smtp,
):
    world, drafts, groups = World(Path(root)), {}, {}
    work.relay = None
    world.add_account("work", work, smtp)
    world.add_account("home", server.new_user())
    cli = Cli(world.config_path, world)
    world.server.create("Snoozed")
    prepare(TAGS)
    world.deliver("snoozed", "gone", "gone-trash", "kept-move")
    world.deliver("thread-1", message_id="1@example.org", body="Crème brûlée\n")
    world.deliver("thread-2", references=["1@example.org"])
    world.sync()
    cli("snooze", number("snoozed"), "--until", LATER)
    cli("trash", number("gone-trash"))
    world.sync()
    world.server.expunge("INBOX", world.server_message("gone").uid)
    world.server.expunge("Trash", world.server_message("gone-trash", "trash").uid)
    for kind in KINDS:
        stage(kind, "done")
    reversible = ("flag", "move", "copy", "copyto", "moveto", "mkdir", "rename")
    undone = [stage(kind, tag) for tag in ("undone", "redone") for kind in reversible]
    world.sync()
    for group in undone:
        cli("undo", group)
    world.sync()
    for group in undone[len(reversible) :]:
        cli("redo", group)
    for kind in KINDS:
        cli("queue", "cancel", stage(kind, "cancelled"), "--yes")
    undoing = [stage(kind, "undoing") for kind in reversible]
    stage_keyed()
    world.sync()
    for state in ("running", "acknowledged"):  # To be killed in their second row: the Sent copy, or the remove.
        world.deliver(f"moveto-half-{state}")
    world.sync()
    halves = {}
    for state in ("running", "acknowledged"):
        halves[state] = [stage(kind, f"half-{state}") for kind in ("send", "moveto")]
    seconds = {state: [rows_of(group)[1] for group in halves[state]] for state in halves}
    ready = drain.ready_rows
    later = {row.id for rows in seconds.values() for row in rows}
    passes.has_work = lambda session: False
    drain.ready_rows = lambda session: [row for row in ready(session) if row.id not in later]
    world.sync()
    drain.ready_rows = ready
    for state in ("acknowledged", "running"):
        for row in seconds[state]:
            kill(row, state)
        for kind in KINDS:
            kill(rows_of(stage(kind, state))[0], state)
    for kind in reversible:  # These are undone while they are in flight.
        undoing.append(stage(kind, "recalled"))
        kill(rows_of(undoing[-1])[0], "running")
    for group in undoing:
        cli("undo", group)
    for kind in KINDS:
        stage(kind, "queued")
    for kind in KINDS:
        if kind not in ("draft", "update"):
            stage(kind, "held", "--hold")
    snapshot("open")
    archive.add(server.root / "home", "open/server", filter=anonymous)

    # The parked states, by the old code's own transitions.
    for kind in KINDS:
        for tag, state, error in (("failed", "failed", "NO Refused"), ("review", "needs-review", "No reply")):
            first = rows_of(stage(kind, tag))[:1]
            with world.store.db.write():
                (queue.abandon if tag == "failed" else queue.transition)(world.store.db, first, state, error)
    cli("tag", number("kept-move"), "--add", "local")
    cli("archive", number("kept-move"))
    with world.store.db.write():
        queue.transition(world.store.db, queue.load(world.store.db, "message = ?", number("kept-move")), "kept")
        queue.transition(world.store.db, rows_of(groups["send-queued"])[1:], "needs-review", "No reply")
    cli("queue", "pause", groups["copy-queued"])
    snapshot("busy")
    letter = Letter(sender="user1@example.com", to="bo@example.org", subject="left in the editor")
    add("busy/state/editing/draft-1.note", msgspec.msgpack.encode(Note("INDEX", "work", None, letter, False)))
    add("busy/state/editing/draft-1.eml", f"{to_text(letter)}Typed before the upgrade\n".encode())
