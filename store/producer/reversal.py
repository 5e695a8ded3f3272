"""Works out, row by row, how a group is undone."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from store.actions import states
from store.actions.action import NewRow, Row, Skipped, View, append_rows
from store.actions.kinds.folder_delete import FolderDelete
from store.actions.kinds.set_flags import SetFlags
from store.actions.order import pairs
from store.disk import events, folders, queue
from store.disk.projection import viewed_placements
from store.disk.store import Store
from store.producer.precedence import overridden
from store.terms import EventId, FolderId, MessageId, RowId, State


def view_for(store: Store, rows: Sequence[Row], others: Sequence[Row] = ()) -> View:
    """Of `others` it has only the events."""
    messages = [*(row.message for row in rows), *(row.action.copied() for row in rows)]
    halves = {row.after: row for row in rows if row.action.is_second_half}
    has_send = any(row.action.reaches_others for row in rows)
    shown = events.shown(store.db, (row.action.event_id() for row in (*rows, *others)))
    return View(folders.in_view(store), viewed_placements(store.db, messages), halves, shown, has_send)


class Undoing:
    """Cancels what was never dispatched, and collects the inverses of the rest. Needs a write transaction."""

    def __init__(self, store: Store, rows: list[Row], *, redoing: bool = False) -> None:
        self.undone: list[Row] = []
        self.inverses: list[NewRow] = []
        self.skipped: Counter[str] = Counter()
        self.waiting = 0
        self._store = store
        self._emptied: Counter[FolderId] = Counter()
        self._deleted: set[FolderId] = set()
        self._reversed_by_return: set[RowId] = set()
        self._newer = overridden(store.db, rows)
        halves = {row.after: row for row in rows if row.action.is_second_half}
        for pair in pairs(rows):
            # The mail about it goes or stays with it.
            letters = [row for row in rows if not row.action.event_id()]
            rows = letters if self._undo_pair(*pair) else []

        left_alone = {row.id for row in rows if row.id in self._newer and not row.action.without(self._newer[row.id])}
        left_alone |= self._moved_on(rows, halves)
        self.skipped[Skipped.NEWER_WINS] += len(left_alone)
        # A move between accounts whose copy has to stay is left whole. Ending its removal would double the message.
        left_alone.update(half.id for upload, half in halves.items() if upload in left_alone)
        if redoing:  # A return that has made its upload is finished and then reversed, so that undo finds a whole move.
            uploaded = {row.id for row in rows if row.state == State.COMPLETE}
            left_alone.update(half.id for upload, half in halves.items() if upload in uploaded)
        free = [row for row in rows if row.id not in left_alone]
        # Dropping these can lose nothing, and the rest are judged by the view without them.
        self._cancel([row for row in free if row.state in states.UNDISPATCHED and not row.action.is_relied_on])
        rest = [row for row in reversed(free) if row.state != State.CANCELLED]
        has_send = any(row.action.reaches_others for row in rows)
        view = view_for(store, rest, rows)._replace(second_halves=halves, has_send=has_send)
        view = view._replace(emptied=self._emptied, deleted=self._deleted)
        self._flagged: dict[MessageId | None, list[Row]] = {}
        for row in rest:
            if isinstance(row.action, SetFlags) and row.state == State.COMPLETE:
                self._flagged.setdefault(row.message, []).append(row)
        undispatched = []
        for row in rest:
            if objection := row.action.undo_objection(row, view):
                self.skipped[objection] += 1
            elif row.state in states.UNDISPATCHED:
                undispatched.append(row)
            elif not (row.after and row.action.is_second_half):  # That is reversed with its first half.
                self._reverse(row, view)
        self._cancel(undispatched)
        self.skipped = +self.skipped

    def _undo_pair(self, first: Row, second: Row) -> bool:
        """Both halves or neither. Returns which."""
        if first.id in self._newer or second.id in self._newer:
            self.skipped[Skipped.NEWER_WINS] += 1
            return False
        view, inverses = view_for(self._store, [first, second]), list[NewRow]()
        dispatched = [row for row in (first, second) if row.state not in states.UNDISPATCHED]
        for row in dispatched:
            if isinstance(found := row.action.undo(row, view), Skipped):
                self.skipped[found] += 1
                return False
            inverses += found
        self._cancel([row for row in (first, second) if row.state in states.UNDISPATCHED])
        self.undone += dispatched
        unknown = [row.id for row in dispatched if row.state in states.IN_FLIGHT]
        self.waiting += len(unknown)
        # An event is deleted only once what it holds is back in the other.
        inverses.sort(key=lambda each: view.events.get(each.action.event_id() or EventId(0)) is None)
        if len(inverses) > 1:  # They run whatever an unknown result turns out to be, which does no harm.
            inverses[1].after_index = 0
        elif inverses and first.id in unknown:
            inverses[0].after = first.id
        append_rows(self.inverses, inverses)
        return True

    def _moved_on(self, rows: list[Row], halves: dict[RowId | None, Row]) -> set[RowId]:
        """The uploads of unfinished moves between accounts whose copy has left its target since."""
        unfinished = {upload for upload, half in halves.items() if half.state in states.UNDISPATCHED}
        uploads = [row for row in rows if row.id in unfinished and row.state == State.COMPLETE]
        view = view_for(self._store, uploads)
        filed = {row.id: {folder.id for folder in view.live_folders(row.message)} for row in uploads}
        return {row.id for row in uploads if filed[row.id] and row.action.folders()[1] not in filed[row.id]}

    def _cancel(self, rows: list[Row]) -> None:
        queue.abandon(self._store.db, rows, State.CANCELLED)
        self.undone += rows

    def _inverses(self, row: Row, view: View) -> list[NewRow] | Skipped:
        return (row.action.without(self._newer.get(row.id, ())) or row.action).undo(row, view)

    def _unflag_return(self, upload: Row, view: View) -> list[RowId]:
        """Mail returns from another account with the flags that its copy has in `view`, and under a new id.

        So the flags that the group set before the move are reversed there. Returns the rows that set them.
        """
        removal = view.second_halves.get(upload.id)
        if not removal or removal.state != State.COMPLETE or upload.prior_placements():
            return []
        earlier = [row for row in self._flagged.get(upload.action.copied(), ()) if row.id < upload.id]
        on_copy = [replace(row, message=upload.message) for row in earlier]
        return [row.id for row in on_copy if not isinstance(self._inverses(row, view), Skipped)]

    def _reverse(self, row: Row, view: View) -> None:
        carried = self._unflag_return(row, view)
        before, inverses = view.of(row.message), self._inverses(row, view)
        if isinstance(inverses, Skipped) and row.id in self._reversed_by_return:
            inverses = []
        if isinstance(inverses, Skipped):
            self.skipped[inverses] += 1
            return
        self._reversed_by_return.update(carried)
        if inverses and row.state in states.IN_FLIGHT:
            self.waiting += 1
            for inverse in inverses:
                inverse.after = row.id
        if row.state == State.COMPLETE:
            self._emptied.update(before.keys() - view.of(row.message).keys())
            self._deleted.update(each.action.folder for each in inverses if isinstance(each.action, FolderDelete))
        append_rows(self.inverses, inverses)
        self.undone.append(row)
