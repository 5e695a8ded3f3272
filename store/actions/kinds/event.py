"""What the kinds that change an event have in common, and what their handlers note."""

from collections.abc import Hashable

import msgspec

from store.actions.action import Action, Row, Shown, kind_named
from store.terms import EventId

EXISTENCE = "existence"
"""The field of the kinds that make and delete an event. It stands for all the others."""


class Resource(msgspec.Struct, frozen=True):
    """An event as its server has it."""

    etag: str
    text: str


class Write(msgspec.Struct, frozen=True):
    """A dispatch: the server is to replace `before` with `after`. None stands for no event."""

    before: Resource | None
    after: str | None
    is_replacing: bool = False  # Noted before the event is deleted in order to be made anew.
    rest: "Write | None" = None  # What is left to do, once it has been found half done.


class Written(msgspec.Struct, frozen=True):
    """A receipt."""

    found: Resource | None  # What the server has afterwards.
    late: Write | None = None  # An earlier dispatch of the row, which turned out to have arrived after all.
    is_own: bool = True  # False if another device may have made the same change first.


class EventAction(Action, frozen=True):
    event: EventId
    calendar: str  # Its name and,
    summary: str  # like the title, only for lists of rows.
    is_local: bool  # Whether the calendar is the one on this device.
    mails: tuple[str, ...]  # Those whom the server mails when it is written.

    @property
    def reaches_others(self) -> bool:
        return bool(self.mails)

    @property
    def route(self) -> str:
        return "folder" if self.is_local else "caldav"

    def event_id(self) -> EventId:
        return self.event

    def own_subject(self) -> str:
        return subject_of(self.event)

    def shown(self) -> Shown:
        mailing = f", mails {', '.join(self.mails)}" if self.mails else ""
        return Shown(subject=self.summary, folder=self.calendar, detail=f"e{self.event} in {self.calendar}{mailing}")

    def fields(self) -> frozenset[Hashable]:
        return frozenset([EXISTENCE])

    def yields_to(self, newer: Action) -> frozenset[Hashable]:
        shared = self.fields() & newer.fields()
        return self.fields() if EXISTENCE in self.fields() | newer.fields() else shared

    def opposite(self, kind: str, text: str) -> Action:
        """An `event-create` or `event-delete` of the same event, which mails nobody."""
        target = {"event": self.event, "calendar": self.calendar, "summary": self.summary, "is_local": self.is_local}
        return msgspec.convert({**target, "mails": (), "text": text}, kind_named(kind))


def subject_of(event: EventId) -> str:
    return f"event:{event}"


def write_of(row: Row) -> Write | None:
    """What a dispatched row has changed, or may have. None if it changed nothing, or was never sent from here."""
    late = msgspec.json.decode(row.receipt, type=Written).late if row.receipt else None
    return row.dispatch_as(Write) if row.dispatch else late


def changed_nothing(row: Row) -> bool:
    """One that was never tried here is complete because a person said that another copy of this store ran it."""
    return write_of(row) is None and row.attempts > 0
