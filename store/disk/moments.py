"""Tells whether a maildir and the index are from the same moment, which after a restore they may not be.

Whenever Shep has changed a maildir it touches a *mark* in it, and notes the mark's ctime in the index. No backup tool
can put a ctime back, and an older index knows an older one. A maildir whose mark differs is *doubted* until it has
been brought in line with the index, and nothing is read into its differences.
"""

import os
import time
from collections.abc import Mapping
from contextlib import suppress

from store.disk.database import Database
from store.disk.sql import EACH, each
from store.terms import AccountId, FolderId

MARK = "tmp/.shep"  # Maildir programs pass over tmp/.

# What folder.disk_mark holds when it is not a mark. NULL means that this index has never marked the maildir.
_DOUBTED = -1
_RENEWING = -2


def doubt_all(db: Database, account: AccountId) -> None:
    db.run("UPDATE folder SET disk_mark = ? WHERE account = ? AND wire NOTNULL", _DOUBTED, account)


def check(db: Database, maildirs: Mapping[FolderId, str]) -> tuple[set[FolderId], set[FolderId]]:
    """From folder to maildir. Returns the folders that are doubted, and those that have no mark yet."""
    noted = dict(db.rows(f"SELECT id, disk_mark FROM folder WHERE id IN {EACH}", each(maildirs)))
    doubted = {folder for folder, mark in noted.items() if mark not in (_RENEWING, _read(maildirs[folder]))}
    if fresh := [folder for folder in doubted if noted[folder] != _DOUBTED]:
        with db.write():
            db.run(f"UPDATE folder SET disk_mark = ? WHERE id IN {EACH}", _DOUBTED, each(fresh))
    return doubted, {folder for folder, mark in noted.items() if mark in (None, _RENEWING)}


def forget(db: Database, maildirs: Mapping[FolderId, str]) -> None:
    """Is committed before `renew`, so that a crash in that is not taken for a restore."""
    db.run(f"UPDATE folder SET disk_mark = ? WHERE id IN {EACH}", _RENEWING, each(maildirs))


def renew(db: Database, maildirs: Mapping[FolderId, str]) -> None:
    for maildir in maildirs.values():
        with suppress(OSError):
            # A new size as well as a new time, or rsync would pass over a mark from the same second.
            descriptor = os.open(f"{maildir}/{MARK}", os.O_WRONLY | os.O_CREAT, 0o600)
            try:
                os.ftruncate(descriptor, (os.fstat(descriptor).st_size + 1) % 256)
                os.utime(descriptor, ns=(time.time_ns(),) * 2)
            finally:
                os.close(descriptor)
    if maildirs:
        with db.write(durable=False):
            marks = [(_read(maildir), folder) for folder, maildir in maildirs.items()]
            db.run_many(f"UPDATE folder SET disk_mark = ? WHERE id = ? AND disk_mark = {_RENEWING}", marks)


def _read(maildir: str) -> int | None:
    try:
        status = os.stat(f"{maildir}/{MARK}")
    except OSError:
        return None
    return status.st_ctime_ns + status.st_size  # The size tells apart two marks from one tick of a coarse clock.
