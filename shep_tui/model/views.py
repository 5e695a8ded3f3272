"""Views, which are what the message list can show: those that the sidebar lists, and reading the rows of one."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from store.actions.action import Placements
from store.actions.folders import Folder, Folders
from store.disk.store import Store
from store.query.parser import quote
from store.reader.listing import Entry
from store.reader.reader import Reader
from store.terms import LAST_KEY, FolderId, MessageId, Role, Scope


class View(NamedTuple):
    """What the list shows: a folder, a saved search or, with neither, every inbox."""

    folder: FolderId | None = None
    saved: str | None = None
    query: str = ""
    everywhere: bool = False
    threads: bool = True

    @property
    def unsearched(self) -> "View":
        """The same view without the search typed over it."""
        return self._replace(query="", everywhere=False)

    def scope(self, reader: Reader) -> Scope:
        if self.query and (self.everywhere or reader.names_folders(self.query)):
            return Scope(self.query, threads=self.threads)
        if self.saved is not None:
            return narrowed(Scope(self.query, threads=self.threads), f"search:{quote(self.saved)}")
        return Scope(self.query, reader.inboxes() if self.folder is None else (self.folder,), threads=self.threads)


def narrowed(scope: Scope, term: str) -> Scope:
    return scope._replace(query=f"{term} ({scope.query})" if scope.query.strip() else term)


class ListedView(NamedTuple):
    """A line of the sidebar. With no folder, saved search or kind, it is a heading."""

    name: str
    folder: FolderId | None = None
    saved: str | None = None
    kind: str = ""  # "inboxes" or "outbox".
    depth: int = 0
    tally: int = 0
    urgent: bool = True  # The tally is of unread mail.
    pending: bool = False

    @property
    def goes_somewhere(self) -> bool:
        return self.folder is not None or self.saved is not None or bool(self.kind)


def folder_name(folder: Folder) -> str:
    if folder.role == Role.GONE:
        return "Gone from server"
    return "Inbox" + folder.path[5:] if folder.path.partition("/")[0] == "INBOX" else folder.path


def listed_views(store: Store, folders: Folders | None, outbox: int) -> list[ListedView]:
    shown = folders.shown() if folders else []
    gone = [folder for folder in folders.by_id.values() if folder.role == Role.GONE and folder.total] if folders else []
    found: list[ListedView] = []
    several = len(store.accounts) > 1
    if several:
        unread = sum(folder.unread for folder in shown if folder.role == Role.INBOX)
        found += ListedView("All inboxes", kind="inboxes", tally=unread), ListedView("")
    for account in store.accounts.values():
        own = [folder for folder in shown + gone if folder.account_id == account.id]
        found += ListedView(account.name), *_tree(own)
        if not own and not several:
            found.append(ListedView("Inbox", kind="inboxes"))
        found.append(ListedView(""))
    found.append(ListedView("Outbox", kind="outbox", tally=outbox, urgent=False))
    if store.config.searches:
        found += ListedView(""), ListedView("Searches")
    found += [ListedView(name, saved=name) for name in store.config.searches]
    return found


def full_name(folder: Folder, store: Store) -> str:
    """The folder's name, after its account's if there are several."""
    return f"{folder.account} › " * (len(store.accounts) > 1) + folder_name(folder)


def _tree(folders: list[Folder]) -> Iterable[ListedView]:
    ancestors: list[str] = []
    for folder in folders:
        name = folder_name(folder)
        while ancestors and not name.startswith(ancestors[-1] + "/"):
            ancestors.pop()
        short = name[len(ancestors[-1]) + 1 :] if ancestors else name.rpartition("/")[2] if folder.role else name
        totalled = folder.role in (Role.DRAFTS, Role.SNOOZED, Role.GONE)
        count = folder.total if totalled else folder.unread
        urgent = not totalled and folder.role not in (Role.JUNK, Role.TRASH, Role.ALL)
        yield ListedView(short, folder.id, depth=len(ancestors), tally=count, urgent=urgent, pending=folder.pending)
        ancestors.append(name)


class Request(NamedTuple):
    """Which rows to read."""

    view: View
    key: int
    message: MessageId | None  # Under the cursor.
    reach: int  # Rows to read on each side of it.
    pinned: Entry | None = None  # Being read, so it stays listed when it stops matching `is:unread`.
    watched: tuple[MessageId, ...] = ()  # Selected messages.


class Stretch(NamedTuple):
    """Every row with a key from `low` to `high` is loaded."""

    low: int
    high: int


class Snapshot(NamedTuple):
    """The rows and the folders, at one revision of the store."""

    request: Request
    revision: int
    folders: Folders
    scope: Scope
    covered: frozenset[FolderId]  # The folders that the scope looks in.
    rows: list[Entry]  # Newest first.
    stretches: list[Stretch]
    watched: dict[MessageId, Placements]
    new_ids: dict[MessageId, MessageId]  # By old id, of the rows that have come from another account.


END_ROWS = 70


def load(reader: Reader, request: Request) -> Snapshot:
    with reader.snapshot() as revision:
        scope = request.view.scope(reader)
        covered = reader.covered(scope)
        rows, stretch = _around(reader, scope, request.key, request.reach)
        if (moved := _moved_cursor(reader, scope, request.message, rows)) is not None:
            rows, stretch = _around(reader, scope, moved, request.reach)
        if request.pinned and scope.query:
            rows += _pinned(reader, request.pinned, covered, rows)
        stretches = [stretch]
        # Both ends are kept, so that jumping there waits for nothing. A search's far end can be costly to find.
        for end, missing in ((LAST_KEY, stretch.high < LAST_KEY), (0, stretch.low > 0 and not scope.query)):
            if missing:
                more, stretch = _around(reader, scope, end, END_ROWS)
                rows += more
                stretches.append(stretch)
        rows = sorted({row.key: row for row in rows}.values(), key=lambda row: -row.key)
        watched = reader.placements(request.watched) if request.watched else {}
        new_ids = reader.replaced_by(member.message for row in rows for member in row.members)
        return Snapshot(request, revision, reader.folders(), scope, covered, rows, _merged(stretches), watched, new_ids)


def _around(reader: Reader, scope: Scope, key: int, reach: int) -> tuple[list[Entry], Stretch]:
    older = reader.page(scope, reach, key) if key > 0 else []
    newer = reader.page(scope, reach, key + 1, downwards=False) if key < LAST_KEY else []
    low = older[-1].key if len(older) == reach else 0
    high = newer[-1].key if len(newer) == reach else LAST_KEY
    return newer + older, Stretch(low, high)


def _moved_cursor(reader: Reader, scope: Scope, message: MessageId | None, rows: list[Entry]) -> int | None:
    """A reply moves its thread to the top of the list, and the cursor goes along."""
    if message is None or not scope.threads or any(m.message == message for row in rows for m in row.members):
        return None
    for entry in reader.messages([message]):
        for row in reader.page(narrowed(scope, f"thread:{entry.thread}"), 1):
            return row.key
    return None


def _pinned(reader: Reader, pinned: Entry, covered: frozenset[FolderId], rows: list[Entry]) -> list[Entry]:
    ids = {member.message for member in pinned.members}
    if any(member.message in ids for row in rows for member in row.members):
        return []
    placements = reader.placements(list(ids))
    members = [
        replace(member, placements=placements[member.message])
        for member in pinned.members
        if member.folder in covered and member.folder in placements.get(member.message, ())
    ]
    return [replace(pinned, members=members, flags=members[0].placements[members[0].folder])] if members else []


def _merged(stretches: list[Stretch]) -> list[Stretch]:
    merged: list[Stretch] = []
    for stretch in sorted(stretches):
        if merged and stretch.low <= merged[-1].high:
            merged[-1] = Stretch(merged[-1].low, max(merged[-1].high, stretch.high))
        else:
            merged.append(stretch)
    return merged
