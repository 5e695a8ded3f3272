"""Reads a message's thread across folders, for showing it and for finding its parent, its answers and its copies."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from store.actions.folders import Folders
from store.actions.roles import DISCARDED
from store.disk import details, kin
from store.disk.database import Database
from store.reader import listing
from store.reader.lines import Line
from store.reader.listing import Entry
from store.reader.threads import Thread, thread_of
from store.terms import FolderId, MessageId, Role


class Relations(NamedTuple):
    """What scripts are told of a message, beyond what a list shows."""

    addressed: details.Addressed
    parent: MessageId | None  # Its nearest ancestor that is here.
    copies: Sequence[MessageId]  # The others.


def hidden_from(folders: Folders, inside: Role | None) -> list[FolderId]:
    """Trash, junk and gone mail are part of a conversation only from inside them."""
    roles = {*DISCARDED, Role.GONE} - {inside}
    return [folder.id for folder in folders.by_id.values() if folder.role in roles]


def entries(
    db: Database, folders: Folders, thread: Thread, ranks: Iterable[int], preferred: Iterable[FolderId] = ()
) -> dict[int, Entry]:
    """By rank."""
    lines = [
        Line(rank, thread.keys[rank], None, thread.tree.branch(rank), thread.compared_with(rank)) for rank in ranks
    ]
    return {entry.place: entry for entry in listing.entries(db, folders, lines, preferred)}


def relations(db: Database, folders: Folders, listed: Sequence[Entry]) -> dict[MessageId, Relations]:
    """Of a parent's copies, it names one that is listed if there is any."""
    addressed, ids = details.addressed(db, [entry.key for entry in listed]), {entry.id for entry in listed}
    gone = [folder.id for folder in folders.by_id.values() if folder.role == Role.GONE]
    found = {entry.id: Relations(addressed[entry.key], None, ()) for entry in listed}
    by_thread: dict[int, list[MessageId]] = {}
    for entry in listed:
        by_thread.setdefault(entry.thread, []).append(entry.id)
    for number in kin.with_several(db, by_thread):
        thread = thread_of(db, kin.nodes(db, number, gone, by_thread[number]))
        for message in by_thread[number]:
            rank = thread.ranks[message]
            above = thread.ids[thread.tree.parents[rank]] if thread.parent(rank) else ()
            parent = next((each for each in above if each in ids), thread.parent(rank))
            found[message] = Relations(found[message].addressed, parent, sorted({*thread.ids[rank]} - {message}))
    return found
