"""What it means for a plan that Gmail's folders are labels on one copy of each message.

All Mail has every message that is not in the trash or junk. Moving mail into one of those two takes every label off,
and an expunge destroys a message only there and in Drafts. `store.backends.imap.gmail` is the server's side of this.
"""

from collections.abc import Iterable

from store.actions.folders import Folder
from store.actions.roles import DISCARDED, DISPOSABLE
from store.terms import Role


def stays_in_source(source: Role | None, target: Role | None) -> bool:
    """Of a move between labels. Nothing leaves All Mail but by being thrown away."""
    return source == Role.ALL and target not in DISCARDED


def move_is_a_copy(source: Folder, target: Folder) -> bool:
    return source.labels and stays_in_source(source.role, target.role)


def takes_other_labels_off(target: Folder) -> bool:
    """Of putting a message in this folder."""
    return target.labels and target.role in DISCARDED


def is_purged_through_trash(source: Folder) -> bool:
    return source.labels and source.role not in (*DISPOSABLE, Role.GONE)


def leaves_all_mail(source: Folder, placed_in: Iterable[Folder]) -> bool:
    """Of a message that moves from this folder to another account. It does if that was its last label."""
    return is_purged_through_trash(source) and (
        source.virtual or all(folder.virtual or folder.id == source.id for folder in placed_in)
    )
