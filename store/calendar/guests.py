"""The people in an event: its organizer and its guests, who are called attendees in iCalendar."""

from collections.abc import Callable
from urllib.parse import unquote

from store.calendar.document import Component, Property
from store.calendar.event import Event
from store.calendar.records import Answer, Guest
from store.mail.compose.addresses import address_key
from store.mail.text import clean_line

IsOwn = Callable[[str], bool]

PARTSTATS = {Answer.YES: "ACCEPTED", Answer.MAYBE: "TENTATIVE", Answer.NO: "DECLINED", Answer.NONE: "NEEDS-ACTION"}
_ANSWERS = {status: answer for answer, status in PARTSTATS.items()}
QUIET = "X-SHEP-"
"""Before ORGANIZER and ATTENDEE, in an imported meeting. A server that does not see the people cannot mail them."""
ORGANIZER, ATTENDEE = ("ORGANIZER", f"{QUIET}ORGANIZER"), ("ATTENDEE", f"{QUIET}ATTENDEE")


def address_of(line: Property) -> str:
    """In the form in which addresses are compared. iCloud gives its own users an id, and the address beside it."""
    value = line.value
    return address_key(clean_line(unquote(value[7:]) if value[:7].lower() == "mailto:" else line.param("EMAIL", value)))


def guest_of(line: Property) -> Guest:
    answer = _ANSWERS.get(line.param("PARTSTAT").upper(), Answer.NONE)
    return Guest(address_of(line), clean_line(line.param("CN")), answer)


def line_for(name: str, guest: Guest, **params: str) -> Property:
    return Property.made(
        name, f"mailto:{guest.address}", ({"CN": clean_line(guest.name)} if guest.name else {}) | params
    )


def organizer_of(event: Event) -> Guest | None:
    lines = (part.first(*ORGANIZER) for part in (event.main, *event.parts.values()))
    return next((guest_of(line) for line in lines if line), None)


def guests_of(part: Component) -> list[Guest]:
    return [guest_of(line) for line in part.all(*ATTENDEE)]


def all_guests(event: Event) -> dict[str, Guest]:
    """Of any part, by address, as the first part has them."""
    return {guest.address: guest for part in reversed(event.parts.values()) for guest in guests_of(part)}


def own_line(part: Component, is_own: IsOwn) -> Property | None:
    return next((line for line in part.all(*ATTENDEE) if is_own(address_of(line))), None)


def set_answer(part: Component, line: Property, answer: Answer) -> None:
    asked = {} if answer == Answer.NONE else {"RSVP": None}
    part.replace([line], [line.with_params({"PARTSTAT": PARTSTATS[answer], **asked})])
