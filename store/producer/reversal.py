"""Works out, row by row, how a group is undone."""

from collections import Counter

from msgspec.structs import replace

from store.actions import states
from store.actions.kinds import Copy, Create, FolderCreate, FolderDelete, FolderRename, Places, Remove, Send, SetFlags
from store.actions.routes import takes_every_label
from store.actions.row import NewRow, Row, is_half_of_move
from store.disk import queue
from store.disk.folders import DISCARDED, Folders
from store.disk.projection import viewed_places
from store.disk.sql import GONE
from store.disk.store import Store
from store.producer.folders import first_child
from store.producer.precedence import NEWER_WINS, NO_LONGER_SO, overridden

LAST_COPY = "kept, because it is the last copy"
PERMANENT = "cannot be reversed"
NOT_EMPTY = "kept, because the folder is not empty"


class Undoing:
    """Cancels what was never dispatched, and collects the inverses of the rest. Needs a write transaction."""

    def __init__(self, store: Store, rows: list[Row], *, redoing: bool = False) -> None:
        self.undone: list[Row] = []
        self.inverses: list[NewRow] = []
        self.skipped: Counter[str] = Counter()
        self.waiting = 0
        self._db = store.db
        self._is_send = any(isinstance(row.action, Send) for row in rows)
        self._newer = overridden(store.db, rows)
        self._removals = {row.after: row for row in rows if is_half_of_move(row)}

        left_alone = {row.id for row in rows if self._loses_to_newer(row)} | self._moved_on(rows)
        self.skipped[NEWER_WINS] = len(left_alone)
        # A move between accounts whose copy has to stay is left whole. Ending its removal would double the message.
        left_alone.update(half.id for upload, half in self._removals.items() if upload in left_alone)
        if redoing:  # A return that has made its upload is finished and then reversed, so that undo finds a whole move.
            uploaded = {row.id for row in rows if row.state == states.COMPLETE}
            left_alone.update(half.id for upload, half in self._removals.items() if upload in uploaded)
        free = [row for row in rows if row.id not in left_alone]
        # Dropping these can lose nothing, and the rest are judged by the view without them.
        self._cancel(
            [r for r in free if r.state in states.UNDISPATCHED and not isinstance(r.action, Copy | FolderCreate)]
        )
        rest = [row for row in reversed(free) if row.state != states.CANCELLED]
        self._folders = Folders(store)
        self._now = viewed_places(store.db, (row.message for row in rest if row.message is not None))
        undispatched = []
        for row in rest:
            if reason := self._would_lose_mail(row):
                self.skipped[reason] += 1
            elif row.state in states.UNDISPATCHED:
                undispatched.append(row)
            else:
                self._reverse(row)
        self._cancel(undispatched)
        self.skipped = +self.skipped

    def _loses_to_newer(self, row: Row) -> bool:
        fields = self._newer.get(row.id)
        return bool(fields) and (not isinstance(row.action, SetFlags) or row.action.fields().issubset(fields or ()))

    def _moved_on(self, rows: list[Row]) -> set[int]:
        """The uploads of unfinished moves between accounts whose copy has left its target since."""
        unfinished = {upload for upload, half in self._removals.items() if half.state in states.UNDISPATCHED}
        uploads = [row for row in rows if row.id in unfinished and row.state == states.COMPLETE]
        places = viewed_places(self._db, (row.message or 0 for row in uploads))
        live = set(self._db.column("SELECT id FROM folder WHERE role IS NOT ?", GONE)) if uploads else set()
        filed = {row.id: places.get(row.message or 0, {}).keys() & live for row in uploads}
        return {row.id for row in uploads if filed[row.id] and row.action.folders()[1] not in filed[row.id]}

    def _cancel(self, rows: list[Row]) -> None:
        queue.abandon(self._db, rows, states.CANCELLED)
        self.undone += rows

    def _would_lose_mail(self, row: Row) -> str | None:
        action = row.action
        if isinstance(action, FolderCreate) and (folder := self._folders.by_id.get(action.folder)):
            return NOT_EMPTY if folder.total or first_child(self._folders, folder) else None
        places = self._now.get(row.message or 0, {})
        if isinstance(action, Copy) and action.target in places and row.state != states.HELD:
            others = [self._folders.by_id[folder] for folder in places if folder != action.target]
            # A copy in the trash may be emptied any day.
            return None if any(f.role not in DISCARDED or f.id == action.source for f in others) else LAST_COPY
        return None

    def _reverse(self, row: Row) -> None:
        if row.after and self._removals.get(row.after) is row:
            return  # Half of a move between accounts, which is reversed with its upload.
        inverses = self._inverses(row)
        if isinstance(inverses, str):
            self.skipped[inverses] += 1
            return
        if inverses and row.state in states.IN_FLIGHT:
            self.waiting += 1
            for inverse in inverses:
                inverse.after = row.id
        self.inverses += inverses
        self.undone.append(row)

    def _inverses(self, row: Row) -> list[NewRow] | str:
        action = row.action
        match action:
            case FolderCreate(folder):
                return [NewRow(row.account, FolderDelete(folder))] if folder in self._folders.by_id else NO_LONGER_SO
            case FolderRename(folder, path, old_path):
                paths = {f.path: f.id for f in self._folders.by_id.values() if f.account_id == row.account}
                if paths.get(path) != folder or old_path in paths:
                    return NO_LONGER_SO
                return [NewRow(row.account, FolderRename(folder, old_path, path))]
            case Create(original=int(), restores_from=None):
                return self._return_to_account(row, action)
            case Create():
                return LAST_COPY
            case Remove() if self._is_send:
                return []  # The draft of a send that is undone is uploaded again.
            case SetFlags():
                action = action.without(self._newer.get(row.id, ()))
        if not action.reversible or row.message is None:
            return PERMANENT
        prior, now = row.prior_places(), self._now.get(row.message, {})
        if action.predict(prior) == prior:
            return []
        if not self._on_server(now):
            return NO_LONGER_SO
        inverses = []
        for inverse in action.inverse(prior, now):
            if (target := inverse.folders()[1]) is None or target in self._folders.by_id:
                inverses.append(NewRow(row.account, inverse, row.message))
                now = self._now[row.message] = inverse.predict(now)
        return inverses or NO_LONGER_SO

    def _on_server(self, places: Places) -> bool:
        return any(folder in self._folders.by_id and self._folders.by_id[folder].role != GONE for folder in places)

    def _return_to_account(self, row: Row, upload: Create) -> list[NewRow] | str:
        """Reverses a move or copy between accounts."""
        held = self._now.get(row.message or 0, {}).get(upload.folder or 0)
        if held is None and row.state == states.COMPLETE:
            return NO_LONGER_SO
        removal = self._removals.get(row.id)
        target = self._folders.by_id.get(upload.folder or 0)
        if target is None:
            return NO_LONGER_SO
        prior, now = row.prior_places(), self._now.get(row.message or 0, {})
        places = [self._folders.by_id[folder] for folder in now if folder in self._folders.by_id]
        leave = Remove(target.id, exclusive=not prior and takes_every_label(target, places))
        if removal is None or removal.state == states.CANCELLED:
            original = upload.original or 0
            at_home = [self._folders.by_id.get(f) for f in viewed_places(self._db, [original]).get(original, {})]
            homes = [f for f in at_home if f and f.role != GONE and f.account_id != row.account]
            if target.id in prior:
                return []  # It was there before, so nothing was uploaded.
            if not homes:
                return LAST_COPY
            return [NewRow(row.account, replace(leave, kept_in=homes[0].account_id, original=original), row.message)]
        home = removal.action.folders()[0]
        if held is None or home not in self._folders.by_id:
            return NO_LONGER_SO
        back = NewRow(removal.account, replace(upload, folder=home, flags=held, original=row.message), after=removal.id)
        if target.id in prior:
            return [back]
        leave = replace(leave, kept_in=removal.account, shown_in=home)
        return [back, NewRow(row.account, leave, row.message, after_index=len(self.inverses))]
