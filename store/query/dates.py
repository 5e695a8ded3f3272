"""Dates and times as people type them, in the local time zone.

General date parsers fill gaps by guessing (01/02/2024, a bare "9"). A wrong guess here hides mail or sends it at the
wrong hour, so only forms with one reading are accepted.
"""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from store.errors import UsageError

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NEAR_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_NAMED_HOURS = {"morning": 8, "noon": 12, "afternoon": 14, "evening": 18, "night": 20}
_MORNING = time(_NAMED_HOURS["morning"])
_UNITS = {
    "seconds": ("s", "sec", "second"),
    "minutes": ("min", "minute"),
    "hours": ("h", "hr", "hour"),
    "days": ("d", "day"),
    "weeks": ("w", "wk", "week"),
    "months": ("mo", "month"),
    "years": ("y", "yr", "year"),
}
_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600}
_AMOUNT = r"(\d{1,9}(?:\.\d+)? ?|^an? )([a-z]+) ?(?:and )?"
_CLOCK = r"(\d{1,2})(?:[:.](\d\d))?(?::(\d\d))? ?([ap])\.?m\.?|(\d{1,2}):(\d\d)(?::(\d\d))?|" + "|".join(_NAMED_HOURS)
_LONGEST = 80


class UnclearDate(UsageError):
    """The text is meant as a date, but has two readings or none."""


def parse_day(text: str, now: float | None = None) -> float:
    """The first moment of a day, month or year, or an exact time. With no year, the latest one is meant."""
    current, phrase = _local(now), _tidy(text)
    try:
        moment = _timestamp(phrase) or _shifted(phrase.removesuffix(" ago"), current, -1)
        if moment is None:
            rest, clock = _split_clock(phrase)
            day = _day(rest, current.date(), -1) if rest or clock is None else current.date()
            if day is None:
                raise UsageError(f"{text!r} is not a date; try 2024-03-05, 5 March 2024, yesterday or monday")
            moment = datetime.combine(day, clock or time())
        return moment.timestamp()
    except (ValueError, OverflowError):
        raise UnclearDate(f"there is no such date as {text!r}") from None


def parse_period(text: str, now: float | None = None) -> tuple[float, float]:
    """The first moment of a year, month, week, day or minute, and the first one after it. An age is one moment."""
    phrase = _tidy(text)
    if phrase == "now":
        return (_local(now).timestamp(),) * 2
    start = parse_day(text, now)
    if _shifted(phrase.removesuffix(" ago"), _local(now), -1):
        return start, start
    if _timestamp(phrase) or _split_clock(phrase)[1] is not None:
        return start, start + (1 if re.search(r"^@|^\d+$|:\d\d:\d\d", phrase) else 60)
    first, words = datetime.fromtimestamp(start).date(), re.split(r"[-/. ]+", phrase.rstrip("."))
    but_year = [word for word in words if not re.fullmatch(r"\d{4}", word)]
    is_month = len(but_year) == 1 and (len(words) == 2 or _named(words[0], _MONTHS) is not None)
    try:
        if not but_year or words[-1] == "year":
            following = _month_start(first, 12)
        elif is_month or words[-1] == "month":
            following = _month_start(first, 1)
        else:
            following = first + timedelta(7 if words[-1] == "week" else 1)
        return start, datetime.combine(following, time()).timestamp()
    except (ValueError, OverflowError):
        raise UnclearDate(f"{text!r} is too far ahead") from None


def parse_age(text: str, now: float | None = None) -> float:
    """The moment that long ago: `7d`, `2 weeks`, `6m` (months)."""
    try:
        moment = _shifted(_tidy(text).removesuffix(" ago"), _local(now), -1)
        if moment is None:
            raise UsageError(f"{text!r} is not an age; try 12h, 7d, 2w, 6m (months) or 1y")
        return moment.timestamp()
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is too long ago") from None


def parse_when(text: str, now: float | None = None) -> float:
    """A time to come: `tomorrow 9am`, `fri`, `in 2 hours`, `30m` (minutes). A day with no time means 08:00."""
    current, phrase = _local(now), _tidy(text)
    try:
        moment = _timestamp(phrase) or _shifted(phrase.removeprefix("in "), current, 1) or _coming(phrase, current)
        if moment is None:
            raise UsageError(f"{text!r} is not a time; try 'tomorrow 9am', 'fri', 'in 2 hours' or '3 March 14:00'")
        when = moment.timestamp()
    except (ValueError, OverflowError):
        raise UsageError(f"there is no such time as {text!r}") from None
    if when <= current.timestamp():
        raise UsageError(f"{text!r} means {moment:%Y-%m-%d %H:%M}, which is in the past")
    return when


def parse_moment(text: str, now: float | None = None, on: date | None = None) -> date:
    """When an event starts or ends, past or to come: a day, or a day with a time, which is then a datetime.

    A time alone is on the day `on`, if that is given. What else is left open is the next such day.
    """
    current, phrase = _local(now), _tidy(text)
    try:
        if phrase == "now":
            return current.replace(second=0, microsecond=0)
        if exact := _timestamp(phrase):
            return exact
        rest, clock = _split_clock(phrase.replace("midnight", "00:00"))
        dotted = re.fullmatch(r"(?:[a-z]+ )*([01]?\d|2[0-3])\.([0-5]\d)", rest)
        if dotted and clock is None:
            raise UnclearDate(
                f"{dotted[1]}.{dotted[2]} could be a time or a date; write {dotted[1]}:{dotted[2]}, or name the month"
            )
        if rest.startswith("in ") and (later := _shifted(rest.removeprefix("in "), current, 1)):
            if re.search(r"\d ?(?:h|m(?!o)|s)|hour|minute", rest):
                return later.replace(second=0, microsecond=0)
            return later.date() if clock is None else datetime.combine(later.date(), clock)
        if on and not rest and clock is not None:
            return datetime.combine(on, clock)
        if not re.fullmatch(r"\d{4}", rest):  # That could be a year or a time.
            day = _day(rest.removeprefix("on "), current.date(), 1) if clock is None else None
            if moment := day or _coming(phrase.replace("midnight", "00:00"), current):
                return moment
    except (ValueError, OverflowError):
        raise UnclearDate(f"there is no such time as {text!r}") from None
    raise UsageError(f"{text!r} is not a day or a time; try 'tomorrow 9am', 'fri 14:00', '3 March' or 2027-03-03")


def parse_nearest_day(text: str, now: float | None = None) -> date:
    """A day to look at. With no year it is the nearest one, and a weekday is the coming one."""
    today, phrase = _local(now).date(), _tidy(text)
    try:
        directions = (1,) if _named(phrase, _WEEKDAYS) is not None or phrase.startswith("this ") else (1, -1)
        found: list[date] = []
        for direction in directions:
            with suppress(UnclearDate):  # "Mon 4 Jan" is a Monday in only one of the two years.
                found += filter(None, [_day(phrase, today, direction)])
        moment = min(found, key=lambda day: abs(day - today)) if found else parse_moment(text, now)
    except (ValueError, OverflowError):
        raise UnclearDate(f"there is no such date as {text!r}") from None
    return moment.date() if isinstance(moment, datetime) else moment


def parse_length(text: str) -> timedelta | None:
    """Such as `90m`, `1h30m` and `2 days`. None if it is not one."""
    phrase = re.sub(r"(\dh) ?(\d\d)$", r"\1\2m", _tidy(text).removeprefix("for ").removeprefix("+"))
    start = datetime(2001, 1, 8)  # No zone changed its clocks that week.
    try:
        end = _shifted(phrase, start, 1)
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is too long") from None
    return None if end is None else end - start


def is_month(word: str) -> bool:
    return _named(word.strip().lower(), _MONTHS) is not None


def _local(now: float | None) -> datetime:
    return datetime.now() if now is None else datetime.fromtimestamp(now)


def _tidy(text: str) -> str:
    if len(text) > _LONGEST:
        raise UsageError(f"a date or time has at most {_LONGEST} characters")
    return " ".join(text.lower().replace(",", " ").split())


def _timestamp(phrase: str) -> datetime | None:
    if re.fullmatch(r"@[0-9]{1,10}|1[0-9]{9}", phrase):  # Seconds since 1970.
        return datetime.fromtimestamp(int(phrase.removeprefix("@")))
    if re.fullmatch(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(z|[+-]\d\d(:?\d\d)?)?", phrase):
        return datetime.fromisoformat(f"{phrase[:10]}T{phrase[11:].replace(' ', '').upper()}")
    return None


def _shifted(phrase: str, moment: datetime, direction: int) -> datetime | None:
    """`moment` moved by a length of time. Days and longer keep the wall clock across a daylight-saving change."""
    if not re.fullmatch(f"(?:{_AMOUNT})+", phrase):
        return None
    # Searches count "m" in months, as other mail programs do; nobody postpones a message by 30 months.
    units = {"m": "months" if direction < 0 else "minutes"}
    units |= {word: unit for unit, words in _UNITS.items() for word in words}
    for number, word in re.findall(_AMOUNT, phrase):
        unit = units.get(word) or (units.get(word.removesuffix("s")) if word != "ms" else None)
        amount = direction * (1.0 if number.startswith("a") else float(number))
        if unit in _SECONDS:
            moment = datetime.fromtimestamp(moment.timestamp() + amount * _SECONDS[unit])
        elif unit in ("days", "weeks"):
            moment += timedelta(**{unit: amount})
        elif unit and amount.is_integer():
            first = _month_start(moment.date(), int(amount) * (12 if unit == "years" else 1))
            length = (_month_start(first, 1) - first).days
            moment = datetime.combine(first.replace(day=min(moment.day, length)), moment.time())
        else:
            return None
    return moment


def _month_start(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, 1)


def _split_clock(phrase: str) -> tuple[str, time | None]:
    """Takes the time of day out of a phrase."""
    found = re.search(rf"(?:^| )(?:at )?(?:{_CLOCK})(?= |$)", phrase)
    if found is None:
        return phrase, None
    rest = (phrase[: found.start()] + phrase[found.end() :]).strip().removeprefix("on ")
    if found[4]:
        if not 1 <= int(found[1]) <= 12:
            raise ValueError(phrase)
        return rest, time(int(found[1]) % 12 + 12 * (found[4] == "p"), int(found[2] or 0), int(found[3] or 0))
    if found[5]:
        return rest, time(int(found[5]), int(found[6]), int(found[7] or 0))
    return "today" if rest == "this" else rest, time(_NAMED_HOURS[found[0].split()[-1]])


def _coming(phrase: str, current: datetime) -> datetime | None:
    rest, clock = _split_clock(phrase)
    today = current.date()
    if rest == "tonight":
        clock = clock or time(_NAMED_HOURS["night"])
        if clock.hour < 5:
            return datetime.combine(today + timedelta(1), clock)
        return datetime.combine(today, clock.replace(hour=clock.hour % 12 + 12))
    if not rest and clock is not None:
        return datetime.combine(today + timedelta(clock <= current.time()), clock)
    rest = "saturday" if rest in ("weekend", "this weekend") else rest
    day = _day(rest, today, 1)
    if day is None:
        hour = re.fullmatch(r"(?:(.+?) )?(?:at )?([1-9]|1[0-2])", rest)
        if hour and (hour[1] in (None, "at", "tonight") or _day(hour[1], today, 1)):
            raise UnclearDate(f"{hour[2]!r} could be morning or evening; write {hour[2]}am or {hour[2]}pm")
        return None
    if day == today and _named(rest, _WEEKDAYS) is not None and (clock is None or clock <= current.time()):
        day += timedelta(7)
    return datetime.combine(day, clock or _MORNING)


def _named(word: str, names: tuple[str, ...]) -> int | None:
    word = word.removesuffix(".")
    return next((index for index, name in enumerate(names) if len(word) >= 3 and name.startswith(word)), None)


def _day(phrase: str, today: date, direction: int) -> date | None:
    """The first day that a phrase covers. What it leaves open is the nearest in `direction`, today included."""
    if phrase in _NEAR_DAYS:
        return today + timedelta(_NEAR_DAYS[phrase])
    first, _, rest = phrase.partition(" ")
    if first in ("last", "this", "next"):
        return _relative_day(first, rest, today, direction)
    weekday = _named(first, _WEEKDAYS)
    if weekday is None:
        return _calendar_day(phrase, today, direction)
    if not rest:
        return today + timedelta(direction * (direction * (weekday - today.weekday()) % 7))
    day = _calendar_day(rest, today, direction)
    if day is not None and day.weekday() != weekday:
        raise UnclearDate(f"{day} is a {_WEEKDAYS[day.weekday()].title()}, not a {_WEEKDAYS[weekday].title()}")
    return day


def _relative_day(which: str, noun: str, today: date, direction: int) -> date | None:
    step = {"last": -1, "this": 0, "next": 1}[which]
    monday = today + timedelta(7 * step - today.weekday())
    starts = {"week": monday, "month": _month_start(today, step), "year": date(today.year + step, 1, 1)}
    weekday = _named(noun, _WEEKDAYS)
    if weekday is None:
        return starts.get(noun)
    if not step:
        return _day(noun, today, direction)
    nearest = today + timedelta(step * (step * (weekday - today.weekday()) % 7 or 7))
    in_that_week = monday + timedelta(weekday)
    if nearest != in_that_week:
        raise UnclearDate(f"'{which} {noun}' could be {nearest} or {in_that_week}; write the date")
    return nearest


def _calendar_day(phrase: str, today: date, direction: int) -> date | None:
    if re.fullmatch(r"\d{8}", phrase):
        return date.fromisoformat(phrase)
    words = re.split(r"[-/. ]+", re.sub(r"(?<=\d)(?:st|nd|rd|th)\b| of\b", "", phrase).rstrip("."))
    months = [index + 1 for word in words if (index := _named(word, _MONTHS)) is not None]
    years = [int(word) for word in words if word.isdecimal() and len(word) == 4]
    numbers = [int(word) for word in words if word.isdecimal() and len(word) <= 2]
    if len(months) + len(years) + len(numbers) != len(words) or len(months) > 1 or len(years) > 1:
        return None
    if " " in phrase and (not months or (len(words[0]) == 4 and words[0].isdecimal() and not numbers)):
        return None  # In a query, "2024 march" and "2024-03 5" are a date and then a word.
    if len(months) + len(numbers) > 2:
        if years or len(words) > 3:
            return None
        raise UsageError(f"{phrase!r} does not show which number is the year; write all four digits")
    if months:
        month, day = months[0], numbers[0] if numbers else 1
    elif years and (len(numbers) < 2 or len(words[0]) == 4):
        month, day = [*numbers, 1, 1][:2]
    elif len(numbers) == 2:
        month, day = _month_and_day(phrase, *numbers)
    else:
        return None
    if years:
        return date(years[0], month, day)
    reference = (today.month, today.day if numbers else 1)
    passed = (month, day) < reference if direction > 0 else (month, day) > reference
    return date(today.year + direction * passed, month, day)


def _month_and_day(phrase: str, first: int, second: int) -> tuple[int, int]:
    if first != second and 1 <= first <= 12 and 1 <= second <= 12:
        readings = f"{first} {_MONTHS[second - 1].title()} or {second} {_MONTHS[first - 1].title()}"
        raise UnclearDate(f"{phrase!r} could be {readings}; name the month, or write year-month-day")
    return min(first, second), max(first, second)
