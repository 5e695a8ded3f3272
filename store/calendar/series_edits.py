"""Changes to a series that its exceptions have to follow: moving it, leaving an occurrence out, and cutting it."""

import uuid
from datetime import date, datetime, timedelta

from dateutil.rrule import rrulestr

from store.calendar import fields, rules
from store.calendar.days import WEEKDAYS
from store.calendar.document import Component, Property
from store.calendar.event import Event
from store.calendar.occurrences import Series
from store.calendar.records import MASTER
from store.calendar.rules import Rule
from store.calendar.times import alike, as_time, day_of
from store.errors import UsageError
from store.mail.text import counted

_WEEK = timedelta(7)


def first_match(rule: Rule, start: date) -> date:
    """The first time from `start` on that the rule gives."""
    endless = {name: values for name, values in rule.items() if name not in ("COUNT", "UNTIL", "INTERVAL")}
    found = next(iter(rrulestr(rules.rule_text(endless), dtstart=as_time(start))), start)
    return found if isinstance(start, datetime) else day_of(found)


def _rules_of(master: Component) -> list[tuple[Property, Rule]]:
    try:
        return [(line, rules.read_rule(line.value)) for line in master.all("RRULE") if line.value]
    except ValueError:
        raise UsageError("Its rule for repeating cannot be read. Give it a new one first.") from None


def _put_rule(master: Component, line: Property, rule: Rule) -> None:
    if rule != rules.read_rule(line.value):
        master.replace([line], [Property.made("RRULE", rules.rule_text(rule))])


def move(event: Event, start: date, end: date, rule: Rule | None, keep_rule: bool) -> list[str]:
    """Gives the master new times and, unless `keep_rule`, this rule or none. Returns what was lost by it."""
    master = event.main
    old, (first, last) = event.copy(), event.when(master)
    shift = day_of(start) - day_of(first)
    nearby = shift if abs(shift) < _WEEK else timedelta()  # Further than that, it only begins on another date.

    def moved(moment: date, by: timedelta) -> date:
        if isinstance(moment, datetime) and isinstance(first, datetime) and isinstance(start, datetime):
            return alike(moment, first) + by + (start - (first + shift))
        day = day_of(moment) + by
        return datetime.combine(day, start.timetz()) if isinstance(start, datetime) else day

    if (start, end) != (first, last):
        event.set_when(master, start, end)
    if not keep_rule:
        master.replace(master.all("RRULE"), [Property.made("RRULE", rules.rule_text(rule))] if rule else [])
        master.drop(*() if rule else ("RDATE",))
    elif start != first:
        for line, kept in _rules_of(master):
            _put_rule(master, line, _following(kept, first, start, nearby))
    for line in master.all("RDATE") if start != first else ():
        starts = (old.times.read(line, value.partition("/")[0]) for value in line.value.split(","))
        master.replace(
            [line], [event.times.written("RDATE", moved(each, nearby), master.first("DTSTART")) for each in starts]
        )
    if (start, end) == (first, last) and keep_rule:
        return []

    own = {key: event.parts[key] for key in old.parts.keys() - {MASTER}}
    event.refresh()
    candidates = {
        key: [event.key_of(moved(old.moment_of(key), by)) for by in (nearby, timedelta())]
        for key in (*own, *old.left_out())
    }
    every = {each for keys in candidates.values() for each in keys}
    regular = every - Series(event).strays(every) if master.first("RRULE", "RDATE") else set()
    new_keys = {key: next((each for each in keys if each in regular), None) for key, keys in candidates.items()}
    if any(new_keys[key] != key for key in old.left_out()):
        lines = [event.naming("EXDATE", new) for key in old.left_out() if (new := new_keys[key])]
        master.replace(master.all("EXDATE"), lines)
    lost = [key for key in own if new_keys[key] is None]
    for key, part in own.items():
        if (new := new_keys[key]) is None:
            event.root.items.remove(part)
            continue
        if new != key:
            later = {"RANGE": "THISANDFUTURE"} if key in old.ranges() else {}
            part.put(event.naming("RECURRENCE-ID", new).with_params(later))
        if old.when(old.parts[key]) == old.when(old.instance(key) or master):  # It had no time of its own.
            begins = event.moment_of(new)
            event.set_when(part, begins, begins + (end - start))
    event.refresh()
    return [f"It drops the changes to {counted(len(lost), 'occurrence')} that it no longer has."] if lost else []


def _following(rule: Rule, first: date, start: date, nearby: timedelta) -> Rule:
    """The rule for a series whose start moves."""
    rule, shift = dict(rule), (day_of(start) - day_of(first)).days
    weekdays = [str(day) for day in rule.get("BYDAY", ())]
    if as_time(start).time() != as_time(first).time() and rule.keys() & {"BYHOUR", "BYMINUTE", "BYSECOND"}:
        raise UsageError("Its rule names the times of day, so a new start needs a new rule for repeating.")
    if shift and (nearby or first_match(rule, start) != start):
        named = rule.keys() & {"BYDAY", "BYMONTHDAY", "BYYEARDAY", "BYWEEKNO", "BYSETPOS", "BYMONTH"}
        if named == {"BYDAY"} and rule["FREQ"][0] in ("WEEKLY", "DAILY") and set(weekdays) <= set(WEEKDAYS):
            rule["BYDAY"] = [WEEKDAYS[(WEEKDAYS.index(day) + shift) % 7] for day in weekdays]
            if len(weekdays) > 1 and rule.get("INTERVAL", [1])[0] > 1:
                rule["WKST"] = [WEEKDAYS[(WEEKDAYS.index(rule.get("WKST", ["MO"])[0]) + shift) % 7]]
        elif named and named <= {"BYMONTHDAY", "BYMONTH"} and all(len(rule[name]) == 1 for name in named):
            rule |= {name: [start.month if name == "BYMONTH" else start.day] for name in named}
        elif named:
            raise UsageError("Its rule names the days, so a start on another day needs a new rule for repeating.")
    for until in rule.get("UNTIL", ()):
        last = alike(rules.until_for(until, first), first)
        is_early = as_time(last).time() < as_time(first).time()
        rule["UNTIL"] = [rules.until_for(day_of(last) - timedelta(is_early) + nearby, start)]
        if alike(rule["UNTIL"][0], start) < start:
            raise UsageError("The series would start after its last day. Give it a new rule for repeating too.")
    return rule


def leave_out(event: Event, key: str) -> None:
    """The event has no parts afterwards if that was all that it had."""
    if key not in event.ranges():
        event.remove(key)
    if event.master:
        event.master.replace([], [event.naming("EXDATE", key)])


def has_earlier(event: Event, key: str) -> bool:
    first = event.key_of(event.start_of(event.master)) if event.master else min(event.parts)
    return first < key


def cut(event: Event, key: str) -> Event:
    """Ends the series before an occurrence. Returns the rest of it as a new event, with the later exceptions."""
    if event.ranges():
        raise UsageError("Another program has already changed this series from one day on, so it cannot be cut again.")
    rest, moment = event.copy(), event.moment_of(key)
    for own in event.parts.keys() - {MASTER}:
        (rest if own < key else event).remove(own)
    if event.master and rest.master:
        first, last = event.when(event.master)
        moment = alike(moment, first)
        for each in (event, rest):
            _keep_one_side(each, key, later=each is rest)
        for (line, rule), (copied, _) in zip(_rules_of(event.master), _rules_of(rest.master), strict=True):
            _cut_rule(event.master, line, rest.master, copied, rule, first, moment)
        rest.set_when(rest.master, moment, moment + (last - first))
    uid = Property.made("UID", str(uuid.uuid4()))
    rest.root.replace([part for part in rest.root.children("VEVENT") if part not in rest.parts.values()], [])
    for part in rest.parts.values():
        part.put(uid)
    rest.refresh()
    return rest


def _keep_one_side(event: Event, key: str, later: bool) -> None:
    """Of the days that the master adds or leaves out."""
    master = event.main
    for other in event.left_out():
        if (other >= key[: len(other)]) != later:
            fields.put(event, master, fields.LEFT_OUT + other, ())
    for line in master.all("RDATE"):
        values = line.value.split(",")
        kept = [
            each for each in values if (event.key_of(event.times.read(line, each.partition("/")[0])) >= key) == later
        ]
        if kept != values:
            master.replace([line], [Property.made("RDATE", ",".join(kept), line.params)] if kept else [])


def _cut_rule(
    master: Component, line: Property, rest: Component, copied: Property, rule: Rule, first: date, moment: date
) -> None:
    usable, _, is_too_frequent = rules.bounded([rule], first, day_of(first), day_of(moment))
    if is_too_frequent:
        raise UsageError("It repeats too often to be cut. Change or delete all of it.")
    wall = as_time(first)
    times = rrulestr(rules.rule_text(usable[0]), dtstart=wall) if usable else None
    following = times.after(as_time(moment), inc=True) if times else None
    if times is None or following is None:
        rest.replace([copied], [])
        return
    if following != as_time(moment):
        raise UsageError("That occurrence was added to the series by hand. Cut the series at a regular one.")
    if "COUNT" in rule:
        done = len(times.between(wall, following, inc=True)) - 1
        _put_rule(rest, copied, rule | {"COUNT": [rule["COUNT"][0] - done]})
    until = moment - (timedelta(seconds=1) if isinstance(moment, datetime) else timedelta(1))
    ending = {name: values for name, values in rule.items() if name != "COUNT"}
    _put_rule(master, line, ending | {"UNTIL": [rules.until_for(until, first)]})
