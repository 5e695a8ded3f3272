"""What both homes of events can do: keep texts under names, and change one only if it is still as it was read."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple

from store.backends.base import Backend
from store.disk import collections, events
from store.errors import Refusal, TryLater
from store.terms import CollectionId, RowId

if TYPE_CHECKING:
    from store.actions.kinds.event import Resource

ETags = dict[str, str]
"""By name."""


class Rejected(Refusal):
    """The server has turned a write down, so it was not made."""

    def __init__(self, message: str, *, is_organizers: bool = False) -> None:
        super().__init__(message)
        self.is_organizers = is_organizers  # Only the organizer may make such a change.


class NotSent(TryLater):
    """The server has certainly not acted on the request."""


class Delta(NamedTuple):
    """How a collection differs from the index."""

    collection: collections.Collection  # As it is to be saved once the index has caught up.
    changed: list[str]
    removed: list[str]

    @classmethod
    def between(cls, collection: collections.Collection, known: ETags, listed: ETags) -> "Delta":
        changed = [name for name, etag in listed.items() if known.get(name) != etag or not etag]
        return cls(collection, changed, [name for name in known if name not in listed])


class CalendarBackend(Backend):
    def begin(self) -> None:
        super().begin()
        self.written: set[tuple[CollectionId, str]] = set()  # In this sync.
        self.races: dict[RowId, int] = {}  # How often another device has been quicker than each row.
        self.has_pulled = False

    @property
    def addresses(self) -> list[str]:
        """The person's, for which the server mails people itself."""
        return []

    def deltas(self) -> list[Delta]:
        """For each collection that may have changed."""
        raise NotImplementedError

    def read(self, collection: collections.Collection, names: Collection[str]) -> "Mapping[str, Resource | Refusal]":
        """Without those that are not there."""
        raise NotImplementedError

    def write(self, collection: collections.Collection, name: str, etag: str | None, text: str | None) -> None:
        """Stores `text`, or with None deletes, if the name has this ETag, or with None is free. Raises Rejected."""
        raise NotImplementedError

    def know_calendars(self) -> None:
        """Comes before a row is run. Makes sure that the calendars in the index are those of the present settings."""

    def known(self, collection: collections.Collection) -> ETags:
        with self.db.read():
            return events.etags(self.db, collection.id)
