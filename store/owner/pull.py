"""Brings the confirmed state up to date with the server."""

import time
from collections.abc import Callable
from contextlib import closing

from store.disk import journal
from store.disk.confirmed import changing
from store.disk.sql import chunks
from store.owner import tree
from store.owner.download import IS_WANTED, Download
from store.owner.scan import scan_folder
from store.owner.session import RemoteFolder, Session
from store.remote.responses import Status
from store.remote.wire import Refusal

PASS_SECONDS = 60


def pull(session: Session, drain: Callable[[], None], inbox_only: bool = False) -> bool:
    """Returns False if a long download has more for another pass. `drain` runs between batches when there is work."""
    deadline = time.monotonic() + PASS_SECONDS
    if inbox_only:
        removed = session.report.removed
        for folder in session.folders("role = 'inbox' AND synced"):
            _scan(session, folder, {})
        inbox_only = session.report.removed == removed  # What left the inbox has probably gone somewhere.
    if not inbox_only:
        statuses = tree.refresh(session)
        for folder in session.folders("synced"):
            if session.stop.is_set():
                return False
            _scan(session, folder, statuses)

    seen = session.db.staged()

    def over() -> bool:
        return session.stop.is_set() or time.monotonic() > deadline or "imap" in session.failures

    with closing(Download(session, lambda: over() or session.db.staged() != seen)) as download:
        while not download.run():
            if over():
                return False
            seen = session.db.staged()
            drain()
            if over():
                return False
    if not inbox_only:
        _finish(session)
    return True


def _scan(session: Session, folder: RemoteFolder, statuses: dict[str, Status]) -> None:
    try:
        scan_folder(session, folder, statuses.get(folder.wire))
    except Refusal as refusal:
        session.bad_folders.add(folder.id)
        session.notice(f"The folder {folder.path} could not be read: {refusal}")


def _finish(session: Session) -> None:
    """In a folder that is wholly downloaded, mail that is still without a UID is not there."""
    db = session.db
    for folder in session.folders(
        "synced AND (NOT filled OR EXISTS (SELECT 1 FROM placement WHERE folder = id AND uid < 0))"
    ):
        if folder.id in session.bad_folders:
            continue
        with db.write():
            db.run("UPDATE folder SET filled = 1 WHERE id = ?", folder.id)
        wanted = db.value(f"SELECT 1 FROM placement WHERE {IS_WANTED} AND folder = ? LIMIT 1", folder.id)
        window = session.imap.provider.window
        if wanted or not folder.status.uidnext or (window and folder.status.exists >= window):
            continue
        for part in chunks(db.rows("SELECT uid, message FROM placement WHERE folder = ? AND uid < 0", folder.id), 5000):
            with changing(db, session.account, (message for _, message in part)) as change:
                change.drop((folder.id, uid) for uid, _ in part)
            journal.flush(db, session.account.id)
            session.report.removed += len(part)
    session.pulls += 1
