"""Commands that add, edit and delete events, and mend the changes that are parked."""

from datetime import date
from functools import partial

from shep_tui.app import ShepApp
from shep_tui.model.event_draft import draft_of, new_draft
from shep_tui.model.schedule import Unsaved
from shep_tui.screens.calendar.form import EventForm
from shep_tui.screens.calendar.staging import Change, ask_extent, events, quoted, review, stage
from shep_tui.widgets.picker import Choice, Menu
from store.calendar.records import Extent
from store.errors import ShepError
from store.producer.event_staging import Which
from store.reader.agenda import Item
from store.reader.events import EventReader, Parked
from store.terms import State

_DELETED = {Extent.ONE: "Deleted this {}", Extent.LATER: "Deleted {} from this one on", Extent.ALL: "Deleted {}"}
_KINDS = {"event-create": "Add", "event-edit": "Change", "event-delete": "Delete"}


def do_event_add(app: ShepApp, day: date, title: str = "", hour: int | None = None) -> None:
    app.fetch(partial(new_draft, app.store, day, title, hour), partial(EventForm.open, app))


def do_event_edit(app: ShepApp, item: Item) -> None:
    app.fetch(partial(draft_of, app.store, item.event, item.key), partial(EventForm.open, app))


def do_event_delete(app: ShepApp, item: Item) -> None:
    if not item.calendar.writable:
        raise ShepError(f"The calendar {item.calendar.label} is read-only.")

    def delete(which: Which) -> None:
        done = _DELETED[which.extent].format(quoted(item.title))
        change = Change(
            lambda options: events(app).delete(item.event, which, options), done, Unsaved(item, which.extent)
        )
        # With nobody to mail there is no dry run, which would have to wait for the database.
        is_private = not (item.details.repeats or item.details.guests or item.details.organizer)
        stage(app, change) if is_private else review(app, "Delete", change)

    ask_extent(app, "Delete", item, delete)


def do_parked(app: ShepApp) -> None:
    def mend(parked: Parked) -> None:
        if parked.is_editable:
            read = partial(draft_of, app.store, parked.event, parked.key, parked.row, f"Not saved: {parked.reason}")
            app.fetch(read, partial(EventForm.open, app))
        else:
            app.open("activity")

    def choice(parked: Parked) -> Choice:
        state = "failed" if parked.state == State.FAILED else "needs review"
        note = f"{state}: {'edit it' if parked.is_editable else 'see Activity'}"
        label = f"{_KINDS.get(parked.kind, 'Change')} {quoted(parked.title)}"
        return Choice(label, partial(mend, parked), note, detail=parked.reason[:1000])

    def offer(found: list[Parked]) -> None:
        if found:
            others = Choice("Retry or cancel one", partial(app.open, "activity"), "in Activity")
            Menu("Parked changes", [*map(choice, reversed(found)), others], "Open", width=76).open(app)
        else:
            app.tell("No change to an event is parked.")

    app.fetch(lambda: EventReader(app.store).parked(), offer)
