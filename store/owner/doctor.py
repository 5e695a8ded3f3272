"""Checks the view against a fresh fold and the files against the index, and mends both."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from store.backends.session import Session
from store.chunks import chunks
from store.disk import accounts, checks, edits, files, journal, messages, partial, projection
from store.disk.folders import on_server
from store.disk.messages import files_of
from store.disk.store import Store
from store.errors import TryLater
from store.owner import audit, maildirs, orphans, strays
from store.raw import read_raw
from store.terms import MessageId

LOCK_WAIT_SECONDS = 5


def check(store: Store) -> list[str]:
    with _sessions(store) as sessions, store.db.read():
        problems = checks.problems(store)
        for session in sessions:
            if journal.is_behind(session.db, session.account.id):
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
    before = check(store)
    with _sessions(store) as sessions:
        checks.repair(store)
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
            if all(locks.enter_context(store.sync_lock(account)) for account in store.accounts.values()):
                yield [Session(store, account, threading.Event()) for account in store.accounts.values()]
                return
        if time.monotonic() > deadline:
            raise TryLater("A sync is running. Check the store when it is done.")
        time.sleep(0.05)


def _missing_files(session: Session, differences: maildirs.Differences) -> list[maildirs.Expected]:
    """Not those that another program has renamed, moved or written out again, which the next sync takes up."""
    for folder in on_server(session.db, session.account.id):
        with differences.or_left_out(session, folder, f"{maildirs.maildir_of(session, folder)}/cur"):
            maildirs.compare(session, folder, differences)
    present = {maildirs.stem_of(path.name) for _, path in differences.strays}
    missing = [expected for (_, stem), expected in differences.missing.items() if stem not in present]
    likely, rewritten = {expected.message for expected in missing}, set()
    for folder, path in differences.strays if missing else ():
        with differences.or_left_out(session, folder, path):
            if path.is_file() and not files.MARKED_NAME.match(path.name):
                rewritten.add(strays.by_content(session, read_raw(path), likely))
    return [expected for expected in missing if expected.message not in rewritten]


def _damaged(session: Session) -> list[MessageId]:
    """The messages whose original is missing, or that have a file without the true bytes. Reads all mail."""
    db, damaged = session.db, []
    for part in chunks(messages.ids(db, session.account.id), projection.CHUNK):
        for message, placed in files_of(db, session.account, set(part) - partial.among(db, part)).items():
            original = db.data_dir / next(iter(placed.values())).original
            paths = [db.data_dir / file.path for file in placed.values() if file.path]
            try:
                copies = [path for path in paths if os.path.isfile(path) and not path.samefile(original)]
                if not all(edits.is_true(read_raw(path), original) for path in (original, *copies)):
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
    if accounts.record(db, account.id).swept:
        orphans.adopt(session, orphans.unknown_originals(session))
