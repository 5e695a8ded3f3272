"""The conversation in the reader. Only the messages that come on screen are rendered."""

from collections import OrderedDict
from collections.abc import Callable

from shep_tui.lanes import Lanes
from shep_tui.model import bodies
from shep_tui.model.bodies import Body, Form
from shep_tui.model.originals import Originals
from store.actions.flags import SEEN
from store.reader.listing import Entry
from store.reader.reader import Reader
from store.terms import MessageId

MAX_BODIES = 60
MAX_CACHED_BYTES = 40_000_000
CONTEXT = 3  # Earlier messages listed above the one that a conversation opens on.

Position = tuple[int, int, int]
"""A message, one of its lines, and one of the rows that the line wraps to."""


class Conversation:
    def __init__(self, reader: Reader, originals: Originals, lanes: Lanes) -> None:
        self.row: Entry | None = None
        self.entries: list[Entry] = []
        self.focus = 0
        self.expanded: set[MessageId] = set()
        self.position: Position = (0, 0, 0)
        self.form: Form = "text"
        self.all_headers = self.all_quotes = False
        self.loaded = False
        self._awaited: dict[int, Callable[[], None]] = {}
        self._reader, self._originals, self._lanes = reader, originals, lanes
        self._bodies: OrderedDict[tuple[int, Form], tuple[Body, int]] = OrderedDict()

    @property
    def focused(self) -> Entry | None:
        return self.entries[self.focus] if self.entries else None

    def show(self, row: Entry | None) -> None:
        if row and self.row and row.id == self.row.id:
            self.row = row
            return
        self.row, self.loaded, self._awaited = row, False, {}
        self.entries, self.expanded = ([row], {row.id}) if row else ([], set())
        self.focus, self.position = 0, (0, 0, 0)
        self.form, self.all_headers, self.all_quotes = "text", False, False
        if row:
            self.expanded |= {member.message for member in row.members if SEEN not in member.placements[member.folder]}
            self.reload()
            if row.size <= bodies.CHILD_ABOVE_BYTES and not row.is_partial:
                self.body(row)

    def follow(self, row: Entry) -> None:
        """Adds a reply that has arrived in the open thread. The reader stays where it is."""
        self.row = row
        self.expanded.add(row.id)
        self.reload()

    def replace(self, old: Entry, new: Entry) -> None:
        """Gives the open message its new id. The reader stays where it is."""
        self.entries = [new if entry.id == old.id else entry for entry in self.entries]
        self.follow(new)

    def reload(self) -> None:
        if row := self.row:
            self._lanes.run_newest(
                "thread",
                lambda: self._reader.thread(row.id),
                lambda entries: self._land(row, entries),
                lambda _: self._land(row, self.entries),  # It has gone, which the list is about to show.
            )

    def _land(self, row: Entry, entries: list[Entry]) -> None:
        if self.row and self.row.id == row.id:
            index = {entry.id: number for number, entry in enumerate(entries)}
            if row.id in index and self.loaded:
                top, line, part = self.position
                self.focus = index.get(self.entries[self.focus].id, index[row.id])
                kept = index.get(self.entries[top].id)
                self.position = (self.focus, 0, 0) if kept is None else (kept, line, part)
                self.entries = entries
            elif row.id in index:
                self.entries = entries
                self.focus = min(index[message] for message in self.expanded | {row.id} if message in index)
                self.position = (max(0, self.focus - CONTEXT), 0, 0)
            self.loaded = True

    def body(self, entry: Entry, *, may_download: bool = True) -> Body | None:
        """The rendered message, or None until it is. Callers ask again, so only what is still wanted is made."""
        key = entry.id, self.form
        if key in self._bodies:
            self._bodies.move_to_end(key)
            return self._bodies[key][0]
        lane = "big bodies" if entry.size > bodies.CHILD_ABOVE_BYTES else "bodies"
        lane = f"{lane} to download" if entry.is_partial else lane
        if not self._lanes.outstanding(lane) and (may_download or not entry.is_partial):
            self._lanes.run(
                lane,
                lambda: bodies.render_body(self._originals.raw(entry.id), key[1]),
                lambda body: self._keep(key, body),
                lambda error: self._keep(key, bodies.notice(str(error)), failed=True),
            )
        return None

    def when_shown(self, entry: Entry, callback: Callable[[], None]) -> None:
        """Calls back once the message has been rendered, unless another conversation is shown first."""
        if self._bodies.get((entry.id, self.form), (None, 0))[1]:
            callback()
        else:
            self._awaited = {entry.id: callback}

    def forget_failures(self) -> None:
        """Lets messages that could not be read be tried again, since a missing file may have been downloaded."""
        for key in [key for key, (_, size) in self._bodies.items() if size == 0]:
            del self._bodies[key]

    def _keep(self, key: tuple[int, Form], body: Body, failed: bool = False) -> None:
        self._bodies[key] = body, 0 if failed else 1 + sum(map(len, body.whole.blocks))
        if not failed and (callback := self._awaited.pop(key[0], None)):
            callback()
        kept = self._bodies.values()
        while len(kept) > MAX_BODIES or (len(kept) > 8 and sum(size for _, size in kept) > MAX_CACHED_BYTES):
            self._bodies.popitem(last=False)
