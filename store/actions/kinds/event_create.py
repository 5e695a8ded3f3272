"""event-create: adds an event to a calendar, unless that has it already."""

from store.actions.action import NewRow, Row, Skipped, View
from store.actions.kinds.event import EventAction, changed_nothing
from store.calendar.patches import differences


class EventCreate(EventAction, frozen=True, tag="event-create"):
    text: str

    def predict_event(self, text: str | None) -> str:
        return text or self.text

    def undo(self, row: Row, view: View) -> list[NewRow] | Skipped:
        if changed_nothing(row):
            return []
        if (now := view.events.get(self.event)) is None or differences(self.text, now):
            return Skipped.NO_LONGER_SO
        view.events[self.event] = None
        return [NewRow(row.account, self.opposite("event-delete", now))]

    def can_redo(self, row: Row, view: View) -> bool:
        return view.events.get(self.event) is None
