"""Turns the keys that a search finds into the entries of a list."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import msgspec
from msgspec.structs import astuple

from store.actions.action import Placements
from store.actions.flags import FLAGGED, SEEN
from store.actions.folders import Folder, Folders
from store.actions.intents.base import Away, Mail
from store.disk import view
from store.disk.database import Database
from store.disk.search import Search
from store.terms import FolderId, Mark, MessageId, Role

_MARKS = tuple(Mark)


class Member(msgspec.Struct, gc=False):
    """One of the messages that an entry stands for."""

    message: MessageId
    key: int
    folder: FolderId  # Of the placement that stands for it in this list.
    placements: Placements
    mark: Mark
    away: Away | None = None

    def as_mail(self) -> Mail:
        return Mail(self.message, self.placements, (self.folder,), self.away)


class Entry(view.Headers):
    """A line of a list: a message or, in a threaded list, the newest matching message of a thread."""

    folder: Folder
    flags: str
    members: list[Member]  # The matching messages that it stands for, newest first.
    thread_size: int = 1  # In a threaded list, counting other folders too.

    @property
    def unread(self) -> bool:
        return any(SEEN not in member.placements[member.folder] for member in self.members)

    @property
    def flagged(self) -> bool:
        return any(FLAGGED in member.placements[member.folder] for member in self.members)

    @property
    def mark(self) -> Mark:
        return max(member.mark for member in self.members)

    @property
    def pending(self) -> bool:
        return self.mark in (Mark.PENDING, Mark.REVIEW)


def members(db: Database, folders: Folders, keys: Sequence[int], preferred: Iterable[FolderId] = ()) -> list[Member]:
    """In the order of `keys`, without those that are not in the view."""
    inside = set(preferred)
    ranks = {number: (number not in inside, folder.rank) for number, folder in folders.by_id.items()}
    waiting_rooms = {folder.id for folder in folders.by_id.values() if folder.role in (Role.SNOOZED, Role.GONE)}
    found: dict[int, Member] = {}
    away: dict[MessageId, Member] = {}
    for key, folder, message, flags, mark in view.shown(db, keys):
        if folder not in ranks:
            continue
        member = found.get(key)
        if member is None:
            member = found[key] = Member(message, key, folder, {folder: flags}, _MARKS[mark])
        else:
            member.placements[folder] = flags
            member.folder = min(member.folder, folder, key=ranks.__getitem__)
        if folder in waiting_rooms:
            away[message] = member
    for message, whence in view.away(db, away).items() if away else ():
        away[message].away = whence
    return [found[key] for key in keys if key in found]


def entries(db: Database, folders: Folders, lines: Sequence[list[Member]]) -> list[Entry]:
    headers = view.headers(db, (line[0].message for line in lines))
    found = []
    for line in lines:
        head, folder = line[0], folders.by_id[line[0].folder]
        entry = Entry(*astuple(headers[head.message]), folder=folder, flags=head.placements[folder.id], members=line)  # type: ignore[misc]
        entry.has_attachment, entry.is_partial = bool(entry.has_attachment), bool(entry.is_partial)
        if folder.role != Role.SNOOZED:
            entry.snoozed_until = None
        found.append(entry)
    return found


def flat(db: Database, folders: Folders, keys: Sequence[int], preferred: Iterable[FolderId] = ()) -> list[Entry]:
    return entries(db, folders, [[member] for member in members(db, folders, keys, preferred)])


def threaded(db: Database, folders: Folders, search: Search, keys: Iterator[int], limit: int | None) -> list[Entry]:
    """A thread stands where its newest matching message does."""
    heads: list[tuple[list[int], int]] = []
    known: dict[int, tuple[list[int], int] | None] = {}  # Key to (matching keys, size) if it heads its thread.
    while (limit is None or len(heads) < limit) and (batch := list(islice(keys, 2 * (limit or 2500)))):
        for matching, size in families(db, search, [key for key in batch if key not in known], set(batch)):
            known.update(dict.fromkeys(matching))
            known[matching[0]] = matching, size
        heads += [head for key in batch if (head := known.get(key))]
    heads = heads[:limit]
    by_key = {m.key: m for m in members(db, folders, [key for keys_, _ in heads for key in keys_], search.folders)}
    found = entries(db, folders, [[by_key[key] for key in matching] for matching, _ in heads])
    for entry, (_, size) in zip(found, heads, strict=True):
        entry.thread_size = size
    return found


def families(db: Database, search: Search, keys: Sequence[int], matched: set[int]) -> list[tuple[list[int], int]]:
    """For the thread of each key: its matching keys, newest first, and how many messages it shows in all."""
    relatives = view.relatives(db, keys)
    matching = matched | search.among([key for family in relatives for key in family if key not in matched])
    return [(sorted(matching.intersection(family), reverse=True), len(family)) for family in relatives]
