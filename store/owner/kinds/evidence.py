"""Looks at the server for what a command did. A reply alone is no proof: acting on a missing UID answers OK."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from store.actions.row import Row
from store.backends.imap.client import MESSAGE_ID
from store.disk.sql import LEFT_BEHIND
from store.mail.summary import summarize
from store.owner import fetching
from store.owner.kinds.base import placements
from store.owner.session import RemoteFolder, Session
from store.owner.sought import Matcher, Sought, in_hand
from store.owner.uids import despite_unreadable


class Arrivals(NamedTuple):
    uids: dict[int, int]  # Row to the UID of its message.
    lookalikes: dict[int, int]  # Row to a UID that has its Message-ID but says something else.
    readable: bool  # The server showed all that it has had since the dispatch.
    accounted: bool = False  # And nothing has passed through, so a message that is in neither never arrived.


def still_bound(session: Session, rows: Sequence[Row], folder: int, uids: Mapping[int, int | None]) -> bool:
    """Whether the rows' dispatched UIDs mean the same messages. An earlier recovery may have seen a reset."""
    placed = placements(session, rows)
    return all(placed[row.message].get(folder, (0,))[0] == uids[row.id] for row in rows if row.id in uids)


def find_arrivals(
    session: Session, folder: RemoteFolder, uidvalidity: int, uidnext: int, sought: Mapping[int, Sought]
) -> Arrivals:
    """Only a message at or above the UIDNEXT of the dispatch can be ours, and each can be only one row's."""
    scan = session.imap.scan(folder.wire, from_uid=uidnext)
    if scan.refusal:
        raise scan.refusal
    if scan.status.uidvalidity != uidvalidity:
        return Arrivals({}, {}, False)
    sql = "SELECT uid FROM placement WHERE folder = ? AND uid >= ? AND (message IS NOT NULL OR skip >= ?)"
    known = set(session.db.column(sql, folder.id, uidnext, LEFT_BEHIND))
    arrivals = _match_bytes(session, scan.flags.keys() - known, sought)
    issued = max(scan.status.uidnext, max(scan.flags, default=0) + 1, uidnext) - uidnext
    return arrivals._replace(accounted=arrivals.readable and len(known | scan.flags.keys()) >= issued)


def match_copies(
    session: Session, folder: RemoteFolder, uids: Collection[int], sought: Mapping[int, Sought]
) -> tuple[dict[int, int], set[int]]:
    """Row to UID, among UIDs that the server says are ours, and those of the UIDs that exist.

    The server's own pairing can be wrong, as on Yahoo.
    """
    selected = despite_unreadable(session, lambda asked: session.imap.select(folder.wire, identify=asked), uids)
    headers = selected.fingerprints
    silent = fetching.fetch(session, [uid for uid in uids if uid not in headers], MESSAGE_ID)
    theirs = {uid: summarize(each.body or b"", 0).message_id for uid, each in (headers | silent.found).items()}
    counts = Counter([*theirs.values(), *(each.message_id for each in sought.values())])
    by_id = {message_id: uid for uid, message_id in theirs.items() if message_id and counts[message_id] == 2}
    found = {row: by_id[each.message_id] for row, each in sought.items() if each.message_id in by_id}
    rest = {row: each for row, each in sought.items() if row not in found}
    found |= _match_bytes(session, theirs.keys() - found.values(), rest).uids
    return found, theirs.keys() | silent.refused.keys()


def _match_bytes(session: Session, uids: Collection[int], sought: Mapping[int, Sought]) -> Arrivals:
    provider = session.imap.provider
    left = dict(sorted(sought.items()))
    found: dict[int, int] = {}
    described, refused = fetching.fetch(session, uids if left else (), f"RFC822.SIZE {session.imap.id_item}")
    by_server_id = {each.server_id: row for row, each in left.items() if provider.labels and each.server_id}
    for uid, fetched in sorted(described.items()):
        if (row := by_server_id.pop(fetched.server_id or "", None)) is not None:
            found[row] = described.pop(uid).uid
            del left[row]
    matcher = Matcher(left, provider.rewrites)
    lookalikes: dict[int, int] = {}
    readable = not refused
    for uid, body in fetching.bodies(session, {uid: each.size for uid, each in described.items()} if left else {}):
        if body is None:
            readable = False
            continue
        other = in_hand(body)
        if (row := next((row for row in matcher.copied_by(other) if row not in found), None)) is not None:
            found[row] = uid
        elif alike := [
            r for r in matcher.alike(other) if left[r].message_id and r not in found and r not in lookalikes
        ]:
            lookalikes[alike[0]] = uid
        if len(found) == len(sought):
            break
    return Arrivals(found, {row: uid for row, uid in lookalikes.items() if row not in found}, readable)
