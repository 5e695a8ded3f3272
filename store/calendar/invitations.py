"""Reads the calendar part of a message, and works out what it would do to the stored event (RFC 5546, RFC 6047)."""

from datetime import date, time
from enum import StrEnum
from typing import NamedTuple

from store.calendar import exports, fields, guests, meetings, series_edits
from store.calendar.document import Component, Property, calendars, new_calendar, text_of
from store.calendar.event import Event, is_cancelled, sequence_of
from store.calendar.guests import IsOwn
from store.calendar.occurrences import Series
from store.calendar.records import MASTER, Answer, Unreadable
from store.calendar.times import as_time, day_of
from store.errors import UsageError
from store.mail.compose.addresses import address_key
from store.mail.contents import CALENDAR_TYPES
from store.mail.limits import MAX_CALENDAR_BYTES
from store.mail.mime import MESSAGE_TYPES, Part

SENT_AT = "X-SHEP-DTSTAMP"
"""The DTSTAMP that the organizer gave a part, or that a guest gave their answer."""
UNTIMED = "X-SHEP-UNTIMED"


class Standing(StrEnum):
    """What a message is, beside the calendar."""

    NEW = "new"  # An invitation to something that the calendar lacks.
    UPDATE = "update"
    CANCELLATION = "cancellation"
    ANSWER = "answer"  # A guest's, to the person's own meeting.
    EVENT = "event"  # One to keep, which asks for no answer.
    CURRENT = "current"  # The calendar says the same already.
    OUTDATED = "outdated"
    UNUSABLE = "unusable"


class Invitation(NamedTuple):
    method: str
    event: Event


class Verdict(NamedTuple):
    standing: Standing
    result: Event | None = None  # The stored event once the message is applied. It may have no parts left.
    reason: str = ""  # Why it is outdated or unusable.
    doubt: str = ""  # Why it may not be from whom it claims.


def invitation_in(root: Part) -> Invitation | None:
    """The message's own comes before one in a message that it forwards."""
    forwarded = {id(inner) for part in root.walk()[1:] if part.type in MESSAGE_TYPES for inner in part.walk()}
    parts = [part for part in root.walk() if part.type in CALENDAR_TYPES or part.filename.lower().endswith(".ics")]
    for part in sorted(parts, key=lambda part: id(part) in forwarded):
        if part.end - part.start <= 2 * MAX_CALENDAR_BYTES:
            try:
                found = exports.split(_timed(text_of(part.content(), part.parameters.get("charset", ""))))
            except Unreadable:
                continue
            if len(found.events) == 1:
                event = found.events[0]
                meetings.hand_over(event)
                for each in event.root.children("VEVENT"):
                    each.drop("VALARM")  # They are the sender's, and one could have a server send mail.
                for key in [key for key, each in event.parts.items() if key != MASTER and is_cancelled(each)]:
                    if event.master and found.method == "REQUEST":
                        series_edits.leave_out(event, key)
                return Invitation(found.method or part.parameters.get("method", "").upper() or "PUBLISH", event)
    return None


def _timed(text: str) -> str:
    """An answer or a cancellation need not say when its event is. Such a part gets today's date, and a mark."""
    root = calendars(text)[0]
    for part in root.children("VEVENT") if root.text_of("METHOD").upper() in ("REPLY", "CANCEL") else ():
        if not part.first("DTSTART", "RECURRENCE-ID"):
            part.replace([], [Property(f"DTSTART;VALUE=DATE:{date.today():%Y%m%d}"), Property(f"{UNTIMED}:TRUE")])
    return root.text


def name_occurrences(event: Event, stored: Event | None) -> None:
    """Some programs name an occurrence by its day, or its midnight. As it stands, that is a second one that day."""
    series = event if event.master else stored
    for part in event.parts.values() if series and series.master else ():
        line = part.first("RECURRENCE-ID")
        if not (series and line) or as_time(named := event.times.read(line)).time() != time():
            continue
        day, zone = day_of(named), as_time(named).tzinfo
        near = {each.key: as_time(each.start) for each in Series(series).by_rule(day, day, moved=False)}
        that_day = [
            key for key, at in near.items() if (at.astimezone(zone) if zone and at.tzinfo else at).date() == day
        ]
        if len(that_day) == 1 and series.key_of(named) not in (*near, *(() if series is event else series.parts)):
            exact = series.naming("RECURRENCE-ID", that_day[0]).with_params({"RANGE": line.param("RANGE") or None})
            for definition in series.times.definitions_for(exact.text):
                event.times.define(definition.text)
            part.put(exact)
    event.refresh()


def judge(invitation: Invitation, stored: Event | None, sender: str, is_own: IsOwn) -> Verdict:
    """`sender` is the message's From."""
    method, event, sender = invitation.method, invitation.event, address_key(sender)
    claimed, known = guests.organizer_of(event), guests.organizer_of(stored) if stored else None
    if method not in ("REQUEST", "CANCEL", "REPLY", "PUBLISH"):
        what = "proposes another time" if method == "COUNTER" else f"is a {method[:20]} message"
        return Verdict(Standing.UNUSABLE, reason=f"It {what}, which Shep does not apply. Edit the event if you agree.")
    if stored and (known and known.address) != (claimed and claimed.address) and (claimed or method != "REPLY"):
        names = (each.address if each else "nobody" for each in (claimed, known))
        return Verdict(Standing.UNUSABLE, reason="It names {} as the organizer, but your event has {}.".format(*names))
    if method == "REPLY":
        return _judge_answer(event, stored, sender, is_own)
    if claimed and is_own(claimed.address):
        return Verdict(Standing.UNUSABLE, reason="It names you as the organizer.")
    doubt = f"It is from {sender}, and not from the organizer, {claimed.address}." if claimed else ""
    doubt = "" if claimed and sender == claimed.address else doubt
    cancels = method == "CANCEL" or all(map(is_cancelled, event.parts.values()))
    if stored is None:
        if cancels:
            return Verdict(Standing.UNUSABLE, reason="It cancels an event that is not in your calendar.")
        return Verdict(
            Standing.NEW if method == "REQUEST" and claimed else Standing.EVENT, _stamped(event), doubt=doubt
        )
    if claimed is None:
        doubt = f"It is from {sender}, and the event has no organizer to check that against."
    if not cancels and event.master is None and keys_in(stored, event).keys() <= stored.left_out().keys():
        return Verdict(Standing.OUTDATED, reason="That occurrence has been cancelled, or you have deleted it.")
    if _is_older(event, stored, cancels):
        return Verdict(Standing.OUTDATED, reason="Your calendar has a newer version of this event.")
    try:
        result = _cancelled(event, stored) if cancels else _updated(event, stored, is_own)
    except UsageError as problem:
        return Verdict(Standing.UNUSABLE, reason=str(problem))
    if _version(result) == _version(stored):
        return Verdict(Standing.CURRENT, stored)
    return Verdict(Standing.CANCELLATION if cancels else Standing.UPDATE, result, doubt=doubt)


def keys_in(stored: Event, event: Event) -> dict[str, Component]:
    """A message's parts, by their keys in the stored event."""
    lines = ((part.first("RECURRENCE-ID"), part) for part in event.parts.values())
    return {stored.key_of(event.times.read(line)) if line else MASTER: part for line, part in lines}


def _version(event: Event) -> dict[str, object]:
    return {key: (sequence_of(part), fields.core_of(event, part)) for key, part in event.parts.items()}


def _is_older(event: Event, stored: Event, cancels: bool) -> bool:
    """By SEQUENCE and then DTSTAMP. Servers restamp what they store, so a stamp counts only where the two differ."""

    def is_older(part: Component, known: Component | None) -> bool:
        if known is None:  # An occurrence counts its SEQUENCE apart from the series, so that alone proves nothing.
            series = None if cancels else stored.master
            return bool(
                series and sequence_of(part) < sequence_of(series) and part.text_of("DTSTAMP") < series.text_of(SENT_AT)
            )
        if sequence_of(part) != sequence_of(known):
            return sequence_of(part) < sequence_of(known)
        differs = fields.core_of(event, part) != fields.core_of(stored, known) and not cancels
        stamp = known.text_of(SENT_AT) or known.text_of("DTSTAMP")
        return differs and (part.text_of("DTSTAMP") < stamp or (is_cancelled(known) and not is_cancelled(part)))

    parts = keys_in(stored, event)
    return any(is_older(parts[key], stored.parts.get(key)) for key in ([MASTER] if MASTER in parts else parts))


def _stamped(event: Event) -> Event:
    result = event.copy()
    for part in result.parts.values():
        part.replace(part.all(SENT_AT), [Property.made(SENT_AT, line.value) for line in part.all("DTSTAMP")[:1]])
    return result


def _updated(event: Event, stored: Event, is_own: IsOwn) -> Event:
    """The organizer's version, with the person's reminders. Their answer stands unless the meeting has moved."""
    result, incoming = stored.copy(), _stamped(event)
    for zone in event.root.children("VTIMEZONE"):
        result.times.define(zone.text)
    parts = keys_in(stored, incoming)
    for key in [*stored.parts] if MASTER in parts else parts:
        is_later = key in stored.parts and key not in parts and sequence_of(stored.parts[key]) > sequence_of(event.main)
        if not is_later:
            result.remove(key)
    for key, part in parts.items():
        result.root.items.append(part)
        if (known := stored.part_for(key)) is None:
            continue
        part.replace([], known.children("VALARM"))
        mine, theirs = guests.own_line(known, is_own), guests.own_line(part, is_own)
        if mine and theirs is None:
            part.replace([], [theirs := mine.renamed("ATTENDEE")])
        if mine and theirs:
            is_same = sequence_of(part) == sequence_of(known) and incoming.when(part) == stored.when(known)
            is_same |= guests.guest_of(theirs).answer == guests.guest_of(mine).answer
            guests.set_answer(part, theirs, guests.guest_of(mine).answer if is_same else Answer.NONE)
    result.refresh()
    _keep_single_answers(stored, result, is_own)
    if meetings.is_quiet(stored):
        meetings.quieten(result)
    return result


def _keep_single_answers(stored: Event, result: Event, is_own: IsOwn) -> None:
    """The person's answer for one occurrence is in a part that the organizer's version need not have."""
    before, after = meetings.answers(stored, is_own), meetings.answers(result, is_own)
    if MASTER not in after or before.get(MASTER) != after[MASTER]:
        return
    for key in sorted(before.keys() - result.parts.keys()):
        found = Series(result).with_key(key) if before[key] not in (after[MASTER], Answer.NONE) else None
        is_same = found and (found.start, found.end) == stored.when(stored.parts[key])
        if is_same and (part := result.detach(key)) and (line := guests.own_line(part, is_own)):
            guests.set_answer(part, line, before[key])


def _cancelled(event: Event, stored: Event) -> Event:
    """What is left. It is not marked as cancelled, which Cyrus answers with a refusal in the guest's name."""
    result = stored.copy()
    for key, part in keys_in(stored, event).items():
        is_later = part in event.ranges().values()
        if key == MASTER or not stored.repeats or (is_later and not series_edits.has_earlier(stored, key)):
            return Event(new_calendar())
        if is_later:
            series_edits.cut(result, key)
        elif key not in result.left_out() and (key in result.parts or result.master):
            series_edits.leave_out(result, key)
    if result.master and (stamp := event.main.first("DTSTAMP")):  # So that the first invitation is now outdated.
        result.master.put(Property.made(SENT_AT, stamp.value))
    return result


def _judge_answer(event: Event, stored: Event | None, sender: str, is_own: IsOwn) -> Verdict:
    organizer, lines = guests.organizer_of(stored) if stored else None, event.main.all("ATTENDEE")
    if stored is None or organizer is None or not is_own(organizer.address):
        return Verdict(Standing.UNUSABLE, reason="It answers a meeting that is not one of yours in this calendar.")
    # Some programs list all the guests. Each may answer only for themselves.
    line = lines[0] if len(lines) == 1 else guests.own_line(event.main, sender.__eq__)
    if line is None:
        return Verdict(Standing.UNUSABLE, reason="It does not say whose answer it is.")
    address, result = guests.address_of(line), stored.copy()
    doubt = "" if address == sender else f"It is from {sender}, but answers for {address}."
    for key, part in keys_in(stored, event).items():
        known, theirs = stored.part_for(key), guests.own_line(part, address.__eq__)
        if known is None or theirs is None or key in stored.left_out() or (key and not stored.repeats):
            continue
        listed, answer = guests.own_line(known, address.__eq__), guests.guest_of(theirs).answer
        if listed and guests.guest_of(listed).answer == answer:
            continue
        # SEQUENCE also rises for what asks for no new answer, such as taking another guest off.
        is_for_this_time = not part.first(UNTIMED) and event.when(part) == stored.when(known)
        is_earlier = sequence_of(part) < sequence_of(known) and not is_for_this_time
        if is_earlier or (listed and part.text_of("DTSTAMP") < listed.param(SENT_AT)):
            return Verdict(Standing.OUTDATED, reason="It answers an earlier version, or there is a newer answer.")
        doubt = doubt or ("" if listed else f"{address} was not invited.")
        own = result.detach(key)
        assert own is not None
        changes = {"PARTSTAT": guests.PARTSTATS[answer], "RSVP": None, SENT_AT: part.text_of("DTSTAMP") or None}
        current = guests.own_line(own, address.__eq__)
        own.replace([current] if current else [], [(current or theirs).with_params(changes)])
    return (
        Verdict(Standing.CURRENT, stored)
        if result.text == stored.text
        else Verdict(Standing.ANSWER, result, doubt=doubt)
    )
