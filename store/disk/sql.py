"""Fragments that the plain SQL in this package shares, and the hints that it gives SQLite's planner.

Shep keeps no statistics for the planner, which left alone may read a whole table to find a few rows. So:

- `a CROSS JOIN b` makes it start from `a`, and look up `b` for each row.
- `+column` keeps it from using an index on that column, so that it takes the other, narrower test.
- `INDEXED BY name` makes it use a partial index that it would pass over.

`tests/reader/test_cost.py` counts SQLite's steps, and so fails if a query comes to read everything.
"""

from collections.abc import Iterable

import msgspec

from store.actions.flags import MUTED
from store.actions.kinds.upload import Upload
from store.actions.registry import MAIL_KINDS
from store.query.folding import as_words
from store.terms import State

EACH = "(SELECT value FROM json_each(?))"
"""A list of any length as one parameter: `WHERE id IN {EACH}` with `each(ids)`."""


def each(values: Iterable[int | str | None]) -> str:
    return msgspec.json.encode([value for value in values if value is not None]).decode()


def storable(text: str) -> str:
    return text.encode(errors="replace").decode().replace("\0", " ")


def phrase(text: str) -> str:
    """In FTS5's syntax: the text's words, in order."""
    return '"{}"'.format(as_words(storable(text)).replace('"', '""'))


def listed(words: Iterable[str]) -> str:
    """Only for Shep's own constants."""
    return "({})".format(", ".join(f"'{word}'" for word in words))


def state_in(wanted: Iterable[State]) -> str:
    return f"state IN {listed(wanted)}"


# SQLite uses a partial index only where the query repeats its condition.
IS_OPEN = f"state != '{State.COMPLETE}' AND state != '{State.CANCELLED}'"
IS_PARTIAL = "digest = x''"  # Of a message.
IS_UNCHECKED = "body != 0"  # Of a placement.
# Of a facet: its files are like those of an encrypted message, or of one that has an encrypted part.
MAY_BE_ENCRYPTED = "(instr(files, '/pgp-encrypted') OR instr(files, 'pkcs7-mime') OR instr(files, '.p7m'))"
IS_MUTED = f"instr(' ' || lower(flags) || ' ', ' {MUTED} ')"  # Of a row of the view.
IS_UPLOAD = f"kind IN {listed(name for name, kind in MAIL_KINDS.items() if issubclass(kind, Upload))}"
