"""The steps that the kinds on events share: read, decide, write if nothing has changed meanwhile, and read again."""

from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

from msgspec.structs import replace

from store.actions.action import Row, as_json
from store.actions.kinds.event import EventAction, Resource, Write, Written
from store.actions.kinds.event_delete import EventDelete
from store.backends.calendars import scheduling
from store.backends.calendars.backend import CalendarBackend, NotSent, Rejected
from store.backends.handler import Again, Done, Handler, Later, Outcome, Outcomes, Ready, Refused, Uncertain, receipts
from store.backends.session import Reach
from store.calendar import meetings
from store.calendar.event import Event
from store.calendar.patches import differences
from store.calendar.records import Unreadable
from store.disk import collections, event_view, events, find_rows, groups, queue
from store.errors import BadConfig, LoginRefused, Refusal, TryLater
from store.terms import RowId, State

A = TypeVar("A", bound=EventAction)

_MOST_RACES = 3
DONE_ELSEWHERE = "The calendar had this change already, so another device has probably sent the same mail"
CUT_ELSEWHERE = "Another device has ended the series there too, and may have gone on with it. Retry to add yours anyway"


class Unchanged:
    """The server has what the row is to make."""


class Writing(Handler[CalendarBackend], Generic[A]):
    kind: type[A]
    batch_size = 50

    def decide(
        self, server: CalendarBackend, row: Row, action: A, found: Resource | None
    ) -> str | Unchanged | Refused | None:
        """What the event's text is to become."""
        raise NotImplementedError

    def was_made(self, action: A, write: Write, found: Resource | None, said_ok: bool) -> bool:
        raise NotImplementedError

    def alterations(self, action: A, write: Write, found: Resource) -> list[str]:
        """How what the server has stored differs from what it was given."""
        return []

    def is_for_the_guest_alone(self, action: A) -> bool:
        """Whether the organizer is to hear nothing of it, whatever it does to a guest's copy."""
        return False

    def batch_key(self, row: Row) -> Hashable:
        """An import goes in batches. Anything else goes alone, so that one lost reply puts one row in doubt."""
        return row.group if row.action.kind == "event-create" and not row.action.reaches_others else row.id

    def prepare(self, server: CalendarBackend, rows: Sequence[Row]) -> Outcomes:
        server.know_calendars()
        if rows[0].action.kind == "event-create" and not server.has_pulled:
            server.pull(Reach.EVERYTHING, lambda: None)  # The server may have its UID under another name.
        found = _look(server, rows)
        if any(found[row.id] is None and _place(server, row)[0].etag for row in rows):
            server.pull(Reach.EVERYTHING, lambda: None)  # Another device may have moved it.
            found = _look(server, rows)
        return {row.id: self._prepared(server, row, found[row.id]) for row in rows}

    def _prepared(self, server: CalendarBackend, row: Row, found: Resource | Refusal | None) -> Outcome:
        action = row.action_as(self.kind)
        if isinstance(found, Refusal):
            return (Later if found.will_pass else Refused)(f"The server would not show the event: {found}")
        try:
            after = self.decide(server, row, action, found)
        except Unreadable as problem:
            after = Refused(f"The event on the server cannot be read: {problem}")
        if isinstance(after, Unchanged):
            late = row.dispatch_as(Write) if row.dispatch else None
            return Done(Written(found, late, is_own=bool(late and scheduling.has_its_stamp(late, found))))
        objection: Outcome | None = after if isinstance(after, Refused) else None
        if not isinstance(after, Refused):
            # An answer would not go out under a hush that an earlier row, or another device, has yet to lift.
            write = Write(found, (_unhushed(after) if after and action.mails else None) or after)
            objection = _against_the_removal(server, row) or self._untold_mail(server, row, write)
        if objection is None:
            return Ready(write)
        with server.db.write():
            _confirm(server, row, found, keep=True)
        return objection

    def _untold_mail(self, server: CalendarBackend, row: Row, write: Write) -> Refused | None:
        """Another device may have added guests, or the server may have begun to mail people."""
        action, mailed = row.action_as(self.kind), scheduling.mailed(server, write)
        if not (untold := sorted({*mailed} - {*action.mails})) or scheduling.can_hush(
            server, write, self.is_for_the_guest_alone(action)
        ):
            return None
        said = f"The server would mail {', '.join(untold)} about this, and you were not told"
        if any(each.action.kind == "send" for each in find_rows.of_group(server.db, row.group, [State.QUEUED])):
            return Refused(f"{said}. Shep would mail people too. Cancel this, and make the change again")
        self.amend(server, row, replace(action, mails=(*action.mails, *untold)))
        return Refused(f"{said}. Retry it to go ahead")

    def amend(self, server: CalendarBackend, row: Row, action: A) -> None:
        """For a row that is about to be parked: a retry is to go ahead, once a person has read why it was."""
        with server.db.write():
            queue.rewrite(server.db, row, action)

    def send(self, server: CalendarBackend, rows: Sequence[Row]) -> Outcomes:
        outcomes: Outcomes = {}
        replies: dict[RowId, Refusal | None] = {}
        for row in rows:
            # One that is half done is finished now, or else verified again.
            unsent = {} if (is_begun := row.dispatch_as(Write).rest is not None) else {row.id: Again()}
            if server.failure or (server.session.stop.is_set() and not is_begun):
                outcomes.update(unsent)
                continue
            try:
                replies[row.id] = _write(server, row, self.is_for_the_guest_alone(row.action_as(self.kind)))
            except (NotSent, LoginRefused, BadConfig) as error:
                outcomes.update(unsent)
                server.fail(error)
        if server.failure:  # The others are verified once it is back.
            return outcomes
        found = _look(server, sent := [row for row in rows if row.id in replies])
        judged = {row.id: self._judged(server, row, found[row.id], replies[row.id]) for row in sent}
        return outcomes | {row: outcome for row, outcome in judged.items() if outcome is not None}

    def _rest(self, server: CalendarBackend, action: A, write: Write, found: Resource | None) -> Write | None:
        """What is left of a write to a guest's copy, which takes several requests."""
        if found is None:
            return Write(None, write.after) if write.is_replacing else None
        if not scheduling.can_hush(server, write, self.is_for_the_guest_alone(action)):
            return None
        is_hushed = scheduling.mailed(server, write) and (text := _unhushed(found.text))
        return Write(found, text) if is_hushed and self.was_made(action, write, found, said_ok=False) else None

    def _judged(
        self, server: CalendarBackend, row: Row, found: Resource | Refusal | None, reply: Refusal | None
    ) -> Outcome | None:
        """None for a row that is half done, which `verify` sees to."""
        action, write = row.action_as(self.kind), row.dispatch_as(Write)
        if found is None and write.is_replacing and not isinstance(reply, Rejected):
            server.fail(TryLater(f"The server has yet to take e{action.event} back, which is being replaced."))
            return None
        if isinstance(found, Resource) and not write.rest and self._rest(server, action, write, found):
            return None
        if isinstance(reply, Rejected) and not (write.rest and write.rest.before):  # That only lifts the hush.
            return _after_rejection(server, row, write, found, reply)
        if isinstance(found, Refusal):
            return Uncertain(f"The server would not show whether this was done: {found}")
        if self.was_made(action, write, found, said_ok=reply is None):
            if found and (altered := self.alterations(action, write, found)):
                said = f"The server did not store e{action.event} as it was given: {'; '.join(altered[:3])}."
                server.session.alert(f"event {action.event}", said)
            scheduling.tell_of_undelivered(server, action, found)
            return Done(Written(found))
        said = f"The server failed ({reply})" if reply else "The server said OK, but has not made the change"
        if action.mails:
            return Uncertain(f"{said}. It may have mailed {', '.join(action.mails)} all the same")
        return Later(said) if reply and row.attempts < _MOST_RACES else Refused(said)

    def verify(self, server: CalendarBackend, rows: Sequence[Row]) -> Outcomes:
        found = _look(server, rows)
        return {row.id: self._verified(server, row, found[row.id]) for row in rows}

    def _verified(self, server: CalendarBackend, row: Row, found: Resource | Refusal | None) -> Outcome:
        action, write = row.action_as(self.kind), row.dispatch_as(Write)
        if isinstance(found, Refusal):
            return Uncertain(f"The server would not show whether this was done: {found}")
        if rest := self._rest(server, action, write, found):
            return Ready(replace(write, rest=rest))
        if self.was_made(action, write, found, said_ok=False):
            return Done(Written(found, is_own=scheduling.has_its_stamp(write, found)))
        if action.mails:
            whom = ", ".join(action.mails)
            return Uncertain(f"The server's reply was lost. It does not show the change, but may have mailed {whom}")
        return Again()

    def apply(self, server: CalendarBackend, rows: Sequence[Row]) -> None:
        for row, written in receipts(rows, Written):
            _confirm(server, row, written.found, keep=False)
            if behind := find_rows.behind(server.db, [row], [State.QUEUED]):
                letters = [each for each in behind if each.action.kind == "send" and not written.is_own]
                server.report.park(
                    queue.transition(server.db, letters, State.NEEDS_REVIEW, DONE_ELSEWHERE), DONE_ELSEWHERE
                )
                if not written.is_own and row.action.is_relied_on and not find_rows.is_insisted_on(server.db, row):
                    rest = [each for each in behind if each.action.event_id()]
                    server.report.park(queue.abandon(server.db, rest, State.FAILED, CUT_ELSEWHERE), CUT_ELSEWHERE)
                queue.announce(server.db)


def _write(server: CalendarBackend, row: Row, alone: bool) -> Refusal | None:
    (stored, calendar), write = _place(server, row), row.dispatch_as(Write)

    def note_replacing() -> None:
        """Otherwise an event that another device has deleted would be taken for one to put back."""
        row.dispatch = as_json(replace(write, is_replacing=True))
        with server.db.write():
            queue.save_progress(server.db, [row])

    server.written.add((calendar.id, stored.name))
    reply = scheduling.write(server, calendar, stored.name, write.rest or write, alone, note_replacing)
    if isinstance(reply, Rejected) and write.before and write.rest and not write.rest.before:
        scheduling.write(server, calendar, stored.name, Write(None, write.before.text), alone, note_replacing)
    return reply


def _unhushed(text: str) -> str | None:
    """None unless it asks the server not to reply to the organizer."""
    try:
        event = Event(text)
    except Unreadable:
        return None
    if not any(line.param("SCHEDULE-AGENT") == "CLIENT" for line in event.main.all("ORGANIZER")):
        return None
    meetings.hand_over(event)
    return event.text


def _against_the_removal(server: CalendarBackend, row: Row) -> Refused | Later | None:
    """The first half of a move would double an event that the second half then cannot take away."""
    db = server.db
    with db.read():
        second = next((second for first, second in find_rows.pairs_with(db, [row]) if first.id == row.id), None)
        if second is None or not isinstance(action := second.action, EventDelete) or find_rows.is_insisted_on(db, row):
            return None
        is_undo = groups.get(db, row.group).undoes is not None
    stored, calendar = _place(server, second)
    found = Resource(stored.etag, stored.confirmed) if stored.etag and stored.confirmed else None
    if calendar.account == _place(server, row)[1].account:  # Of another home, the index is all that it has.
        if isinstance(read := _look(server, [second])[second.id], Refusal):
            return Later(f"The server would not show the event: {read}") if read.will_pass else None
        found = read
    if found is None:
        if is_undo and not (stored.etag or stored.gone):  # What was undone in flight has never made it.
            return None
        said = f"e{action.event} is not in {calendar.name}. Another device may have moved or deleted it"
    elif found.etag == action.base or not (changes := differences(action.text, found.text)):
        return None
    else:
        said = f"Another device has changed e{action.event}: {'; '.join(changes[:3])}"
    with db.write():
        queue.insist(db, [row])
        queue.rewrite(db, second, replace(action, base=found.etag if found else None))
    return Refused(f"{said}. Retry to go ahead all the same")


def _after_rejection(
    server: CalendarBackend, row: Row, write: Write, found: Resource | Refusal | None, rejection: Rejected
) -> Outcome:
    """A failed condition proves no clash, so the row is prepared again from what is there now."""
    if not row.attempts:  # No write of this row has ever arrived, whatever the event comes to say.
        with server.db.write():
            queue.save_progress(server.db, [replace(row, dispatch=None)])
    if isinstance(found, Refusal) or (found and found.etag) == (write.before and write.before.etag):
        return Refused(f"The server refused: {rejection}")
    server.races[row.id] = server.races.get(row.id, 0) + 1
    return Again() if server.races[row.id] < _MOST_RACES else Later("Another device keeps changing the event")


def _place(server: CalendarBackend, row: Row) -> tuple[events.Stored, collections.Collection]:
    event = row.action_as(EventAction).event
    with server.db.read():
        stored = events.by_id(server.db, [event])[event]
        return stored, collections.get(server.db, stored.calendar)


def _look(server: CalendarBackend, rows: Sequence[Row]) -> dict[RowId, Resource | Refusal | None]:
    places = {row.id: _place(server, row) for row in rows}
    found: dict[RowId, Resource | Refusal | None] = {}
    for calendar in {calendar.id: calendar for _, calendar in places.values()}.values():
        names = {row: stored.name for row, (stored, _) in places.items() if stored.calendar == calendar.id}
        if not calendar.listed:
            found |= dict.fromkeys(names, Refusal(f"it no longer has the calendar {calendar.name}"))
            continue
        try:
            read = server.read(calendar, set(names.values()))
        except Refusal as refusal:
            read = dict.fromkeys(names.values(), refusal)
        found |= {row: read.get(name) for row, name in names.items()}
    return found


def _confirm(server: CalendarBackend, row: Row, found: Resource | None, *, keep: bool) -> None:
    event, (stored, calendar) = row.action_as(EventAction).event, _place(server, row)
    if stored.etag != (found and found.etag):
        # If another device takes this change back, Xandikos has its old token again, and tells of nothing since.
        collections.save(server.db, replace(calendar, token=None, stamp=None))
    if found:
        events.confirm(server.db, event, found.etag, found.text)
    else:
        events.withdraw(server.db, event, keep=keep)
    event_view.project(server.db, [event])
