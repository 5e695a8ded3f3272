"""Finds out which UIDs a folder holds, and with which flags. New ones are left to be listed."""

from collections.abc import Mapping

from store.actions.flags import DELETED
from store.backends.imap import uids
from store.backends.imap.client import Scan
from store.backends.imap.pipeline import compress_for
from store.backends.imap.server import ImapServer
from store.chunks import chunks
from store.disk import find_rows, folders, placements
from store.disk.confirmed import changing
from store.disk.placements import Skip
from store.errors import Refusal
from store.terms import FolderId, MessageId, ServerFolder, Status, Uid

_EXPUNGED, _MARKED = Skip.EXPUNGED, (Skip.MARKED_DELETED, Skip.LEFT_BEHIND)  # Tested for every UID of a folder.
_FLAGS_BYTES = 40  # Of one UID's line.
_AT_ONCE = 5000  # Placements a transaction.


def scan_new(server: ImapServer, statuses: Mapping[str, Status]) -> set[FolderId]:
    """Scans the folders that the index knows nothing of, many at a time. Returns those that need no other scan."""
    db = server.db
    new = {each.wire: each for each in server.folders() if each.synced and each.status == (0, 0, 0, 0)}
    new = {wire: each for wire, each in new.items() if not any(placements.in_folder(db, each.id))}
    expected = sum(statuses[wire].exists for wire in new.keys() & statuses.keys())
    server.parsing.expect(expected)  # It is ready by the time that their headers come.
    compress_for(server, expected * _FLAGS_BYTES)
    scanned = set()
    for wire, scan in server.client.first_scans(list(new)):
        if scan.status.uidnext and scan.status.uidvalidity:
            with db.write(durable=False):
                _follow_window_setting(server, new[wire])
                _record(server, new[wire], scan, [])
                folders.note_status(db, new[wire].id, scan.status)
            scanned.add(new[wire].id)
    return scanned


def scan_folder(server: ImapServer, folder: ServerFolder, status: Status | None) -> None:
    """`status` is what the listing of folders gave, if that can show the folder to be unchanged."""
    _follow_window_setting(server, folder)
    # If an earlier sync changed it, the same figures as before may mean that the server was restored to that state.
    changed = folder.written and folder.id not in server.written
    if status == folder.status and status.modseq and not changed:
        return
    since = folder.status.modseq if server.client.condstore else 0
    compress_for(server, 0 if since else folder.status.exists * _FLAGS_BYTES)
    anchors = uids.anchors(server, folder.id)
    scan, confirmed = _list(server, folder, since, anchors)
    settled = False
    doubt = scan.refusal or (changed and scan.status == folder.status)
    if since and confirmed is not None and scan.status.modseq >= since and not (scan.whole or doubt):
        _record(server, folder, scan, _compare_changes(server, folder, scan))
        # Only QRESYNC reports removals, and iCloud's does not always.
        kept = uids.anchors(server, folder.id).keys() & anchors.keys()
        settled = kept <= confirmed and _count(server, folder, scan.status) == scan.status.exists
    if not settled:
        if not scan.whole:  # Also for a second try, since mail may have left while it was being listed.
            scan, confirmed = _list(server, folder, 0, uids.anchors(server, folder.id))
        listed = len(scan.flags)
        _record(server, folder, scan, _compare_all(server, folder, scan))
    # If every anchor has left, the next ones have to vouch for the rest.
    next_anchors = uids.anchors(server, folder.id) if confirmed == set() else {}
    if next_anchors and uids.open_folder(server, folder, next_anchors, write=False).renumbered:
        return
    if settled:
        _advance(server, folder, scan.status, forget_expunged=True)
    elif scan.whole:
        uidnext = scan.status.uidnext or placements.highest_uid(server.db, folder.id) + 1  # Old servers do not tell it.
        # While it lists what Shep has removed, the next sync has to look again.
        modseq = 0 if placements.lowest_skipped(server.db, folder.id, Skip.EXPUNGED) else scan.status.modseq
        _advance(server, folder, scan.status._replace(uidnext=uidnext, modseq=modseq))
    else:
        _advance(server, folder, Status(scan.status.uidvalidity, 0, 0, 0))
        said = f" It said: {scan.refusal}" if scan.refusal else ""
        server.report.leave_out(
            f"listing {folder.id}",
            f"The server listed only {listed:,} of the {scan.status.exists:,} messages in {folder.path}.{said}",
            passing=not scan.refusal or scan.refusal.passing,
        )


def _list(server: ImapServer, folder: ServerFolder, since: int, anchors: uids.Meant) -> tuple[Scan, set[Uid] | None]:
    """Also returns the anchors that it confirms, or None if the folder has been renumbered."""
    scan = uids.despite_unreadable(server, lambda asked: server.client.scan(folder.wire, since, 1, asked), anchors)
    return scan, uids.accept(server, server.folder(folder.id), scan.status, anchors, scan.fingerprints)


def check_unsynced(server: ImapServer) -> None:
    """No scan visits these folders, so the mail of rows that wait for a pull is looked for in them here."""
    db = server.db
    placed = placements.of_messages(db, (row.message for row in find_rows.by_id(db, server.awaiting_pull)))
    for folder in [each for each in server.folders() if not each.synced] if placed else ():
        here = {held[folder.id].uid: message for message, held in placed.items() if folder.id in held}
        if not here:
            continue
        try:
            status, flags, *_ = uids.open_folder(server, folder, here, write=False)
        except Refusal:
            continue
        if not server.client.provider.hides_mail(status.exists):
            # After a renumbering they all go, and are then looked for like any mail that seems gone.
            missing = [message for uid, message in here.items() if DELETED in flags.get(uid, DELETED)]
            with changing(db, server.account, missing) as change:
                now = placements.of_messages(db, missing).values()
                change.drop((folder.id, held[folder.id].uid) for held in now if folder.id in held)


Difference = tuple[Uid, MessageId | None, Skip, str | None]
"""A known placement that differs: (UID, message, skip, its flags now or None if it has gone)."""


def _compare_changes(server: ImapServer, folder: ServerFolder, scan: Scan) -> list[Difference]:
    """Takes the known UIDs out of `scan.flags`, which leaves the new ones."""
    differences: list[Difference] = []
    for span in scan.vanished:
        gone = placements.in_folder(server.db, folder.id, span.start, span.stop - 1)
        differences += [(uid, message, skip, None) for uid, message, skip, _ in gone]
    for uid, message, skip, held in placements.at(server.db, folder.id, scan.flags):
        if _differs(skip, held, now := scan.flags.pop(uid)):
            differences.append((uid, message, skip, now))
    return differences


def _compare_all(server: ImapServer, folder: ServerFolder, scan: Scan) -> list[Difference]:
    """Takes the known UIDs out of `scan.flags`, which leaves the new ones."""
    # Mail below a full window is hidden, not removed; and a listing says nothing of UIDs that it has yet to give.
    lowest = min(scan.flags, default=1) if server.client.provider.hides_mail(scan.status.exists) else 1
    beyond = scan.status.uidnext or 1 << 62
    differences: list[Difference] = []
    for uid, message, skip, held in placements.in_folder(server.db, folder.id, low=1):
        now = scan.flags.pop(uid, None)
        if now is None and not (scan.whole and lowest <= uid < beyond):
            continue
        if now is None or _differs(skip, held, now):
            differences.append((uid, message, skip, now))
    return differences


def _differs(skip: Skip, held: str, now: str) -> bool:
    return now != held or _is_misjudged(skip, now)


def _is_misjudged(skip: Skip, flags: str) -> bool:
    """Whether a listed UID is taken for deleted though it is not, or the other way round."""
    return skip == _EXPUNGED or (DELETED in flags) != (skip in _MARKED)


def _record(server: ImapServer, folder: ServerFolder, scan: Scan, differences: list[Difference]) -> None:
    db, report = server.db, server.report
    for part in chunks(differences, _AT_ONCE):
        # Just after a removal, a listing may lag. In a later sync the UID may be back from a backup, which the
        # download finds out.
        lagging = Skip.EXPUNGED if folder.id in server.written else None
        present = [(uid, skip, now) for uid, _, skip, now in part if now is not None and skip != lagging]
        with changing(db, server.account, (message for _, message, _, _ in part)) as change:
            change.drop((folder.id, uid) for uid, _, _, now in part if now is None)
            change.set_flags((folder.id, uid, now) for uid, _, now in present)
            # Mail marked \Deleted is as good as removed. If it is unmarked, it comes back with its id.
            change.retire(
                (folder.id, uid, Skip.MARKED_DELETED if DELETED in now else Skip.WANTED)
                for uid, skip, now in present
                if _is_misjudged(skip, now)
            )
        removed = sum(message is not None and (now is None or DELETED in now) for _, message, _, now in part)
        report.removed += removed
        report.updated += len(change.messages) - removed
    for new in chunks(list(scan.flags), 10 * _AT_ONCE):
        with db.write(durable=False):
            skips = {held: Skip.MARKED_DELETED if DELETED in held else Skip.WANTED for held in set(scan.flags.values())}
            placements.add_listed(db, folder.id, [(uid, scan.flags[uid], skips[scan.flags[uid]]) for uid in new])


def _count(server: ImapServer, folder: ServerFolder, status: Status) -> int:
    return placements.count(server.db, folder.id, set(Skip) - {Skip.EXPUNGED}, high=status.uidnext - 1)


def _advance(server: ImapServer, folder: ServerFolder, status: Status, forget_expunged: bool = False) -> None:
    """Comes after all that it covers is stored, so a crash can only make a scan repeat."""
    if status == (noted := server.folder(folder.id)).status and not noted.written:
        return
    with server.db.write(durable=False):
        folders.note_status(server.db, folder.id, status)
        if forget_expunged:
            placements.forget_expunged(server.db, folder.id)


def _follow_window_setting(server: ImapServer, folder: ServerFolder) -> None:
    days = server.account.settings.download_days
    if days != folder.download_days:
        with server.db.write():
            placements.want_old(server.db, folder.id)
            folders.note(server.db, folder.id, download_days=days, filled=False)
