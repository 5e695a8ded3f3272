"""`shep event`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from shep_cli import output, session, shapes, terminal, views
from shep_cli.event_options import CalendarName, Changing, On
from shep_cli.options import Bundle
from shep_cli.targets import Staging
from store.calendar.records import MASTER, Extent, Guest, Typed
from store.errors import Health, UsageError
from store.mail.text import counted
from store.producer.event_staging import WHOLE, Which
from store.producer.events import Events
from store.producer.recovery import parse_name
from store.reader.events import EventReader, parse_id
from store.terms import EventId, RowId

EventName = Annotated[str, Argument(metavar="EVENT", help="Such as e7, from `shep agenda`.")]
EventOrRow = Annotated[str, Argument(metavar="EVENT", help="Such as e7. Or a change that has failed, such as q12.")]
AndLater = Annotated[bool, Option("--and-later", help="With --on: that occurrence and all after it.")]
_START = "Such as 'fri 14:00', 'tomorrow 9-10am', or '3 March' for a whole day."


class Fields(Bundle):
    end: Annotated[str | None, Option("--end", metavar="WHEN", help="A time, the last day, or a length: 90m.")] = None
    location: Annotated[str | None, Option("--location", metavar="TEXT", help="Where it is.")] = None
    notes: Annotated[str | None, Option("--notes", metavar="TEXT", help="Its description.")] = None
    repeat: Annotated[
        str | None, Option("--repeat", metavar="RULE", help="Such as weekly, 'every 2 weeks until 1 June' or none.")
    ] = None
    remind: Annotated[str | None, Option("--remind", metavar="TIMES", help="How long before: '10m, 1d', or none.")] = (
        None
    )
    invite: Annotated[list[str] | None, Option("--invite", metavar="ADDRESS", help="Mail them an invitation.")] = None
    calendar: CalendarName = None

    def typed(self, summary: str | None, start: str | None, uninvite: list[str] | None = None) -> Typed:
        texts = summary, start, self.end, self.location, self.notes, self.repeat, self.remind
        return Typed(*texts, tuple(self.invite or ()), tuple(uninvite or ()))


def add(
    summary: Annotated[str, Argument(metavar="SUMMARY", help="Its title.")],
    start: Annotated[str, Option("--start", metavar="WHEN", help=_START)],
    fields: Fields,
    changing: Changing,
) -> None:
    """Add an event. It lasts an hour, unless it is given an end."""
    events = changing.stager(Events, store := session.open_store())
    typed = fields.typed(summary, start)
    changing.change(store, lambda options: events.add(typed, fields.calendar, options), asked_to_mail=True)


def edit(
    name: EventOrRow,
    fields: Fields,
    changing: Changing,
    summary: Annotated[str | None, Option("--summary", metavar="TEXT", help="Its title.")] = None,
    start: Annotated[str | None, Option("--start", metavar="WHEN", help=f"{_START} A time keeps the day.")] = None,
    uninvite: Annotated[list[str] | None, Option("--uninvite", metavar="ADDRESS", help="Take a guest off.")] = None,
    on: On = None,
    and_later: AndLater = False,
) -> None:
    """Change an event: all of a series, unless --on names an occurrence."""
    reader = EventReader(store := session.open_store())
    (event, row), typed = _event_or_row(reader, name), fields.typed(summary, start, uninvite)
    if typed == Typed() and fields.calendar is None and row is None:
        raise UsageError("Say what to change, such as --summary or --start.")
    events, which = changing.stager(Events, store), _which(on, and_later)
    changing.change(store, lambda options: events.edit(event, typed, which, options, calendar=fields.calendar, row=row))


def delete(name: EventName, changing: Changing, on: On = None, and_later: AndLater = False) -> None:
    """Delete an event: all of a series, unless --on names an occurrence."""
    event, which = parse_id(name), _which(on, and_later)
    events = changing.stager(Events, store := session.open_store())
    changing.change(store, lambda options: events.delete(event, which, options))


def _event_or_row(reader: EventReader, name: str) -> tuple[EventId, RowId | None]:
    if name.strip().lower().startswith("q") and (row := parse_name(name)[0]) is not None:
        event = reader.parked_row(row).action.event_id()
        assert event is not None
        return event, row
    return parse_id(name), None


def _which(on: str | None, and_later: bool) -> Which:
    if and_later and on is None:
        raise UsageError("--and-later needs --on, to say from which day.")
    return WHOLE if on is None else Which(extent=Extent.LATER if and_later else Extent.ONE, day=on)


def show(
    name: EventOrRow, on: On = None, raw: Annotated[bool, Option("--raw", help="As iCalendar, unchanged.")] = False
) -> None:
    """Print an event, with any change to it that is parked."""
    reader = EventReader(session.open_store())
    event, row = _event_or_row(reader, name)
    found = reader.describe(event, MASTER if on is None else reader.key_on(event, on, row), row)
    details = found.item.details
    if output.wants_json():
        shape = {
            "notes": details.notes,
            "rule": found.repeats or None,
            "cancelled": found.is_cancelled,
            "organizer": details.organizer and shapes.person(details.organizer.name, details.organizer.address),
            "guests": list(map(_guest, details.guests)),
            "parked": [{"id": f"q{each.row}", "state": each.state, "error": each.reason} for each in found.parked],
        }
        output.document(shapes.occurrence(found.item) | shape | ({"raw": found.text} if raw else {}))
    elif raw:
        output.raw([found.text.encode()])
    else:
        output.line(f"{found.item.title} (e{event})", output.BOLD)
        output.lines(f"{label}: {value}" for label, value in found.facts())
        output.styled_lines((f"q{each.row} is {each.state}: {each.reason}", output.RED) for each in found.parked)
        output.styled_lines([(f"\n{details.notes}", "")] if details.notes else [])


def _guest(guest: Guest) -> shapes.Json:
    return shapes.person(guest.name, guest.address) | {"answer": guest.answer}


def export(
    names: Annotated[list[str] | None, Argument(metavar="[EVENTS]", help="By default all.")] = None,
    calendar: Annotated[str | None, Option("--calendar", metavar="NAME", help="Only this calendar.")] = None,
    gone: Annotated[bool, Option("--gone", help="The events that other devices have deleted, instead.")] = False,
) -> None:
    """Print events as iCalendar."""
    if names and (calendar or gone):
        raise UsageError("Name events, or use --calendar and --gone, not both.")
    text = EventReader(session.open_store()).export(list(map(parse_id, names or ())), calendar, gone=gone)
    output.document({"icalendar": text}) if output.wants_json() else output.raw([text.encode()])


def import_events(
    file: Annotated[Path, Argument(metavar="FILE", help="An iCalendar file, or - for stdin.")],
    staging: Staging,
    calendar: CalendarName = None,
) -> None:
    """Add the events of an iCalendar file. Nobody is mailed, and events that the calendar has are left alone."""
    store = session.open_store()
    done = Events(store, terminal.origin()).import_file(terminal.read_bytes(file), calendar, staging.options)
    if output.wants_json():
        counts = {"imported": done.staged.count, "duplicates": done.duplicates, "unreadable": len(done.unreadable)}
        output.document(views.staged_shape(done.staged, staging.options) | counts)
    elif done.staged.count:
        views.staged(store, done.staged, staging.options)
    else:
        output.line("Nothing was imported." if done.duplicates or done.unreadable else "The file has no events.")
    if done.duplicates:
        output.note(f"The calendar has {counted(done.duplicates, 'event')} of these already.")
    for note in done.notes:
        output.note(note)
    for problem in done.unreadable:
        output.error(f"Left out {problem}.")
    if done.unreadable:
        raise typer.Exit(Health.FAILED)
