"""Brings the confirmed state up to date with the server."""

import time
from collections.abc import Callable, Collection
from contextlib import closing

from store.backends.imap.responses import Status
from store.disk import journal
from store.disk.confirmed import changing
from store.disk.sql import EACH, chunks, each
from store.errors import Refusal
from store.owner import gone, tree, uids
from store.owner.download import IS_WANTED, Download
from store.owner.scan import scan_folder
from store.owner.session import RemoteFolder, Session

PASS_SECONDS = 60
PROBED_FOLDERS = 8


def pull(session: Session, drain: Callable[[], None], inbox_only: bool = False) -> bool:
    """Returns False if a long download has more for another pass. `drain` runs between batches when there is work."""
    deadline = time.monotonic() + PASS_SECONDS
    if inbox_only:
        before = session.report.removed, session.rollbacks
        for folder in session.folders("role = 'inbox' AND synced"):
            _scan(session, folder, {})
        # What left the inbox has probably gone somewhere.
        inbox_only = (session.report.removed, session.rollbacks) == before
    if not inbox_only:
        statuses = _list_folders(session)
        for _ in range(2):  # A folder that turns out to be restored casts doubt on those that were passed over.
            rollbacks = session.rollbacks
            for folder in session.folders("synced"):
                if session.stop.is_set():
                    return False
                _scan(session, session.folder(folder.id), statuses)
            if session.rollbacks == rollbacks:
                break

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


def _list_folders(session: Session) -> dict[str, Status]:
    """Returns the statuses that can be trusted to show a folder unchanged.

    A restored folder can end up with the very figures that it had. So the anchors of the inbox, and of a few other
    folders in turn, are fetched in the same round trip.
    """
    db, imap = session.db, session.imap
    turn = db.column(
        "SELECT id FROM folder WHERE account = ? AND synced AND modseq AND total AND wire IS NOT NULL "
        "ORDER BY role IS NOT 'inbox', checked_at, id LIMIT ?",
        session.account.id,
        PROBED_FOLDERS if imap.condstore and not imap.provider.labels else 0,
    )
    anchors = {folder.wire: uids.anchors(session, folder.id) for folder in session.folders(f"id IN {EACH}", each(turn))}

    def refresh(probed: Collection[str]) -> dict[str, Status]:
        session.imap.probe({wire: anchors[wire] for wire in probed})
        return tree.refresh(session)

    statuses = uids.despite_unreadable(session, refresh, anchors)
    session.has_listed = True
    for wire, meant in anchors.items():
        fingerprints = session.imap.probed.get(wire)
        if fingerprints is not None and not uids.all_recognised(session, meant, fingerprints):
            statuses.pop(wire, None)
    if len(turn) == PROBED_FOLDERS:
        with db.write(durable=False) as revision:
            db.run(f"UPDATE folder SET checked_at = ? WHERE id IN {EACH}", revision, each(turn))
    return statuses


def _scan(session: Session, folder: RemoteFolder, statuses: dict[str, Status]) -> None:
    try:
        scan_folder(session, folder, statuses.get(folder.wire))
    except Refusal as refusal:
        session.leave_out_folder(folder, refusal)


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
    gone.look_in_unread_places(session)
    session.pulls += 1
