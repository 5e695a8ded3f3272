"""remove: for good, and only from the placement that was named."""

from collections.abc import Sequence

import msgspec

from store.actions import states
from store.actions.kinds import Copy, Move, Remove
from store.actions.row import Row, behind_uploads
from store.disk import queue
from store.disk.confirmed import changing
from store.disk.folders import DISCARDED
from store.disk.sql import EXPUNGED, WANTED
from store.owner.kinds import evidence
from store.owner.kinds.base import (
    Again,
    Done,
    Kind,
    Outcomes,
    Ready,
    Refused,
    Stale,
    dispatch_of,
    placements,
    receipts,
    was_pulled,
)
from store.owner.session import Session


class Dispatch(msgspec.Struct, array_like=True):
    folder: int
    uid: int


class Receipt(msgspec.Struct, array_like=True):
    left_as: int | None  # The placement's `skip`; None if the server no longer had the message.


def behind_failure(session: Session, rows: Sequence[Row], messages: Sequence[int | None]) -> dict[int | None, str]:
    """Mail whose copy or move failed may be in no other place, so nothing staged after that may destroy it."""
    newest = max(row.id for row in rows)
    return {
        message: f"An earlier {row.action.kind} of this mail failed. Retry or cancel q{row.id} first"
        for message, failed in queue.on_messages(session.db, messages, [states.FAILED]).items()
        for row in failed
        if isinstance(row.action, Move | Copy) and row.id < newest and row.undone_by is None
    }


def behind_failed_upload(session: Session, rows: Sequence[Row]) -> dict[int, str]:
    """Likewise for a copy to another account, by row. Half of a move has its own upload to count on."""
    failed = [row for row in queue.uploads(session.db, [states.FAILED]) if row.undone_by is None]
    return {
        row: f"An earlier copy of this mail failed. Retry or cancel q{upload.id} first"
        for row, upload in behind_uploads((row for row in rows if row.after is None), failed).items()
    }


class RemoveKind(Kind):
    def prepare(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        action = rows[0].action
        assert isinstance(action, Remove)
        folder = action.folder or next((each.id for each in session.folders("role = 'drafts'")), 0)
        placed = placements(session, rows)
        blocked = behind_failure(session, rows, [row.message for row in rows])
        uncopied = behind_failed_upload(session, rows)
        outcomes: Outcomes = {}
        bound: dict[int, Row] = {}
        for row in rows:
            places = placed[row.message]
            if reason := blocked.get(row.message) or uncopied.get(row.id):
                outcomes[row.id] = Refused(reason)
            elif folder in places:
                bound[places[folder][0]] = row
            elif row.message is None or row.draft is not None or action.spare_last:
                outcomes[row.id] = Done()
            elif not places and (folder == session.account.gone_folder or was_pulled(session, row)):
                outcomes[row.id] = Done(Receipt(None))
            else:
                outcomes[row.id] = Stale("Another device has moved the message, so it was not deleted")
        if not bound:
            return outcomes
        spare = self._last_copies(session, list(bound.values()), folder) if action.spare_last else set()
        here = evidence.living(evidence.open_folder(session, session.folder(folder), bound, write=True).flags)
        for uid, row in bound.items():
            if row.id in spare:
                outcomes[row.id] = Done()
                session.notice(f"Message {row.message} stays in {session.folder(folder).path}: it is the last copy.")
            else:
                outcomes[row.id] = Ready(Dispatch(folder, uid)) if uid in here else Stale()
        return outcomes

    def _last_copies(self, session: Session, rows: list[Row], folder: int) -> set[int]:
        """The rows whose message the server has nowhere else at this moment."""
        placed = placements(session, rows)
        last = {row.id for row in rows}
        for other in {each for places in placed.values() for each in places} - {folder}:
            uids = {placed[row.message][other][0]: row for row in rows if other in placed[row.message]}
            there = evidence.living(evidence.open_folder(session, session.folder(other), uids, write=False).flags)
            one, another = session.folder(folder), session.folder(other)
            for uid in there:
                if evidence.are_two_copies(session, (one, placed[uids[uid].message][folder][0]), (another, uid)):
                    last.discard(uids[uid].id)
        return last

    def send(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        return self._discard(session, {dispatch_of(row, Dispatch).uid: row for row in rows})

    def _discard(self, session: Session, rows: dict[int, Row]) -> Outcomes:
        return {
            rows[uid].id: Done(Receipt(result)) if isinstance(result, int) else result
            for uid, result in evidence.discard(session, rows).items()
        }

    def verify(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        folder = session.folder(dispatch_of(rows[0], Dispatch).folder)
        bound = {dispatch_of(row, Dispatch).uid: row for row in rows}
        present = evidence.open_folder(session, folder, bound, write=True).flags
        if not evidence.still_bound(session, rows, folder.id, {row.id: uid for uid, row in bound.items()}):
            return {row.id: Stale() for row in rows}
        untouched = evidence.living(present)
        outcomes: Outcomes = {
            row.id: Again() if uid in untouched else Done(Receipt(EXPUNGED)) for uid, row in bound.items()
        }
        return outcomes | self._discard(session, {uid: bound[uid] for uid in present if uid not in untouched})

    def apply(self, session: Session, rows: Sequence[Row]) -> None:
        done = receipts(rows, Receipt)
        placed = placements(session, rows)
        session.db.run_many(
            "UPDATE draft SET message = NULL, uploaded_revision = 0 WHERE id = ? AND message = ?",
            [(row.draft, row.message) for row, _ in done if row.draft],
        )
        labels = session.has_labels()
        # Deleting from these takes every other label along.
        final = {each.id for each in session.folders() if labels and each.role in (*DISCARDED, "drafts")}
        with changing(session.db, session.account, (row.message for row, _ in done)) as change:
            change.purge(change.messages)
            for row, receipt in done:
                if receipt.left_as is not None:
                    sent = dispatch_of(row, Dispatch)
                    change.retire([(sent.folder, sent.uid, receipt.left_as)])
                    if sent.folder in final:
                        labelled = [(f, uid) for f, (uid, _) in placed[row.message].items() if f != sent.folder]
                        # Not dropped, since only a scan can confirm it. What a label has kept is downloaded again.
                        change.retire((f, uid, WANTED) for f, uid in labelled if uid > 0)
                        change.drop((f, uid) for f, uid in labelled if uid < 0)
