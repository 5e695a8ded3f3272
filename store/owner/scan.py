"""Finds out which UIDs a folder holds, and with which flags. New ones are left for the download."""

from store.actions.flags import DELETED
from store.backends.imap import providers
from store.backends.imap.client import Scan
from store.backends.imap.responses import Status
from store.disk import journal
from store.disk.confirmed import changing
from store.disk.sql import EACH, EXPUNGED, LEFT_BEHIND, MARKED_DELETED, TOO_OLD, WANTED, chunks, each
from store.errors import Refusal
from store.owner import uids
from store.owner.session import RemoteFolder, Session

_STEP = 5000  # Placements a transaction.


def scan_folder(session: Session, folder: RemoteFolder, status: Status | None) -> None:
    """`status` is what the listing of folders gave, if that can show the folder to be unchanged."""
    _follow_window_setting(session, folder)
    if status == folder.status and status.modseq:
        return
    since = folder.status.modseq if session.imap.condstore else 0
    anchors = uids.anchors(session, folder.id)
    scan, confirmed = _list(session, folder, since, anchors)
    settled = False
    if since and confirmed is not None and scan.status.modseq >= since and not (scan.whole or scan.refusal):
        _record(session, folder, scan, _compare_changes(session, folder, scan))
        # Only QRESYNC reports removals, and iCloud's does not always.
        kept = uids.anchors(session, folder.id).keys() & anchors.keys()
        settled = kept <= confirmed and _count(session, folder, scan.status) == scan.status.exists
    if not settled:
        if not scan.whole:  # Also for a second try, since mail may have left while it was being listed.
            scan, confirmed = _list(session, folder, 0, uids.anchors(session, folder.id))
        listed = len(scan.flags)
        _record(session, folder, scan, _compare_all(session, folder, scan))
    # If every anchor has left, the next ones have to vouch for the rest.
    next_anchors = uids.anchors(session, folder.id) if confirmed == set() else {}
    if next_anchors and uids.open_folder(session, folder, next_anchors, write=False).renumbered:
        return
    if settled:
        _advance(session, folder, scan.status, forget_expunged=True)
    elif scan.whole:
        uidnext = scan.status.uidnext or _highest(session, folder) + 1  # Old servers do not tell it.
        # While it lists what Shep has removed, the next sync has to look again.
        modseq = 0 if _lags(session, folder) else scan.status.modseq
        _advance(session, folder, scan.status._replace(uidnext=uidnext, modseq=modseq))
    else:
        _advance(session, folder, Status(scan.status.uidvalidity, 0, 0, 0))
        said = f" It said: {scan.refusal}" if scan.refusal else ""
        session.leave_out(
            f"listing {folder.id}",
            f"The server listed only {listed:,} of the {scan.status.exists:,} messages in {folder.path}.{said}",
            passing=not scan.refusal or providers.is_passing(str(scan.refusal)),
        )


def _list(session: Session, folder: RemoteFolder, since: int, anchors: uids.Meant) -> tuple[Scan, set[int] | None]:
    """Also returns the anchors that it confirms, or None if the folder has been renumbered."""
    scan = uids.despite_unreadable(session, lambda asked: session.imap.scan(folder.wire, since, 1, asked), anchors)
    return scan, uids.accept(session, session.folder(folder.id), scan.status, anchors, scan.fingerprints)


def _highest(session: Session, folder: RemoteFolder) -> int:
    return max(0, session.db.value("SELECT max(uid) FROM placement WHERE folder = ?", folder.id) or 0)


def _lags(session: Session, folder: RemoteFolder) -> bool:
    sql = "SELECT 1 FROM placement WHERE message IS NULL AND skip = ? AND folder = ? LIMIT 1"
    return bool(session.db.value(sql, EXPUNGED, folder.id))


def check_unsynced(session: Session) -> None:
    """No scan visits these folders, so the mail of rows that wait for a pull is looked for in them here."""
    for folder in session.folders("NOT synced") if session.awaiting_pull else ():
        sql = f"SELECT uid, message FROM placement WHERE message IN (SELECT message FROM queue WHERE id IN {EACH})"
        messages = dict(session.db.rows(f"{sql} AND +folder = ?", each(session.awaiting_pull), folder.id))
        if not messages:
            continue
        try:
            status, flags, *_ = uids.open_folder(session, folder, messages, write=False)
        except Refusal:
            continue
        window = session.imap.provider.window
        if not (window and status.exists >= window):
            # After a renumbering they all go, and are then looked for like any mail that seems gone.
            missing = [message for uid, message in messages.items() if DELETED in flags.get(uid, DELETED)]
            with changing(session.db, session.account, missing) as change:
                sql = f"SELECT folder, uid FROM placement WHERE message IN {EACH} AND +folder = ?"
                change.drop(session.db.rows(sql, each(missing), folder.id))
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
        if _differs(skip, held, now := scan.flags.pop(uid)):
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
        if now is None or _differs(skip, held, now):
            differences.append((uid, message, skip, now))
    return differences


def _differs(skip: int, held: str, now: str) -> bool:
    return now != held or _is_misjudged(skip, now)


def _is_misjudged(skip: int, flags: str) -> bool:
    """Whether a listed UID is taken for deleted though it is not, or the other way round."""
    return skip == EXPUNGED or (DELETED in flags) != (skip in (MARKED_DELETED, LEFT_BEHIND))


def _record(session: Session, folder: RemoteFolder, scan: Scan, differences: list[Difference]) -> None:
    db, report = session.db, session.report
    for part in chunks(differences, _STEP):
        # Just after a removal, a listing may lag. In a later sync the UID may be back from a backup, which the
        # download finds out.
        lagging = EXPUNGED if folder.id in session.written else None
        present = [(uid, skip, now) for uid, _, skip, now in part if now is not None and skip != lagging]
        with changing(db, session.account, (difference[1] for difference in part)) as change:
            change.drop((folder.id, uid) for uid, _, _, now in part if now is None)
            change.set_flags((folder.id, uid, now) for uid, _, now in present)
            # Mail marked \Deleted is as good as removed. If it is unmarked, it comes back with its id.
            change.retire(
                (folder.id, uid, MARKED_DELETED if DELETED in now else WANTED)
                for uid, skip, now in present
                if _is_misjudged(skip, now)
            )
        journal.flush(db, session.account.id)
        removed = sum(message is not None and (now is None or DELETED in now) for _, message, _, now in part)
        report.removed += removed
        report.updated += len(change.messages) - removed
    for new in chunks(list(scan.flags), 10 * _STEP):
        with db.write(durable=False):
            db.run_many(
                f"INSERT INTO placement (folder, uid, flags, skip) VALUES ({folder.id:d}, ?, ?, ?)",
                [(uid, scan.flags[uid], MARKED_DELETED if DELETED in scan.flags[uid] else WANTED) for uid in new],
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
