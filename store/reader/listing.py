"""Turns the keys that a search finds into the rows of a list."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import msgspec

from store.actions import states
from store.actions.flags import FLAGGED, SEEN
from store.actions.kinds import Places
from store.disk.database import Database
from store.disk.folders import Folder, Folders
from store.disk.sql import EACH, each
from store.reader.search import Search


class Member(msgspec.Struct, gc=False):
    """A message as an action needs it."""

    message: int
    key: int
    folder: int  # The place that stands for it in this listing.
    places: Places
    mark: int


class Entry(msgspec.Struct):
    """A message or, in a threaded listing, the newest matching message of a thread."""

    id: int
    key: int  # Its position: listings run from the highest key down.
    thread: int
    date: int
    subject: str
    from_name: str
    from_address: str
    to_names: str
    message_id: str
    has_attachment: bool
    size: int
    snoozed_until: float | None
    folder: Folder
    flags: str
    members: list[Member]  # The matching messages that the row stands for, newest first.
    thread_size: int = 1  # In a threaded listing, counting other folders too.

    @property
    def unread(self) -> bool:
        return any(SEEN not in member.places[member.folder] for member in self.members)

    @property
    def flagged(self) -> bool:
        return any(FLAGGED in member.places[member.folder] for member in self.members)

    @property
    def mark(self) -> int:
        return max(member.mark for member in self.members)

    @property
    def pending(self) -> bool:
        return self.mark in (states.MARK_PENDING, states.MARK_REVIEW)


def members(db: Database, folders: Folders, keys: Sequence[int], preferred: Iterable[int] = ()) -> list[Member]:
    """In the order of `keys`, without those that are not in the view."""
    inside = set(preferred)
    ranks = {number: (number not in inside, folder.rank) for number, folder in folders.by_id.items()}
    found: dict[int, Member] = {}
    for key, folder, message, flags, mark in db.run(
        f"SELECT key, folder, message, flags, mark FROM visible WHERE key IN {EACH}", each(keys)
    ):
        if folder not in ranks:
            continue
        member = found.get(key)
        if member is None:
            found[key] = Member(message, key, folder, {folder: flags}, mark)
        else:
            member.places[folder] = flags
            member.folder = min(member.folder, folder, key=ranks.__getitem__)
    return [found[key] for key in keys if key in found]


def entries(db: Database, folders: Folders, rows: Sequence[list[Member]]) -> list[Entry]:
    details = {
        row[0]: row
        for row in db.run(
            "SELECT id, m.key, thread, date, m.subject, from_name, from_address, to_names, message_id, attachment, "
            "size, (SELECT until FROM snooze WHERE message = id) "
            f"FROM message m CROSS JOIN facet f ON f.key = m.key WHERE id IN {EACH}",
            each(row[0].message for row in rows),
        )
    }
    found = []
    for row in rows:
        head = row[0]
        folder = folders.by_id[head.folder]
        entry = Entry(*details[head.message], folder=folder, flags=head.places[head.folder], members=row)  # type: ignore[misc]
        entry.has_attachment = bool(entry.has_attachment)
        if folder.role != "snoozed":
            entry.snoozed_until = None
        found.append(entry)
    return found


def flat(db: Database, folders: Folders, keys: Sequence[int], preferred: Iterable[int] = ()) -> list[Entry]:
    return entries(db, folders, [[member] for member in members(db, folders, keys, preferred)])


def threaded(db: Database, folders: Folders, search: Search, keys: Iterator[int], limit: int | None) -> list[Entry]:
    """A thread stands where its newest matching message does."""
    heads: list[tuple[list[int], int]] = []
    known: dict[int, tuple[list[int], int] | None] = {}  # Key to (matching keys, size) if it heads its thread.
    while (limit is None or len(heads) < limit) and (batch := list(islice(keys, 2 * (limit or 2500)))):
        for family in families(db, search, [key for key in batch if key not in known], set(batch)):
            known.update(dict.fromkeys(family[0]))
            known[family[0][0]] = family
        heads += [head for key in batch if (head := known.get(key))]
    heads = heads[:limit]
    by_key = {m.key: m for m in members(db, folders, [key for keys_, _ in heads for key in keys_], search.folders)}
    found = entries(db, folders, [[by_key[key] for key in matching] for matching, _ in heads])
    for entry, (_, size) in zip(found, heads, strict=True):
        entry.thread_size = size
    return found


def families(db: Database, search: Search, keys: Sequence[int], matched: set[int]) -> list[tuple[list[int], int]]:
    """For the thread of each key: its matching keys, newest first, and how many messages it shows in all."""
    relatives: dict[int, list[int]] = {}
    for thread, key in db.run(
        "SELECT thread, key FROM message r WHERE thread IN (SELECT m.thread FROM visible v CROSS JOIN message m "
        f"ON m.id = v.message WHERE v.key IN {EACH}) AND EXISTS (SELECT 1 FROM visible WHERE key = r.key)",
        each(keys),
    ):
        relatives.setdefault(thread, []).append(key)
    matching = matched | search.among([key for family in relatives.values() for key in family if key not in matched])
    return [(sorted(matching.intersection(family), reverse=True), len(family)) for family in relatives.values()]
