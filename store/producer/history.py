"""Undo and redo. Each is a newer decision, staged like any other."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from store.actions import states
from store.actions.kinds import Create, FolderCreate, FolderDelete, FolderRename, Move, Places, Send, SetFlags
from store.actions.row import NewRow, Row, is_half_of_move, is_upload_of_stored_mail
from store.disk import queue, snoozes
from store.disk.folders import Folders
from store.disk.projection import viewed_places
from store.disk.sql import EACH, GONE, each
from store.errors import ShepError
from store.producer import transit
from store.producer.decisions import Decider
from store.producer.precedence import NEWER_WINS, NO_LONGER_SO, overridden
from store.producer.reversal import Undoing


class Reversal(msgspec.Struct):
    verb: str  # "Undid" or "Redid".
    group: int | None  # The new group; None if nothing could be done.
    of: int  # The group that was undone or redone.
    label: str  # Of that group.
    count: int = 0
    skipped: dict[str, int] = {}  # Reason to number of rows.
    waiting: int = 0  # Rows that are reversed only once their result is known.
    draft: int | None = None  # The draft that an undone send gives back.

    def summary(self) -> str:
        notes = [f"Skipped {count:,}: {reason}." for reason, count in self.skipped.items()]
        if self.waiting:
            notes.append(f"{self.waiting:,} will follow once the server's answer is known.")
        return " ".join([f"{self.verb if self.count else 'Changed nothing of'} g{self.of}: {self.label}.", *notes])


class History(Decider):
    def undo(self, group: int | None = None, account: str | None = None) -> Reversal:
        """With no group, the newest step of this origin. One that cannot be reversed is passed over next time."""
        with self._db.write():
            group = self._newest_step(account) if group is None else group
            label, count, undoes = self._describe(group)
            if undoes is not None:
                return self.redo(group)
            self._db.run("UPDATE decision SET reversed = 1 WHERE id = ?", group)
            rows = self._rows(f"decision = ? AND undone_by IS NULL AND +state != '{states.CANCELLED}'", group)
            sends = [row for row in rows if isinstance(row.action, Send)]
            if any(row.state in (*states.IN_FLIGHT, states.COMPLETE) for row in sends):
                return Reversal("Undid", None, group, label, skipped={"the message has left, or may have": 1})
            failed = [row for row in rows if row.state == states.FAILED]
            undoing = Undoing(self._store, [row for row in rows if row.state != states.FAILED])
            result = Reversal("Undid", None, group, label, _count(undoing.undone, count), dict(undoing.skipped))
            result.waiting, result.draft = undoing.waiting, sends[0].draft if sends else None
            if failed:
                result.skipped["had failed"] = _count(failed, count)
            if undoing.undone or failed:
                label = f"Undo g{group}: {label}"
                result.group = queue.new_group(self._db, self._origin, label, result.count, step=False, undoes=group)
                ids = each(row.id for row in undoing.undone + failed)
                self._db.run(f"UPDATE queue SET undone_by = ? WHERE id IN {EACH}", result.group, ids)
                queue.add(self._db, result.group, undoing.inverses)
                self._restore_return_times(undoing.undone)
            return result

    def _restore_return_times(self, undone: list[Row]) -> None:
        """Mail that is snoozed again would otherwise never come back, or at a time that was undone."""
        snoozed = self._db.column("SELECT id FROM folder WHERE role = 'snoozed'")
        moves = [row for row in undone if isinstance(row.action, Move) and row.action.source in snoozed]
        snoozes.refresh(self._db, (row.message for row in moves))

    def redo(self, group: int | None = None, account: str | None = None) -> Reversal:
        """`group` is an undo, or the group that one undid."""
        with self._db.write():
            found = self._db.rows(
                "SELECT id, undoes FROM decision WHERE undoes IS NOT NULL AND NOT reversed AND count > 0 AND "
                "iif(?1, ?1 IN (id, undoes), origin = ?2 AND EXISTS (SELECT 1 FROM queue WHERE decision = "
                f"decision.undoes AND {self._in_account(account)})) ORDER BY id DESC LIMIT 1",
                group,
                self._origin,
            )
            if not found:
                raise ShepError("There is nothing to redo." if group is None else f"g{group} has nothing to redo.")
            undo, original = found[0]
            label, count, _ = self._describe(original)
            self._db.run("UPDATE decision SET reversed = 1 WHERE id = ?", undo)
            rows = self._rows(
                f"decision = ? AND (undone_by = ? OR kind = 'remove' AND after AND +state != '{states.CANCELLED}') "
                f"AND NOT (error IS NOT NULL AND +state IN ('{states.FAILED}', '{states.CANCELLED}'))",
                original,
                undo,
            )
            rows, returns = self._split_returns(rows, undo)
            if rows and isinstance(rows[0].action, Send):  # Its draft may have another copy by now.
                rows = [row for row in rows if row.action.kind != "remove"]
            again, skipped = self._repeat(rows, undo, returns.inverses)
            if again and isinstance(again[0].action, Send):
                from store.producer.drafts import Drafts

                again += Drafts(self._store, self._origin).removal_for_redo(again[0])
            called_off = self._reinstate(returns.undone)
            done = min(count, _count(again, count) + called_off)
            result = Reversal("Redid", None, original, label, done, dict(skipped + returns.skipped))
            if again:
                result.group = queue.new_group(self._db, self._origin, label, result.count, step=True, redoes=original)
                transit.follow(self._db, again)
                never_approved = self._db.value("SELECT held FROM decision WHERE id = ?", original)
                queue.add(self._db, result.group, again, states.HELD if never_approved else states.QUEUED)
            return result

    def _split_returns(self, rows: list[Row], undo: int) -> tuple[list[Row], Undoing]:
        """Mail gets a new id with each move between accounts, so one that was made is redone by undoing its return."""
        theirs = self._rows(f"decision = ? AND +state NOT IN ('{states.FAILED}', '{states.CANCELLED}')", undo)
        uploads = {row.id: row for row in theirs if isinstance(row.action, Create)}
        removals = {row.after for row in uploads.values()}
        moved = removals | {row.after for row in rows if row.id in removals}
        returns = [row for row in theirs if row.id in uploads or row.after in uploads]
        return [row for row in rows if row.id not in moved], Undoing(self._store, returns, redoing=True)

    def _reinstate(self, returns: list[Row]) -> int:
        """A move whose return was called off stands as it did, and can be undone again. Returns how many."""
        ids = each(r.after or 0 for r in returns if isinstance(r.action, Create) and r.state == states.CANCELLED)
        removals = queue.load(self._db, f"id IN {EACH}", ids)
        halves = each(number or 0 for row in removals for number in (row.id, row.after))
        self._db.run(f"UPDATE queue SET undone_by = NULL WHERE id IN {EACH}", halves)
        self._db.run(f"UPDATE decision SET reversed = 0 WHERE id IN {EACH}", each({row.group for row in removals}))
        return len(removals)

    def _repeat(self, rows: list[Row], undo: int, first: list[NewRow]) -> tuple[list[NewRow], Counter[str]]:
        folders = Folders(self._store)
        newer = overridden(self._db, rows, since=undo, by_redo=False)
        now = viewed_places(self._db, (row.message for row in rows if row.message is not None))
        again = list(first)
        skipped: Counter[str] = Counter()
        positions: dict[int | None, int] = {}
        own = set(self._db.column("SELECT id FROM queue WHERE decision = ?", rows[0].group)) if rows else set()
        # An undo may have ended one half of a move between accounts only through the other.
        later = self._rows(f"after IN {EACH}", each(row.id for row in rows if is_upload_of_stored_mail(row)))
        halves = {row.after: row for row in later if is_half_of_move(row)}
        rows = sorted({row.id: row for row in (*rows, *halves.values())}.values(), key=lambda row: row.id)
        uploads: dict[int | None, Row] = {row.id: row for row in rows if row.id in halves}
        for row in rows:
            action, half = row.action, halves.get(row.id)
            if is_half_of_move(row) and row.after in uploads:
                action = msgspec.structs.replace(action, shown_in=uploads[row.after].action.folders()[1])
            if isinstance(action, SetFlags):
                action = action.without(newer.get(row.id, ()))
            if row.after in own and row.after not in positions:
                continue
            # A move between accounts is redone whole, or not at all.
            if not action.fields() if isinstance(action, SetFlags) else newer.get((half or row).id):
                skipped[NEWER_WINS] += 1
            elif not all(self._applies(each_, folders, now) for each_ in (row, half) if each_):
                skipped[NO_LONGER_SO] += 1
            else:
                message = None if isinstance(action, Create) and not action.restores_from else row.message
                if message is not None and message in now:
                    now[message] = action.predict(now[message])
                body = queue.body(self._db, row.id) if isinstance(action, Create | Send) else None
                positions[row.id] = len(again)
                after = positions.get(row.after)
                again.append(NewRow(row.account, action, message, row.draft, None, after, row.not_before, body))
        return again, skipped

    def _applies(self, row: Row, folders: Folders, now: dict[int, Places]) -> bool:
        source, target = row.action.folders()
        if target is not None and target not in folders.by_id:
            return False
        match row.action:
            case FolderCreate(path=path) | FolderRename(path=path):
                taken = any((f.account_id, f.path) == (row.account, path) for f in folders.by_id.values())
                return not taken and (source in folders.by_id) != isinstance(row.action, FolderCreate)
            case FolderDelete():
                return source in folders.by_id
            case Create(original=int() as original, restores_from=gone):
                places = viewed_places(self._db, [original]).get(original, {})
                return bool(places) if gone is None else gone in places
            case Create() | Send():
                return queue.body(self._db, row.id) is not None
        if row.message is None:
            return True
        places = now.get(row.message, {})
        here = [folders.by_id[folder] for folder in places if folder in folders.by_id]
        return source in places if source else any(f.role != GONE and f.account_id == row.account for f in here)

    def _rows(self, where: str, *parameters: object) -> list[Row]:
        return [row for row in queue.load(self._db, where, *parameters) if row.account in self._store.accounts]

    def _in_account(self, account: str | None) -> str:
        return f"+account IN ({', '.join(str(found.id) for found in self._store.named(account))})"

    def _newest_step(self, account: str | None) -> int:
        group: int | None = self._db.value(
            "SELECT id FROM decision d WHERE origin = ? AND step AND NOT reversed AND EXISTS "
            f"(SELECT 1 FROM queue WHERE decision = d.id AND +state != '{states.CANCELLED}' "
            f"AND {self._in_account(account)}) ORDER BY id DESC LIMIT 1",
            self._origin,
        )
        if group is None:
            raise ShepError("There is nothing to undo. `shep history` shows what was done from elsewhere.")
        return group

    def _describe(self, group: int) -> tuple[str, int, int | None]:
        for label, count, undoes in self._db.rows("SELECT label, count, undoes FROM decision WHERE id = ?", group):
            return label, count, undoes
        raise ShepError(f"There is no group g{group}. `shep history` shows them.")


def _count(rows: Sequence[Row] | Sequence[NewRow], most: int) -> int:
    """Things rather than rows: one send, or one move between accounts, is several."""
    return min(most, len({getattr(row.action, "original", None) or row.message or row.action for row in rows}))
