"""A pull of the calendars."""

from store.backends.calendars.backend import CalendarBackend
from store.backends.session import Pulled


def pull(server: CalendarBackend) -> Pulled:
    server.has_pulled = False
    if deltas := server.deltas():
        from store.backends.calendars import intake  # It loads icalendar, which an idle sync does not need.

        intake.take_in(server, deltas)
    server.has_pulled = True
    return Pulled.EVERYTHING
