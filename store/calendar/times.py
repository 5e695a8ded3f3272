"""Reads and writes the times in iCalendar lines. A *moment* is a date, a time in a zone, or a floating time."""

import re
import warnings
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

from icalendar import Timezone, vDuration
from icalendar.timezone import TZP

from store.calendar.document import Component, Property, parse
from store.calendar.records import Unreadable
from store.calendar.zones import definition_of
from store.mail.calendar import check_zones

_MOMENT = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)(?:T(\d\d):?(\d\d):?(\d\d)?(Z)?|Z)?", re.IGNORECASE | re.ASCII)
_LABELLED = re.compile(r"\(?(?:UTC|GMT) ?(?:([+-])(\d\d?)[:.]?(\d\d)?)?\)?(.*)")
_NAMED_ZONES = TZP()  # Not icalendar's shared one, which keeps any zone that a file defines under that zone's name.


@lru_cache(maxsize=256)
def named_zone(name: str) -> tzinfo | None:
    """By its IANA or Windows name, with or without a vendor's prefix."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return _NAMED_ZONES.timezone(name)
        except (ValueError, OSError):
            return None


@lru_cache(maxsize=64)
def _defined_zone(definition: str) -> tzinfo | None:
    try:
        check_zones(definition.replace("\r\n ", "").replace("\r\n\t", ""))
        parsed = Timezone.from_ical(definition.encode())
        assert isinstance(parsed, Timezone)
        zone: tzinfo = parsed.to_tz(_NAMED_ZONES, lookup_tzid=False)
        zone.utcoffset(datetime(2000, 1, 1))
    except Exception:  # icalendar and dateutil report malformed input with many kinds of error.
        return None
    return zone


@lru_cache(maxsize=64)
def _labelled_zone(label: str) -> tzinfo | None:
    """Outlook may name a zone only as its menu does: "(UTC+01:00) Amsterdam, Berlin, Bern"."""
    if not (found := _LABELLED.fullmatch(label)) or int(found[2] or 0) > 14:
        return None
    offset = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0)) * (-1 if found[1] == "-" else 1)
    words, names = found[4].strip(), sorted(available_timezones())
    cities = [city.strip().replace(" ", "_") for city in re.split("[,/:]", words)]
    candidates = [named_zone(re.sub(r" Time \(US .*", " Standard Time", words))] if words else []
    candidates += (ZoneInfo(name) for city in cities for name in names if name.rpartition("/")[2] == city)
    seasons = datetime(date.today().year, 1, 15), datetime(date.today().year, 7, 15)
    fitting = (zone for zone in candidates if zone and offset in map(zone.utcoffset, seasons))
    return next(fitting, timezone(offset))


class Times:
    """The times of one calendar text, whose zones they depend on."""

    def __init__(self, root: Component) -> None:
        self._root = root
        self.unknown: set[str] = set()  # The zones that were asked for in vain. Their times float.
        # Google's exports are in UTC or in no zone, and say once which zone is meant.
        self._usual = named_zone(name) if (name := root.text_of("X-WR-TIMEZONE")) else None

    def definition(self, name: str) -> Component | None:
        zones = self._root.children("VTIMEZONE")
        return next((each for each in zones if each.text_of("TZID").strip('"') == name), None)

    def zone(self, name: str) -> tzinfo | None:
        found = named_zone(name)
        if found is None and (definition := self.definition(name)):
            found = _defined_zone(definition.text)
        if found is None and (found := _labelled_zone(name)) is None:
            self.unknown.add(name)
        return found

    def read(self, line: Property, value: str | None = None) -> date:
        """The line's moment, or that of one `value` of it."""
        moment = read_value(line.value if value is None else value, line.name)
        if not isinstance(moment, datetime):
            return moment
        if moment.tzinfo:
            return moment.astimezone(self._usual or UTC)
        return moment.replace(tzinfo=self.zone(name) if (name := line.param("TZID")) else self._usual)

    def written(self, name: str, moment: date, like: Property | None = None) -> Property:
        """A line in the zone of the line `like`. Otherwise it is in the moment's own, which gets a definition."""
        if not isinstance(moment, datetime):
            return Property.made(name, value_of(moment), {"VALUE": "DATE"})
        if like and isinstance(model := self.read(like), datetime):
            if like.value.upper().endswith("Z"):
                return Property.made(name, value_of(moment.astimezone(UTC)))
            zone = like.param("TZID")
            wall = in_zone_of(moment, model).replace(tzinfo=None)
            return Property.made(name, value_of(wall), {"TZID": zone} if zone else None)
        if not isinstance(moment.tzinfo, ZoneInfo) or moment.tzinfo.key in ("UTC", "Etc/UTC"):
            return Property.made(name, value_of(moment))
        if self.definition(zone := moment.tzinfo.key) is None:
            self.define(definition_of(moment.tzinfo, moment.year))
        return Property.made(name, value_of(moment.replace(tzinfo=None)), {"TZID": zone})

    def define(self, definition: str) -> None:
        """Adds a zone, unless the text has one of that name."""
        for zone in Component("", parse(definition)).children("VTIMEZONE"):
            if self.definition(zone.text_of("TZID").strip('"')) is None:
                items = self._root.items
                items.insert(next((n for n, item in enumerate(items) if isinstance(item, Component)), len(items)), zone)

    def definitions_for(self, texts: str) -> list[Component]:
        """Those that these lines name."""
        named = re.findall(r';TZID=(?:"([^"]*)"|([^;:]*))', texts.replace("\r\n ", ""), re.IGNORECASE)
        found = (self.definition(name) for name in dict.fromkeys(quoted or bare for quoted, bare in named))
        return [each for each in found if each]


def read_value(value: str, name: str) -> date:
    """A date, a floating time or a time in UTC. Not icalendar's parser, which takes none of the commoner slips."""
    try:
        if not (found := _MOMENT.fullmatch(value.strip())):
            raise ValueError(value)
        day = date(min(max(int(found[1]), 2), 9998), int(found[2]), int(found[3]))
        if found[4] is None:
            return day
        clock = time(int(found[4]), int(found[5]), min(int(found[6] or 0), 59))
        return datetime.combine(day, clock, UTC if found[7] else None)
    except ValueError:
        raise Unreadable(f"its {name} is {value[:40]!r}, which is not a date") from None


def read_length(value: str) -> timedelta:
    try:
        length: timedelta = vDuration.from_ical(value.upper())
    except (ValueError, OverflowError):
        raise Unreadable(f"{value[:40]!r} is not a length of time") from None
    return length


def value_of(moment: date) -> str:
    """As iCalendar writes it. A time in a zone becomes UTC."""
    if not isinstance(moment, datetime):
        return moment.isoformat().replace("-", "")
    wall = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return re.sub("[-:]", "", wall.isoformat(timespec="seconds")) + "Z" * bool(moment.tzinfo)


def as_time(moment: date) -> datetime:
    return moment if isinstance(moment, datetime) else datetime.combine(moment, time())


def day_of(moment: date) -> date:
    return moment.date() if isinstance(moment, datetime) else moment


def in_zone_of(moment: datetime, model: datetime) -> datetime:
    """The same instant. A floating time keeps its hour, and a floating `model` stands for the local zone."""
    if moment.tzinfo is None:
        return moment.replace(tzinfo=model.tzinfo)
    return moment.astimezone(model.tzinfo) if model.tzinfo else moment.astimezone().replace(tzinfo=None)


def alike(moment: date, model: date) -> date:
    """In the form of `model`, so that the two can be compared."""
    return in_zone_of(as_time(moment), model) if isinstance(model, datetime) else day_of(moment)


def after(start: date, length: timedelta) -> date:
    """Whole days keep the wall clock across a change of daylight saving, and the rest is exact (RFC 5545 §3.3.6)."""
    if not isinstance(start, datetime) or start.tzinfo is None:
        return (as_time(start) if length.seconds else start) + length
    days = start + timedelta(length.days)
    return (days.astimezone(UTC) + timedelta(seconds=length.seconds)).astimezone(start.tzinfo)


def real(moment: date) -> date:
    """A time that the clocks skip is that much later (RFC 5545 §3.3.5)."""
    is_zoned = isinstance(moment, datetime) and moment.tzinfo
    return as_time(moment).astimezone(UTC).astimezone(as_time(moment).tzinfo) if is_zoned else moment


def is_repeated(moment: date) -> bool:
    """Whether the clocks have gone back, and show this time for the second time. Only UTC can say so."""
    return isinstance(moment, datetime) and moment.utcoffset() != moment.replace(fold=0).utcoffset()


def stamp(now: float) -> str:
    return value_of(datetime.fromtimestamp(now, UTC))
