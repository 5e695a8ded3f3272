"""move and copy."""

from collections.abc import Sequence

import msgspec

from store.actions.kinds import Copy, Move
from store.actions.row import Row
from store.disk.confirmed import changing
from store.disk.folders import DISCARDED
from store.disk.sql import EXPUNGED
from store.owner import tree
from store.owner.kinds import evidence
from store.owner.kinds.base import (
    Again,
    Done,
    Kind,
    Outcome,
    Outcomes,
    Ready,
    Refused,
    Stale,
    Uncertain,
    all_of,
    dispatch_of,
    placements,
    receipts,
    refusal,
    was_pulled,
)
from store.owner.session import RemoteFolder, Session
from store.remote.responses import copied_uids
from store.remote.wire import Reply

NO_PROOF = "The reply was lost, and other mail has since passed through {}, so a copy may or may not have been made"


class Dispatch(msgspec.Struct, array_like=True):
    source: int
    uid: int
    flags: str
    uidvalidity: int  # Of the target, like the rest.
    uidnext: int
    twin_uid: int | None  # The target holds the message already, so a move only has to leave its source.


class Receipt(msgspec.Struct, array_like=True):
    uid: int | None  # In the target; None if the next pull has to find it.
    left_as: int | None  # The source placement's `skip`; None if it stays.


class TransferKind(Kind):
    def prepare(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        action = rows[0].action
        assert isinstance(action, Move | Copy)
        if action.source == action.target:
            return all_of(rows, Done())
        target = session.folder(action.target)
        placed = placements(session, rows)
        outcomes: Outcomes = {}
        by_source: dict[int, list[Row]] = {}
        for row in rows:
            places = placed[row.message]
            if action.target in places and isinstance(action, Copy):
                outcomes[row.id] = Done()
            elif action.source in places or (places and isinstance(action, Copy)):
                by_source.setdefault(action.source if action.source in places else min(places), []).append(row)
            elif action.target in places and was_pulled(session, row):
                outcomes[row.id] = Done()
            else:
                outcomes[row.id] = Stale("Another device has moved or deleted the message")
        if not by_source:
            return outcomes
        # One source at a time: a copy whose own source is gone takes another, in a batch of its own.
        source, bound = by_source.popitem()
        twins = [placed[row.message][target.id][0] for row in bound if target.id in placed[row.message]]
        there = evidence.living(evidence.open_folder(session, target, twins, write=False).flags) if twins else set()
        uids = [placed[row.message][source][0] for row in bound]
        selected = evidence.open_folder(session, session.folder(source), uids, write=isinstance(action, Move))
        status = session.imap.status(target.wire)
        tree.accept_uidvalidity(session, session.folder(target.id), status.uidvalidity)
        here = evidence.living(selected.flags)
        origin, target = session.folder(source), session.folder(target.id)
        for row, uid in zip(bound, uids, strict=True):
            twin = placed[row.message].get(target.id, (None,))[0]
            if uid not in here or (twin is not None and twin not in there and not session.imap.provider.labels):
                outcomes[row.id] = Stale()
            elif (twin or target.virtual) and not evidence.are_two_copies(session, (origin, uid), (target, twin or 0)):
                outcomes[row.id] = Refused(
                    f"{origin.path} and {target.path} show the same stored mail, so moving it would delete it"
                )
            else:
                twin = twin if twin in there else None
                outcomes[row.id] = Ready(Dispatch(source, uid, selected.flags[uid], *status[:2], twin))
        return outcomes

    def send(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        imap, target = session.imap, session.folder(rows[0].action.folders()[1])
        sent = {row.id: dispatch_of(row, Dispatch) for row in rows}
        # On Gmail a move cannot make a twin, while what an expunge does depends on the user's settings.
        uids = [each.uid for each in sent.values() if each.twin_uid is None or imap.provider.labels]
        moving = isinstance(rows[0].action, Move) and "MOVE" in imap.capabilities
        reply = imap.move(uids, target.wire) if moving else imap.copy(uids, target.wire)
        return self._settle(session, rows, sent, reply)

    def verify(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        by_command: dict[tuple[int, int, int], list[Row]] = {}
        sent = {row.id: dispatch_of(row, Dispatch) for row in rows}
        for row in rows:
            by_command.setdefault((sent[row.id].uidnext, sent[row.id].uidvalidity, sent[row.id].source), []).append(row)
        # Mail that one command's rows have taken must not count for another's, so the rest wait their turn.
        first = by_command[max(by_command)]
        return self._settle(session, first, {row.id: sent[row.id] for row in first}, None)

    def _settle(
        self, session: Session, rows: Sequence[Row], sent: dict[int, Dispatch], reply: Reply | None
    ) -> Outcomes:
        imap, action = session.imap, rows[0].action
        dispatch = sent[rows[0].id]
        target, source = session.folder(action.folders()[1]), session.folder(dispatch.source)
        atomic = isinstance(action, Move) and "MOVE" in imap.capabilities
        arrived, accounted = self._arrivals(session, target, rows, sent, reply)
        uids = {row: each.uid for row, each in sent.items()}
        in_source = evidence.open_folder(session, source, uids.values(), write=isinstance(action, Move)).flags
        if renumbered := not evidence.still_bound(session, rows, source.id, uids):
            in_source = {}

        outcomes: Outcomes = {}
        for row, each in sent.items():
            if row in arrived:
                continue
            if each.uid in in_source:
                outcomes[row] = _not_arrived(reply, atomic or accounted, target)
            elif atomic and reply and reply.ok and not renumbered and imap.provider.labels:
                arrived[row] = None  # It had that label already, in a folder that is not downloaded.
            else:
                outcomes[row] = Stale()
        # Nothing leaves Gmail's All Mail but by being thrown away.
        stays = imap.provider.labels and source.role == "all" and target.role not in DISCARDED
        if isinstance(action, Copy) or stays:
            return outcomes | {row: Done(Receipt(uid, None)) for row, uid in arrived.items()}
        if imap.provider.labels and atomic:
            for row in [row for row in arrived if sent[row].uid in in_source]:
                del arrived[row]
                outcomes[row] = _not_arrived(reply, True, target)
        # The step that is left of a move made by copying. It removes only what is proven to be in the target.
        left = evidence.discard(session, [sent[row].uid for row in arrived if sent[row].uid in in_source])
        for row, uid in arrived.items():
            result = left.get(sent[row].uid, EXPUNGED)
            if renumbered:
                outcomes[row] = Stale()
            elif isinstance(result, int):
                outcomes[row] = Done(Receipt(uid, result))
            else:
                outcomes[row] = Refused(f"It is in {target.path}, but could not leave {source.path}. {result.reason}")
                self._record_copy(session, next(each for each in rows if each.id == row), target, uid, sent[row])
        return outcomes

    def _arrivals(
        self,
        session: Session,
        target: RemoteFolder,
        rows: Sequence[Row],
        sent: dict[int, Dispatch],
        reply: Reply | None,
    ) -> tuple[dict[int, int | None], bool]:
        """The rows whose message is in the target, with its UID; and whether the others certainly are not."""
        arrived: dict[int, int | None] = {row: each.twin_uid for row, each in sent.items() if each.twin_uid}
        if arrived and reply is None:
            there = evidence.living(
                evidence.open_folder(session, target, [u for u in arrived.values() if u], write=False).flags
            )
            bound = evidence.still_bound(session, rows, target.id, arrived)
            arrived = {row: uid for row, uid in arrived.items() if bound and uid in there}
        sought = evidence.identities(session, {row.id: row.message for row in rows if not sent[row.id].twin_uid})
        pairs = copied_uids(reply, len(rows)) if reply else {}
        if told := {row: identity for row, identity in sought.items() if sent[row].uid in pairs}:
            matched = evidence.match_copies(session, target, [pairs[sent[row].uid] for row in told], told)
            arrived |= {row: matched.get(row) for row in told}
        if not (rest := {row: identity for row, identity in sought.items() if row not in told}):
            return arrived, True
        dispatch = sent[rows[0].id]
        found = evidence.find_arrivals(session, target, dispatch.uidvalidity, dispatch.uidnext, rest)
        rewritten = any(identity.message_id in found.lookalikes - {""} for identity in rest.values())
        return {**arrived, **found.uids}, found.accounted and not rewritten

    def _record_copy(self, session: Session, row: Row, target: RemoteFolder, uid: int | None, sent: Dispatch) -> None:
        """So that a retry only has the source to clear, and makes no second copy."""
        if row.message and not sent.twin_uid:
            with changing(session.db, session.account, [row.message]) as change:
                change.place([(target.id, uid, row.message, sent.flags)])

    def apply(self, session: Session, rows: Sequence[Row]) -> None:
        done = [(row, dispatch_of(row, Dispatch), receipt) for row, receipt in receipts(rows, Receipt)]
        action = rows[0].action
        assert isinstance(action, Move | Copy)
        placed = placements(session, rows)
        with changing(session.db, session.account, (row.message for row, _, _ in done)) as change:
            change.retire((sent.source, sent.uid, got.left_as) for _, sent, got in done if got.left_as is not None)
            if isinstance(action, Move) and action.exclusive:
                change.drop(
                    (folder, uid)
                    for row, sent, _ in done
                    for folder, (uid, _) in placed[row.message].items()
                    if folder not in (sent.source, action.target)
                )
            change.place(
                [
                    (action.target, got.uid, row.message, sent.flags)
                    for row, sent, got in done
                    if row.message and action.target not in placed[row.message]
                ]
            )


def _not_arrived(reply: Reply | None, certain: bool, target: RemoteFolder) -> Outcome:
    """For a message that is still in its source."""
    if reply is not None and not reply.ok:
        return refusal(reply.text, with_others=True)
    if not certain:
        return Uncertain(NO_PROOF.format(target.path))
    return Again() if reply is None else refusal("it answered OK, but left the message where it was")
