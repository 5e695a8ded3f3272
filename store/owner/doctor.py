"""Checks the view against a fresh fold and the files against the index, and mends both."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from store.actions.flags import SEEN
from store.disk import edits, files, journal, projection
from store.disk.confirmed import placed_files
from store.disk.database import Database
from store.disk.sql import chunks
from store.disk.store import Store
from store.errors import TryLater
from store.owner import audit, maildirs, orphans, strays
from store.owner.lock import owner_lock
from store.owner.session import Session

LOCK_WAIT_SECONDS = 5

_COUNTED = f"(SELECT count(*), coalesce(sum(NOT instr(flags, '{SEEN}')), 0) FROM visible WHERE folder = folder.id)"
_STRAY_VIEW = "FROM visible WHERE NOT EXISTS (SELECT 1 FROM message m WHERE m.id = message AND m.key = visible.key)"
_DANGLING = "message AND message NOT IN (SELECT id FROM message)"
_INVARIANTS = {
    f"SELECT count(*) {_STRAY_VIEW}": "rows of the view belong to no message",
    f"SELECT count(*) FROM folder WHERE (total, unread) != {_COUNTED}": "folders have wrong counts",
    f"SELECT count(*) FROM placement WHERE {_DANGLING}": "placements have no message",
    "SELECT count(*) FROM (SELECT 1 FROM placement WHERE message GROUP BY message, folder HAVING count(*) > 1)": (
        "messages are twice in one folder"
    ),
    "SELECT count(*) FROM message WHERE id NOT IN (SELECT message FROM placement WHERE message)": (
        "messages are in no folder"
    ),
    "SELECT count(*) FROM message WHERE key NOT IN (SELECT key FROM facet JOIN words_docsize ON id = key)": (
        "messages cannot be searched"
    ),
}


def check(store: Store) -> list[str]:
    with _sessions(store) as sessions, store.db.read():
        problems = _index_problems(store)
        for session in sessions:
            if session.db.value("SELECT 1 FROM file_job WHERE account = ?", session.account.id):
                problems.append(f"{session.account.name}: a sync was stopped before it had changed the files")
                continue
            missing = _missing_files(session, maildirs.Differences())
            found = {
                f"mail files are missing, such as {missing[0].path}" if missing else "": len(missing),
                "messages have a missing or damaged original, or an edited file": len(_damaged(session)),
            }
            problems += [f"{session.account.name}: {each.text}" for each in session.report.left_out.values()]
            problems += [f"{session.account.name}: {count:,} {text}" for text, count in found.items() if count]
        return problems


def repair(store: Store) -> list[str]:
    """Returns what was wrong and is no longer, or will be put right by the next sync."""
    db = store.db
    before = check(store)
    with _sessions(store) as sessions:
        with db.write():
            db.run(f"DELETE {_STRAY_VIEW}")
            db.run(f"UPDATE placement SET message = NULL WHERE {_DANGLING}")
            for account in store.accounts:
                projection.project_folders(db, account)
        for part in chunks(db.column("SELECT id FROM message"), projection.CHUNK):
            with db.write():
                projection.project(db, part)
        with db.write():
            db.run(f"UPDATE folder SET (total, unread) = {_COUNTED}")
        for session in sessions:
            _repair_files(session)
    after = check(store)
    later = [
        f"{problem} (the next sync downloads them again, and any edit is kept)"
        for problem in after
        if "mail files" in problem or "original" in problem
    ]
    return [problem for problem in before if problem not in after] + later


@contextmanager
def _sessions(store: Store) -> Iterator[list[Session]]:
    """The files hold still only while nobody syncs."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        with ExitStack() as locks:
            if all(locks.enter_context(owner_lock(store, account)) for account in store.accounts.values()):
                yield [Session(store, account, threading.Event()) for account in store.accounts.values()]
                return
        if time.monotonic() > deadline:
            raise TryLater("A sync is running. Check the store when it is done.")
        time.sleep(0.05)


def _index_problems(store: Store) -> list[str]:
    db = store.db
    problems = [f"The index is damaged: {line}" for line in db.column("PRAGMA quick_check(5)") if line != "ok"]
    problems += [f"{count:,} {text}" for sql, text in _INVARIANTS.items() if (count := db.value(sql))]
    if wrong := _wrong_in_view(db):
        problems.append(f"{len(wrong):,} messages are shown differently from the queue, such as {min(wrong)}")
    for account in store.accounts.values():
        shown = dict(db.rows("SELECT id, shown_path FROM folder WHERE account = ? AND shown_path NOTNULL", account.id))
        if shown != projection.fresh_tree(db, account.id):
            problems.append(f"{account.name}: the folders are shown differently from the queue")
    return problems


def _wrong_in_view(db: Database) -> set[int]:
    wrong: set[int] = set()
    for part in chunks(db.column("SELECT id FROM message"), projection.CHUNK):
        differing = projection.stored_view(db, part).items() ^ projection.fresh_view(db, part).items()
        wrong.update(shown[0] for _, shown in differing)
    return wrong


def _missing_files(session: Session, differences: maildirs.Differences) -> list[maildirs.Expected]:
    """Not those that another program has renamed, moved or written out again, which the next sync takes up."""
    for folder in session.folders():
        with differences.or_left_out(session, folder, f"{maildirs.maildir_of(session, folder)}/cur"):
            maildirs.compare(session, folder, differences)
    present = {maildirs.stem_of(path.name) for _, path in differences.strays}
    missing = [expected for (_, stem), expected in differences.missing.items() if stem not in present]
    likely, rewritten = {expected.message for expected in missing}, set()
    for folder, path in differences.strays if missing else ():
        with differences.or_left_out(session, folder, path):
            if path.is_file() and not files.MARKED_NAME.match(path.name):
                rewritten.add(strays.by_content(session, strays.read(path), likely))
    return [expected for expected in missing if expected.message not in rewritten]


def _damaged(session: Session) -> list[int]:
    """The messages whose original is missing, or that have a file without the true bytes. Reads all mail."""
    db, damaged = session.db, []
    for part in chunks(db.column("SELECT id FROM message WHERE account = ?", session.account.id), projection.CHUNK):
        for message, places in placed_files(db, session.account, part).items():
            original = db.data_dir / next(iter(places.values()))[1]
            paths = [db.data_dir / path for path, _, _ in places.values() if path]
            try:
                copies = [path for path in paths if os.path.isfile(path) and not path.samefile(original)]
                if not all(edits.is_true(path.read_bytes(), original) for path in (original, *copies)):
                    damaged.append(message)
            except OSError:
                damaged.append(message)
    return damaged


def _repair_files(session: Session) -> None:
    db, account = session.db, session.account
    journal.flush(db, account.id)
    audit.mend(session, _damaged(session))
    differences = maildirs.Differences()
    maildirs.restore(session, _missing_files(session, differences), differences)
    if db.value("SELECT swept FROM account WHERE id = ?", account.id):
        orphans.adopt(session, orphans.unknown_originals(session))
