"""Writes to a server that mails people about what is written, so that it mails only those whom it is meant to."""

from collections.abc import Callable
from contextlib import suppress

from store.actions.kinds.event import EventAction, Resource, Write
from store.backends.calendars.backend import CalendarBackend, NotSent, Rejected
from store.calendar import guests, meetings
from store.calendar.event import Event
from store.calendar.records import Unreadable
from store.disk.collections import Collection
from store.errors import BadConfig, LoginRefused, Refusal, TryLater


def _read(text: str | None) -> Event | None:
    try:
        return Event(text) if text else None
    except Unreadable:
        return None


def mailed(server: CalendarBackend, write: Write) -> list[str]:
    if not server.addresses:
        return []
    return meetings.mailed_by_server(
        _read(write.before.text if write.before else None), _read(write.after), server.addresses
    )


def can_hush(server: CalendarBackend, write: Write, alone: bool) -> bool:
    """Whether it is to a guest's copy, and for the guest `alone`."""
    event = _read(write.after) if alone and server.addresses else None
    organizer = guests.organizer_of(event) if event and event.parts else None
    return organizer is not None and organizer.address not in server.addresses


def write(
    server: CalendarBackend, calendar: Collection, name: str, change: Write, alone: bool, replacing: Callable[[], None]
) -> Refusal | None:
    """Returns the server's objection, if it has one. It calls `replacing` before it deletes what is to be made anew.

    A guest's copy that the organizer has changed is written hushed, or Cyrus would answer them. Then the hush is
    lifted, so that later answers do go out.
    """
    try:
        if change.after is None or not can_hush(server, change, alone):
            _write_own(server, calendar, name, change)
            return None
        hushed = meetings.hushed(Event(change.after)).text if mailed(server, change) else change.after
        _write_organizers(server, calendar, name, change.before, hushed, replacing)
    except Refusal as refusal:
        return refusal
    if hushed != change.after:
        with suppress(Refusal, NotSent, LoginRefused, Unreadable):
            if isinstance(found := server.read(calendar, [name]).get(name), Resource):
                meetings.hand_over(event := Event(found.text))
                _write_organizers(server, calendar, name, found, event.text, replacing)
    return None


def _write_own(server: CalendarBackend, calendar: Collection, name: str, change: Write) -> None:
    """A server that will not let a guest lift the hush does not know it, and so answers in spite of it."""
    etag = change.before.etag if change.before else None
    text = change.after
    if text and mailed(server, change):
        text = meetings.plainly_spelt(Event(text), server.addresses).text
    try:
        server.write(calendar, name, etag, text)
    except Rejected as rejection:
        old, new = _read(change.before.text if change.before else None), _read(text)
        if not (rejection.is_organizers and old and new and meetings.hushed(old).text == old.text):
            raise
        server.write(calendar, name, etag, meetings.hushed(new).text)


def _write_organizers(
    server: CalendarBackend,
    calendar: Collection,
    name: str,
    before: Resource | None,
    text: str,
    replacing: Callable[[], None],
) -> None:
    """Xandikos lets no guest change a meeting, even as its organizer has. There it is deleted and made anew."""
    try:
        return server.write(calendar, name, before.etag if before else None, text)
    except Rejected as rejection:
        if not (rejection.is_organizers and before):
            raise
    replacing()
    server.write(calendar, name, before.etag, None)
    try:
        try:
            server.write(calendar, name, None, text)
        except Rejected:
            server.write(calendar, name, None, meetings.hushed(Event(before.text)).text)
            raise
    except (NotSent, LoginRefused, BadConfig) as error:
        raise TryLater(str(error)) from None  # The row is half done, so it has to be verified.


def has_its_stamp(write: Write, found: Resource | None) -> bool:
    """Whether what is found is this very write, and not the same change from another device."""
    ours, theirs = _read(write.after), _read(found.text if found else None)
    if ours is None or theirs is None:
        return ours is theirs
    stamps = [{part.text_of("LAST-MODIFIED") for part in each.parts.values()} for each in (ours, theirs)]
    return max(stamps[0], default="") in stamps[1]


def tell_of_undelivered(server: CalendarBackend, action: EventAction, found: Resource | None) -> None:
    """From SCHEDULE-STATUS, in which 3 and above are failures (RFC 6638 §3.2.9)."""
    event = _read(found.text) if found and action.mails else None
    lines = (line for part in (event.parts.values() if event else ()) for line in part.all("ATTENDEE", "ORGANIZER"))
    failed = {guests.address_of(line) for line in lines if line.param("SCHEDULE-STATUS")[:1] in ("3", "4", "5")}
    if missed := sorted(failed.intersection(action.mails)):
        server.session.alert(
            f"event {action.event} mail",
            f"The calendar's server could not mail {', '.join(missed)} about “{action.summary}” (e{action.event}). "
            "If it never sends mail, set server_mails = false in the account's caldav, and Shep will.",
        )
