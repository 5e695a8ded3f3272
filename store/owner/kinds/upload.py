"""create and update: APPEND, and for a draft the removal of the copy before."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial

import msgspec

from store.actions.kinds import Create
from store.actions.row import Row
from store.disk import queue
from store.disk.sql import WANTED
from store.errors import Refusal, ShepError
from store.owner import fetching, tree, uids
from store.owner.copies import Copy
from store.owner.intake import write_originals
from store.owner.kinds import drafts, evidence, removal, repeats, uploaded
from store.owner.kinds.base import (
    Again,
    Done,
    Kind,
    Later,
    Outcomes,
    Ready,
    Refused,
    Stale,
    Uncertain,
    dispatch_of,
    placements,
    refusal,
    was_pulled,
)
from store.owner.kinds.uploaded import Dispatch, Receipt
from store.owner.session import RemoteFolder, Session
from store.owner.sought import Matcher, Sought, account_of, in_hand, of_bytes
from store.reader.reader import Reader

_WITHHELD = Later("The server has not shown the message that it was given. The next sync looks again")
_NOT_KEPT = "The server answered OK, but the message is not in {}"


def _create(row: Row) -> Create:
    assert isinstance(row.action, Create)
    return row.action


class UploadKind(Kind):
    batch_size = 50

    def batch_key(self, row: Row) -> Hashable:
        return "upload", _create(row).folder, _create(row).role

    def prepare(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        first = _create(rows[0])
        folder = session.folder(first.folder) if first.folder else tree.role_folder(session, first.role or "")
        outcomes: Outcomes = {}
        sought: dict[int, Sought] = {}
        for row in rows:
            try:
                sought[row.id] = self._sought(session, row)
            except ShepError as error:
                outcomes[row.id] = Done() if self._has_moved_on(session, row) else Refused(str(error))
        # Two decisions to upload one message take turns, so that the second can see what the first has done.
        groups: dict[str, int] = {}
        rows = [
            row for row in rows if row.id in sought and groups.setdefault(sought[row.id].hint, row.group) == row.group
        ]
        # What an earlier try has left there may be unreadable, and so be missed by the look for copies.
        for row in [row for row in rows if row.dispatch and self._has_bytes(session, row)]:
            earlier = dispatch_of(row, Dispatch)
            if earlier.uidvalidity == folder.status.uidvalidity and not self._search(session, folder, [row]).readable:
                outcomes[row.id] = _WITHHELD
                rows.remove(row)
        findings = repeats.look(session, rows, folder, sought)
        unlabelled = repeats.in_all_mail(session, rows, sought)
        former = [places[folder.id][0] for places in placements(session, rows).values() if folder.id in places]
        opened = uids.open_folder(session, folder, former, write=True)
        uidnext = opened.status.uidnext or session.imap.status(folder.wire).uidnext
        placed = placements(session, rows)
        for row in rows:
            finding = findings.get(row.id)
            if finding is not None and not isinstance(finding, Copy):
                outcomes[row.id] = finding
            elif row.draft and placed[row.message].get(folder.id, (0,))[0] < 0 and not was_pulled(session, row):
                outcomes[row.id] = Stale()  # After a UIDVALIDITY reset, the copy to replace has to be found first.
            else:
                if finding is None and placed[row.message].get(folder.id, (0,))[0] not in uids.living(opened.flags):
                    drafts.tell_if_overtaken(session, row)
                held = [flag for flag in _create(row).flags.split() if flag.startswith("\\") or opened.stores(flag)]
                revision = drafts.save_of(session, row.draft)[0] if row.draft else 0
                found = finding and finding[:2]
                where = folder.id, opened.status.uidvalidity, uidnext
                outcomes[row.id] = Ready(Dispatch(*where, held, revision, found, unlabelled.get(row.id)))
        return outcomes

    def _sought(self, session: Session, row: Row) -> Sought:
        """What counts as this row's message when the server has it from elsewhere."""
        if row.draft is not None:
            return Sought(drafts.save_of(session, row.draft)[1])
        sought = of_bytes(partial(self._bytes, session, row))
        by_id_alone = _create(row).sent_message_id and session.account.settings.sent_copy == "auto"
        return sought._replace(read=None) if by_id_alone else sought  # A provider's own Sent copy may differ.

    def _has_moved_on(self, session: Session, row: Row) -> bool:
        """Whether the message is no longer here because it was purged, or another row has made this same move."""
        action = _create(row)
        if action.original is None or account_of(session.store, action.original):
            return False
        same = "state = 'complete' AND kind = 'create' AND target = ? AND json_extract(payload, '$.original') = ?"
        return bool(action.restores_from or queue.load(session.db, same, action.folder, action.original, limit=1))

    def send(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        folder = session.folder(dispatch_of(rows[0], Dispatch).folder)
        outcomes: Outcomes = {}
        told: dict[int, int | None] = {}
        found: dict[int, dict[int, int]] = {}  # Folder to row to UID.
        for row in rows:
            if session.stop.is_set():
                outcomes[row.id] = Again()
            elif row.draft is not None and not self._freeze_draft(session, row, row.draft):
                outcomes[row.id] = Done()
            elif copy := dispatch_of(row, Dispatch).found:
                found.setdefault(copy[0], {})[row.id] = copy[1]
            else:
                try:
                    raw, arrived = self._bytes(session, row), Reader(session.store).arrived(_create(row).original or 0)
                except ShepError as error:
                    outcomes[row.id] = Refused(str(error))
                    continue
                try:
                    told[row.id] = session.imap.append(folder.wire, raw, dispatch_of(row, Dispatch).flags, arrived)
                except Refusal as refused:
                    outcomes[row.id] = refusal(str(refused))
        outcomes |= self._read_back(session, folder, rows, {row: uid for row, uid in told.items() if uid})
        if unseen := [row for row in rows if row.id in told and row.id not in outcomes]:
            arrivals = self._search(session, folder, unseen)
            outcomes |= self._read_back(session, folder, rows, arrivals.lookalikes | arrivals.uids)
            for row in unseen:
                doubt = Uncertain(f"{_NOT_KEPT.format(folder.path)}. Another device may have moved it at once")
                outcomes.setdefault(row.id, Refused(_NOT_KEPT.format(folder.path)) if arrivals.accounted else doubt)
        for other, in_other in found.items():
            vanished = dict.fromkeys(in_other, Later("The copy that the server had has just left"))
            outcomes |= vanished | self._read_back(session, session.folder(other), rows, in_other)
        return outcomes

    def verify(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        newest = max(dispatch_of(row, Dispatch).uidnext for row in rows)
        rows = [row for row in rows if dispatch_of(row, Dispatch).uidnext == newest]
        outcomes: Outcomes = {row.id: Again() for row in rows}
        sent = [row for row in rows if not dispatch_of(row, Dispatch).found and self._has_bytes(session, row)]
        if not sent:
            return outcomes
        folder = session.folder(dispatch_of(sent[0], Dispatch).folder)
        arrivals = self._search(session, folder, sent)
        for row in sent:
            if row.id in arrivals.lookalikes:
                outcomes[row.id] = Uncertain(
                    f"The reply was lost. {folder.path} has new mail with this Message-ID, which says something else"
                )
            elif not arrivals.accounted:
                outcomes[row.id] = Uncertain(
                    f"The reply was lost, and other mail has since passed through {folder.path}, "
                    "so the message may or may not have been saved"
                )
        return outcomes | self._read_back(session, folder, sent, arrivals.uids)

    def _search(self, session: Session, folder: RemoteFolder, rows: Sequence[Row]) -> evidence.Arrivals:
        sought = {row.id: of_bytes(partial(self._bytes, session, row)) for row in rows}
        sent = dispatch_of(rows[0], Dispatch)
        uids.open_folder(session, folder, (), write=False)  # So that no UID of the index hides an arrival.
        return evidence.find_arrivals(session, folder, sent.uidvalidity, sent.uidnext, sought)

    def _bytes(self, session: Session, row: Row) -> bytes:
        action = _create(row)
        if action.original is not None:
            return Reader(session.store).raw(action.original)
        if (body := queue.body(session.db, row.id)) is None:
            raise ShepError("The message is no longer on this device")
        return body

    def _has_bytes(self, session: Session, row: Row) -> bool:
        try:
            return bool(self._bytes(session, row))
        except ShepError:
            return False

    def _freeze_draft(self, session: Session, row: Row, draft: int) -> bool:
        """Done once the row is claimed, so that any later save stages a row of its own."""
        with session.db.write():
            if not session.db.value("SELECT 1 FROM draft WHERE id = ? AND NOT discarded", draft):
                return False
            revision, message_id = drafts.save_of(session, draft)
            raw = drafts.frozen(session, draft, message_id)
            sent = dispatch_of(row, Dispatch)
            found = sent.found if sent.revision == revision else None
            row.dispatch = msgspec.json.encode(msgspec.structs.replace(sent, revision=revision, found=found)).decode()
            session.db.run("INSERT OR REPLACE INTO body (row, data) VALUES (?, ?)", row.id, raw)
            session.db.run("UPDATE queue SET dispatch = ? WHERE id = ?", row.dispatch, row.id)
        return True

    def _read_back(
        self, session: Session, folder: RemoteFolder, rows: Sequence[Row], at: Mapping[int, int]
    ) -> Outcomes:
        """Settles the rows whose UID holds their message, since a server may change what it is given, or drop it."""
        account, by_uid = session.account, {at[row.id]: row for row in rows if row.id in at}
        if not by_uid:
            return {}
        uids.open_folder(session, folder, (), write=False)
        described, refused = fetching.fetch(session, by_uid, f"FLAGS RFC822.SIZE INTERNALDATE {session.imap.id_item}")
        outcomes: Outcomes = {by_uid[uid].id: _WITHHELD for uid in (*described, *refused)}
        receipts: dict[int, Receipt] = {}
        for uid, raw in fetching.bodies(session, {uid: each.size for uid, each in described.items()}):
            row, fetched = by_uid[uid], described[uid]
            if raw is None:
                continue
            own, theirs = of_bytes(partial(self._bytes, session, row)), in_hand(raw)
            # A server may also give it a Message-ID of its own, and keep the rest.
            matcher = Matcher({row.id: own._replace(message_id=theirs.message_id)}, session.imap.provider.rewrites)
            changed = dispatch_of(row, Dispatch).found is None and not matcher.copied_by(theirs)
            if changed and uid < dispatch_of(row, Dispatch).uidnext and own.message_id != theirs.message_id:
                del outcomes[row.id]  # The server named some older message's UID.
                continue
            write_originals(str(session.db.data_dir), account.id, account.directory, [(raw, fetched.arrived)])
            held, digest = fetched.flags or "", theirs.digest
            receipts[row.id] = Receipt(uid, held, fetched.server_id, fetched.arrived, digest, None, folder.id, changed)
        self._clear_former_drafts(session, folder, [row for row in rows if row.draft and row.id in receipts], receipts)
        return outcomes | {row: Done(receipt) for row, receipt in receipts.items()}

    def _clear_former_drafts(
        self, session: Session, folder: RemoteFolder, rows: Sequence[Row], receipts: Mapping[int, Receipt]
    ) -> None:
        placed = placements(session, rows)
        former = {placed[row.message][folder.id][0]: row.id for row in rows if folder.id in placed[row.message]}
        # A server may answer with the UID that it already has for the same bytes.
        former = {uid: row for uid, row in former.items() if uid > 0 and uid != receipts[row].uid}
        for uid, result in removal.take_off(session, folder, former, resuming=True).items():
            if not isinstance(result, removal.Absent):
                receipts[former[uid]].replaced = uid, result.skip if isinstance(result, removal.Removed) else WANTED

    def apply(self, session: Session, rows: Sequence[Row]) -> None:
        uploaded.record(session, rows)
