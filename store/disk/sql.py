"""Constants and fragments that queries share."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import msgspec

from store.actions import states

T = TypeVar("T")

# placement.skip: why a UID that the server listed has no message here.
WANTED = 0
MARKED_DELETED = 1  # Another client marked it \Deleted.
TOO_OLD = 2  # Outside `download_days`.
LEFT_BEHIND = 3  # We marked it \Deleted, on a server that cannot expunge just one message.
EXPUNGED = 4  # We removed it; remembered so that a stale listing cannot bring it back.

GONE = "gone"  # The role of each account's hidden folder of mail that vanished from the server.

# message.gone_as: how gone mail came to be so. It is NULL until a whole pull has shown that it is not elsewhere.
DISPOSABLE = "disposable"  # It vanished from trash, junk or drafts.
PRECIOUS = "precious"  # It vanished from another folder, or Shep took it off the server in a step that was no purge.

EACH = "(SELECT value FROM json_each(?))"
"""A list of any length as one parameter: `WHERE id IN {EACH}` with `each(ids)`."""


def each(values: Iterable[int | str]) -> str:
    return msgspec.json.encode(values if isinstance(values, list) else list(values)).decode()


def state_in(wanted: Iterable[str]) -> str:
    return "state IN ({})".format(", ".join(f"'{state}'" for state in wanted))


# SQLite uses a partial index only where the query repeats its condition.
IS_OPEN = f"state != '{states.COMPLETE}' AND state != '{states.CANCELLED}'"


def chunks(values: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    for start in range(0, len(values), size):
        yield values[start : start + size]
