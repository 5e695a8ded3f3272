"""An event's start, end and reminders, from what a person types."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import tzlocal

from store.calendar import days
from store.calendar.times import after, alike, as_time, day_of, named_zone
from store.errors import UsageError
from store.query.dates import is_month, parse_length, parse_moment

USUAL_LENGTH = timedelta(hours=1)
NONE = ("", "none", "never", "no", "off")
_CLOCK = r"\d{1,2}(?:[:.]\d\d)? ?[ap]m|\d{1,2}:\d\d|noon|midnight"
_RANGE = re.compile(rf"(.*?(?:^| )(?:from )?)({_CLOCK}|\d{{1,2}}) ?(?:-|–|to|until) ?({_CLOCK})( .*)?", re.IGNORECASE)
_DAYS = re.compile(r"(?:from )?(.+?)(?: ?– ?| (?:-|to|until) )(.+)", re.IGNORECASE)
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_WEEKDAYS = re.compile(f"({_WEEKDAY})-({_WEEKDAY})", re.IGNORECASE)
_LASTING = re.compile("(.+) for (.+)", re.IGNORECASE)
_DAYS_OF_A_MONTH = re.compile(
    r"([a-z]{3,} )?(\d\d?)(?: ?[-–] ?| to )(\d\d?)((?(1)| [a-z]{3,})(?:,? \d{4})?)", re.IGNORECASE
)
_ZONED = re.compile(r"(.+) (UTC|[A-Za-z]+/[\w/+-]+)", re.IGNORECASE)
_ALL_DAY = re.compile(r",? ?\ball[ -]day\b", re.IGNORECASE)
_FIRST_WORD = re.compile(rf"\s*(?:from |on |(?:at )?(?:{_CLOCK}) (?:on )?)?([a-z]{{3,9}})\b", re.IGNORECASE)
_OVERNIGHT = timedelta(hours=12)


def local_zone() -> tzinfo:
    """With its name, so that a series follows its daylight saving."""
    try:
        tzlocal.reload_localzone()
        return tzlocal.get_localzone()
    except (LookupError, ValueError):  # TZ may be a rule such as "EST5EDT,M3.2.0,M11.1.0", which has no name.
        return datetime.now().astimezone().tzinfo or UTC


def read_when(start: str | None, end: str | None, was: tuple[date, date] | None = None) -> tuple[date, date]:
    """`was` are the times until now. A new start keeps the length, and the day or the time if it lacks one."""
    is_all_day = bool(start and _ALL_DAY.search(start))
    if start and is_all_day:
        start = _ALL_DAY.sub("", start).strip() or (_here(was[0]).isoformat() if was else "")
    if start is not None and (both := _split_range(" ".join(start.split()))):
        if end:
            raise UsageError(f"{start!r} has an end already, so it cannot end at {end!r} too.")
        start, end = both
    if (start is None and was is None) or (start is not None and not start.strip()):
        raise UsageError("An event needs a start, such as 'tomorrow 9am' or '3 March'.")
    begins = _moment(start, was and _here(was[0])) if start is not None else was[0] if was else date.min
    if is_all_day and isinstance(begins, datetime):
        raise UsageError("An event that lasts all day has no time of day.")
    if was and isinstance(was[0], datetime) and not (isinstance(begins, datetime) or is_all_day or _is_in_days(end)):
        begins = datetime.combine(begins, was[0].astimezone().time(), local_zone())
    if end and end.strip():
        return begins, _end(end, begins, begins.tzinfo if start and isinstance(begins, datetime) else None)
    if was and end is None and isinstance(was[0], datetime) == isinstance(begins, datetime):
        return begins, after(begins, was[1] - was[0])
    return begins, after(begins, USUAL_LENGTH if isinstance(begins, datetime) else timedelta(1))


def in_week(start: str, week: list[date]) -> str:
    """For a person who is looking at a later week, a weekday with no date is the one in that week."""
    if week[0] <= date.today() or not (found := _FIRST_WORD.match(start)):
        return start
    for day in (day for day in week if f"{day:%A}".lower().startswith(found[1].lower())):
        dated = f"{start[: found.start(1)]}{days.day_words(day)}{start[found.end(1) :]}"
        with suppress(UsageError):  # As when it has a date already.
            read_when(dated, None)
            return dated
    return start


def _is_in_days(end: str | None) -> bool:
    """Whether it ends an event of whole days."""
    if not end:
        return False
    length = parse_length(end)
    return not (re.search(_CLOCK, end, re.IGNORECASE) if length is None else length.seconds)


def _split_range(text: str) -> tuple[str, str] | None:
    if (found := _RANGE.fullmatch(text)) and not found[1].endswith("-"):
        return _ends_of(found)
    if (found := _DAYS_OF_A_MONTH.fullmatch(text)) and is_month(found[1] or found[4].split()[0].rstrip(",")):
        return f"{found[1] or ''}{found[2]}{found[4]}", f"{found[1] or ''}{found[3]}{found[4]}"
    if (found := _LASTING.fullmatch(text)) and parse_length(found[2]) is not None:
        return found[1], found[2]
    if found := _DAYS.fullmatch(text) or _WEEKDAYS.fullmatch(text):
        if (year := re.search(r" \d{4}$", found[2])) and not re.search(r"\d{4}", found[1]):
            raise UsageError(f"{text!r} has the year{year[0]} only at its end; write it for both days")
        return found[1], found[2]
    return None


def _ends_of(found: re.Match[str]) -> tuple[str, str]:
    """In "9-10am" and "11-1pm" the start takes its half of the day from the end."""
    before, first, last, rest = (
        found[1].lower().removesuffix("from "),
        found[2].lower(),
        found[3].lower(),
        found[4] or "",
    )
    if first[-1].isdigit() and last.endswith("m") and 1 <= (hour := int(re.split("[:.]", first)[0])) <= 12:
        is_earlier_half = hour % 12 > int(re.split(r"\D", last)[0]) % 12
        first += {"am": "pm", "pm": "am"}[last[-2:]] if is_earlier_half else last[-2:]
    elif first.isdigit():
        first += ":00"
    return f"{before}{first}{rest}", last


def _here(moment: date) -> date:
    return moment.astimezone().date() if isinstance(moment, datetime) and moment.tzinfo else day_of(moment)


def _zone_in_any_case(typed: str) -> tzinfo | None:
    return next((ZoneInfo(name) for name in available_timezones() if name.lower() == typed.lower()), None)


def _moment(text: str, on: date | None, zone: tzinfo | None = None, now: float | None = None) -> date:
    if found := _ZONED.fullmatch(text.strip()):
        text, zone = found[1], named_zone(found[2]) or _zone_in_any_case(found[2])
        if zone is None:
            raise UsageError(f"{found[2]!r} is not a time zone; write one such as America/New_York")
    moment = parse_moment(text, now, on)
    if not days.EARLIEST <= day_of(moment) < days.LATEST:
        raise UsageError(f"{text!r} is too far away")
    if not isinstance(moment, datetime):
        return moment
    if moment.tzinfo:
        return moment.astimezone(zone or local_zone())
    moment = moment.replace(tzinfo=zone or local_zone())
    if moment.astimezone(UTC).astimezone(moment.tzinfo).time() != moment.time():
        raise UsageError(f"there is no {moment:%H:%M} on {days.day_words(moment)}: the clocks go forward then")
    return moment


def _end(text: str, start: date, zone: tzinfo | None) -> date:
    """`zone` is the one that the start was typed in."""
    if (length := parse_length(text)) is not None:
        if length.seconds and not isinstance(start, datetime):
            raise UsageError(f"An event with no time of day lasts whole days, not {text!r}. Give its start a time.")
        if day_of(start).toordinal() + length.days >= days.LATEST.toordinal():
            raise UsageError(f"{text!r} is too long")
        return after(start, length if isinstance(start, datetime) else max(length, timedelta(1)))
    at_0, is_at_24 = re.subn(r"(?<![:\d])24:00$", "00:00", text)
    is_near_today = re.search("today|tomorrow|tonight|yesterday|^in |now", text.lower())
    since = None if is_near_today else datetime.combine(_here(start), time()).timestamp()
    end = _moment(at_0, day_of(start) if zone else _here(start), zone, since)
    end += timedelta(is_at_24)
    if isinstance(end, datetime) != isinstance(start, datetime):
        raise UsageError("Give both the start and the end a time of day or, for whole days, neither.")
    if not isinstance(end, datetime):
        end += timedelta(1)  # People name the last day.
    elif (end := as_time(alike(end, start))) < start and re.fullmatch(_CLOCK, text.strip(), re.IGNORECASE):
        end += timedelta(1) if end + timedelta(1) - as_time(start) <= _OVERNIGHT else timedelta()
    if end < start or (end == start and not isinstance(end, datetime)):
        raise UsageError(f"It would end before it starts: {text!r} is before {days.day_words(start)}{_hour(start)}.")
    return end


def _hour(moment: date) -> str:
    return f", {moment:%H:%M}" if isinstance(moment, datetime) else ""


def read_reminders(text: str) -> list[timedelta]:
    """How long before the start each is: "10m, 1d"."""
    found = []
    for each in [] if text.strip().lower() in NONE else text.split(","):
        length = timedelta() if each.strip() == "0" else parse_length(each.lower().strip().removesuffix(" before"))
        if length is None:
            raise UsageError(f"{each.strip()!r} is not a time before the start; try 10m, 1h, 2d or none")
        found.append(length)
    return found


def typed_when(start: date, end: date) -> tuple[str, str]:
    """As a form shows them. `read_when` reads them back."""
    if not isinstance(start, datetime) or not isinstance(end, datetime):
        last = end - timedelta(1)
        return days.day_words(start), days.day_words(last) if last > start else ""
    start, end = start.astimezone(), end.astimezone()
    on = "" if end.date() == start.date() else f"{days.day_words(end)} "
    return f"{days.day_words(start)} {start:%H:%M}", f"{on}{end:%H:%M}"
