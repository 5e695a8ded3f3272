"""What a list of mail shows."""

from typing import NamedTuple

from store.terms import FolderId

LAST_KEY = 1 << 62
"""Above the key of every message."""


class Scope(NamedTuple):
    """With no folders here or in the query, it is everything but trash and junk."""

    query: str = ""
    folders: tuple[FolderId, ...] = ()
    account: str | None = None
    threads: bool = False
