"""move and copy."""

from collections.abc import Collection, Mapping, Sequence

import msgspec

from store.actions.kinds import Copy, Move
from store.actions.row import Row
from store.backends.imap.responses import Status, copied_uids
from store.backends.imap.wire import Reply
from store.disk.confirmed import changing
from store.disk.folders import DISCARDED
from store.disk.sql import EXPUNGED
from store.owner import copies, uids
from store.owner.kinds import evidence, removal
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
from store.owner.sought import stored

SAME_MAIL = "{} and {} show the same stored mail, so moving it would delete it"
NO_SECOND_COPY = "{} has no copy of its own that says the same, so the message stays in {}"
VANISHED = "The server answered OK, but the message is in neither {} nor {}. Shep puts it back, unless it is elsewhere"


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
            if action.source in places or (places and isinstance(action, Copy)):
                by_source.setdefault(action.source if action.source in places else min(places), []).append(row)
            elif action.target in places and was_pulled(session, row):
                outcomes[row.id] = Done()
            else:
                outcomes[row.id] = Stale("Another device has moved or deleted the message")
        if not by_source:
            return outcomes
        # One source at a time: a copy whose own source is gone takes another, in a batch of its own.
        source, bound = by_source.popitem()
        status, there = self._open_target(session, target, bound)
        placed, labels = placements(session, rows), session.imap.provider.labels
        origin = session.folder(source)
        sources = [placed[row.message][source][0] for row in bound]
        flags = uids.open_folder(session, origin, sources, write=isinstance(action, Move)).flags
        here = uids.living(flags)
        for row, uid in zip(bound, sources, strict=True):
            twin = placed[row.message].get(target.id, (None,))[0]
            if twin in there and isinstance(action, Copy):
                outcomes[row.id] = Done()
            elif uid not in here or (twin is not None and twin not in there and not labels):
                outcomes[row.id] = Stale()
            elif not labels and (target.virtual or (twin and origin.virtual)):
                outcomes[row.id] = Refused(SAME_MAIL.format(origin.path, target.path))
            else:
                outcomes[row.id] = Ready(
                    Dispatch(source, uid, flags[uid], *status[:2], twin if twin in there else None)
                )
        return outcomes

    def _open_target(self, session: Session, target: RemoteFolder, rows: Sequence[Row]) -> tuple[Status, set[int]]:
        """Returns its status, and the UIDs under which it has the rows' messages already.

        Those include what another device has put there since the last pull, which is recorded now.
        """
        placed = placements(session, rows)
        twins = [placed[row.message][target.id][0] for row in rows if target.id in placed[row.message]]
        opened = uids.open_folder(session, target, twins, write=False)
        there = uids.living(opened.flags)
        if not session.imap.provider.labels:  # A label cannot be on a message twice.
            wanted = [row.message for row in rows if placed[row.message].get(target.id, (0,))[0] not in there]
            sought = stored(session.store, {message or 0: message for message in wanted})
            found = copies.among_strangers(session, target, opened.status, sought, thorough=False)
            there |= copies.place(session, target, sought, found).keys()
        return opened.status if opened.status.uidnext else session.imap.status(target.wire), there

    def send(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        imap, target = session.imap, session.folder(rows[0].action.folders()[1])
        sent = {row.id: dispatch_of(row, Dispatch) for row in rows}
        # On Gmail a move cannot make a twin, while what an expunge does depends on the user's settings.
        leaving = [each.uid for each in sent.values() if each.twin_uid is None or imap.provider.labels]
        moving = isinstance(rows[0].action, Move) and "MOVE" in imap.capabilities
        reply = imap.move(leaving, target.wire) if moving else imap.copy(leaving, target.wire)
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
        arrived, others = self._arrivals(session, target, rows, sent, reply)
        bound = {row: each.uid for row, each in sent.items()}
        in_source = uids.open_folder(session, source, bound.values(), write=isinstance(action, Move)).flags
        if renumbered := not evidence.still_bound(session, rows, source.id, bound):
            in_source = {}

        outcomes: Outcomes = {}
        for row, each in sent.items():
            if row in arrived:
                continue
            if each.uid in in_source:
                outcomes[row] = _not_arrived(reply, atomic or (others.accounted and not others.lookalikes), target)
            elif not (atomic and reply and reply.ok) or renumbered:
                outcomes[row] = Stale()
            elif imap.provider.labels:
                arrived[row] = None  # It had that label already, in a folder that is not downloaded.
            elif others.readable and row not in others.lookalikes:
                outcomes[row] = Refused(VANISHED.format(source.path, target.path))
            else:
                outcomes[row] = Stale(f"It has left {source.path}, but the server does not show it in {target.path}")
        vanished = [row for row in outcomes if isinstance(outcomes[row], Refused) and sent[row].uid not in in_source]
        removal.put_back(session, source, {sent[row].uid: EXPUNGED for row in vanished})
        # Nothing leaves Gmail's All Mail but by being thrown away.
        stays = imap.provider.labels and source.role == "all" and target.role not in DISCARDED
        if isinstance(action, Copy) or stays:
            return outcomes | {row: Done(Receipt(uid, None)) for row, uid in arrived.items()}
        if renumbered:
            return outcomes | dict.fromkeys(arrived, Stale())
        if imap.provider.labels and atomic:
            for row in [row for row in arrived if sent[row].uid in in_source]:
                del arrived[row]
                outcomes[row] = _not_arrived(reply, True, target)
        outcomes |= {row: Done(Receipt(uid, EXPUNGED)) for row, uid in arrived.items()}
        # The step that is left of a move made by copying, or into a folder that had the message.
        by_hand = [row for row in rows if row.id in arrived and sent[row.id].uid in in_source]
        return outcomes | self._leave_source(session, source, target, by_hand, sent, arrived)

    def _leave_source(
        self,
        session: Session,
        source: RemoteFolder,
        target: RemoteFolder,
        rows: Sequence[Row],
        sent: Mapping[int, Dispatch],
        arrived: Mapping[int, int | None],
    ) -> Outcomes:
        by_uid = {sent[row.id].uid: row for row in rows}

        def has_copy(asked: Collection[int]) -> set[int]:
            theirs = {arrived[by_uid[uid].id] or 0: uid for uid in asked}
            meant = {copy: by_uid[uid].message or 0 for copy, uid in theirs.items()}
            return {theirs[copy] for copy in uids.holding(session, target, meant)}

        outcomes: Outcomes = {}
        for uid, result in removal.take_off(session, source, by_uid, has_copy, resuming=True).items():
            row = by_uid[uid]
            if isinstance(result, removal.Removed):
                outcomes[row.id] = Done(Receipt(arrived[row.id], result.skip))
            elif isinstance(result, removal.Absent):
                outcomes[row.id] = Stale()
            elif isinstance(result, removal.LastCopy):
                outcomes[row.id] = Refused(NO_SECOND_COPY.format(target.path, source.path))
            elif result == removal.RACED:
                outcomes[row.id] = result
            else:
                reason = f"It is in {target.path}, but could not leave {source.path}. {result.reason}"
                outcomes[row.id] = Refused(reason)
                self._record_copy(session, row, target, arrived[row.id], sent[row.id])
        return outcomes

    def _arrivals(
        self,
        session: Session,
        target: RemoteFolder,
        rows: Sequence[Row],
        sent: dict[int, Dispatch],
        reply: Reply | None,
    ) -> tuple[dict[int, int | None], evidence.Arrivals]:
        """The rows whose message is in the target, with its UID; and what was seen of the others."""
        arrived: dict[int, int | None] = {row: each.twin_uid for row, each in sent.items() if each.twin_uid}
        if reply is None:
            there = uids.living(uids.open_folder(session, target, filter(None, arrived.values()), write=False).flags)
            bound = evidence.still_bound(session, rows, target.id, arrived)
            arrived = {row: uid for row, uid in arrived.items() if bound and uid in there}
        sought = stored(session.store, {row.id: row.message for row in rows if not sent[row.id].twin_uid})
        pairs = copied_uids(reply, len(rows)) if reply else {}
        if told := {row: identity for row, identity in sought.items() if sent[row].uid in pairs}:
            matched, present = evidence.match_copies(session, target, [pairs[sent[row].uid] for row in told], told)
            arrived |= matched
            if session.imap.provider.labels or session.imap.provider.rewrites:  # Then the next pull tells which it is.
                arrived |= {row: None for row in told if row not in matched and pairs[sent[row].uid] in present}
        if not (rest := {row: each for row, each in sought.items() if row not in arrived}):
            return arrived, evidence.Arrivals({}, {}, True, True)
        dispatch = sent[rows[0].id]
        found = evidence.find_arrivals(session, target, dispatch.uidvalidity, dispatch.uidnext, rest)
        return {**arrived, **found.uids}, found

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
        said = "The reply was lost" if reply is None else "The server answered OK without naming the copy"
        return Uncertain(f"{said}, and {target.path} has changed in other ways, so one may or may not have been made")
    return Again() if reply is None else refusal("it answered OK, but left the message where it was")
