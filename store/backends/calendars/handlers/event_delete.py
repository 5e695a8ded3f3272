"""event-delete: only if it still says what the person saw."""

from msgspec.structs import replace

from store.actions.action import Row
from store.actions.kinds.event import Resource, Write
from store.actions.kinds.event_delete import EventDelete
from store.backends.calendars.backend import CalendarBackend
from store.backends.calendars.writing import Unchanged, Writing
from store.backends.handler import Refused
from store.calendar.patches import differences


class DeleteHandler(Writing[EventDelete]):
    kind = EventDelete

    def decide(
        self, server: CalendarBackend, row: Row, action: EventDelete, found: Resource | None
    ) -> Unchanged | Refused | None:
        if found is None:
            return Unchanged()
        if found.etag == action.base or not (changes := differences(action.text, found.text)):
            return None
        self.amend(server, row, replace(action, base=found.etag))
        return Refused(f"Another device has changed it: {'; '.join(changes[:3])}. Retry to delete it all the same")

    def was_made(self, action: EventDelete, write: Write, found: Resource | None, said_ok: bool) -> bool:
        return found is None


HANDLER = DeleteHandler()
