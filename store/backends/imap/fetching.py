"""Fetches from the open folder in such a way that one unreadable message costs only itself.

A server that cannot read a message refuses the whole command or, like Dovecot, hangs up. What came is kept, and the
rest is asked for in smaller and smaller sets.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from store.backends.imap.client import WHOLE
from store.backends.imap.responses import Fetched
from store.backends.imap.server import ImapServer
from store.backends.imap.wire import FetchFailed
from store.chunks import chunks
from store.errors import Refusal, ShepError
from store.raw import Raw
from store.terms import Uid

_BYTES_AT_ONCE = 8 << 20


class Readable(NamedTuple):
    found: dict[Uid, Fetched]  # In the order asked for.
    refused: dict[Uid, str]  # UID to what the server said. A UID that is in neither no longer exists.


def fetch(server: ImapServer, uids: Collection[Uid], items: str) -> Readable:
    return collect(server, server.client.request(uids, items), uids, items) if uids else Readable({}, {})


def collect(server: ImapServer, tags: list[bytes], uids: Collection[Uid], items: str) -> Readable:
    """Finishes a fetch that `imap.request` has started."""
    result = Readable({}, {})
    rest, failure = _attempt(server, tags, sorted(uids), items, result)
    parts = [rest] if rest else []  # The first retry is of all that is left, since the failure may be a passing one.
    while parts:
        part = parts.pop()
        if server.retries_left <= 0 or server.session.stop.is_set():
            result.refused.update(dict.fromkeys(part, str(failure)))
            continue
        server.retries_left -= 1
        rest, again = _attempt(server, server.client.request(part, items), part, items, result)
        failure = again or failure
        if len(rest) == 1:
            result.refused[rest[0]] = str(failure)
        elif rest and isinstance(again, FetchFailed) and len(rest) < len(part):
            parts += [rest[:1], rest[1:]]  # It stopped at the first of these.
        elif rest:
            parts += [list(half) for half in chunks(rest, (len(rest) + 1) // 2)]
    return result._replace(found={uid: result.found[uid] for uid in uids if uid in result.found})


def _attempt(
    server: ImapServer, tags: list[bytes], uids: list[Uid], items: str, result: Readable
) -> tuple[list[Uid], ShepError | None]:
    """Returns the UIDs that a failure held back, and that failure."""
    found, failure = server.client.collect(tags, uids)
    if failure is None:
        result.found.update(found)
        return [], None
    if isinstance(failure, FetchFailed):
        _reopen(server)
    # The answer for the message that failed may have been cut short.
    needs_size, needs_body = "RFC822.SIZE" in items, "BODY" in items
    result.found.update(
        (uid, each) for uid, each in found.items() if (each.size or not needs_size) and (each.body or not needs_body)
    )
    return [uid for uid in uids if uid not in result.found], failure


def _reopen(server: ImapServer) -> None:
    opened, writable = server.client.opened, server.client.writable
    server.close()
    if opened and server.client.select(opened[0], write=writable).status.uidvalidity != opened[1]:
        raise Refusal("the folder was rebuilt on the server while it was being read")


def bodies(server: ImapServer, sizes: Mapping[Uid, int]) -> Iterator[tuple[Uid, Raw | None]]:
    """Each UID with its whole message, or with None if the server gave none. It holds only a few in memory."""
    waiting = sorted(sizes, reverse=True)
    while waiting:
        batch, size = [], 0
        while waiting and size < _BYTES_AT_ONCE:
            batch.append(waiting.pop())
            size += sizes[batch[-1]] + 1000
        found = fetch(server, batch, WHOLE).found
        yield from ((uid, found[uid].body if uid in found else None) for uid in batch)
