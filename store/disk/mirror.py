"""Notices a store that was restored or copied, and may hold rows that its other copy has run.

The *mirror* is a small file in `state_dir`, which no backup of the mail includes. It has the index's path and inode,
and how many dispatches the account has made. If the store does not match, its open rows are *fenced* for review.
"""

import os
from pathlib import Path

import msgspec

from store.accounts.settings import Config
from store.disk import find_rows, moments, queue
from store.disk.database import Database
from store.files import make_directory, write_whole
from store.terms import AccountId, State

RESTORED = "This store was restored or copied, so this may already have been done from the other copy"


class _Mirror(msgspec.Struct):
    path: str
    inode: int
    dispatches: int


def _file(db: Database, config: Config, account: AccountId) -> Path:
    return config.state_dir / "dispatches" / f"{db.value('SELECT uuid FROM store_info')}-{account}"


def _current(db: Database, account: AccountId) -> _Mirror:
    dispatches = db.value("SELECT dispatches FROM account WHERE id = ?", account)
    return _Mirror(str(db.path.resolve()), db.path.stat().st_ino, dispatches)


def count_dispatch(db: Database, account: AccountId) -> None:
    db.run("UPDATE account SET dispatches = dispatches + 1 WHERE id = ?", account)


def write(db: Database, config: Config, account: AccountId) -> None:
    """Called after a dispatch is committed and before its command is sent."""
    path = _file(db, config, account)
    make_directory(path.parent)
    write_whole(path, msgspec.json.encode(_current(db, account)))


def _was_restored(db: Database, config: Config, account: AccountId) -> bool:
    try:
        mirror = msgspec.json.decode(_file(db, config, account).read_bytes(), type=_Mirror)
    except (FileNotFoundError, msgspec.DecodeError):
        return True
    current = _current(db, account)  # Read second: a live store is never behind its mirror.
    return (mirror.path, mirror.inode) != (current.path, current.inode) or mirror.dispatches > current.dispatches


def told(fenced: int) -> str:
    return f"{fenced:,} queued {'rows need' if fenced > 1 else 'row needs'} review. {RESTORED}"


def fence_if_restored(db: Database, config: Config, account: AccountId) -> int:
    """Returns how many rows it left for review."""
    with db.explained():
        if not _was_restored(db, config, account):
            return 0
        with db.write():
            if not _was_restored(db, config, account):
                return 0
            rows = find_rows.in_state(db, account, (State.QUEUED, State.RUNNING))
            # The other copy may have approved or retried these, and a second delivery cannot be taken back.
            parked = find_rows.in_state(db, account, (State.HELD, State.FAILED))
            rows += [row for row in parked if row.action.reaches_others and row.undone_by is None]
            queue.transition(db, rows, State.NEEDS_REVIEW, RESTORED)
            moments.doubt_all(db, account)
            db.run("UPDATE account SET swept = 0 WHERE id = ?", account)  # The files may be newer than the index.
            # A new name for the mirror, so that the other copy is not fenced in turn.
            others = [n for n in db.column("SELECT id FROM account") if not _was_restored(db, config, n)]
            db.run("UPDATE store_info SET uuid = ?", os.urandom(8).hex())
            for number in (account, *others):
                write(db, config, number)
            return len(rows)
