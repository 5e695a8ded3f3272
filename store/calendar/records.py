"""The plain records of the calendar, which can be stored and shown without loading an iCalendar library."""

from enum import IntEnum, StrEnum
from typing import NamedTuple

from msgspec import Struct

from store.errors import ShepError

MASTER = ""
"""The key of an event's main part. Any other key names an occurrence, by the start that the series gave it."""

Lines = tuple[str, ...]


class Unreadable(ShepError):
    """The text is not iCalendar, or lacks what an event must have."""


class Answer(StrEnum):
    YES = "yes"
    MAYBE = "maybe"
    NO = "no"
    NONE = "unanswered"


class Guest(Struct, frozen=True, array_like=True):
    address: str
    name: str = ""
    answer: Answer = Answer.NONE

    def __str__(self) -> str:
        return f"{self.name} <{self.address}>" if self.name and self.name != self.address else self.address


class Alarm(Struct, frozen=True, array_like=True):
    seconds: int  # After the `anchor`, so mostly negative.
    anchor: str = "start"  # Or "end", or "epoch" for one at a fixed time.


class Details(Struct, frozen=True, omit_defaults=True):
    """What one part of an event says, apart from its times."""

    summary: str = ""
    location: str = ""
    notes: str = ""
    url: str = ""
    organizer: Guest | None = None
    guests: tuple[Guest, ...] = ()
    alarms: tuple[Alarm, ...] = ()
    busy: bool = True
    repeats: bool = False
    caveat: str = ""  # Why its times may not be as its author meant them.


class Clock(IntEnum):
    """How to read an occurrence's seconds."""

    FIXED = 0  # Since 1970, as usual.
    FLOATING = 1  # The same hour in every zone. It is stored as if that hour were UTC.
    ALL_DAY = 2  # Likewise, of a midnight.


class Span(NamedTuple):
    """The times of one occurrence. The end is not a part of it."""

    start: int
    end: int
    clock: Clock
    key: str  # MASTER, if the event does not repeat.
    part: str  # The key of the part that has its details.


class Expansion(NamedTuple):
    """What the index keeps of an event."""

    uid: str
    details: dict[str, Details]  # By part. Empty for a task or a note.
    spans: list[Span]
    window: tuple[int, int] | None = None  # Outside it, a series may have more spans.
    problem: str | None = None  # Why it cannot be shown.


class Change(Struct, frozen=True, omit_defaults=True):
    """One field of one part, as iCalendar lines. No lines means no such field."""

    part: str
    field: str
    before: Lines
    after: Lines
    also: tuple[Lines, ...] = ()  # Other values that may be overwritten: this device's own, or ones a person has seen.


class Patch(Struct, frozen=True, omit_defaults=True):
    """The fields that an edit sets."""

    changes: tuple[Change, ...]
    zones: Lines = ()  # The definitions of the time zones that the changes name.
    detached: tuple[str, ...] = ()  # Occurrences that need a part of their own only for these changes.
    strays: tuple[str, ...] = ()  # Exceptions that were known not to be on the series' days.
    assumes: tuple[Change, ...] = ()  # Fields that it does not set, but that people are told of with it.

    def inverse(self) -> "Patch":
        changes = tuple(Change(each.part, each.field, each.after, each.before) for each in self.changes)
        return Patch(changes, self.zones, self.detached, self.strays)


class Typed(Struct, frozen=True):
    """An event's fields as a person types them. None leaves a field as it is, and "" clears it."""

    summary: str | None = None
    start: str | None = None
    end: str | None = None
    location: str | None = None
    notes: str | None = None
    repeat: str | None = None
    remind: str | None = None
    invite: tuple[str, ...] = ()  # Each is a list of addresses, as in a To field.
    uninvite: tuple[str, ...] = ()


class Extent(StrEnum):
    """How much of a series a change is for."""

    ONE = "one"
    LATER = "later"  # This occurrence and all after it.
    ALL = "all"
