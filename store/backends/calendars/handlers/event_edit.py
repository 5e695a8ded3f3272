"""event-edit: sets its fields in the server's present text, so that another device's changes to others stay."""

from msgspec.structs import replace

from store.actions.action import Row
from store.actions.kinds.event import Resource, Write
from store.actions.kinds.event_edit import EventEdit
from store.backends.calendars.backend import CalendarBackend
from store.backends.calendars.writing import Unchanged, Writing
from store.backends.handler import Refused
from store.calendar.event import Event
from store.calendar.fields import GUEST, is_core
from store.calendar.patches import Clash, Merged, differences, merge, sets_anything
from store.calendar.records import Patch, Unreadable

_MOST_TOLD = 3


class EditHandler(Writing[EventEdit]):
    kind = EventEdit

    def decide(
        self, server: CalendarBackend, row: Row, action: EventEdit, found: Resource | None
    ) -> str | Unchanged | Refused:
        again = f"`shep event edit q{row.id}`"
        if found is None and action.successor:
            return Refused("The series is no longer in the calendar")
        if found is None:
            return Refused(f"The event is no longer in the calendar. {again} puts it back, with your change")
        event, changed, clashes = merge(Event(found.text), action.patch)
        if changed and not clashes and action.uncut:  # The later occurrences would lose another device's change.
            clashes = [Clash(words) for words in differences(action.uncut, found.text)]
        if not clashes:
            return event.text if changed else Unchanged()
        said = f"Another device has changed it too: {'; '.join(each.words for each in clashes[:_MOST_TOLD])}"
        if action.successor or not all(each.change for each in clashes):
            return Refused(f"{said}. Cancel this, and make the change again")
        seen = {each.change: each.found for each in clashes}
        changes = (
            replace(each, also=(*each.also, seen[each])) if each in seen else each for each in action.patch.changes
        )
        self.amend(server, row, replace(action, patch=replace(action.patch, changes=tuple(changes))))
        return Refused(f"{said}. Retry to keep yours, or cancel to keep theirs")

    def was_made(self, action: EventEdit, write: Write, found: Resource | None, said_ok: bool) -> bool:
        """Servers drop or rewrite minor fields, so the core ones decide if there are any."""
        if found is None or write.before is None:
            return False
        try:
            made, left = _left_to_do(action, write.before, found)
        except Unreadable:
            return False
        if not sets_anything(left.changed):
            return True
        rewritten = {(each.change.part, each.change.field) for each in left.clashes if each.change and said_ok}
        missing = [each for each in left.changed if is_core(each.field) and (each.part, each.field) not in rewritten]
        return (
            found.etag != write.before.etag
            and not missing
            and (said_ok or any(is_core(each.field) for each in made.changes))
        )

    def alterations(self, action: EventEdit, write: Write, found: Resource) -> list[str]:
        """Not guests' answers: a room may accept at once."""
        clashes = _left_to_do(action, write.before, found)[1].clashes if write.before else []
        return [
            it.words
            for it in clashes
            if it.change and is_core(it.change.field) and not it.change.field.startswith(GUEST)
        ]

    def is_for_the_guest_alone(self, action: EventEdit) -> bool:
        return action.by_organizer


def _left_to_do(action: EventEdit, before: Resource, found: Resource) -> tuple[Patch, Merged]:
    """What the write was to change, and how that stands in what is found."""
    changes = (replace(each, also=()) for each in merge(Event(before.text), action.patch).changed)
    made = replace(action.patch, changes=tuple(changes), assumes=())
    return made, merge(Event(found.text), made)


HANDLER = EditHandler()
