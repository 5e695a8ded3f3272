"""Writes a time zone's definition as calendar programs do: as yearly rules, wherever it has such.

icalendar's own lists the changes in RDATE, which not every program reads, and has the clocks go forward an hour late.
"""

import calendar
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from store.calendar.days import WEEKDAYS

_YEARS_AHEAD = 30  # So long that a date has fallen on every weekday, and only the true rule still fits.
_STEP = 7 * 86_400


class _Change(NamedTuple):
    at: datetime  # On the clock, just before it changes.
    kind: str
    lines: tuple[str, ...]

    def rules(self) -> list[str]:
        """The yearly ones that give its day, the usual forms first."""
        day, weekday, month = self.at.day, WEEKDAYS[self.at.weekday()], f"FREQ=YEARLY;BYMONTH={self.at.month}"
        is_last = day + 7 > calendar.monthrange(self.at.year, self.at.month)[1]
        weeks = (",".join(map(str, range(first, first + 7))) for first in range(max(day - 6, 1), min(day, 25) + 1))
        places = [f"BYDAY={place}{weekday}" for place in [-1] * is_last + [(day + 6) // 7]]
        return [f"{month};{each}" for each in (*places, *(f"BYDAY={weekday};BYMONTHDAY={week}" for week in weeks))]


@lru_cache(maxsize=16)
def definition_of(zone: ZoneInfo, year: int) -> str:
    """For times from that year on."""
    first = min(max(year - 1, 2), date.today().year)
    last = date.today().year + _YEARS_AHEAD
    changes, parts = list(_changes(zone, first, last)), []
    if not changes or changes[0].at.year > first:
        start = datetime(first, 1, 1, tzinfo=zone)
        parts.append((_change(start, start), ""))
    alike: dict[object, list[_Change]] = {}
    for change in changes:
        alike.setdefault((change.lines, change.at.time()), []).append(change)
    for same in alike.values():
        while same:
            run, rules = [same.pop(0)], list[str]()
            while same and same[0].at.year == run[-1].at.year + 1:
                if not (fitting := [each for each in rules or run[0].rules() if each in same[0].rules()]):
                    break
                run, rules = [*run, same.pop(0)], fitting
            ending = "" if run[-1].at.year == last else f";COUNT={len(run)}"
            parts.append((run[0], f"RRULE:{rules[0]}{ending}" if rules else ""))
    lines = ["BEGIN:VTIMEZONE", f"TZID:{zone.key}"]
    for (at, kind, said), rule in sorted(parts):
        lines += f"BEGIN:{kind}", f"DTSTART:{at.year:04}{at:%m%dT%H%M%S}", *filter(None, [rule]), *said, f"END:{kind}"
    return "\r\n".join([*lines, "END:VTIMEZONE"])


def _changes(zone: ZoneInfo, first: int, last: int) -> Iterator[_Change]:
    def at(seconds: int) -> datetime:
        return datetime.fromtimestamp(seconds, zone)

    begin, end = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (max(first, 1800), last + 1))
    for early in range(begin, end, _STEP):
        late, offset = min(early + _STEP, end), at(early).utcoffset()
        if at(late).utcoffset() != offset:
            while late - early > 1:
                middle = (early + late) // 2
                early, late = (middle, late) if at(middle).utcoffset() == offset else (early, middle)
            yield _change(at(early), at(late))


def _change(before: datetime, after: datetime) -> _Change:
    old, new = before.utcoffset() or timedelta(), after.utcoffset() or timedelta()
    is_summer = new > old and bool(before.dst() or after.dst())  # Ireland counts its winter as the exception.
    lines = f"TZOFFSETFROM:{before:%z}", f"TZOFFSETTO:{after:%z}", f"TZNAME:{after.tzname()}"
    return _Change(after.replace(tzinfo=None, fold=0) + (old - new), "DAYLIGHT" if is_summer else "STANDARD", lines)
