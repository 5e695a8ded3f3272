"""Undo and redo. Each stages a newer group, like any other."""

import time
from collections import Counter
from collections.abc import Sequence

import msgspec

from store.actions import states
from store.actions.action import NewRow, Row, Skipped, View
from store.actions.folders import Folder
from store.actions.kinds.folder_create import FolderCreate
from store.disk import find_rows, folders, groups, queue, snoozes
from store.errors import ShepError
from store.producer.draft_copies import DraftCopy
from store.producer.precedence import overridden
from store.producer.returns import Returns
from store.producer.reversal import Undoing, view_for
from store.producer.staging import Stager, follow_transit
from store.terms import AccountId, DraftId, GroupId, Role, RowId, State

_ENDED_BADLY = (State.FAILED, State.CANCELLED)


class NothingToReverse(ShepError):
    """The history has no group left to undo, or to redo."""


class Reversal(msgspec.Struct):
    """What an undo or a redo did."""

    verb: str  # "Undid" or "Redid".
    group: GroupId | None  # The new group; None if nothing could be done.
    of: GroupId  # The group that was undone or redone.
    label: str  # Of that group.
    count: int = 0
    skipped: dict[str, int] = {}  # Reason to number of rows.
    waiting: int = 0  # Rows that are reversed only once their result is known.
    draft: DraftId | None = None  # The draft that an undone send gives back.

    def summary(self) -> str:
        notes = [f"Skipped {count:,}: {reason}." for reason, count in self.skipped.items()]
        if self.waiting:
            notes.append(f"{self.waiting:,} will follow once the server's answer is known.")
        return " ".join([f"{self.verb if self.count else 'Changed nothing of'} g{self.of}: {self.label}.", *notes])


class History(Stager):
    def undo(self, group: GroupId | None = None, account: str | None = None) -> Reversal:
        """With no group, the newest of this origin. One that cannot be reversed is passed over next time."""
        db = self._db
        with db.write():
            if group is None and (group := groups.next_to_undo(db, self._origin, self._accounts(account))) is None:
                raise NothingToReverse("There is nothing to undo. `shep history` shows what was done from elsewhere.")
            found = groups.get(db, group)
            if found.undoes is not None:
                return self.redo(group)
            groups.note(db, [group], reversed=True)
            rows = [row for row in self._rows(group) if row.undone_by is None and row.state != State.CANCELLED]
            sends = [row for row in rows if row.action.reaches_others]
            if any(row.state in (*states.IN_FLIGHT, State.COMPLETE) for row in sends):
                what = "the mail about it" if any(row.action.event_id() for row in rows) else "the message"
                return Reversal("Undid", None, group, found.label, skipped={f"{what} has left, or may have": 1})
            failed = [row for row in rows if row.state == State.FAILED]
            undoing = Undoing(self._store, [row for row in rows if row.state != State.FAILED])
            count, draft = _count(undoing.undone, found.count), sends[0].draft if sends else None
            result = Reversal("Undid", None, group, found.label, count, dict(undoing.skipped), undoing.waiting, draft)
            if failed:
                result.skipped["had failed"] = _count(failed, found.count)
            if undoing.undone or failed:
                label = f"Undo g{group}: {found.label}"
                result.group = groups.add(db, self._origin, label, count, undo_stop=False, undoes=group)
                queue.mark_undone(db, (row.id for row in undoing.undone + failed), result.group)
                queue.add(db, result.group, undoing.inverses)
                self._restore_return_times(undoing.undone)
            return result

    def _restore_return_times(self, undone: list[Row]) -> None:
        """Mail that is snoozed again would otherwise never come back, or at a time that was undone."""
        snoozed = {each.id for each in folders.in_view(self._store).by_id.values() if each.role == Role.SNOOZED}
        moves = [row for row in undone if row.action.moves_mail and row.action.folders()[0] in snoozed]
        snoozes.refresh(self._db, [row.message for row in moves])

    def redo(self, group: GroupId | None = None, account: str | None = None) -> Reversal:
        """`group` is an undo, or the group that one undid."""
        db = self._db
        with db.write():
            if group is None:
                pairs = groups.next_to_redo(db, self._origin, self._accounts(account))
            elif not (pairs := groups.redoable(db, [group])):
                raise ShepError(f"g{group} has nothing to redo.")
            if not pairs:
                raise NothingToReverse("There is nothing to redo.")
            undo, original = pairs[0]
            found = groups.get(db, original)
            groups.note(db, [undo], reversed=True)
            returns = Returns(self._store, undo, self._rows(undo))
            flagging, rows = returns.split([row for row in self._rows(original) if _is_redone(row, undo)])
            if rows and rows[0].action.reaches_others:  # Its draft may have another copy by now.
                rows = [row for row in rows if not row.action.is_purge]
            flagged, outdone = self._repeat(flagging, undo, [])
            again, skipped = self._repeat(rows, undo, returns.moves_after(flagged))
            if again and again[0].action.reaches_others and again[0].draft:
                again += DraftCopy(self._store, self._origin, again[0].draft).removal_for_redo(again[0].not_before)
            if again and again[0].action.event_id() and again[0].not_before:  # It mails people, and could be undone.
                again[0].not_before = time.time() + self._store.config.compose.undo_seconds
            done = min(found.count, _count(again, found.count) + returns.reinstate())
            result = Reversal("Redid", None, original, found.label, done, dict(skipped + outdone + returns.skipped))
            if again:
                result.group = groups.add(db, self._origin, found.label, done, undo_stop=True, redoes=original)
                follow_transit(db, again)
                queue.add(db, result.group, again, State.HELD if found.held else State.QUEUED)
            return result

    def _repeat(self, rows: list[Row], undo: GroupId, first: list[NewRow]) -> tuple[list[NewRow], Counter[str]]:
        db = self._db
        newer = overridden(db, rows, since=undo, by_redo=False)
        again = list(first)
        skipped: Counter[str] = Counter()
        positions: dict[RowId | None, int] = {}
        own = {row.id for row in find_rows.by_id(db, (row.after for row in rows)) if row.group == rows[0].group}
        # An undo may have ended one half of a move between accounts only through the other.
        uploads: dict[RowId | None, Row] = {row.id: row for row in rows if row.action.copied()}
        halves = [row for row in self._ours(find_rows.behind(db, uploads.values())) if row.action.is_second_half]
        rows = sorted({row.id: row for row in (*rows, *halves)}.values(), key=lambda row: row.id)
        view = view_for(self._store, rows)
        for pair in find_rows.pairs_with(db, rows):  # The rows behind the first half are skipped with it.
            if not all(row in rows and row.id not in newer and self._applies(row, view) for row in pair):
                skipped[Skipped.NEWER_WINS if any(row.id in newer for row in pair) else Skipped.NO_LONGER_SO] += 1
                rows = [row for row in rows if row.id != pair[0].id]
        for row in rows:
            action, half = row.action, view.second_halves.get(row.id)
            if action.is_second_half and row.after in uploads:
                action = action.waiting_for(uploads[row.after].action)
            if (row.after in own or row.after in uploads) and row.after not in positions:
                continue
            # A move between accounts is redone whole, or not at all.
            if (left := action.without(newer.get((half or row).id, ()))) is None:
                skipped[Skipped.NEWER_WINS] += 1
            elif not all(self._applies(each, view) for each in (row, half) if each):
                skipped[Skipped.NO_LONGER_SO] += 1
            else:
                message = None if left.makes_message else row.message
                if isinstance(left, FolderCreate):  # The rows after it may fill it.
                    made = Folder(left.folder, row.account, self._store.accounts[row.account].name, left.path, None)
                    view = view._replace(folders=view.folders.with_folders([*view.folders.by_id.values(), made]))
                if message and message in view.placements:
                    view.placements[message] = left.predict(view.placements[message])
                if event := left.event_id():
                    view.events[event] = left.predict_event(view.events.get(event))
                body = find_rows.body(db, row.id) if left.has_body else None
                positions[row.id], after = len(again), positions.get(row.after)
                again.append(NewRow(row.account, left, message, row.draft, None, after, row.not_before, body))
        return again, skipped

    def _applies(self, row: Row, view: View) -> bool:
        target = row.action.folders()[1]
        has_bytes = not row.action.has_body or find_rows.body(self._db, row.id) is not None
        return has_bytes and (target is None or target in view.folders.by_id) and row.action.can_redo(row, view)

    def _rows(self, group: GroupId) -> list[Row]:
        return self._ours(find_rows.of_group(self._db, group))

    def _ours(self, rows: list[Row]) -> list[Row]:
        return [row for row in rows if row.account in self._store.accounts]

    def _accounts(self, name: str | None) -> list[AccountId]:
        return [account.id for account in self._store.named(name)]


def _is_redone(row: Row, undo: GroupId) -> bool:
    """A removal that follows another row is undone through that one, and is not marked itself."""
    follows = row.after and (row.action.is_purge or row.action.destroys(row.message)) and row.state != State.CANCELLED
    return bool(row.undone_by == undo or follows) and not (row.error is not None and row.state in _ENDED_BADLY)


def _count(rows: Sequence[Row] | Sequence[NewRow], most: int) -> int:
    """Things rather than rows: one send, or one move between accounts, is several."""
    return min(most, len({row.action.copied() or row.message or row.action for row in rows}))
