"""`shep agenda` and `shep calendar list`."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Annotated

from typer import Argument, Option

from shep_cli import output, session, shapes
from shep_cli.options import Account
from store.calendar.days import day_words
from store.calendar.records import Answer
from store.reader.agenda import MOST_DAYS, Agenda, Item
from store.reader.calendars import Calendars
from store.terms import Mark

_MARKS = {Mark.PENDING: "~", Mark.REVIEW: "?"}
_ANSWERS = {Answer.NONE: "not answered", Answer.MAYBE: "maybe", Answer.NO: "declined"}


def agenda(
    words: Annotated[list[str] | None, Argument(metavar="[TEXT]", help="Only events with these words.")] = None,
    first: Annotated[str | None, Option("--from", metavar="DAY", help="The first day. By default today.")] = None,
    days: Annotated[int, Option(min=1, max=MOST_DAYS, metavar="N", help="How many days. By default 7.")] = 7,
    calendar: Annotated[str | None, Option("--calendar", metavar="NAME", help="Only this calendar.")] = None,
    coming: Annotated[bool, Option("--next", help="Only the next event, on one line, for a status bar.")] = False,
    account: Account = None,
) -> None:
    """List the events of the coming days, without touching the network."""
    reader, day = Agenda(session.open_store(account)), date.today()
    if first is not None:
        from store.query.dates import parse_nearest_day  # A status bar runs this often, and names no day.

        day = parse_nearest_day(first)
    only = [reader.calendars.named(calendar).id] if calendar is not None else []
    items = reader.between(day, days, " ".join(words or ()), only)
    if coming:
        items = [item for item in items if item.is_coming()][:1]
    if output.wants_json():
        output.document({"events": list(map(shapes.occurrence, items))})
    elif coming:
        output.lines(item.brief() for item in items)
    else:
        _print(items, day, days, several=len({item.calendar.id for item in items}) > 1)
        for problem in reader.calendars.problems():
            output.note(f"This may be out of date. {problem}")


def _print(items: Sequence[Item], first: date, days: int, several: bool) -> None:
    """An event of several days is on each of them."""
    last, by_day = first + timedelta(days - 1), dict[date, list[Item]]()
    for item in items:
        for number in range(max(item.days[0], first).toordinal(), min(item.days[1], last).toordinal() + 1):
            by_day.setdefault(date.fromordinal(number), []).append(item)
    rows, styles = [], []
    for day in sorted(by_day):
        for index, item in enumerate(by_day[day]):
            about = [item.title, f"({_ANSWERS[item.answer]})" if item.answer in _ANSWERS else ""]
            about.append(f"@ {item.details.location}" if item.details.location else "")
            heading = "" if index else day_words(day, year=day.year != date.today().year)
            name = item.calendar.label if several else ""
            rows.append(
                (heading, item.hours_on(day), f"e{item.event}{_MARKS.get(item.mark, '')}", name, " ".join(about))
            )
            styles.append(output.DIM if item.answer == Answer.NO else "")
    empty = (
        f"No events from {day_words(first)} to {day_words(last)}." if days > 1 else f"No events on {day_words(first)}."
    )
    output.table(rows, "< < < <16 <", styles, fit=True, empty=empty)


def list_calendars(account: Account = None) -> None:
    """List the calendars. The local one is on this device alone."""
    calendars = Calendars(session.open_store(account))
    found = calendars.all()
    if output.wants_json():
        listed = [{"account": each.account, "name": each.name, "writable": each.writable} for each in found]
        output.document({"calendars": listed})
        return
    output.table(
        [(it.name, it.account or "(this device)", "" if it.writable else "read-only") for it in found], "< < <"
    )
    for problem in (*calendars.problems(), *calendars.lacking()):
        output.note(problem)
