"""The message list: a window of rows around a cursor that stays on its message."""

import time
from asyncio import TimerHandle
from collections.abc import Callable
from functools import partial

from shep_tui.lanes import Failed, Lanes, NotYet
from shep_tui.model import overlay
from shep_tui.model.overlay import Effect
from shep_tui.model.selection import Selection
from shep_tui.model.views import Request, Snapshot, Stretch, View, load
from store.actions.folders import Folders
from store.reader.listing import Entry
from store.reader.reader import Reader
from store.terms import TOP, Layout, MessageId

MIN_REACH = 80
MAX_HIDDEN = 1500  # Rows read past those that the overlay hides. Beyond it the list waits for the writer.
MAX_WATCHED = 1000
SCROLL_MARGIN = 2
REST_FACTOR, MAX_REST = 8, 0.6  # A slow read, as of a huge thread, is repeated less often: it competes with the keys.
PREFETCH_DELAY = 0.012  # So that the read does not compete for the GIL with painting the key that called for it.


class Listing:
    """The rows of one view. Only those near the cursor and at both ends are loaded."""

    def __init__(
        self, reader: Reader, lanes: Lanes, view: View, layout: Layout, landed: Callable[[], None], failed: Failed
    ) -> None:
        self.view, self.layout = view, layout
        self.snapshot: Snapshot | None = None
        self.error: Exception | None = None  # Why the view cannot be loaded, such as a mistake in its query.
        self.effects: tuple[Effect, ...] = ()  # Those that no read has included yet.
        self.selection = Selection()
        self.folders: Folders | None = None
        self.rows: list[Entry] = []  # The stretch that holds the cursor, with the overlay applied.
        self.index: int | None = None
        self.top = 0
        self.height = 20
        self.pinned = False  # Whether the row under the cursor stays listed when it stops matching.
        self.just_read = frozenset[MessageId]()  # What was unread until the reader showed it in this view.
        self.pause = 0.1  # Between refreshes that no key waits for.
        self._reader, self._lanes, self._landed, self._failed = reader, lanes, landed, failed
        self._patched: list[Entry] = []
        self._stretch: Stretch | None = None
        self._place = TOP
        self._message: MessageId | None = None
        self._positions: dict[View, tuple[int, MessageId | None]] = {}
        self._stale = self._loading = self._prefetching = False
        self._began = self._rested = 0.0
        self._timer: TimerHandle | None = None

    @property
    def current(self) -> Entry | None:
        return None if self.index is None else self.rows[self.index]

    @property
    def loaded(self) -> bool:
        """Whether the rows are those of `view` and `layout`. Until then the previous rows stay on screen."""
        return self.snapshot is not None and self._is_wanted(self.snapshot.request)

    def _is_wanted(self, request: Request) -> bool:
        return (request.view, request.layout) == (self.view, self.layout)

    @property
    def complete(self) -> bool:
        """Whether every row of the view is loaded."""
        return self._stretch == (0, TOP)

    @property
    def idle(self) -> bool:
        return not (self._stale or self._loading or self._prefetching or self.effects)

    def has_become(self, old: Entry, new: Entry) -> bool:
        """Whether a move between accounts has given the message of one row the id of one in the other."""
        new_id = self.snapshot.new_ids.get(old.id) if self.snapshot else None
        return any(member.message == new_id for member in new.members)

    def require(self) -> Entry | None:
        """The row under the cursor, once it is certain which that is."""
        if self.error:
            return None
        if not self.loaded or (self.index is None and not self.complete and self._load_more()):
            raise NotYet
        return self.current

    def show(self, view: View) -> None:
        if view != self.view:
            if self.loaded and not self.view.query:
                self._positions[self.view] = self._place, self._message
            if view._replace(threads=self.view.threads) != self.view:
                self._place, self._message = self._positions.get(view, (TOP, None))
            self.view, self.error, self.selection = view, None, Selection()
        self._stale |= bool(self.just_read)  # In case a read that still has them is under way.
        self.just_read = frozenset()
        self._load()

    def arrange(self, layout: Layout) -> None:
        """Sorts, folds or unfolds. The cursor stays at the top, on its message, or on the thread that it unfolds."""
        row = self.current
        if layout[:2] != self.layout[:2]:
            self._positions.clear()
            is_first = not self.index and (self._stretch is None or self._stretch.high == TOP)
            self._place, self._message = TOP, None if is_first else self._message
        elif row and row.branch:
            self._place = row.place + row.branch.rank  # Its thread's, in case the message has left meanwhile.
        elif row:
            self._message = None
        self.layout = layout
        self._load()

    def move(self, rows: int) -> None:
        if self.require() is None or self.index is None or self._stretch is None:
            return
        target = self.index + rows
        past_known = self._stretch.high < TOP if target < 0 else target >= len(self.rows) and self._stretch.low > 0
        if past_known and self._load_more():
            raise NotYet
        if abs(rows) > 1:
            self.top += rows
        self.point_at(max(0, min(target, len(self.rows) - 1)))

    def point_at(self, index: int) -> None:
        self.index = index
        self._place, self._message = self.rows[index].place, self.rows[index].members[0].message
        self._scroll()
        self._prefetch()

    def seek(self, place: int, message: MessageId | None = None) -> None:
        self._place, self._message = place, message
        self._find_cursor()

    def point_at_message(self, message: MessageId) -> None:
        """Moves the cursor to a message's own row in a tree, if that is loaded."""
        if self.loaded and not (self.current and self.current.id == message):
            for index, row in enumerate(self.rows):
                if row.branch and any(member.message == message for member in row.members):
                    return self.point_at(index)
        return None

    def resize(self, height: int) -> None:
        if height != self.height:
            self.height = max(1, height)
            self._scroll()

    def refresh(self) -> None:
        """Reads the rows again soon, since the store has changed."""
        self._stale = True
        if not self._loading and self._timer is None:
            self._timer = self._lanes.after(max(self._rested - time.monotonic(), 0.02), self._load)

    def patch(self) -> None:
        """Lays the effects over the loaded rows and the counts. Call it after changing `effects`."""
        if self.snapshot:
            self.folders = overlay.patch_folders(self.snapshot.folders, self.effects)
            self._patched = overlay.patch_rows(self.snapshot, self.folders, self.effects)
            self._find_cursor()

    def _request(self) -> Request:
        hidden = sum(len(effect.members) for effect in self.effects if effect.moves)
        reach = max(MIN_REACH, 3 * self.height) + min(hidden, MAX_HIDDEN)
        watched = tuple(self.selection.members) if len(self.selection) <= MAX_WATCHED else ()
        pinned = self.current if self.pinned and self.loaded else None
        is_rearranged = self.snapshot is not None and self.snapshot.request.layout != self.layout  # A key is waiting.
        return Request(
            self.view,
            self.layout,
            self._place,
            self._message,
            reach,
            pinned,
            watched,
            self.just_read,
            not is_rearranged,
        )

    def _load_more(self) -> bool:
        """False if reading again would bring no further row: the overlay hides all that are within reach."""
        if not self._loading and self.snapshot:
            last, wanted = self.snapshot.request, self._request()
            if self.error or (last.place == wanted.place and last.reach >= wanted.reach):
                return False
        self._load()
        return True

    def _near_edge(self) -> bool:
        if self._stretch is None or self.index is None:
            return not self.complete
        margin = self.height * 3 // 2
        (low, high), below = self._stretch, len(self.rows) - self.index
        return (high < TOP and self.index < margin) or (low > 0 and below < margin)

    def _prefetch(self) -> None:
        near_edge = self._near_edge()
        if near_edge and self.index is None:
            self._load_more()
        elif near_edge and not self._prefetching:
            self._prefetching = True
            self._lanes.after(PREFETCH_DELAY, self._prefetch_now)

    def _prefetch_now(self) -> None:
        self._prefetching = False
        if self._near_edge():
            self._load_more()

    def _load(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._loading:
            return
        request, self._began = self._request(), time.monotonic()
        self._loading, self._stale = True, not request.with_ends
        self._lanes.run("pages", partial(load, self._reader, request), self._land, partial(self._refuse, request))

    def _refuse(self, request: Request, error: Exception) -> None:
        self._loading = False
        if not self._is_wanted(request):
            self._load()
            return
        if self.error is None and not self.view.query:
            self._failed(error)
        self.error = error

    def _land(self, snapshot: Snapshot) -> None:
        self._loading = False
        now = time.monotonic()
        self._rested = now + max(self.pause, min(REST_FACTOR * (now - self._began), MAX_REST))
        request = snapshot.request
        has_cursor = any(low <= self._place <= high for low, high in snapshot.stretches)
        outrun = not has_cursor and (request.place, request.message) != (self._place, self._message)
        unpinned = self.pinned and self.loaded and snapshot.scope.query and request.pinned is None
        if not self._is_wanted(request) or outrun or (unpinned and self.current):
            self._load()
            return
        if self.snapshot is None or self.snapshot.request.view != self.view:
            self.index, self.top = None, 0
        self.snapshot, self.error = snapshot, None
        self._message = self._message and snapshot.new_ids.get(self._message, self._message)
        self.effects = tuple(each for each in self.effects if not each.within(snapshot.revision))
        self._drop_vanished(snapshot)
        self.patch()
        self._landed()
        if self._stale:
            self.refresh()

    def _drop_vanished(self, snapshot: Snapshot) -> None:
        for message in snapshot.request.watched:
            member = self.selection.members.get(message)
            left = member and member.folder not in snapshot.watched.get(message, ())
            if left and not any(message in effect.members for effect in self.effects):
                self.selection.discard(message)

    def _find_cursor(self) -> None:
        """Finds the cursor's message among the patched rows, else the row that now stands where it was."""
        if self.snapshot is None or not self.loaded:
            return
        holders = (row for row in self._patched for member in row.members if member.message == self._message)
        if holder := next((row for row in self._patched if row.id == self._message), None) or next(holders, None):
            self._place = holder.place
        at_top = self.top == 0 and self._stretch is not None and self._stretch.high == TOP
        offset = self.height // 2 if self.index is None else self.index - self.top
        self._stretch = next((each for each in self.snapshot.stretches if each.low <= self._place <= each.high), None)
        low, high = self._stretch or (1, 0)
        self.rows = [row for row in self._patched if low <= row.place <= high]
        # Under the overlay, two rows of a tree may have one place.
        found = (
            index for index, row in enumerate(self.rows) if (row is holder if holder else row.place <= self._place)
        )
        index = next(found, None)
        if index is None and self.rows and low == 0:
            index = len(self.rows) - 1
        if index is None:
            self.index, self.top = None, max(0, len(self.rows) - offset)
            self._prefetch()
        else:
            self.top = 0 if at_top and high == TOP else index - offset
            self.point_at(index)

    def _scroll(self) -> None:
        if self.index is not None:
            margin = min(SCROLL_MARGIN, (self.height - 1) // 2)
            self.top = min(max(self.top, self.index + margin + 1 - self.height), self.index - margin)
        self.top = max(0, min(self.top, len(self.rows) - self.height))
