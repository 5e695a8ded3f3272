"""Finds the fields in which two versions of an event differ, and sets them in a third."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from store.calendar import fields, guests
from store.calendar.document import parse
from store.calendar.event import Event
from store.calendar.fields import BOOKKEEPING, LEFT_OUT, TIME, WHOLE, fields_of, meaning
from store.calendar.occurrences import Series
from store.calendar.records import MASTER, Change, Lines, Patch, Unreadable

_SERIES = (TIME, "RRULE", "RDATE", WHOLE)


class Clash(NamedTuple):
    """A field that is no longer as a patch expects it."""

    words: str  # With both versions.
    change: Change | None = None  # None if setting a field would not settle it.
    found: Lines = ()


class Merged(NamedTuple):
    event: Event  # With the patch's values, clashing or not.
    changed: list[Change]  # Those that the event did not have already.
    clashes: list[Clash]


def difference(old: Event, new: Event) -> Patch:
    changes = list(_differing(old, new, MASTER)) if old.master and new.master else []
    is_same_series = all(each.field in BOOKKEEPING or each.field.startswith(LEFT_OUT) for each in changes)
    detached = []
    for key in sorted(old.parts.keys() | new.parts.keys()):
        before, after = old.parts.get(key), new.parts.get(key)
        if before and after:
            changes += _differing(old, new, key) if key != MASTER else ()
        elif after and old.master and is_same_series and (own := list(_differing(old, new, key))):
            changes += own
            detached.append(key)
        else:
            changes.append(Change(key, WHOLE, (before.text,) if before else (), (after.text,) if after else ()))
    lines = "\r\n".join(line for each in changes for line in (*each.before, *each.after))
    zones = {each.text: None for event in (new, old) for each in event.times.definitions_for(lines)}
    patch = Patch(tuple(changes), tuple(zones), tuple(detached))
    return replace(patch, strays=tuple(sorted(_strays(old) | _strays(new)))) if _touches_series(patch) else patch


def _differing(old: Event, new: Event, key: str) -> Iterator[Change]:
    before, after = fields_of(old, old.part_for(key)), fields_of(new, new.parts[key])
    for field in {**before, **after}:
        was, now = before.get(field, ()), after.get(field, ())
        is_exact = field in ("SUMMARY", "LOCATION", "DESCRIPTION", "RECURRENCE-ID")
        if was != now and (is_exact or meaning(old, field, was) != meaning(new, field, now)):
            yield Change(key, field, was, now)


def sets_anything(changes: Iterable[Change]) -> bool:
    return any(each.field not in BOOKKEEPING for each in changes)


def _touches_series(patch: Patch) -> bool:
    return any(
        each.part != MASTER or each.field in _SERIES or each.field.startswith(LEFT_OUT) for each in patch.changes
    )


def _strays(event: Event) -> set[str]:
    return Series(event).strays((event.parts.keys() | event.left_out().keys()) - {MASTER}) if event.master else set()


def value_in(event: Event, part: str, field: str) -> Lines:
    if field == WHOLE:
        return (event.parts[part].text,) if part in event.parts else ()
    return fields_of(event, event.part_for(part)).get(field, ())


def merge(current: Event, patch: Patch) -> Merged:
    event = current.copy()
    for zone in patch.zones:
        event.times.define(zone)
    by_part = {key: fields_of(event, event.part_for(key)) for key in {each.part for each in patch.changes}}
    wanted, clashes = [], []
    for change in patch.changes:
        found = (
            value_in(event, change.part, WHOLE) if change.field == WHOLE else by_part[change.part].get(change.field, ())
        )
        if _is_set(event, change, found):
            continue
        wanted.append(replace(change, before=found))
        if change.field not in BOOKKEEPING and not _is_expected(event, change, found):
            clashes.append(Clash(_both(event, change, found), change, found))
    if not sets_anything(wanted):
        return Merged(current, [], [])
    for change in patch.assumes:
        if not _is_expected(event, change, found := value_in(event, change.part, change.field)):
            clashes.append(Clash(_both(event, change, found)))
    clashes += _put(event, wanted)
    _rejoin(event, patch.detached)
    if _touches_series(patch):
        clashes += _lost_occurrences(current, event, patch)
    return Merged(event, wanted, clashes)


def _is_set(event: Event, change: Change, found: Lines) -> bool:
    if change.field == "SEQUENCE" and found != change.before:  # Another device has counted on.
        return _number(found) >= _number(change.after)
    if found == change.before:
        return found == change.after
    return found == change.after or meaning(event, change.field, found) == meaning(event, change.field, change.after)


def _number(lines: Lines) -> int:
    digits = "".join(lines[:1]).rpartition(":")[2].strip()
    return int(digits) if digits.isdecimal() and len(digits) < 11 else 0


def _is_expected(event: Event, change: Change, found: Lines) -> bool:
    expected = (meaning(event, change.field, each) for each in (change.before, *change.also))
    return found == change.before or meaning(event, change.field, found) in expected


def _both(event: Event, change: Change, found: Lines) -> str:
    theirs, mine = (fields.in_words(event, change.field, lines) for lines in (found, change.after))
    return f"{fields.noun(event, change.part, change.field)} is {theirs} there, and {mine} here"


def _put(event: Event, changes: list[Change]) -> list[Clash]:
    """Keys depend on the master's start, so that goes last."""
    missing = []
    parts = {each.part: event.detach(each.part) for each in changes if each.field != WHOLE}
    for change in (each for each in changes if each.field == WHOLE):
        event.remove(change.part)
    for change in sorted(changes, key=lambda each: (each.field == WHOLE, each.field == TIME)):
        if change.field == WHOLE:
            event.root.items += parse("\r\n".join(change.after))
        elif part := parts[change.part]:
            fields.put(event, part, change.field, change.after)
        else:
            missing.append(Clash(f"{fields.noun(event, change.part, WHOLE)} is no longer there"))
    event.refresh()
    return missing[:1]


def _rejoin(event: Event, keys: Iterable[str]) -> None:
    """Drops the parts that say nothing but what the series does."""

    def said(fields_found: dict[str, Lines]) -> dict[str, object]:
        own = {name: lines for name, lines in fields_found.items() if name not in (*BOOKKEEPING, "RECURRENCE-ID")}
        return {name: value for name, lines in own.items() if (value := meaning(event, name, lines)) is not None}

    for key in (key for key in keys if key in event.parts and event.master and key not in event.ranges()):
        if said(fields_of(event, event.parts[key])) == said(fields_of(event, event.instance(key))):
            event.remove(key)


def _lost_occurrences(before: Event, after: Event, patch: Patch) -> list[Clash]:
    """One device has moved, cut or thinned the series, and the other has made an exception to it as it was."""
    edited = {each.part for each in patch.changes if each.field != WHOLE and each.field not in BOOKKEEPING}
    deleted = (edited & after.left_out().keys()) - before.parts.keys()
    strays = _strays(after) - set(patch.strays)
    strays -= _strays(before) if strays else set()
    if not any(each.field == TIME for each in patch.changes if each.part == MASTER):
        strays -= before.left_out().keys()  # Cutting a series short undoes nobody's deletion.
    found = [Clash(f"{fields.noun(after, key, WHOLE)} is deleted there") for key in sorted(deleted)]
    unseen = (after.left_out().keys() - before.left_out().keys()) & (after.parts.keys() - after.ranges().keys())
    found += [Clash(f"{fields.noun(after, key, WHOLE)} is changed there, and deleted here") for key in sorted(unseen)]
    return found + [Clash(f"{fields.noun(after, key, WHOLE)} would no longer fit the series") for key in sorted(strays)]


def differences(mine: str, theirs: str) -> list[str]:
    """How the core fields of two texts differ, with both versions. Guests' answers do not count."""
    try:
        return [] if mine == theirs else _differences(Event(mine), Event(theirs))
    except Unreadable:
        return ["its text is different there"]


def _differences(mine: Event, theirs: Event) -> list[str]:
    found = []
    for key in sorted(mine.parts.keys() | theirs.parts.keys()):
        ours, others = (fields.core_of(each, each.part_for(key)) for each in (mine, theirs))
        for field in (name for name in {**ours, **others} if ours.get(name) != others.get(name)):
            if not field.startswith(fields.GUEST) or field.removeprefix(fields.GUEST) not in _organizers(mine):
                found.append(
                    _both(theirs, Change(key, field, (), value_in(mine, key, field)), value_in(theirs, key, field))
                )
    return found


def _organizers(event: Event) -> set[str]:
    """Some servers add the organizer to the guests."""
    return {guests.address_of(line) for line in event.main.all(*guests.ORGANIZER)}
