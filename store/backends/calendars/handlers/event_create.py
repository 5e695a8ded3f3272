"""event-create: only if its name is free."""

from store.actions.action import Row
from store.actions.kinds.event import Resource, Write
from store.actions.kinds.event_create import EventCreate
from store.backends.calendars.backend import CalendarBackend
from store.backends.calendars.writing import Unchanged, Writing
from store.backends.handler import Refused
from store.calendar.event import Event
from store.calendar.patches import differences


class CreateHandler(Writing[EventCreate]):
    kind = EventCreate

    def decide(
        self, server: CalendarBackend, row: Row, action: EventCreate, found: Resource | None
    ) -> str | Unchanged | Refused:
        if found is None:
            return action.text
        is_same = found.text == action.text or Event(found.text).uid == Event(action.text).uid
        return Unchanged() if is_same else Refused("The server has another event under its name")

    def was_made(self, action: EventCreate, write: Write, found: Resource | None, said_ok: bool) -> bool:
        return found is not None

    def alterations(self, action: EventCreate, write: Write, found: Resource) -> list[str]:
        return differences(action.text, found.text)

    def is_for_the_guest_alone(self, action: EventCreate) -> bool:
        return not action.mails


HANDLER = CreateHandler()
