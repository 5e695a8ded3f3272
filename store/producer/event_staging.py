"""What all that stages a change to the calendar shares: the group, its label, and which occurrences it is for."""

from collections.abc import Callable
from typing import NamedTuple

from store.actions.intents.base import Plan
from store.actions.kinds.event import EventAction
from store.actions.kinds.send import Send
from store.calendar import editing, series_edits
from store.calendar.event import Event
from store.calendar.occurrences import Series
from store.calendar.records import MASTER, Extent
from store.disk import find_rows
from store.disk.store import Store
from store.errors import ShepError
from store.mail.text import clean_line
from store.producer.event_plan import EventPlan
from store.producer.sending import Sending
from store.producer.staging import Options, Staged, Stager
from store.reader.events import EventReader
from store.terms import EventId, Origin

_MOST_NAMED = 3


class Which(NamedTuple):
    """The occurrences that a change is for."""

    key: str = MASTER  # With `Extent.ALL`, the occurrence whose times were typed.
    extent: Extent = Extent.ALL
    day: str | None = None  # As typed, in place of the key.


WHOLE = Which()


class Changed(NamedTuple):
    staged: Staged
    event: EventId | None  # After "this and later", the new event that has the later ones.
    mails: list[str]  # Everyone who will be mailed.
    notes: list[str]  # What else a person should know.


class EventStager(Stager):
    """With `options.dry_run` each change says whom it would mail, so that a person can be told first.

    Without `mail`, Shep sends nothing. What would mail people can still be undone for `delay` seconds.
    """

    def __init__(self, store: Store, origin: Origin, *, mail: bool = True, delay: float = 0) -> None:
        super().__init__(store, origin)
        self._reader = EventReader(store)
        self._calendars, self._mail, self._delay = self._reader.calendars, mail, delay

    def _plan(self) -> EventPlan:
        return EventPlan(self._store, Sending(self._store, self._origin), self._calendars, self._mail, self._delay)

    def _staging(self, request: object, options: Options, fill: Callable[[EventPlan], tuple[str, EventId]]) -> Changed:
        """`fill` adds the rows, and returns the group's label and the event."""
        plan, event = self._plan(), None

        def planned() -> Plan:
            nonlocal event
            label, event = fill(plan)
            rows = plan.rows()
            return Plan(label + (f", and mail {some(list(plan.mails))}" if plan.mails else ""), int(bool(rows)), rows)

        staged = self._stage((request, self._mail), options, planned)
        if not (staged.repeated and staged.group):
            return Changed(staged, event, list(plan.mails), plan.notes)
        with self._db.read():
            actions = [row.action for row in find_rows.of_group(self._db, staged.group)]
        changes = [each for each in actions if isinstance(each, EventAction)]
        mails = [*(each.mails for each in changes), *(each.recipients for each in actions if isinstance(each, Send))]
        event = max((each.event for each in changes), default=None)
        return Changed(staged, event, list({address: None for each in mails for address in each}), [])


def settled(event: Event, which: Which) -> tuple[str, Extent]:
    """The only occurrence, or the first and all later ones, is the whole event."""
    if which.day is not None:
        which = Which(editing.occurrence_on(event, which.day).key, which.extent)
    if which.key == MASTER or not event.repeats:
        return MASTER, Extent.ALL
    if Series(event).with_key(which.key) is None:
        raise ShepError(f"That occurrence of {title(event)} is no longer in the calendar.")
    is_all = which.extent == Extent.LATER and not series_edits.has_earlier(event, which.key)
    return which.key, Extent.ALL if is_all else which.extent


def title(event: Event) -> str:
    return f"“{clean_line(event.summary)[:100] or '(no title)'}”"


def when(event: Event, key: str) -> str:
    found = Series(event).with_key(key)
    return found.words if found else ""


def named(event: Event, key: str, extent: Extent) -> str:
    if extent == Extent.ALL:
        return title(event) + " (the whole series)" * event.repeats
    day = when(event, key).partition(",")[0]
    return f"{title(event)} on {day}" if extent == Extent.ONE else f"{title(event)} from {day} on"


def some(addresses: list[str]) -> str:
    more = len(addresses) - _MOST_NAMED
    return ", ".join(addresses[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
