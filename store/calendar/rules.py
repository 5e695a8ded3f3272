"""Makes an event's rules for repeating (RFC 5545 §3.3.10) safe to expand: right at their end, and bounded in work.

dateutil steps through every period from the first, until it finds a match or reaches the year 9999.
"""

import calendar
import math
import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from dateutil.rrule import rrulestr
from icalendar import vRecur

from store.calendar.days import DAY
from store.calendar.times import as_time, day_of, in_zone_of

Rule = dict[str, Any]

MOST_A_DAY = 24
MOST_RULES = 10
_FEW = 1000  # A plain rule that ends after this many can be as frequent as it likes.
_MOST_STEPS = 200_000
_CYCLE = 146_097 * DAY  # After 400 years the calendar repeats, weekdays included.
_SECONDS = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600, "DAILY": DAY, "WEEKLY": 7 * DAY}
_CLOCK_PARTS = {"BYHOUR": 3600, "BYMINUTE": 60, "BYSECOND": 1}
_DAY_PARTS = ("BYDAY", "BYMONTHDAY", "BYYEARDAY", "BYWEEKNO", "BYMONTH")
_ENDLESS = re.compile(r"COUNT=[1-9]\d{8,};?")  # icalendar refuses a number above 32 bits.
_KNOWN = {"FREQ", "INTERVAL", "COUNT", "UNTIL", "WKST", "BYSETPOS", *_DAY_PARTS, *_CLOCK_PARTS}


def read_rule(text: str) -> Rule:
    """Raises ValueError if it is malformed, or counts in another calendar."""
    parsed = vRecur.from_ical(_ENDLESS.sub("", text.upper().replace(" ", "")).strip(";"))
    rule = {name: values for name, values in parsed.items() if not name.startswith("X-")}
    if rule.get("RSCALE") == ["GREGORIAN"]:
        del rule["RSCALE"]
    if "FREQ" not in rule or rule.keys() - _KNOWN:
        raise ValueError(text)
    # Some programs write COUNT=-1 or 0 for no limit.
    return {name: values for name, values in rule.items() if name not in ("COUNT", "INTERVAL") or values[0] > 0}


def rule_text(rule: Rule) -> str:
    return str(vRecur(rule).to_ical().decode())


def until_for(last: date, start: date) -> date:
    """An UNTIL in the form that goes with this start. A date stands for all of that day."""
    if not isinstance(start, datetime):
        return last.date() if isinstance(last, datetime) else last
    moment = last if isinstance(last, datetime) else datetime.combine(last, time(23, 59, 59))
    if start.tzinfo is None:
        return moment.replace(tzinfo=None)
    return in_zone_of(moment.replace(year=min(moment.year, 9998)), start).astimezone(UTC)


def last_day(rule: Rule, start: date) -> date:
    """After which it certainly gives nothing. Raises OverflowError or ValueError if there may be no such day."""
    if "UNTIL" in rule:
        return day_of(rule["UNTIL"][0])
    is_regular = _is_plain(rule) or (
        rule["FREQ"] == ["WEEKLY"] and [n for n in rule if n.startswith("BY")] == ["BYDAY"]
    )
    if "COUNT" not in rule or not is_regular:
        raise ValueError(rule)
    return day_of(start) + timedelta(seconds=_step(rule) * (rule["COUNT"][0] + 1))


def _step(rule: Rule) -> int:
    """Seconds after which the rule is back in step with its start."""
    interval: int = rule.get("INTERVAL", [1])[0]
    return _SECONDS.get(rule["FREQ"][0], _CYCLE) * interval


def _times_a_day(rule: Rule) -> int:
    """At most."""
    unit = _SECONDS.get(rule["FREQ"][0], DAY)
    finer = (len(set(rule.get(name, [0]))) for name, size in _CLOCK_PARTS.items() if size < unit)
    return math.ceil(DAY / _step(rule)) * math.prod(finer)


def _is_plain(rule: Rule) -> bool:
    return not any(name.startswith("BY") for name in rule)


def _is_too_frequent(rule: Rule) -> bool:
    if _is_plain(rule) and rule.get("COUNT", [math.inf])[0] <= _FEW:
        return False
    unit = _SECONDS.get(rule["FREQ"][0], DAY)
    return (
        _times_a_day(rule) > MOST_A_DAY or (unit < 3600 and not _is_plain(rule)) or (unit < DAY and "BYSETPOS" in rule)
    )


def _once_a_day(rule: Rule) -> Rule:
    thinned = {name: values for name, values in rule.items() if name not in ("COUNT", "BYSETPOS", *_CLOCK_PARTS)}
    if _SECONDS.get(rule["FREQ"][0], DAY) < DAY:
        thinned |= {"FREQ": ["DAILY"], "INTERVAL": [max(_step(rule) // DAY, 1)]}
    if "COUNT" in rule and (days := (rule["COUNT"][0] - 1) // _times_a_day(rule)) < _MOST_STEPS:
        thinned["COUNT"] = [days + 1]
    return thinned


def _ever_matches(rule: Rule, start: date) -> bool:
    """Tries it from a like year near 9999, where a search for the 30th of February soon ends."""
    if _is_plain(rule):
        return True

    def kind(year: int) -> tuple[int, bool]:
        return date(year, 1, 1).weekday(), calendar.isleap(year)

    year = next(year for year in range(9965, 9000, -1) if kind(year) == kind(start.year))
    endless = {name: values for name, values in rule.items() if name not in ("COUNT", "UNTIL")}
    trial = rrulestr(rule_text(endless), dtstart=as_time(start).replace(year=year, tzinfo=None))
    return next(iter(trial), None) is not None


def bounded(rules: list[Rule], start: date, first: date, last: date) -> tuple[list[Rule], date, bool]:
    """Rules and a start that give the same occurrences from the day `first` to `last`, with little work.

    The third result says that they were too frequent, and now give one occurrence a day. Raises ValueError.
    """
    thinned = len(rules) > MOST_RULES or any(map(_is_too_frequent, rules))
    rules = [_once_a_day(rule) if thinned else dict(rule) for rule in rules[:MOST_RULES]]
    rules = [rule for rule in rules if _ever_matches(rule, start)]
    for rule in rules:
        if rule.get("COUNT", [0])[0] > _MOST_STEPS // MOST_RULES:
            del rule["COUNT"]  # At 24 a day that is years, and at one a day it is a lifetime.
        if "UNTIL" in rule:
            rule["UNTIL"] = [until_for(rule["UNTIL"][0], start)]
    if rules and not any("COUNT" in rule for rule in rules):
        period = math.lcm(DAY, *map(_step, rules)) // DAY
        periods = (first.toordinal() - start.toordinal()) // period - 1
        start += timedelta(periods * period) if periods > 0 else timedelta()
    days = last.toordinal() - start.toordinal()
    steps = sum(min(days * _times_a_day(rule), rule.get("COUNT", [math.inf])[0]) for rule in rules)
    if steps > _MOST_STEPS and not thinned and any(_times_a_day(rule) > 1 for rule in rules):
        return bounded([_once_a_day(rule) for rule in rules], start, first, last)[0], start, True
    return rules, start, thinned
