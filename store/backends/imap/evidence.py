"""Looks at the server for what a command did. A reply alone is no proof: acting on a missing UID answers OK."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from store.actions.action import Row
from store.backends.imap import fetching
from store.backends.imap.client import MESSAGE_ID
from store.backends.imap.server import ImapServer
from store.backends.imap.uids import despite_unreadable
from store.backends.sought import Matcher, Sought, identity, in_hand
from store.disk import placements
from store.disk.placements import Skip
from store.terms import FolderId, RowId, ServerFolder, Uid


class Arrivals(NamedTuple):
    uids: dict[RowId, Uid]  # Row to the UID of its message.
    lookalikes: dict[RowId, Uid]  # Row to a UID that has its Message-ID but says something else.
    readable: bool  # The server showed all that it has had since the dispatch.
    accounted: bool = False  # And nothing has passed through, so a message that is in neither never arrived.


def still_bound(server: ImapServer, rows: Sequence[Row], folder: FolderId, uids: Mapping[RowId, Uid]) -> bool:
    """Whether the rows' dispatched UIDs mean the same messages. An earlier recovery may have seen a reset."""
    placed = server.placements(rows)
    return all(
        placed[row.message].get(folder, placements.NOWHERE).uid == uids[row.id] for row in rows if row.id in uids
    )


def find_arrivals(
    server: ImapServer, folder: ServerFolder, uidvalidity: int, uidnext: int, sought: Mapping[RowId, Sought]
) -> Arrivals:
    """Only a message at or above the UIDNEXT of the dispatch can be ours, and each can be only one row's."""
    client = server.client_for(folder.wire)
    client.let_go()  # Only a fresh opening can prove that a message never arrived.
    scan = client.scan(folder.wire, from_uid=uidnext)
    if scan.refusal:
        raise scan.refusal
    if scan.status.uidvalidity != uidvalidity:
        return Arrivals({}, {}, False)
    listed = placements.in_folder(server.db, folder.id, low=uidnext)
    known = {uid for uid, message, skip, _ in listed if message or skip in (Skip.LEFT_BEHIND, Skip.EXPUNGED)}
    arrivals = _match_bytes(server, scan.flags.keys() - known, sought)
    issued = max(scan.status.uidnext, max(scan.flags, default=0) + 1, uidnext) - uidnext
    return arrivals._replace(accounted=arrivals.readable and len(known | scan.flags.keys()) >= issued)


def match_copies(
    server: ImapServer, folder: ServerFolder, uids: Collection[Uid], sought: Mapping[RowId, Sought]
) -> tuple[dict[RowId, Uid], set[Uid]]:
    """Row to UID, among UIDs that the server says are ours, and those of the UIDs that exist.

    The server's own pairing can be wrong, as on Yahoo.
    """
    selected = despite_unreadable(
        server, lambda asked: server.client_for(folder.wire).select(folder.wire, identify=asked, keep=True), uids
    )
    headers = selected.fingerprints
    silent = fetching.fetch(server, [uid for uid in uids if uid not in headers], MESSAGE_ID)
    theirs = {uid: identity(each.body or b"").message_id for uid, each in (headers | silent.found).items()}
    counts = Counter([*theirs.values(), *(each.message_id for each in sought.values())])
    by_id = {message_id: uid for uid, message_id in theirs.items() if message_id and counts[message_id] == 2}
    found = {row: by_id[each.message_id] for row, each in sought.items() if each.message_id in by_id}
    rest = {row: each for row, each in sought.items() if row not in found}
    found |= _match_bytes(server, theirs.keys() - found.values(), rest).uids
    return found, theirs.keys() | silent.refused.keys()


def _match_bytes(server: ImapServer, uids: Collection[Uid], sought: Mapping[RowId, Sought]) -> Arrivals:
    provider = server.client.provider
    left = dict(sorted(sought.items()))
    found: dict[RowId, Uid] = {}
    described, refused = fetching.fetch(server, uids if left else (), f"RFC822.SIZE {server.client.id_item}")
    by_server_id = {each.server_id: row for row, each in left.items() if provider.exact_ids and each.server_id}
    for uid, fetched in sorted(described.items()):
        if (row := by_server_id.pop(fetched.server_id or "", None)) is not None:
            found[row] = described.pop(uid).uid
            del left[row]
    matcher = Matcher(left, provider.rewrites)
    lookalikes: dict[RowId, Uid] = {}
    readable = not refused
    for uid, body in fetching.bodies(server, {uid: each.size for uid, each in described.items()} if left else {}):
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
