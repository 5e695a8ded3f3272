"""Looks at the server for what a command did. A reply alone is no proof: acting on a missing UID answers OK."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from store.actions.flags import DELETED
from store.actions.row import Row
from store.disk import files
from store.disk.sql import EACH, EXPUNGED, LEFT_BEHIND, each
from store.owner import tree
from store.owner.kinds.base import Later, Refused, placements, refusal
from store.owner.session import RemoteFolder, Session
from store.remote.imap import MESSAGE_ID, WHOLE, Selected

_BYTES_AT_ONCE = 8 << 20


class Identity(NamedTuple):
    digest: bytes
    server_id: str | None
    message_id: str


class Arrivals(NamedTuple):
    uids: dict[int, int]  # Row to the UID of its message.
    accounted: bool  # Every UID since the dispatch is something else, so a missing message never arrived.
    lookalikes: set[str]  # The Message-IDs among those others: a server may have rewritten ours.


def identities(session: Session, messages: Mapping[int, int | None]) -> dict[int, Identity]:
    """Row to identity, from row to message."""
    found = {
        row[0]: Identity(*row[1:])
        for row in session.db.run(
            f"SELECT id, digest, server_id, message_id FROM message WHERE id IN {EACH}",
            each(message for message in messages.values() if message),
        )
    }
    return {row: found[message] for row, message in messages.items() if message in found}


def open_folder(session: Session, folder: RemoteFolder, uids: Collection[int], *, write: bool) -> Selected:
    """Its `flags` hold only those of the UIDs that still mean what the index takes them for."""
    selected = session.imap.select(folder.wire, [uid for uid in uids if uid > 0], write=write)
    if not tree.accept_uidvalidity(session, session.folder(folder.id), selected.status.uidvalidity):
        selected.flags.clear()
    return selected


def living(flags: Mapping[int, str]) -> set[int]:
    return {uid for uid, held in flags.items() if DELETED not in held}


def still_bound(session: Session, rows: Sequence[Row], folder: int, uids: Mapping[int, int | None]) -> bool:
    """Whether the rows' dispatched UIDs mean the same messages. An earlier recovery may have seen a reset."""
    placed = placements(session, rows)
    return all(placed[row.message].get(folder, (0,))[0] == uids[row.id] for row in rows if row.id in uids)


def are_two_copies(session: Session, one: tuple[RemoteFolder, int], other: tuple[RemoteFolder, int]) -> bool:
    """Of two (folder, UID). A virtual folder, or a second name for a folder, loses mail when the real one does."""
    same = (one[0].status.uidvalidity, one[1]) == (other[0].status.uidvalidity, other[1])
    return session.imap.provider.labels or not (one[0].virtual or other[0].virtual or same)


def find_arrivals(
    session: Session, folder: RemoteFolder, uidvalidity: int, uidnext: int, sought: Mapping[int, Identity]
) -> Arrivals:
    """Only a message at or above the UIDNEXT of the dispatch can be ours, and each can be only one row's."""
    scan = session.imap.scan(folder.wire, from_uid=uidnext)
    if scan.status.uidvalidity != uidvalidity:
        return Arrivals({}, False, set())
    sql = "SELECT uid FROM placement WHERE folder = ? AND uid >= ? AND (message IS NOT NULL OR skip >= ?)"
    known = set(session.db.column(sql, folder.id, uidnext, LEFT_BEHIND))
    found, others = _match_bytes(session, sorted(scan.flags.keys() - known), sought)
    issued = max(scan.status.uidnext, max(scan.flags, default=0) + 1, uidnext) - uidnext
    return Arrivals(found, others is not None and len(known | scan.flags.keys()) >= issued, others or set())


def match_copies(
    session: Session, folder: RemoteFolder, uids: Collection[int], sought: Mapping[int, Identity]
) -> dict[int, int]:
    """Row to UID, among UIDs that the server says are ours. Its own pairing can be wrong, as on Yahoo."""
    if len(uids) == len(sought) == 1:
        return dict(zip(sought, uids, strict=True))
    from store.mail.summary import summarize

    session.imap.select(folder.wire)
    theirs = {
        uid: summarize(each_.body or b"", 0).message_id for uid, each_ in session.imap.fetch(uids, MESSAGE_ID).items()
    }
    counts = Counter([*theirs.values(), *(identity.message_id for identity in sought.values())])
    by_id = {message_id: uid for uid, message_id in theirs.items() if message_id and counts[message_id] == 2}
    found = {row: by_id[each_.message_id] for row, each_ in sought.items() if each_.message_id in by_id}
    rest = {row: identity for row, identity in sought.items() if row not in found}
    return found | _match_bytes(session, sorted(theirs.keys() - found.values()), rest)[0]


def _match_bytes(
    session: Session, uids: list[int], sought: Mapping[int, Identity]
) -> tuple[dict[int, int], set[str] | None]:
    """Also returns the Message-IDs of the other messages, or None if one of them could not be read."""
    from store.mail.summary import summarize

    imap = session.imap
    rows: dict[bytes | str, list[int]] = {}
    for row, identity in sorted(sought.items(), reverse=True):
        rows.setdefault((imap.provider.labels and identity.server_id) or identity.digest, []).append(row)
    found: dict[int, int] = {}
    others: set[str] = set()
    readable = True
    described = list(imap.fetch(uids, f"RFC822.SIZE {imap.id_item}").values()) if sought else []
    while described and len(found) < len(sought):
        batch, size = [], 0
        while described and size < _BYTES_AT_ONCE:
            fetched = described.pop(0)
            if rows.get(fetched.server_id or ""):
                found[rows[fetched.server_id or ""].pop()] = fetched.uid
            else:
                batch.append(fetched.uid)
                size += fetched.size + 1000
        bodies = imap.fetch(batch, WHOLE)
        for uid in batch:
            body = bodies[uid].body if uid in bodies else None
            if body is None:
                readable = False
            elif waiting := rows.get(files.digest_of(body)):
                found[waiting.pop()] = uid
            else:
                others.add(summarize(body, 0).message_id)
    return found, others if readable else None


def discard(session: Session, uids: Collection[int]) -> dict[int, int | Refused | Later]:
    """Takes messages out of the open folder, and no others. Returns each one's `skip`, or why it stays."""
    imap = session.imap
    if not uids:
        return {}
    reply = imap.store(uids, "+", [DELETED])
    if reply.ok and imap.can_expunge:
        reply = imap.expunge(uids)
    left = imap.flags(uids)
    results: dict[int, int | Refused | Later] = {uid: EXPUNGED for uid in uids if uid not in left}
    for uid, held in left.items():
        if DELETED in held and not imap.can_expunge:
            results[uid] = LEFT_BEHIND
        else:
            results[uid] = refusal("it does not allow deleting there" if reply.ok else reply.text, not reply.ok)
    # What stays must not be left for another client's EXPUNGE.
    imap.store([uid for uid, held in left.items() if DELETED in held and imap.can_expunge], "-", [DELETED])
    return results
