"""event-delete: takes a whole event out of its calendar, unless another device has changed it meanwhile."""

from store.actions.action import NewRow, Row, Skipped, View
from store.actions.kinds.event import EventAction, changed_nothing, write_of
from store.calendar.patches import differences


class EventDelete(EventAction, frozen=True, tag="event-delete"):
    text: str  # As the person saw it.
    base: str | None = None  # The ETag that the server's version had then.
    cancelled: int | None = None  # If it applies the organizer's cancellation, the SEQUENCE of that.

    def predict_event(self, text: str | None) -> None:
        return None

    def undo(self, row: Row, view: View) -> list[NewRow] | Skipped:
        if changed_nothing(row):
            return []
        if view.events.get(self.event) is not None:
            return Skipped.NO_LONGER_SO
        write = write_of(row)
        text = view.events[self.event] = write.before.text if write and write.before else self.text
        return [NewRow(row.account, self.opposite("event-create", text))]

    def can_redo(self, row: Row, view: View) -> bool:
        now = view.events.get(self.event)
        return now is not None and not differences(self.text, now)
