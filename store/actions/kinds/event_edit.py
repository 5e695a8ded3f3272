"""event-edit: sets some fields of an event. Deleting one occurrence of a series is such an edit too."""

from collections.abc import Collection, Hashable

from msgspec.structs import replace

from store.actions.action import NewRow, Row, Skipped, View
from store.actions.kinds.event import EventAction, changed_nothing, write_of
from store.calendar.event import Event
from store.calendar.fields import BOOKKEEPING
from store.calendar.patches import differences, merge, sets_anything
from store.calendar.records import Patch, Unreadable
from store.terms import EventId


class EventEdit(EventAction, frozen=True, tag="event-edit"):
    patch: Patch
    base: str | None = None  # The ETag that the server's version had when it was staged.
    by_organizer: bool = False  # It applies the organizer's own message, so they need not hear of it.
    successor: EventId | None = None  # The event that takes over the occurrences that it cuts off,
    uncut: str | None = None  # and the series from which that was copied.

    @property
    def is_relied_on(self) -> bool:
        return self.successor is not None

    def fields(self) -> frozenset[Hashable]:
        return frozenset((each.part, each.field) for each in self.patch.changes if each.field not in BOOKKEEPING)

    def without(self, fields: Collection[Hashable]) -> "EventEdit | None":
        changes = tuple(each for each in self.patch.changes if (each.part, each.field) not in fields)
        if not sets_anything(changes) or (fields and self.successor):
            return None
        return replace(self, patch=replace(self.patch, changes=changes))

    def predict_event(self, text: str | None) -> str | None:
        try:
            return text and merge(Event(text), self.patch).event.text
        except Unreadable:  # Another device has spoilt it, and the row will be parked.
            return text

    def undo_objection(self, row: Row, view: View) -> Skipped | None:
        return Skipped.NO_LONGER_SO if self.successor and view.events.get(self.successor) else None

    def undo(self, row: Row, view: View) -> list[NewRow] | Skipped:
        if changed_nothing(row):
            return []
        made, write = self.patch, write_of(row)
        if write and write.before:  # With the values that it really overwrote.
            made = replace(made, changes=tuple(merge(Event(write.before.text), made).changed))
        if (patch := _still_possible(now := view.events.get(self.event), made.inverse())) is None:
            return Skipped.NO_LONGER_SO
        inverse = replace(self, patch=patch, mails=(), base=None, successor=None, uncut=None)
        view.events[self.event] = inverse.predict_event(now)
        return [NewRow(row.account, inverse)]

    def can_redo(self, row: Row, view: View) -> bool:
        now = view.events.get(self.event)
        return _still_possible(now, self.patch) == self.patch and not (
            self.uncut and differences(self.uncut, now or "")
        )


def _still_possible(text: str | None, patch: Patch) -> Patch | None:
    """Without the fields that have been changed since. None if that leaves nothing that makes sense."""
    try:
        event = Event(text or "")
    except Unreadable:
        return None
    taken = {(each.change.part, each.change.field) for each in merge(event, patch).clashes if each.change}
    rest = replace(patch, changes=tuple(each for each in patch.changes if (each.part, each.field) not in taken))
    merged = merge(event, rest)
    return rest if merged.changed and not merged.clashes else None
