"""The invitation in a message, beside the calendar: where it stands, and what it clashes with."""

from datetime import date, timedelta
from typing import NamedTuple

from store.actions import states
from store.actions.kinds.event import subject_of
from store.actions.kinds.event_delete import EventDelete
from store.calendar import days, guests, invitations, meetings
from store.calendar.event import Event, is_cancelled, sequence_of
from store.calendar.expansion import details_of
from store.calendar.invitations import UNTIMED, Invitation, Standing, Verdict
from store.calendar.occurrences import Occurrence, Series
from store.calendar.records import MASTER, Answer, Details, Unreadable
from store.disk import events, find_rows, messages
from store.disk.store import Store
from store.errors import ShepError
from store.mail.parse import Mail, parse
from store.reader.agenda import Agenda, Item
from store.terms import AccountId, EventId, MessageId, State

ANSWERABLE = (Standing.NEW, Standing.UPDATE, Standing.CURRENT)
_CLASH_DAYS = 62  # Of a series, from its next occurrence.
_STANDINGS = {
    Standing.NEW: "You have not answered.",
    Standing.UPDATE: "It changes {} in your calendar, and has not been applied.",
    Standing.CANCELLATION: "It cancels {} in your calendar, and has not been applied.",
    Standing.EVENT: "It is not in your calendar.",
    Standing.CURRENT: "Your calendar says so already.",
}
_YOU_HAVE = {Answer.YES: "accepted", Answer.MAYBE: "said maybe", Answer.NO: "declined", Answer.NONE: "not answered"}
_A_GUEST = {Answer.YES: "accepts", Answer.MAYBE: "may come", Answer.NO: "declines", Answer.NONE: "has not decided"}


class Invited(NamedTuple):
    standing: Standing
    event: EventId | None  # The stored one that it is about.
    details: Details
    when: str  # Of its next occurrence,
    day: date  # and so is this.
    answer: Answer | None  # The person's, as the calendar has it.
    clashes: list[Item]
    reason: str  # Why it is outdated or unusable.
    doubt: str  # Why it may not be from whom it claims.
    can_answer: bool
    can_apply: bool
    part: str = ""  # Such as "one occurrence", if it is not about the whole event.

    @property
    def words(self) -> str:
        """Where it stands."""
        if self.standing == Standing.ANSWER:
            told = ", ".join(f"{each.name or each.address} {_A_GUEST[each.answer]}" for each in self.details.guests[:3])
            return f"{told}. Your event does not say so yet."
        if self.standing == Standing.CURRENT and self.answer:
            return f"You have {_YOU_HAVE[self.answer]}."
        return self.reason or _STANDINGS[self.standing].format(f"{self.part} of a series" if self.part else "an event")


class Judged(NamedTuple):
    invitation: Invitation
    verdict: Verdict
    stored: events.Stored | None
    message_id: str
    account: AccountId | None  # The message's.


class Invitations:
    def __init__(self, store: Store) -> None:
        self._db, self._agenda = store.db, Agenda(store)
        self._calendars = self._agenda.calendars

    def _with_uid(self, uid: str, account: AccountId | None) -> events.Stored | None:
        """This account's comes first. One in a read-only calendar is a colleague's copy, and does not count."""
        known = {each.id: each for each in self._calendars.all() if each.writable}
        with self._db.read():
            found = [each for each in events.with_uid(self._db, uid, known) if each.shown and not each.problem]
        return min(found, key=lambda each: known[each.calendar].account_id != account, default=None)

    def _cancelled_at(self, uid: str) -> int:
        """The SEQUENCE of the cancellation that has been applied to this event, or -1."""
        with self._db.read():
            subjects = [subject_of(each.id) for each in events.with_uid(self._db, uid, self._calendars.by_id)]
            rows = [
                row for it in subjects for row in find_rows.on_subject(self._db, it, (*states.IN_VIEW, State.COMPLETE))
            ]
        deletions = (row.action for row in rows if isinstance(row.action, EventDelete) and row.undone_by is None)
        return max((each.cancelled for each in deletions if each.cancelled is not None), default=-1)

    def judge(self, mail: Mail, account: AccountId | None) -> Judged | None:
        if (invitation := invitations.invitation_in(mail.root)) is None:
            return None
        stored = self._with_uid(invitation.event.uid, account)
        known = Event(stored.shown) if stored and stored.shown else None
        invitations.name_occurrences(invitation.event, known)
        verdict = invitations.judge(invitation, known, mail.sender[1], self._calendars.is_own)
        if known is None and sequence_of(invitation.event.main) <= self._cancelled_at(invitation.event.uid):
            is_the_one = invitation.method == "CANCEL"
            verdict = Verdict(Standing.CURRENT if is_the_one else Standing.OUTDATED, reason="It has been cancelled.")
        return Judged(invitation, verdict, stored, mail.message_id, account)

    def judge_message(self, message: MessageId) -> Judged:
        with self._db.read():
            if (found := messages.one(self._db, message)) is None:
                raise messages.NoSuchMessage(message)
        if judged := self.judge(parse(messages.raw(self._db, message)), found.account):
            return judged
        raise ShepError(f"Message {message} has no invitation. For a file of several events, use `shep event import`.")

    def invited(self, mail: Mail, account: AccountId | None = None) -> Invited | None:
        """None if the message has no calendar part that is one event."""
        try:
            return self._invited(judged) if (judged := self.judge(mail, account)) else None
        except Unreadable:
            return None

    def _invited(self, judged: Judged) -> Invited:
        (method, event), verdict, stored, _, _ = judged
        known = Event(stored.shown) if stored and stored.shown else None
        coming, answer = _coming(known if known and event.main.first(UNTIMED) else event), None
        if known and method == "REQUEST":
            answers = meetings.answers(known, self._calendars.is_own)
            answer = answers.get(min(invitations.keys_in(known, event)), answers.get(MASTER))
        is_live = method in ("REQUEST", "PUBLISH") and not is_cancelled(event.main)
        is_live &= verdict.standing in (*ANSWERABLE, Standing.EVENT)
        return Invited(
            verdict.standing,
            stored.id if stored else None,
            details_of(event.main, event.repeats),
            coming[0].words,
            coming[0].local_start.date(),
            answer,
            self._clashes(coming, event.uid) if is_live else [],
            verdict.reason,
            verdict.doubt,
            can_answer=is_live and method == "REQUEST" and guests.organizer_of(event) is not None,
            can_apply=verdict.result is not None and verdict.standing != Standing.CURRENT,
            part=_part(event),
        )

    def _clashes(self, coming: list[Occurrence], uid: str) -> list[Item]:
        spans = [each.span for each in coming]
        times = [(days.local(span.start, span.clock), days.local(span.end, span.clock)) for span in spans]
        first = min(times[0][0].date(), days.LATEST - timedelta(_CLASH_DAYS))
        count = min((max(end for _, end in times).date() - first).days + 1, _CLASH_DAYS)
        others = (item for item in self._agenda.between(first, count) if item.uid != uid and item.takes_time)
        return [item for item in others if any(item.start < end and start < item.end for start, end in times)]


def _part(event: Event) -> str:
    if event.master:
        return ""
    if event.ranges():
        return "this and the later occurrences"
    return "one occurrence" if len(event.parts) == 1 else f"{len(event.parts):,} occurrences"


def _coming(event: Event) -> list[Occurrence]:
    """Its next occurrences or, if there are none, its first."""
    first = Occurrence(MASTER, MASTER, *event.when(event.main))
    since = max(date.today(), first.local_start.date())
    found = Series(event).around(since, since + timedelta(_CLASH_DAYS))
    return [each for each in found if each.local_start.date() >= since] or [first]
