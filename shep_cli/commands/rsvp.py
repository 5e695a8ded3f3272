"""`shep rsvp` and `shep event apply`."""

from collections.abc import Callable
from typing import Annotated

from typer import Argument, Option

from shep_cli import session, targets, terminal
from shep_cli.event_options import CalendarName, Changing, On
from shep_cli.options import Message
from shep_cli.targets import One
from store.calendar.records import Answer, Extent
from store.disk.store import Store
from store.errors import UsageError
from store.producer.answers import Answers, Doubted
from store.producer.event_staging import WHOLE, Changed, Which
from store.producer.staging import Options
from store.reader.events import parse_id

_ANSWERS = {"yes": Answer.YES, "maybe": Answer.MAYBE, "no": Answer.NO}


def rsvp(
    name: Annotated[str, Argument(metavar="ID", help="A message with an invitation, or an event such as e7.")],
    typed: Annotated[str, Argument(metavar="ANSWER", help="yes, maybe or no.")],
    changing: Changing,
    comment: Annotated[str, Option("--comment", metavar="TEXT", help="A note to the organizer.")] = "",
    on: On = None,
    calendar: CalendarName = None,
) -> None:
    """Answer an invitation. It goes into the calendar, and the next sync sends the organizer one reply."""
    if (answer := _ANSWERS.get(typed.strip().lower())) is None:
        raise UsageError(f"Answer yes, maybe or no, not {typed!r}.")
    answers = changing.stager(Answers, store := session.open_store())
    if name.strip().lower().startswith("e"):
        if calendar is not None:
            raise UsageError("--calendar is for an invitation that is in no calendar yet.")
        event, which = parse_id(name), WHOLE if on is None else Which(extent=Extent.ONE, day=on)
        changing.change(store, lambda options: answers.answer(event, answer, comment, which, options), True)
        return
    if on is not None:
        raise UsageError("--on needs an event, such as e7. `shep event apply` puts a message's in the calendar.")
    message = targets.one_whole(store, One(name)).id

    def stage(options: Options, trusted: bool) -> Changed:
        return answers.answer_message(message, answer, comment, options, calendar=calendar, trusted=trusted)

    _unless_doubted(store, changing, stage, asked_to_mail=True)


def apply(name: Message, changing: Changing, calendar: CalendarName = None) -> None:
    """Put what a message says in the calendar: an event, an update, a cancellation or a guest's answer."""
    answers = changing.stager(Answers, store := session.open_store())
    message = targets.one_whole(store, One(name)).id

    def stage(options: Options, trusted: bool) -> Changed:
        return answers.apply_message(message, options, calendar=calendar, trusted=trusted)

    _unless_doubted(store, changing, stage, asked_to_mail=False)


def _unless_doubted(
    store: Store, changing: Changing, stage: Callable[[Options, bool], Changed], asked_to_mail: bool
) -> None:
    try:
        changing.change(store, lambda options: stage(options, changing.yes), asked_to_mail)
    except Doubted as doubt:
        terminal.confirm(f"{doubt} Trust it?", yes=False)
        changing.change(store, lambda options: stage(options, True), asked_to_mail)
