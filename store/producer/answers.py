"""Stages answers to invitations, and what other messages about a meeting say."""

from store.calendar import editing, fields, guests, invitations, meetings
from store.calendar.event import Event, is_cancelled, sequence_of
from store.calendar.invitations import Standing
from store.calendar.occurrences import Occurrence
from store.calendar.records import Answer, Extent
from store.errors import ShepError, UsageError
from store.mail.text import clean, clean_line
from store.producer.event_plan import EventPlan
from store.producer.event_staging import WHOLE, Changed, EventStager, Which, named, settled, title
from store.producer.staging import PLAIN, Options
from store.reader.calendars import Calendar
from store.reader.invitations import ANSWERABLE, Invitations, Judged
from store.terms import EventId, MessageId

_VERBS = {Answer.YES: "Accept", Answer.MAYBE: "Say maybe to", Answer.NO: "Decline"}
_APPLYING = {Standing.UPDATE: "Update", Standing.CANCELLATION: "Cancel", Standing.ANSWER: "Note an answer to"}


class Doubted(UsageError):
    """The message may be forged. A caller asks the person, and then passes `trusted`."""


class Answers(EventStager):
    def answer(
        self, event: EventId, answer: Answer, comment: str = "", which: Which = WHOLE, options: Options = PLAIN
    ) -> Changed:
        """For the whole series, or for one occurrence."""

        def fill(plan: EventPlan) -> tuple[str, EventId]:
            old = self._reader.opened(event)
            own, extent = settled(old, which)
            keys = [own] if extent == Extent.ONE else list(old.parts)
            _answer(plan, event, self._reader.stored(event)[1], old, keys, answer, comment)
            return f"{_VERBS[answer]} {named(old, own, extent)}", event

        return self._staging(("rsvp event", event, answer, comment, tuple(which)), options, fill)

    def answer_message(
        self,
        message: MessageId,
        answer: Answer,
        comment: str = "",
        options: Options = PLAIN,
        *,
        calendar: str | None = None,
        trusted: bool = False,
    ) -> Changed:
        """Stores the invitation or its update unanswered, and then answers, so that a server replies exactly once."""

        def fill(plan: EventPlan) -> tuple[str, EventId]:
            judged = Invitations(self._store).judge_message(message)
            (method, invited), verdict = judged.invitation, judged.verdict
            if method != "REQUEST" or verdict.standing not in ANSWERABLE:
                reason = verdict.reason or "It is not an invitation."
                if judged.stored and verdict.standing == Standing.OUTDATED:
                    reason += f" To answer what the calendar has, use `shep rsvp e{judged.stored.id} {answer}`."
                raise ShepError(f"Message {message} cannot be answered. {reason}")
            event, chosen, current = self._take(plan, judged, calendar, trusted)
            keys = list(current.parts) if invited.master else list(invitations.keys_in(current, invited))
            _answer(plan, event, chosen, current, keys, answer, comment, judged)
            return f"{_VERBS[answer]} {title(current)}{_which(invited)}", event

        return self._staging(("rsvp", message, answer, comment, calendar), options, fill)

    def apply_message(
        self, message: MessageId, options: Options = PLAIN, *, calendar: str | None = None, trusted: bool = False
    ) -> Changed:
        """Puts what a message says in the calendar: an event, an update, a cancellation or a guest's answer."""

        def fill(plan: EventPlan) -> tuple[str, EventId]:
            judged = Invitations(self._store).judge_message(message)
            if judged.verdict.result is None:
                raise ShepError(f"Message {message} was not applied. {judged.verdict.reason}")
            event, _, current = self._take(plan, judged, calendar, trusted)
            verb = _APPLYING.get(judged.verdict.standing, "Add")
            return f"{verb} {title(current)}{_which(judged.invitation.event)}", event

        return self._staging(("event apply", message, calendar), options, fill)

    def _take(
        self, plan: EventPlan, judged: Judged, calendar: str | None, trusted: bool
    ) -> tuple[EventId, Calendar, Event]:
        standing, result, _, doubt = judged.verdict
        assert result is not None
        plan.notes += [doubt] if doubt else []
        if judged.stored is None:
            chosen = self._calendars.for_new_events(calendar, judged.account)
            for part in result.parts.values():
                if line := guests.own_line(part, self._calendars.is_own):
                    guests.set_answer(part, line, Answer.NONE)
            return plan.create(chosen, result, silent=True), chosen, result
        if doubt and not trusted:
            raise Doubted(doubt)
        chosen, old = self._calendars.by_id[judged.stored.calendar], self._reader.opened(judged.stored.id)
        if not result.parts:
            plan.delete(judged.stored, chosen, old, cancelled=sequence_of(judged.invitation.event.main))
            return judged.stored.id, chosen, old
        plan.edit(judged.stored.id, chosen, old, result, by_organizer=standing != Standing.ANSWER)
        return judged.stored.id, chosen, result


def _which(message: Event) -> str:
    """For a label, if a message is about less than a whole series."""
    if message.master:
        return ""
    day = Occurrence("", "", *message.when(message.main)).words.partition(",")[0]
    if message.ranges():
        return f" from {day} on"
    return f" on {day}" if len(message.parts) == 1 else f" on {len(message.parts)} days"


def _answer(
    plan: EventPlan,
    event: EventId,
    calendar: Calendar,
    old: Event,
    keys: list[str],
    answer: Answer,
    comment: str,
    judged: Judged | None = None,
) -> None:
    is_own, organizer, new = plan.calendars.is_own, guests.organizer_of(old), old.copy()
    if organizer is None or is_own(organizer.address):
        raise ShepError(f"{title(old)} is not somebody else's meeting, so there is nobody to answer.")
    parts = {key: part for key in keys if (part := new.detach(key)) and not is_cancelled(part)}
    if not parts:
        raise ShepError(f"{title(old)} has been cancelled.")
    if not any(guests.own_line(part, is_own) for part in parts.values()):
        invited = plan.author(judged.account if judged else calendar.account_id)
        if not invited.address:
            raise UsageError("To answer, the account needs an `address`.")
        plan.notes.append(f"You are not on its list of guests, so you answer as {invited.address}.")
        for part in parts.values():
            part.replace([], [guests.line_for("ATTENDEE", invited, PARTSTAT="NEEDS-ACTION")])
    lines = {key: line for key, part in parts.items() if (line := guests.own_line(part, is_own))}
    by_server = plan.is_scheduled(calendar, guests.address_of(next(iter(lines.values()))))
    comment = clean(comment).strip()
    if all(guests.guest_of(line).answer == answer for line in lines.values()) and (by_server or not comment):
        return
    if by_server and lines.keys() - old.parts.keys():  # Xandikos lets no guest add a part and answer in it at once.
        plan.edit(event, calendar, old, new, by_organizer=True)
        old = new.copy()
    for key, line in lines.items():
        said = line.with_params({"X-RESPONSE-COMMENT": clean_line(comment) if by_server and comment else None})
        parts[key].replace([line], [said])
        guests.set_answer(parts[key], said, answer)
    if by_server:
        meetings.hand_over(new)
        plan.notes += ["The server sends the answer, and not every program shows a comment in one."] * bool(comment)
    editing.mark_changed(old, new, plan.now, is_own)
    plan.edit(event, calendar, old, new, assumes=meetings.as_told(old, lines, [fields.TIME]))
    if not by_server:
        notice = meetings.reply(new, lines, is_own, comment, plan.now)
        plan.mail(calendar, [notice], comment, judged.message_id if judged else "")
