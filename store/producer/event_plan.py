"""Turns "this event is to become that" into rows, with the mail that has to go out about it."""

import hashlib
import re
import time
from collections.abc import Iterable

from msgspec.structs import replace

from store.actions import states
from store.actions.action import NewRow
from store.actions.kinds.event import EventAction, subject_of
from store.actions.kinds.event_create import EventCreate
from store.actions.kinds.event_delete import EventDelete
from store.actions.kinds.event_edit import EventEdit
from store.calendar import editing, fields, guests, letters, meetings, patches, times
from store.calendar.event import Event
from store.calendar.meetings import Notice
from store.calendar.records import Change, Guest, Lines, Patch
from store.disk import collections, events, find_rows
from store.disk.store import Store
from store.errors import BadConfig, ShepError, UsageError
from store.mail.compose.addresses import address_key
from store.mail.compose.identity import identity_for
from store.mail.text import clean_line
from store.producer.senders import sending_account
from store.producer.sending import Sending
from store.reader.calendars import Calendar, Calendars
from store.terms import AccountId, EventId

_PLAIN_UID = re.compile(r"[A-Za-z0-9][A-Za-z0-9@._-]{0,99}")
_TOLD = (fields.TIME, "SUMMARY", "LOCATION", "DESCRIPTION", "RRULE")


class EventPlan:
    """Collects the rows of one group, inside its transaction."""

    def __init__(self, store: Store, sending: Sending, calendars: Calendars, mail: bool, delay: float) -> None:
        self._store, self._db, self._sending, self.calendars = store, store.db, sending, calendars
        self._may_mail, self._delay = mail, delay
        self._event_rows: list[NewRow] = []
        self._letters: list[list[NewRow]] = []
        self.now = times.stamp(time.time())
        self.mails: dict[str, None] = {}  # Everyone who will be mailed, by the server or by Shep.
        self.notes: list[str] = []

    def rows(self, chained: bool = True) -> list[NewRow]:
        """If `chained`, each waits for the one before it. Mail leaves once the calendar has all of the change."""
        rows = list(self._event_rows)
        for index, row in enumerate(rows[1:] if chained else ()):
            row.after_index = index
        for send, *copy in self._letters:
            send.after_index = len(self._event_rows) - 1 if self._event_rows else None
            for row in copy:
                row.after_index = len(rows)
            rows += send, *copy
        if rows and self.mails and self._delay:
            rows[0].not_before = time.time() + self._delay
        return rows

    def author(self, account: AccountId | None) -> Guest:
        """The person, as this account knows them or else as one that can send does."""
        accounts = sorted(self._store.accounts.values(), key=lambda each: (each.id != account, not each.settings.smtp))
        found = next((each.settings for each in accounts if each.settings.address), accounts[0].settings)
        return Guest(address_key(found.address), found.name)

    def _account(self, calendar: Calendar, event: EventId) -> AccountId:
        """Rows keep their order only within an account, so those of a local event stay with the one that has some."""
        earlier = find_rows.on_subject(self._db, subject_of(event), states.OPEN) if not calendar.account_id else []
        home = self._store.local_calendar_account or next(iter(self._store.accounts.values()))
        return calendar.account_id or next((r.account for r in earlier if r.account in self._store.accounts), home.id)

    def _add(self, calendar: Calendar, action: EventAction) -> None:
        if not calendar.writable:
            raise ShepError(f"The calendar {calendar.label} is read-only.")
        if action.mails and not self._may_mail:
            whom = ", ".join(action.mails)
            raise UsageError(f"The server of {calendar.label} would mail {whom} itself, so --no-mail cannot hold.")
        self.mails |= dict.fromkeys(action.mails)
        self._event_rows.append(NewRow(self._account(calendar, action.event), action))

    def _target(
        self, event: EventId, calendar: Calendar, before: Event | None, after: Event | None, silent: bool = False
    ) -> tuple[EventId, str, str, bool, tuple[str, ...]]:
        mails = () if silent else meetings.mailed_by_server(before, after, self.calendars.scheduled_addresses(calendar))
        title = next((each.summary for each in (after, before) if each and each.parts), "")
        return event, calendar.name, clean_line(title), calendar.id == collections.LOCAL, tuple(mails)

    def create(self, calendar: Calendar, new: Event, *, silent: bool = False) -> EventId:
        """Its id and its name on the server are fixed here. An event of that UID that is gone comes back under them."""
        former = [each for each in events.with_uid(self._db, new.uid, [calendar.id]) if each.shown is None]
        name = new.uid if _PLAIN_UID.fullmatch(new.uid) else hashlib.sha256(new.uid.encode()).hexdigest()[:32]
        if not former and events.named(self._db, calendar.id, f"{name}.ics"):
            name += f"-{self._db.next_id('event')}"
        event = former[0].id if former else events.add(self._db, calendar.id, f"{name}.ics", new.uid)
        self._add(calendar, EventCreate(*self._target(event, calendar, None, new, silent), new.text))
        return event

    def delete(
        self, stored: events.Stored, calendar: Calendar, old: Event | None, cancelled: int | None = None
    ) -> None:
        """`old` is None for one that cannot be read."""
        self._add(
            calendar,
            EventDelete(*self._target(stored.id, calendar, old, None), stored.shown or "", stored.etag, cancelled),
        )

    def edit(
        self,
        event: EventId,
        calendar: Calendar,
        old: Event,
        new: Event,
        *,
        assumes: tuple[Change, ...] = (),
        by_organizer: bool = False,
    ) -> bool:
        """Returns whether anything differs."""
        patch, stored = patches.difference(old, new), events.by_id(self._db, [event])[event]
        if not patches.sets_anything(patch.changes):
            return False
        changed = {(each.part, each.field) for each in patch.changes}
        kept = (each for each in assumes if changed.isdisjoint([(each.part, each.field), (each.part, fields.WHOLE)]))
        patch = replace(self._with_own_values(event, patch), assumes=tuple(kept))
        target = self._target(event, calendar, old, new, silent=by_organizer)
        self._add(calendar, EventEdit(*target, patch, stored.etag, by_organizer))
        return True

    def name_successor(self, event: EventId) -> None:
        """The first row has cut a series short, and a later one makes this event of the rest."""
        cut = self._event_rows[0]
        if isinstance(cut.action, EventEdit):
            uncut = events.shown(self._db, [cut.action.event])[cut.action.event]
            cut.action = replace(cut.action, successor=event, uncut=uncut)

    def _with_own_values(self, event: EventId, patch: Patch) -> Patch:
        """Earlier rows may yet run, fail or be cancelled. Whichever value that leaves, it is not another device's."""
        rows = find_rows.on_subject(self._db, subject_of(event), states.OPEN)
        known: dict[tuple[str, str], set[Lines]] = {}
        for earlier in (each for row in rows if isinstance(row.action, EventEdit) for each in row.action.patch.changes):
            known.setdefault((earlier.part, earlier.field), set()).update((earlier.before, earlier.after))
        others = (known.get((each.part, each.field), set()) - {each.before} for each in patch.changes)
        changes = (replace(each, also=tuple(sorted(also))) for each, also in zip(patch.changes, others, strict=True))
        return replace(patch, changes=tuple(changes))

    def is_scheduled(self, calendar: Calendar, address: str) -> bool:
        return address in self.calendars.scheduled_addresses(calendar)

    def change(self, stored: events.Stored | None, calendar: Calendar, old: Event | None, new: Event | None) -> EventId:
        """A person's own change, of which their guests are told. None stands for no event."""
        is_own, either = self.calendars.is_own, new or old
        assert either is not None
        organizer = guests.organizer_of(either)
        leads = organizer is not None and is_own(organizer.address)
        gains_guests = bool(new and old and guests.all_guests(new).keys() - guests.all_guests(old).keys())
        is_quiet = meetings.is_quiet(old or either) and not gains_guests
        by_server = organizer is not None and self.is_scheduled(calendar, organizer.address)
        if gains_guests and organizer and not leads:
            raise UsageError(f"Only the organizer, {organizer.address}, can invite people.")
        if new:
            editing.mark_changed(old, new, self.now, is_own)
            if leads and not is_quiet and (by_server or gains_guests):
                meetings.hand_over(new)
        notices = [] if by_server or is_quiet else list(meetings.organizers_notices(old, new, is_own, self.now))
        if organizer and not leads and old and meetings.answers(old, is_own):
            self.notes.append(f"This changes only your copy, and is no answer to {organizer.address}.")
        elif leads and is_quiet and old:
            self.notes.append("It was imported, so its guests are not told.")
        if stored is None or old is None:
            event = self.create(calendar, either)
        elif new is None:
            self.delete(stored, calendar, old)
            event = stored.id
        else:
            shared = sorted(old.parts.keys() & new.parts.keys()) if notices and self._may_mail else []
            differs = self.edit(event := stored.id, calendar, old, new, assumes=meetings.as_told(old, shared, _TOLD))
            notices = notices if differs else []
        self.mail(calendar, notices)
        return event

    def mail(self, calendar: Calendar, notices: Iterable[Notice], comment: str = "", in_reply_to: str = "") -> None:
        """Through the outbox."""
        for notice in notices if self._may_mail else ():
            usual = calendar.account or next(iter(self._store.accounts.values())).name
            account = sending_account(self._store, notice.sender.address, usual=usual)
            if account.settings.smtp is None:
                raise BadConfig(
                    f"{notice.to[0].address} would have to be mailed, but the account {account.name} has no `smtp`. "
                    "Add one, or use --no-mail to change only your calendar."
                )
            identity = identity_for(account.settings, notice.sender.address)
            if outgoing := letters.as_mail(notice, identity.name if identity else "", comment, in_reply_to):
                self.mails |= dict.fromkeys(outgoing.recipients)
                self._letters.append(self._sending.mail_rows(account, outgoing, None, None))
