"""remove: only from the placement that was named. Only a purge destroys the bytes on this device as well."""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import chain
from operator import itemgetter

import msgspec

from store.actions import flags, states
from store.actions.kinds import Copy, Move, Remove, Send
from store.actions.row import Row, behind_copies, destroyed_by, is_half_of_move, is_upload_of_stored_mail
from store.disk import queue
from store.disk.confirmed import Change, changing
from store.disk.folders import DISCARDED
from store.disk.sql import EXPUNGED, WANTED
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
    dispatch_of,
    placements,
    refusal,
    was_pulled,
)
from store.owner.kinds.drafts import DRAFT_LEFT, is_own_save
from store.owner.session import RemoteFolder, Session
from store.owner.sought import copied_from_living, living_on, stored

_LOOKS = 2  # The other account's own sync may be moving the copy at that moment.


class Dispatch(msgspec.Struct, array_like=True):
    folder: int
    uid: int
    trash: tuple[int, int, int] | None = None  # (folder, UIDVALIDITY, UIDNEXT), if it goes through Gmail's trash.


class Receipt(msgspec.Struct, array_like=True):
    left_as: int | None  # The placement's `skip`; None if the server no longer had the message.


def behind_failures(session: Session, rows: Sequence[Row]) -> dict[int, str]:
    """Mail whose copy or move failed may be in no other place, so no row that was staged after that may destroy it."""
    rows = [row for row in rows if not isinstance(row.action, Remove) or row.action.is_purge]  # Others leave a copy.
    messages = (message for row in rows for message in destroyed_by(row))
    failed = [row for each in queue.on_messages(session.db, messages, [states.FAILED]).values() for row in each]
    placing = [row for row in failed if isinstance(row.action, Move | Copy)] + queue.uploads(
        session.db, [states.FAILED]
    )
    behind = behind_copies(rows, [row for row in placing if row.undone_by is None])
    return {
        row: f"An earlier {'move' if isinstance(earlier.action, Move) else 'copy'} of this mail failed. "
        f"Retry or cancel q{earlier.id} first"
        for row, earlier in behind.items()
    }


def _counted_on(session: Session, rows: Sequence[Row]) -> set[int]:
    """The purges after which a later row still files the message, and which were thus meant to leave a copy."""
    db, purges = session.db, [row for row in rows if _action(row).is_purge and row.message]
    if not purges:
        return set()
    messages = [row.message for row in purges]
    active = chain(*queue.on_messages(db, messages, states.ACTIVE).values())
    arrivals = filter(is_upload_of_stored_mail, chain(*queue.on_messages(db, messages, [states.COMPLETE]).values()))
    filing = [
        (row.id, row.message) for row in chain((r for r in active if isinstance(r.action, Move | Copy)), arrivals)
    ]
    filing += [(row.id, getattr(row.action, "original", None)) for row in queue.uploads(db, states.ACTIVE)]
    last = {message: number for number, message in sorted(filing, key=itemgetter(0))}
    return {row.id for row in purges if last.get(row.message, 0) > row.id}


def _action(row: Row) -> Remove:
    assert isinstance(row.action, Remove)
    return row.action


class RemoveKind(Kind):
    def batch_key(self, row: Row) -> Remove:
        return msgspec.structs.replace(_action(row), original=_action(row).original and 1)

    def prepare(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        action = _action(rows[0])
        folder = action.folder or next((each.id for each in session.folders("role = 'drafts'")), 0)
        placed = placements(session, rows)
        blocked = behind_failures(session, rows)
        outcomes: Outcomes = {}
        bound: dict[int, Row] = {}
        for row in rows:
            places = placed[row.message]
            if row.id in blocked:
                outcomes[row.id] = Refused(blocked[row.id])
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
        trash = None
        labelled = self._with_other_labels(session, folder, bound) if action.exclusive else set()
        for each in session.folders("role = 'trash'") if action.exclusive else ():
            trash = each.id, *uids.open_folder(session, each, (), write=False).status[:2]
        here = uids.living(uids.open_folder(session, session.folder(folder), bound, write=True).flags)
        return outcomes | {
            row.id: Ready(Dispatch(folder, uid, None if uid in labelled else trash)) if uid in here else Stale()
            for uid, row in bound.items()
        }

    def _with_other_labels(self, session: Session, folder: int, rows: dict[int, Row]) -> set[int]:
        """The UIDs whose message has a label that this device did not know of. The trash would take that off too."""
        if session.folder(folder).virtual:
            return set()
        labels = [each for each in copies.every_folder(session) if each.id != folder and not each.virtual]
        sought = stored(session.store, {uid: row.message for uid, row in rows.items()})
        return set(copies.find(session, sought, labels, one_will_do=True))

    def send(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        by_way: dict[object, dict[int, Row]] = {}
        for row in rows:
            sent = dispatch_of(row, Dispatch)
            by_way.setdefault(sent.trash, {})[sent.uid] = row
        outcomes: Outcomes = {}
        for alike in by_way.values():
            outcomes |= self._take_off(session, alike, resuming=False)
        return outcomes

    def verify(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        sent = dispatch_of(rows[0], Dispatch)
        rows = [row for row in rows if dispatch_of(row, Dispatch).trash == sent.trash]  # The rest wait their turn.
        bound = {dispatch_of(row, Dispatch).uid: row for row in rows}
        present = uids.open_folder(session, session.folder(sent.folder), bound, write=True).flags
        if not evidence.still_bound(session, rows, sent.folder, {row.id: uid for uid, row in bound.items()}):
            return {row.id: Stale() for row in rows}
        outcomes: Outcomes = {bound.pop(uid).id: Again() for uid in uids.living(present)}
        if sent.trash:
            self._clear_from_trash(session, bound)
        return outcomes | self._take_off(session, bound, resuming=True)

    def _take_off(self, session: Session, rows: dict[int, Row], resuming: bool) -> Outcomes:
        if not rows:
            return {}
        first = next(iter(rows.values()))
        action, sent = _action(first), dispatch_of(first, Dispatch)
        folder = session.folder(sent.folder)
        has_copy: removal.HasCopy | None = None
        if action.kept_in is not None:
            has_copy = partial(self._in_other_account, session, action.kept_in, rows)
        elif action.spare_last:
            has_copy = partial(self._in_other_folders, session, folder, rows)
        elif counted_on := _counted_on(session, list(rows.values())):
            free = {uid for uid, row in rows.items() if row.id not in counted_on}

            def has_copy(asked: Collection[int]) -> set[int]:
                return free | self._in_other_folders(session, folder, rows, set(asked) - free)

        remove = partial(self._through_trash, session, rows) if sent.trash else None
        results = removal.take_off(session, folder, rows, has_copy, resuming=resuming, remove=remove)
        return {rows[uid].id: self._outcome(session, folder, rows[uid], result) for uid, result in results.items()}

    def _outcome(self, session: Session, folder: RemoteFolder, row: Row, result: removal.Result) -> Outcome:
        if isinstance(result, removal.Removed):
            return Done(Receipt(result.skip))
        if isinstance(result, removal.Absent):
            return Stale()
        if not isinstance(result, removal.LastCopy):
            return result
        if is_half_of_move(row):
            return Refused(f"The other account has no copy that says the same, so the original stays in {folder.path}")
        if _action(row).is_purge:
            return Refused("It is the last copy, and a later action filed the message. Purge it anew if you mean to")
        session.notice(f"Message {row.message} stays in {folder.path}: it is the last copy.")
        return Done()

    def _in_other_folders(
        self, session: Session, folder: RemoteFolder, rows: dict[int, Row], asked: Collection[int]
    ) -> set[int]:
        placed = placements(session, rows.values())
        safe: set[int] = set()
        for other in session.folders():
            if other.id != folder.id and (session.imap.provider.labels or not (folder.virtual or other.virtual)):
                ours = {
                    placed[rows[uid].message][other.id][0]: uid
                    for uid in asked
                    if uid not in safe and other.id in placed[rows[uid].message]
                }
                meant = {theirs: rows[uid].message or 0 for theirs, uid in ours.items()}
                safe.update(ours[theirs] for theirs in uids.holding(session, other, meant))
        return safe

    def _in_other_account(
        self, session: Session, account: int, rows: dict[int, Row], asked: Collection[int]
    ) -> set[int]:
        messages = {uid: _action(rows[uid]).original or rows[uid].message for uid in asked}
        sought = stored(session.store, messages)

        def look(visit: Session) -> set[int]:
            safe: set[int] = set()
            for _ in range(_LOOKS):
                unseen = {uid: each for uid, each in sought.items() if uid not in safe}
                safe.update(copies.find(visit, unseen, visit.folders(), one_will_do=True))
            return safe

        return session.visit(account, look)

    def _through_trash(self, session: Session, rows: dict[int, Row], going: list[int]) -> dict[int, removal.Result]:
        """On Gmail an expunge only takes a label off, except in the trash."""
        if not going:
            return {}
        trash = dispatch_of(rows[going[0]], Dispatch).trash
        reply = session.imap.move(going, session.folder(trash and trash[0]).wire)
        stayed = session.imap.flags(going)
        self._clear_from_trash(session, {uid: rows[uid] for uid in going if uid not in stayed})
        kept = refusal("it answered OK, but left the message where it was" if reply.ok else reply.text)
        return {uid: kept if uid in stayed else removal.Removed(EXPUNGED) for uid in going}

    def _clear_from_trash(self, session: Session, rows: dict[int, Row]) -> None:
        """What it cannot clear is in the trash, and the next pull shows it there."""
        if rows and (trash := dispatch_of(next(iter(rows.values())), Dispatch).trash):
            sought = stored(session.store, {uid: row.message for uid, row in rows.items()})
            folder = session.folder(trash[0])
            arrived = list(evidence.find_arrivals(session, folder, *trash[1:], sought).uids.values())
            if not uids.open_folder(session, folder, (), write=True).renumbered:
                marked = session.imap.store(arrived, "+", [flags.DELETED])
                removal.expunge_marked(session, arrived, None if marked.ok else marked.text)

    def apply(self, session: Session, rows: Sequence[Row]) -> None:
        done = [row for row in rows if row.receipt]
        placed = placements(session, rows)
        labels = session.has_labels()
        # Deleting from these takes every other label along.
        final = {each.id for each in session.folders() if labels and each.role in (*DISCARDED, "drafts")}
        with changing(session.db, session.account, (row.message for row in done)) as change:
            self._decide_about_bytes(session, change, done)
            for row in done:
                if (left_as := msgspec.json.decode(row.receipt or "", type=Receipt).left_as) is not None:
                    sent = dispatch_of(row, Dispatch)
                    change.retire([(sent.folder, sent.uid, left_as)])
                    if sent.folder in final or sent.trash:
                        labelled = [(f, uid) for f, (uid, _) in placed[row.message].items() if f != sent.folder]
                        # Not dropped, since only a scan can confirm it. What a label has kept is downloaded again.
                        change.retire((f, uid, WANTED) for f, uid in labelled if uid > 0)
                        change.drop((f, uid) for f, uid in labelled if uid < 0)
        for row in rows:
            if row.draft is not None:
                self._withdraw_draft(session, row)

    def _decide_about_bytes(self, session: Session, change: Change, rows: Sequence[Row]) -> None:
        """For the messages that end up nowhere on the server. What is not destroyed is kept as gone."""
        db = session.db
        change.set_aside(change.messages)
        for row in rows:
            action, message = _action(row), row.message or 0
            if row.draft is not None and db.value("SELECT discarded = 1 FROM draft WHERE id = ?", row.draft):
                change.purge([message])
            elif row.draft is not None:
                change.supersede([message] if is_own_save(db, message) else [])
            elif action.is_purge:
                change.purge([message])
        action = _action(rows[0]) if rows else Remove(None)
        if action.original is not None:
            originals = {row.message or 0: _action(row).original or 0 for row in rows}
            change.supersede(copied_from_living(session.store, originals))
        elif action.kept_in is not None:
            change.supersede(living_on(session.store, action.kept_in, change.messages))

    def _withdraw_draft(self, session: Session, row: Row) -> None:
        db = session.db
        if row.receipt:
            sql = "UPDATE draft SET message = NULL, uploaded_revision = 0 WHERE id = ? AND message = ?"
            db.run(sql, row.draft, row.message)
        elif row.message is not None:
            scheduled = queue.load(db, f"decision = ? AND +state = '{states.QUEUED}' AND NOT insisted", row.group)
            sends = [each for each in scheduled if isinstance(each.action, Send)]
            for send in queue.transition(db, sends, states.NEEDS_REVIEW, DRAFT_LEFT):
                session.report.parked.append(f"q{send.id} (send) needs review: {DRAFT_LEFT}")
