"""Which action takes a message from one folder to another. The app's overlay asks this too."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Protocol

from store.actions.kinds import Action, Copy, Move, Remove


class Place(Protocol):
    @property
    def id(self) -> int: ...
    @property
    def account_id(self) -> int: ...
    @property
    def role(self) -> str | None: ...
    @property
    def labels(self) -> bool: ...
    @property
    def virtual(self) -> bool: ...
    def __hash__(self) -> int: ...


@lru_cache(maxsize=256)
def move_action(source: Place, target: Place, snooze_until: float | None = None) -> Action:
    """The action on the message itself. Between accounts, an upload goes before it."""
    if source.account_id != target.account_id:
        return Remove(source.id, kept_in=target.account_id, shown_in=target.id)
    discarding = target.role in ("trash", "junk")
    if source.labels and source.role == "all" and not discarding and snooze_until is None:
        return Copy(source.id, target.id)  # Nothing leaves All Mail but by being thrown away.
    return Move(source.id, target.id, exclusive=source.labels and discarding, snooze_until=snooze_until)


def takes_every_label(source: Place, places: Iterable[Place]) -> bool:
    """Whether mail that leaves this label for another account leaves All Mail too, as it does with its last label."""
    if not source.labels or source.role in ("trash", "junk", "drafts"):
        return False
    return source.virtual or all(place.virtual or place.id == source.id for place in places)
