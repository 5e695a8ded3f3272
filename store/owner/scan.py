"""Finds out which UIDs a folder holds, and with which flags. New ones are left for the download."""

from store.actions.flags import DELETED
from store.disk import journal
from store.disk.confirmed import changing
from store.disk.sql import EACH, EXPUNGED, LEFT_BEHIND, MARKED_DELETED, TOO_OLD, WANTED, chunks, each
from store.owner.session import RemoteFolder, Session
from store.owner.tree import accept_uidvalidity
from store.remote.imap import Scan
from store.remote.responses import Status
from store.remote.wire import Refusal

_STEP = 5000  # Placements a transaction.


def scan_folder(session: Session, folder: RemoteFolder, status: Status | None) -> None:
    _follow_window_setting(session, folder)
    if status == folder.status and status.modseq:
        return
    imap, before = session.imap, folder.status
    since = before.modseq if imap.condstore else 0
    scan = imap.scan(folder.wire, since)
    if scan.refusal:
        raise scan.refusal
    same_uids = accept_uidvalidity(session, folder, scan.status.uidvalidity)
    if since and same_uids and scan.status.modseq >= since and not scan.whole:
        _record(session, folder, scan, _compare_changes(session, folder, scan))
        # Only QRESYNC reports removals, and iCloud's does not always.
        if _count(session, folder, scan.status) == scan.status.exists:
            _advance(session, folder, scan.status, forget_expunged=True)
            return
    if since and not scan.whole:
        scan = imap.scan(folder.wire)
        accept_uidvalidity(session, session.folder(folder.id), scan.status.uidvalidity)
    uidnext = scan.status.uidnext or max(scan.flags, default=0) + 1  # Old servers do not tell it.
    _record(session, folder, scan, _compare_all(session, folder, scan))
    _advance(session, folder, scan.status._replace(uidnext=uidnext) if scan.whole else Status(scan.status[0], 0, 0, 0))


def check_unsynced(session: Session) -> None:
    """No scan visits these folders, so the mail of rows that wait for a pull is looked for in them here."""
    for folder in session.folders("NOT synced") if session.awaiting_pull else ():
        sql = f"SELECT uid, message FROM placement WHERE message IN (SELECT message FROM queue WHERE id IN {EACH})"
        messages = dict(session.db.rows(f"{sql} AND +folder = ? AND uid > 0", each(session.awaiting_pull), folder.id))
        if not messages:
            continue
        try:
            status, _, flags, _ = session.imap.select(folder.wire, messages)
        except Refusal:
            continue
        window = session.imap.provider.window
        if accept_uidvalidity(session, folder, status.uidvalidity) and not (window and status.exists >= window):
            with changing(session.db, session.account, messages.values()) as change:
                change.drop((folder.id, uid) for uid in messages if DELETED in flags.get(uid, DELETED))
            journal.flush(session.db, session.account.id)


Difference = tuple[int, int | None, int, str | None]
"""A known placement that differs: (UID, message, skip, its flags now or None if it has gone)."""


def _compare_changes(session: Session, folder: RemoteFolder, scan: Scan) -> list[Difference]:
    """Takes the known UIDs out of `scan.flags`, which leaves the new ones."""
    select = "SELECT uid, message, skip, flags FROM placement WHERE folder = ? AND uid"
    differences: list[Difference] = []
    for span in scan.vanished:
        gone = session.db.rows(f"{select} BETWEEN ? AND ?", folder.id, span.start, span.stop - 1)
        differences += [(uid, message, skip, None) for uid, message, skip, _ in gone]
    for uid, message, skip, held in session.db.run(f"{select} IN {EACH}", folder.id, each(scan.flags)):
        if (now := scan.flags.pop(uid)) != held:
            differences.append((uid, message, skip, now))
    return differences


def _compare_all(session: Session, folder: RemoteFolder, scan: Scan) -> list[Difference]:
    """Takes the known UIDs out of `scan.flags`, which leaves the new ones."""
    window = session.imap.provider.window
    # Mail below a full window is hidden, not removed; and a listing says nothing of UIDs that it has yet to give.
    lowest = min(scan.flags, default=1) if window and scan.status.exists >= window else 1
    beyond = scan.status.uidnext or 1 << 62
    differences: list[Difference] = []
    for uid, message, skip, held in session.db.run(
        "SELECT uid, message, skip, flags FROM placement WHERE folder = ? AND uid > 0", folder.id
    ):
        now = scan.flags.pop(uid, None)
        if now is None and not (scan.whole and lowest <= uid < beyond):
            continue
        if now != held or (skip == LEFT_BEHIND and DELETED not in (now or "")):
            differences.append((uid, message, skip, now))
    return differences


def _record(session: Session, folder: RemoteFolder, scan: Scan, differences: list[Difference]) -> None:
    db, report = session.db, session.report
    for part in chunks(differences, _STEP):
        present = [
            (uid, message, skip, now) for uid, message, skip, now in part if now is not None and skip != EXPUNGED
        ]
        with changing(db, session.account, (difference[1] for difference in part)) as change:
            change.drop((folder.id, uid) for uid, _, _, now in part if now is None)
            change.set_flags((folder.id, uid, now) for uid, _, _, now in present)
            # Mail marked \Deleted is as good as removed. If it is unmarked, it comes back with its id.
            change.retire(
                (folder.id, uid, MARKED_DELETED if DELETED in now else WANTED)
                for uid, _, skip, now in present
                if (DELETED in now) != (skip in (MARKED_DELETED, LEFT_BEHIND))
            )
        journal.flush(db, session.account.id)
        removed = sum(message is not None and (now is None or DELETED in now) for _, message, _, now in part)
        report.removed += removed
        report.updated += len(change.messages) - removed
    for uids in chunks(list(scan.flags), 10 * _STEP):
        with db.write(durable=False):
            db.run_many(
                f"INSERT INTO placement (folder, uid, flags, skip) VALUES ({folder.id:d}, ?, ?, ?)",
                [(uid, scan.flags[uid], MARKED_DELETED if DELETED in scan.flags[uid] else WANTED) for uid in uids],
            )


def _count(session: Session, folder: RemoteFolder, status: Status) -> int:
    sql = "SELECT count(*) FROM placement WHERE folder = ? AND uid BETWEEN 1 AND ? AND skip != ?"
    return int(session.db.value(sql, folder.id, status.uidnext - 1, EXPUNGED))


def _advance(session: Session, folder: RemoteFolder, status: Status, forget_expunged: bool = False) -> None:
    """Comes after all that it covers is stored, so a crash can only make a scan repeat."""
    if status == session.folder(folder.id).status:
        return
    with session.db.write(durable=False):
        session.db.run(
            "UPDATE folder SET (uidvalidity, uidnext, modseq, exists_count) = (?, ?, ?, ?) WHERE id = ?",
            *status,
            folder.id,
        )
        if forget_expunged:
            sql = "DELETE FROM placement WHERE message IS NULL AND skip = ? AND folder = ?"
            session.db.run(sql, EXPUNGED, folder.id)


def _follow_window_setting(session: Session, folder: RemoteFolder) -> None:
    days = session.account.settings.download_days
    if days != folder.download_days:
        with session.db.write():
            session.db.run(
                "UPDATE placement SET skip = ? WHERE message IS NULL AND skip = ? AND folder = ?",
                WANTED,
                TOO_OLD,
                folder.id,
            )
            session.db.run("UPDATE folder SET download_days = ?, filled = 0 WHERE id = ?", days, folder.id)
