"""The fields of an event's part: the units in which changes are made, merged and undone.

Mostly a field is all the lines of one name. The start and the end are one field. Each guest, and each day that is left
out of a series, is a field of its own. Servers rewrite lines, so fields are compared by their *meaning*.
"""

from collections.abc import Hashable

from store.calendar import guests, rules
from store.calendar.document import Component, Property, parse
from store.calendar.event import WHEN, Event
from store.calendar.expansion import alarms_of
from store.calendar.occurrences import Occurrence
from store.calendar.records import MASTER, Lines, Unreadable
from store.calendar.times import value_of
from store.mail.text import clean_line

TIME, ALARMS, WHOLE = "WHEN", "BEGIN:VALARM", "*"
GUEST, LEFT_OUT = "ATTENDEE:", "EXDATE:"  # Each is followed by the address, or the occurrence's key.
BOOKKEEPING = ("DTSTAMP", "LAST-MODIFIED", "SEQUENCE", "X-SHEP-DTSTAMP")
_TEXTS = ("SUMMARY", "LOCATION", "DESCRIPTION")
_CORE = (TIME, *_TEXTS, "RRULE", "RDATE", "STATUS", WHOLE)
_NOUNS = {TIME: "time", "SUMMARY": "title", "DESCRIPTION": "notes", "RRULE": "repeat rule", ALARMS: "reminders"}
_LONGEST_WORDS = 120


def is_core(field: str) -> bool:
    """Whether every server keeps it, and it matters to the guests."""
    return field in _CORE or field.startswith((GUEST, LEFT_OUT))


def field_of(item: Property | Component) -> str:
    if isinstance(item, Component):
        return f"BEGIN:{item.name}"
    if item.name in guests.ATTENDEE:
        return GUEST + guests.address_of(item)
    return TIME if item.name in WHEN else "ORGANIZER" if item.name in guests.ORGANIZER else item.name


def fields_of(event: Event, part: Component | None) -> dict[str, Lines]:
    found: dict[str, Lines] = {}
    for item in part.items if part else ():
        found[field_of(item)] = (*found.get(field_of(item), ()), item.text)
    if part is event.master and "EXDATE" in found:
        del found["EXDATE"]
        for key, (line, value) in event.left_out().items():
            found[LEFT_OUT + key] = (Property.made("EXDATE", value, line.params).text,)
    return found


def put(event: Event, part: Component, field: str, lines: Lines) -> None:
    new = parse("\r\n".join(lines))
    if not field.startswith(LEFT_OUT):
        part.replace([item for item in part.items if field_of(item) == field], new)
        return
    while found := event.left_out().get(field.removeprefix(LEFT_OUT)):
        line, value = found
        rest = ",".join(each for each in line.value.split(",") if each != value)
        part.replace([line], [Property.made("EXDATE", rest, line.params)] if rest else [])
    part.replace([], new)


def meaning(event: Event, field: str, lines: Lines) -> Hashable:
    """Equal for two values that say the same. None for no value."""
    holder = Component("VEVENT", parse("\r\n".join(lines)))
    try:
        return _meaning(event, field, holder) if lines else "CONFIRMED" if field == "STATUS" else None
    except (Unreadable, ValueError):
        return lines


def _meaning(event: Event, field: str, holder: Component) -> Hashable:
    properties = [item for item in holder.items if isinstance(item, Property)]
    if field == WHOLE:
        return frozenset(core_of(event, holder.children("VEVENT")[0]).items())
    if field == TIME:
        start, end = event.when(holder)
        # A series in another zone with the same offset today may differ in summer.
        later = start.replace(month=(start.month + 5) % 12 + 1, day=1)
        return value_of(start), value_of(end), value_of(later) if event.repeats else None
    if field == ALARMS:
        return frozenset(alarms_of(holder)), len(holder.items)
    if field in _TEXTS:
        return " ".join(" ".join(line.as_text for line in properties).split()) or None
    if field == "STATUS":
        return properties[0].value.upper()
    if field == "RRULE":
        return frozenset(_rule_meaning(line.value) for line in properties if line.value) or None
    if field == "RDATE":
        values = ((line, value.partition("/")[0]) for line in properties for value in line.value.split(","))
        return frozenset(value_of(event.times.read(*pair)) for pair in values)
    if field == "ORGANIZER" or field.startswith(GUEST):
        line = properties[0]
        agent, role = line.param("SCHEDULE-AGENT", "SERVER").upper(), line.param("ROLE", "REQ-PARTICIPANT").upper()
        return line.name, guests.address_of(line), guests.guest_of(line).answer, role, agent
    if field.startswith(LEFT_OUT):
        return True
    return frozenset(item.as_text if isinstance(item, Property) else item.text for item in holder.items)


def _rule_meaning(text: str) -> Hashable:
    try:
        rule = rules.read_rule(text)
    except ValueError:
        return frozenset(text.split(";"))
    parts = ((name, frozenset(str(each).lstrip("+") for each in values)) for name, values in rule.items())
    return frozenset(parts) - {("INTERVAL", frozenset("1")), ("WKST", frozenset(["MO"]))}


def core_of(event: Event, part: Component | None) -> dict[str, Hashable]:
    """The meaning of its core fields. Of the guests it has who they are, and not what they have answered."""
    fields = fields_of(event, part).items()
    found = {name: name.startswith(GUEST) or meaning(event, name, lines) for name, lines in fields if is_core(name)}
    return {name: value for name, value in found.items() if value != meaning(event, name, ())}


def noun(event: Event, part: str, field: str) -> str:
    """Such as "the title", or "the time of Tue 5 Jan 2027"."""
    if field.startswith(LEFT_OUT):
        part, field = field.removeprefix(LEFT_OUT), WHOLE
    if field.startswith(GUEST):
        name = f"the guest {field.removeprefix(GUEST)}"
    else:
        name = "the occurrence" if field == WHOLE else f"the {_NOUNS.get(field, field.lower())}"
    moment = event.moment_of(part) if part != MASTER else None
    return f"{name} of {Occurrence(part, part, moment, moment).words.partition(',')[0]}" if moment else name


def in_words(event: Event, field: str, lines: Lines) -> str:
    if field.startswith(LEFT_OUT):
        return "deleted" if lines else "not deleted"
    if not lines:
        return "none"
    holder = Component("VEVENT", parse("\r\n".join(lines)))
    if field == WHOLE:
        part = holder.children("VEVENT")[0]
        return f"“{clean_line(part.text_of('SUMMARY'))}”, {Occurrence('', '', *event.when(part)).words}"
    if field == TIME:
        return Occurrence("", "", *event.when(holder)).words
    if field.startswith(GUEST):
        return guests.guests_of(holder)[0].answer
    if field == ALARMS:
        return ", ".join(f"{-alarm.seconds // 60} minutes before" for alarm in alarms_of(holder)) or "none"
    text = clean_line(" ".join(item.as_text for item in holder.items if isinstance(item, Property)))
    return f"“{text[:_LONGEST_WORDS]}{'…' * (len(text) > _LONGEST_WORDS)}”"
