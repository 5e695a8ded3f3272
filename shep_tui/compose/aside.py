"""The drafts that were set aside to read mail, oldest first."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from shep_tui.host import Host

if TYPE_CHECKING:
    from shep_tui.compose.writing import Writing

_ASIDE: "WeakKeyDictionary[Host, list[Writing]]" = WeakKeyDictionary()


def writings(host: Host) -> "list[Writing]":
    return _ASIDE.setdefault(host, [])


def keep(host: Host, writing: "Writing") -> None:
    if writing not in writings(host):
        writings(host).append(writing)


def take(host: Host, draft: int) -> "Writing | None":
    for writing in writings(host):
        if writing.draft_id == draft:
            writings(host).remove(writing)
            return writing
    return None
