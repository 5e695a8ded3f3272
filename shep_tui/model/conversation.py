"""The conversation in the reader: a thread's tree, and the messages of it that are near the one in focus."""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from shep_tui.lanes import Lanes
from shep_tui.model import bodies
from shep_tui.model.bodies import Body, Form, Lines
from shep_tui.model.find import Find, Match
from shep_tui.model.listing import Listing
from shep_tui.model.originals import Originals
from shep_tui.model.overlay import Effect, patch_members, with_members
from shep_tui.model.rendering import Rendering
from shep_tui.model.selection import Selection, shape
from shep_tui.model.views import Snapshot
from store.query import spotting
from store.reader.listing import Entry
from store.reader.reader import Reader
from store.reader.threads import Thread
from store.terms import MessageId, Role

SHORT = 6  # Messages in an exchange that reads as one page.
CONTEXT = 3  # Earlier messages listed above the one that such a page opens on.
REACH = 130  # Messages that are read on each side of the focus.

Position = tuple[int, int, int]
"""A message's rank, one of its lines, and one of the rows that the line wraps to."""


class _Read(NamedTuple):
    """A conversation at one revision of the store."""

    revision: int
    thread: Thread
    subject: str  # Of its root.
    unread: set[MessageId]
    centre: int
    entries: dict[int, Entry]  # By rank, around the centre.


class Conversation:
    def __init__(self, reader: Reader, originals: Originals, lanes: Lanes, listing: Listing) -> None:
        self.rendering = Rendering(originals, lanes)
        self._reader, self._lanes, self._listing = reader, lanes, listing
        self._start(None)

    def _start(self, row: Entry | None) -> None:
        self.rendering.follow_keys()
        self.asked_to_unlock = False  # Opening it asks for the passphrase once at most.
        self.row = row  # Of the list.
        self.focus = 0  # The rank of the message that keys act on.
        self.position: Position = (0, 0, 0)
        self.form: Form = "text"
        self.all_headers = self.all_people = self.all_quotes = False
        self.is_one_page = True  # Else it shows one message at a time, below the tree.
        self.shows_tree = True
        self.expanded: set[MessageId] = set()  # On one page, the messages that show their text.
        self.all_expanded = False
        self.selection = Selection()
        self.seen: set[MessageId] = set()  # Those that were on the screen, and so are not marked read again.
        self.unread: set[int] = set()  # Ranks.
        self.find: Find | None = None
        self._read: _Read | None = None
        self._entries: dict[int, Entry] = {}
        self._effects: tuple[Effect, ...] = ()
        self._moved: set[MessageId] = set()  # They stay in the tree while it is open, even from the trash.
        self._source = self._source_of(row)
        self._role = row.folder.role if row else None
        self._outdated_at: int | None = None  # The focus, if what has been read is kept only for its sake.
        self._opening = object()

    @property
    def loaded(self) -> bool:
        return self._read is not None

    @property
    def is_outdated(self) -> bool:
        """Whether reading it again has failed, or has not found the message in focus."""
        return self._outdated_at == self.focus

    def __len__(self) -> int:
        return len(self._read.thread) if self._read else int(self.row is not None)

    def entry(self, rank: int) -> Entry | None:
        """With the unsaved changes. None for one that is far from the focus, until it has been read."""
        return self._entries.get(rank)

    @property
    def focused(self) -> Entry | None:
        return self.entry(self.focus)

    @property
    def title(self) -> str:
        """The subject of the thread's root, unless one message of it was opened from a list of messages.

        That of a signed or encrypted message in focus comes first, since the list may have only a stand-in for it.
        """
        if self.focused and (protected := self.rendering.subject(self.focused.id, self.form)):
            return protected
        if self.row and self.row.branch and self._read:
            return self._read.subject
        return self.row.title if self.row else ""

    @property
    def entries(self) -> Iterable[Entry]:
        """Those that have been read."""
        return self._entries.values()

    def rank_of(self, message: MessageId) -> int | None:
        return self._read.thread.ranks.get(message) if self._read else None

    def is_expanded(self, rank: int) -> bool:
        if not self.is_one_page or not self._read or len(self) == 1:
            return rank == self.focus
        return self.all_expanded == self.expanded.isdisjoint(self._read.thread.ids[rank])

    def set_expanded(self, rank: int, wanted: bool) -> None:
        if self._read:
            ids = set(self._read.thread.ids[rank])
            self.expanded = self.expanded - ids if wanted == self.all_expanded else self.expanded | ids

    def go_to(self, rank: int) -> None:
        self.focus, self.position = rank, (rank, 0, 0)
        self.set_expanded(rank, True)
        self.keep_up()

    # Reading it

    def show(self, row: Entry | None) -> None:
        if row and self.row and self._source_of(row) == self._source:
            self.row = row
            return
        self._start(row)
        if row:
            self.reload()
            if row.size <= bodies.CHILD_ABOVE_BYTES and not row.is_partial and row.thread_size <= SHORT:
                self.body(row)

    def _source_of(self, row: Entry | None) -> Hashable:
        """The same for two rows that open in the same way."""
        snapshot = self._listing.snapshot
        return row and snapshot and (row.id, bool(row.branch), snapshot.request.view)

    def leave(self) -> None:
        """It will open afresh, on the row's own message."""
        self._source = None

    def follow_move(self, old: Entry, new: Entry) -> None:
        """Follows the open message to its id in another account. The reader stays where it is."""
        self.row = new
        self.seen |= {new.id} if old.id in self.seen else set()
        self.reload()

    def reload(self) -> None:
        if not (row := self.row) or not (snapshot := self._listing.snapshot):
            return
        opening, kept, focus = self._opening, set(self._moved), None
        if self._read:
            kept.update(ids := self._read.thread.ids[self.focus])
            focus = snapshot.new_ids.get(ids[0], ids[0]), self.focus
        self._lanes.run_newest(
            "thread",
            partial(_load, self._reader, row, self._role, focus, kept, snapshot),
            lambda read: self._land(read) if opening is self._opening else None,
            lambda _: self._lost() if opening is self._opening else None,
        )

    def _lost(self) -> None:
        """The row's messages have gone, which the list is about to show."""
        self._outdated_at = self.focus
        if self.row and not self._read:
            thread = Thread.of_one(self.row.key, self.row.id)
            self._land(
                _Read(0, thread, self.row.subject, set(), 0, {0: replace(self.row, members=self.row.members[:1])})
            )

    def _land(self, read: _Read) -> None:
        before, ranks = self._read, read.thread.ranks
        if before is None:
            self._read = read
            self._open_at(read)
        elif before.thread is not read.thread:
            new_ids = self._listing.snapshot.new_ids if self._listing.snapshot else {}

            def rank_now(rank: int) -> int | None:
                ids = (each for message in before.thread.ids[rank] for each in (message, new_ids.get(message)))
                return next((ranks[each] for each in ids if each in ranks), None)

            focus, top = rank_now(self.focus), rank_now(self.position[0])
            if focus is None and self._moved.isdisjoint(before.thread.ids[self.focus]):
                self._outdated_at = self.focus  # Or the next key would act on a message that took its place unseen.
                return
            self._read, self.focus = read, min(self.focus, len(read.thread) - 1) if focus is None else focus
            self.position = (self.focus, 0, 0) if top is None else (top, *self.position[1:])
            for message in ranks.keys() - before.thread.ranks.keys():  # A reply that has just arrived.
                self.set_expanded(ranks[message], ranks[message] >= self.focus or self.all_expanded)
        self._read, self._outdated_at = read, None
        self._patch()

    def _open_at(self, read: _Read) -> None:
        assert self.row and self._listing.snapshot
        self.focus, self.is_one_page = read.centre, len(self) <= SHORT
        self.position = (max(0, self.focus - CONTEXT * self.is_one_page), 0, 0)
        unread = [member.message for member in self.row.members[: 4 * SHORT] if member.unread]
        self.expanded = {each for each in (self.row.id, *unread) if read.thread.ranks.get(each, -1) > self.focus}
        self.set_expanded(self.focus, True)
        if spotter := spotting.of_query(self._listing.snapshot.query):
            self.find = Find(self._lanes, spotter)

    def keep_up(self) -> None:
        """Takes over the list's unsaved changes, reads ahead of the focus, and goes to a match that has been found."""
        listing, read = self._listing, self._read
        if read is None or listing.snapshot is None:
            return
        # The list lets go of an effect once its own rows have it, which these may not yet.
        saved = [each for each in self._effects if each.within(listing.snapshot.revision)]
        effects = tuple(each for each in dict.fromkeys((*saved, *listing.effects)) if not each.within(read.revision))
        if effects != self._effects:
            self._effects = effects
            self._patch()
        near = max(self.focus - REACH // 2, 0), min(self.focus + REACH // 2, len(self) - 1)
        is_far = any(abs(rank - read.centre) > REACH for rank in near)
        if (is_far or self._outdated_at is not None) and not self.is_outdated and not self._is_loading:
            self.reload()
        if self.find and self.find.goes_to_first:
            self._go_to_first_match(self.find)

    @property
    def _is_loading(self) -> bool:
        return bool(self._lanes.outstanding("thread"))

    def _patch(self) -> None:
        read, folders = self._read, self._listing.folders
        assert read and folders
        self._effects = effects = tuple(each for each in self._effects if not each.within(read.revision))
        ranks, unread, touched = read.thread.ranks, set(read.unread), set()
        for effect in effects:
            ends_unread: dict[Hashable, bool] = {}
            for message in effect.members.keys() & ranks.keys():
                if (key := shape(effect.members[message])) not in ends_unread:
                    ends_unread[key] = any(
                        each.unread for each in patch_members([effect.before(message)], [effect], None)
                    )
                unread.add(message) if ends_unread[key] else unread.discard(message)
                touched.add(ranks[message])
                self._moved.update([message] * effect.moves)
        self.unread = {ranks[message] for message in unread & ranks.keys()}
        self._entries = dict(read.entries)
        for rank in touched & read.entries.keys():
            if members := patch_members(read.entries[rank].members, effects, None):
                self._entries[rank] = with_members(read.entries[rank], members, folders)

    # Its text

    def body(self, entry: Entry, *, may_download: bool = True) -> Body | None:
        return self.rendering.body(entry, self.form, may_download)

    def text_of(self, body: Body) -> Lines:
        return body.whole if self.all_quotes or body.folded is None or self.form == "source" else body.folded

    def matches(self) -> Sequence[Match] | None:
        """In the text of the message in focus, as it is shown. None until they are known."""
        body = self.focused and self.body(self.focused, may_download=False)
        found = body and self.find and self.find.matches(body)
        return (found.whole if self.text_of(body) is body.whole else found.folded) if body and found else None

    def _go_to_first_match(self, find: Find) -> None:
        """A search goes to the author's own words if it can. Text that was typed is found in every quote."""
        body = self.focused and self.body(self.focused, may_download=False)
        if not body or not (found := find.matches(body)):
            return
        find.goes_to_first = False
        self.all_quotes |= len(found.folded) < len(found.whole) and (bool(find.typed) or not found.folded)
        if matches := self.matches():
            own = (index for index, match in enumerate(matches) if not match.is_quoted)
            find.current, find.is_off_screen = 0 if find.typed else next(own, 0), True
            self.set_expanded(self.focus, True)


def _load(
    reader: Reader,
    row: Entry,
    role: Role | None,
    focus: tuple[MessageId, int] | None,
    kept: Iterable[MessageId],
    listed: Snapshot,
) -> _Read:
    with reader.snapshot() as revision:
        # Threads are renumbered when they join, and any one message may have been purged.
        known = [*(focus[:1] if focus else ()), *(member.message for member in row.members[:SHORT]), row.id]
        number = (reader.messages(known) or [reader.message(row.id)])[0].thread
        thread, unread = reader.conversation(number, role, {*kept, row.members[0].message}), reader.unread_in(number)
        if focus:
            centre = thread.ranks.get(focus[0], min(focus[1], len(thread) - 1))
        else:
            centre = _first_to_read(thread, row, is_search=bool(listed.scope.query))
        ranks = range(max(centre - REACH, 0), min(centre + REACH + 1, len(thread)))
        entries = reader.in_tree(thread, {0, *ranks}, listed.covered)
        return _Read(revision, thread, entries[0].subject, unread, centre, entries)


def _first_to_read(thread: Thread, row: Entry, is_search: bool) -> int:
    """A row's first unread message. With none, the newest of a short exchange, and else its first."""
    listed = [each for each in row.members if each.message in thread.ranks]
    wanted = [each for each in listed if each.unread] or (listed if is_search or len(thread) > SHORT else listed[:1])
    return min([thread.ranks[each.message] for each in wanted], default=0)
