"""One consistent read of the rows around the list's cursor."""

from typing import NamedTuple

from msgspec.structs import replace

from shep_tui.model.views import View, narrowed
from store.actions.action import Placements
from store.actions.folders import Folders
from store.ids import FolderId, MessageId
from store.query.scope import LAST_KEY, Scope
from store.reader.listing import Entry
from store.reader.reader import Reader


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
    newer = reader.page(scope, reach, key + 1, newest_first=False) if key < LAST_KEY else []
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
