"""A meeting is an event with an organizer. This says who has to hear of a change to one, and what they are sent.

Some servers *schedule*: they mail people themselves when an event is written (RFC 6638). With any other, Shep does.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from store.calendar import fields, guests, patches
from store.calendar.document import Component, Property, new_calendar
from store.calendar.event import Event, is_cancelled, sequence_of
from store.calendar.guests import QUIET, IsOwn
from store.calendar.records import MASTER, Answer, Change, Guest

_PRIVATE = (*fields.BOOKKEEPING, fields.ALARMS, "TRANSP")
_FOR_THE_SERVER = dict.fromkeys(("SCHEDULE-AGENT", "SCHEDULE-STATUS", "SCHEDULE-FORCE-SEND"))
_IN_A_REPLY = ("UID", "SEQUENCE", "RECURRENCE-ID", "DTSTART", "DTEND", "DURATION", "SUMMARY", "ORGANIZER")


class Notice(NamedTuple):
    """One message about a meeting (RFC 5546)."""

    method: str
    title: str  # Such as "Invitation" or "Accepted".
    sender: Guest
    to: list[Guest]
    event: Event
    dropped: tuple[str, ...] = ()  # The keys of the occurrences that an update leaves out.


def _people(part: Component) -> list[Property]:
    return part.all(*guests.ORGANIZER, *guests.ATTENDEE)


def quieten(event: Event) -> None:
    """Hides its people from a server that would mail them."""
    for part in event.root.children("VEVENT"):
        for line in part.all("ORGANIZER", "ATTENDEE"):
            part.replace([line], [line.renamed(QUIET + line.name)])


def show_people(event: Event) -> None:
    """Reverses `quieten`."""
    for part in event.root.children("VEVENT"):
        for line in (line for line in _people(part) if line.name.startswith(QUIET)):
            part.replace([line], [line.renamed(line.name.removeprefix(QUIET))])


def is_quiet(event: Event) -> bool:
    return any(line.name.startswith(QUIET) for line in _people(event.main))


def hand_over(event: Event) -> None:
    """Leaves the mailing to whoever reads it. Servers differ on SCHEDULE-AGENT, so only without it is that certain."""
    show_people(event)
    for part in event.parts.values():
        for line in _people(part):
            part.replace([line], [line.with_params(_FOR_THE_SERVER)])


def answers(event: Event | None, is_own: IsOwn) -> dict[str, Answer]:
    """The person's own, by part."""
    lines = {key: guests.own_line(part, is_own) for key, part in event.parts.items()} if event else {}
    return {key: guests.guest_of(line).answer for key, line in lines.items() if line}


def mailed_by_server(before: Event | None, after: Event | None, addresses: Collection[str]) -> list[str]:
    """Whom a server that schedules for these addresses may mail when `before` is replaced by `after`."""
    before, after = (each if each and each.parts and not is_quiet(each) else None for each in (before, after))
    versions = [each for each in (after, before) if each]
    organizers = [found.address for each in versions if (found := guests.organizer_of(each))]
    if not (addresses and organizers):
        return []
    if any(address in addresses for address in organizers):
        if before and after and not _concerns_guests(before, after):
            return []
        return sorted({address for each in versions for address in guests.all_guests(each)} - set(addresses))
    if after is None:  # The request for that says not to reply.
        return []
    old, new = answers(before, addresses.__contains__), answers(after, addresses.__contains__)
    has_answered = any(answer != old.get(key, Answer.NONE) for key, answer in new.items())
    has_left_out = before and after.left_out().keys() - before.left_out().keys()
    has_declined = bool(new and (has_left_out or any(map(is_cancelled, after.parts.values()))))
    return organizers[:1] if has_answered or has_declined else []


def hushed(event: Event) -> Event:
    """A guest's copy that asks the server not to reply to the organizer (RFC 6638 §7.1)."""
    result = event.copy()
    for part in result.parts.values():
        for line in part.all("ORGANIZER"):
            part.replace([line], [line.with_params({"SCHEDULE-AGENT": "CLIENT"})])
    return result


def plainly_spelt(event: Event, addresses: Collection[str]) -> Event:
    """Outlook writes `MAILTO:Ana@…`. Xandikos does not know its user in that, and then quietly mails nobody."""
    result = event.copy()
    for part in result.parts.values():
        for line in part.all("ORGANIZER", "ATTENDEE"):
            plain = f"mailto:{guests.address_of(line)}"
            if line.value != plain == line.value.lower() and guests.address_of(line) in addresses:
                part.replace([line], [Property.made(line.name, plain, line.params)])
    return result


def _concerns_guests(before: Event, after: Event) -> bool:
    changes = patches.difference(before, after).changes
    return any(each.field not in _PRIVATE and not each.field.startswith("X-") for each in changes)


def organizers_notices(before: Event | None, after: Event | None, is_own: IsOwn, now: str) -> Iterator[Notice]:
    """What the guests are sent, if the person is the organizer and the server sends nothing."""
    event = after or before
    organizer = guests.organizer_of(event) if event else None
    if organizer is None or not is_own(organizer.address) or (before and after and not _concerns_guests(before, after)):
        return
    old, new = ({} if each is None else guests.all_guests(each) for each in (before, after))
    if before and (dropped := [guest for address, guest in old.items() if address not in new and not is_own(address)]):
        for theirs, group in _by_parts(before, dropped):
            yield Notice("CANCEL", "Cancelled", organizer, group, _cancellation(theirs, group, after is None, now))
    if after is None:
        return
    others = [guest for address, guest in new.items() if not is_own(address)]
    if fresh := [guest for guest in others if before is None or _is_invited_to_more(before, after, guest)]:
        yield from (Notice("REQUEST", "Invitation", organizer, to, theirs) for theirs, to in _by_parts(after, fresh))
    if (
        before
        and (staying := [guest for guest in others if guest.address in old])
        and _changes_more_than_guests(before, after)
    ):
        dropped_days = tuple(sorted(after.left_out().keys() - before.left_out().keys()))
        is_moved = before.when(before.main) != after.when(after.main)  # Then all that is left out has a new key.
        for keys, group in _grouped(after, [guest for guest in staying if guest not in fresh]).items():
            # As other programs do, it sends a change to single occurrences without the series.
            if changed := {key for key in keys if _has_news(before, after, key, group)}:
                theirs = _message(after, keys if MASTER in changed else changed)
                gone = dropped_days if MASTER in changed and not is_moved else ()
                yield Notice("REQUEST", "Updated invitation", organizer, group, theirs, gone)
        for guest in staying:  # One who has only single occurrences learns nothing from a series without them.
            lost = _keys_of(before, guest) - _keys_of(after, guest)
            if lost and MASTER not in _keys_of(after, guest):
                cancelled = _cancellation(_message(before, lost), [guest], False, now)
                yield Notice("CANCEL", "Cancelled", organizer, [guest], cancelled)


def _changes_more_than_guests(before: Event, after: Event) -> bool:
    changes = patches.difference(before, after).changes
    if any(each.part != MASTER and each.field.startswith(fields.GUEST) and not each.after for each in changes):
        return True
    return any(fields.is_core(each.field) and not each.field.startswith(fields.GUEST) for each in changes)


def _keys_of(event: Event, guest: Guest) -> frozenset[str]:
    listed = {key: guests.guests_of(part) for key, part in event.parts.items()}
    return frozenset(key for key in listed if any(each.address == guest.address for each in listed[key]))


def _is_invited_to_more(before: Event, after: Event, guest: Guest) -> bool:
    """Someone who had single occurrences may now have another, or the series."""
    former = (before.part_for(key) for key in _keys_of(after, guest))
    return not all(part and guests.own_line(part, guest.address.__eq__) for part in former)


def _has_news(before: Event, after: Event, key: str, group: list[Guest]) -> bool:
    """Whether a part says something else to these guests. The series also does if its exceptions are others."""
    if fields.core_of(before, before.part_for(key)) != fields.core_of(after, after.parts[key]):
        return True
    if key != MASTER:
        return False
    has_lost = bool(before.parts.keys() - after.parts.keys())
    return has_lost or any(_kept_from(before, guest) != _kept_from(after, guest) for guest in group)


def _kept_from(event: Event, guest: Guest) -> set[str]:
    return event.parts.keys() - _keys_of(event, guest)


def _by_parts(event: Event, people: list[Guest]) -> Iterator[tuple[Event, list[Guest]]]:
    """Each guest is sent only the occurrences that they are invited to."""
    return ((_message(event, keys), group) for keys, group in _grouped(event, people).items())


def _grouped(event: Event, people: list[Guest]) -> dict[frozenset[str], list[Guest]]:
    groups: dict[frozenset[str], list[Guest]] = {}
    for guest in people:
        groups.setdefault(_keys_of(event, guest), []).append(guest)
    return groups


def _message(event: Event, keys: Collection[str]) -> Event:
    """These parts, without what is private to this copy."""
    parts = [event.parts[key].copy() for key in sorted(keys)]
    if MASTER in keys:
        parts[0].replace([], [event.naming("EXDATE", key) for key in event.parts if key not in keys])
    for part in parts:
        part.drop("VALARM", *(item.name for item in part.items if item.name.startswith(("X-SHEP-DT", "X-MOZ-"))))
    zones = event.times.definitions_for("\r\n".join(part.text for part in parts))
    message = Event(new_calendar(*event.root.all("X-WR-TIMEZONE"), *zones, *parts))
    hand_over(message)
    return message


def _cancellation(message: Event, to: list[Guest], is_for_all: bool, now: str) -> Event:
    for key in list(message.parts)[1:] if message.master else ():
        message.remove(key)
    for part in message.parts.values():
        part.put(Property.made("SEQUENCE", str(sequence_of(part) + 1)))
        part.put(Property.made("DTSTAMP", now))
        part.drop("STATUS")
        if is_for_all:
            part.put(Property("STATUS:CANCELLED"))
        else:  # RFC 5546 §3.2.5: it names those who are uninvited.
            addresses = {guest.address for guest in to}
            part.replace([line for line in part.all("ATTENDEE") if guests.address_of(line) not in addresses], [])
    return message


def reply(event: Event, keys: Collection[str], is_own: IsOwn, comment: str, now: str) -> Notice:
    """The person's answer, as `event` has it for these parts."""
    message = _message(event, keys)
    for part in message.parts.values():
        mine = guests.own_line(part, is_own)
        part.items = [*part.all(*_IN_A_REPLY), Property.made("DTSTAMP", now), *filter(None, [mine])]
        part.items += [Property.of_text("COMMENT", comment)] if comment else []
    (sender,), organizer = guests.guests_of(message.main), guests.organizer_of(event)
    assert organizer is not None
    title = {Answer.YES: "Accepted", Answer.MAYBE: "Tentative", Answer.NO: "Declined"}[sender.answer]
    return Notice("REPLY", title, sender, [organizer], message)


def as_told(event: Event, keys: Collection[str], names: Collection[str]) -> tuple[Change, ...]:
    """For `Patch.assumes`: these fields of these parts."""
    found = ((key, name, patches.value_in(event, key, name)) for key in keys for name in names)
    return tuple(Change(key, name, lines, lines) for key, name, lines in found)
