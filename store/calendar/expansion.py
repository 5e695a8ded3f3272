"""What the index keeps of an event, so that an agenda needs no parsing."""

from contextlib import suppress
from datetime import date, timedelta

from store.calendar import days, guests
from store.calendar.document import Component
from store.calendar.event import Event
from store.calendar.occurrences import Series
from store.calendar.records import Alarm, Details, Expansion, Unreadable
from store.calendar.times import as_time, read_length, read_value
from store.mail.text import clean, clean_line

DAYS_BACK, DAYS_AHEAD = 70, 400
_MOST_ALARMS = 20


def expand(text: str, first: date | None = None, last: date | None = None) -> Expansion:
    """A series is expanded for these days, or else for those around today."""
    first, last = first or date.today() - timedelta(DAYS_BACK), last or date.today() + timedelta(DAYS_AHEAD)
    try:
        event = Event(text)
        if not event.parts:
            return Expansion("", {}, [])
        series = Series(event)
        spans = [each.span for each in series.around(first, last)]
    except (Unreadable, OverflowError) as problem:
        return Expansion("", {}, [], problem=str(problem))
    details = {key: details_of(part, event.repeats, caveat_of(event, series)) for key, part in event.parts.items()}
    begins, ends = series.extent()
    window = (
        days.wall_seconds(days.EARLIEST if begins >= first else first),
        days.wall_seconds(days.LATEST if ends <= last else last),
    )
    is_whole = not (event.repeats and event.master) or (begins >= first and ends <= last)
    return Expansion(event.uid, details, spans, None if is_whole else window)


def caveat_of(event: Event, series: Series) -> str:
    """Once the series has been expanded."""
    unknown = [f"Its time zone, {name}, is unknown, so it is shown as local time." for name in event.times.unknown]
    return clean_line(" ".join([series.caveat, *unknown]))


def details_of(part: Component, repeats: bool = False, caveat: str = "") -> Details:
    organizer = part.first(*guests.ORGANIZER)
    return Details(
        clean_line(part.text_of("SUMMARY")),
        clean_line(part.text_of("LOCATION")),
        clean(part.text_of("DESCRIPTION")).strip(),
        clean_line(part.text_of("URL")),
        guests.guest_of(organizer) if organizer else None,
        tuple(guests.guests_of(part)),
        alarms_of(part),
        part.text_of("TRANSP").upper() != "TRANSPARENT",
        repeats,
        caveat,
    )


def alarms_of(part: Component) -> tuple[Alarm, ...]:
    """Not those that send mail, which is the server's job, nor Apple's placeholder for none."""
    found = []
    for alarm in part.children("VALARM")[:_MOST_ALARMS]:
        if (trigger := alarm.first("TRIGGER")) and alarm.text_of("ACTION").upper() not in ("EMAIL", "NONE"):
            with suppress(Unreadable):
                if "P" in trigger.value.upper():
                    anchor = "end" if trigger.param("RELATED").upper() == "END" else "start"
                    found.append(Alarm(int(read_length(trigger.value).total_seconds()), anchor))
                else:
                    found.append(Alarm(int(as_time(read_value(trigger.value, "TRIGGER")).timestamp()), "epoch"))
    return tuple(dict.fromkeys(found))
