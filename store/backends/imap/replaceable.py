"""Tells which stored bodies the server can give again, before the body limits let go of them.

A server may have a message's headers in its cache, and have lost its file. So it has to show how the message ends.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from store.backends.imap import copies, fetching, uids
from store.backends.imap.server import ImapServer
from store.backends.imap.wire import FetchFailed
from store.backends.sought import Matcher, in_hand, stored
from store.disk import messages
from store.errors import ShepError
from store.terms import FolderId, MessageId, Uid

_END_BYTES = 200


def among(server: ImapServer, wanted: Collection[MessageId]) -> dict[MessageId, int]:
    """See `Backend.can_give`."""
    synced = [folder for folder in server.folders() if folder.synced]
    found = copies.find(server, stored(server.db, {m: m for m in wanted}), synced, one_will_do=True)
    by_folder: dict[FolderId, dict[Uid, MessageId]] = {}
    for message, (copy, *_) in found.items():
        by_folder.setdefault(copy.folder, {})[copy.uid] = message
    return {m: size for folder, meant in by_folder.items() for m, size in _in_folder(server, folder, meant)}


def _in_folder(server: ImapServer, folder: FolderId, meant: Mapping[Uid, MessageId]) -> Iterator[tuple[MessageId, int]]:
    ends: dict[Uid, tuple[int, bytes]] = {}
    for uid, message in meant.items():
        with suppress(ShepError):
            raw = messages.raw(server.db, message)
            start = max(1, len(raw) - _END_BYTES)  # A part that starts at 0 is answered like the whole.
            ends[uid] = start, raw[start:]
    if uids.open_folder(server, server.folder(folder), (), write=False).renumbered:
        return
    try:
        told = server.client.parts({uid: start for uid, (start, _) in ends.items()}, 2 * _END_BYTES)
    except FetchFailed:
        server.close()
        told = {}
        if uids.open_folder(server, server.folder(folder), (), write=False).renumbered:
            return
    same = {uid for uid, each in told.items() if each.size and each.body == ends[uid][1]}
    yield from ((meant[uid], told[uid].size) for uid in same)
    # The server may write a message anew each time, and then only the whole of it can tell.
    sizes = {uid: each.size for uid, each in fetching.fetch(server, ends.keys() - same, "RFC822.SIZE").found.items()}
    for uid, body in fetching.bodies(server, sizes):
        matcher = Matcher(stored(server.db, {uid: meant[uid]}), server.client.provider.rewrites)
        if body and matcher.copied_by(in_hand(body)):
            yield meant[uid], sizes[uid]
