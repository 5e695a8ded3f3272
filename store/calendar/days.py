"""Days and times of occurrences in the local zone, and in words."""

from datetime import UTC, date, datetime, time, timedelta

from store.calendar.records import Clock

DAY = 86_400
WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")  # As a rule names them.
_FIRST_WEEKDAYS = {"monday": 0, "saturday": 5, "sunday": 6}
_EPOCH = datetime(1970, 1, 1)
EARLIEST, LATEST = date(2, 1, 1), date(9998, 1, 1)  # Any zone can be applied to these without an overflow.


def wall_seconds(moment: date) -> int:
    """As if it were in UTC."""
    naive = moment.replace(tzinfo=None) if isinstance(moment, datetime) else datetime.combine(moment, time())
    return int((naive - _EPOCH).total_seconds())


def midnight(day: date) -> int:
    return int(datetime.combine(day, time()).timestamp())


def local(seconds: int, clock: Clock) -> datetime:
    """A stored time, in the local zone."""
    wall = _EPOCH + timedelta(seconds=seconds)
    return (wall.replace(tzinfo=UTC) if clock == Clock.FIXED else wall).astimezone()


def week_of(day: date, starts: str) -> list[date]:
    """`starts` is the name of its first day."""
    first = day - timedelta((day.weekday() - _FIRST_WEEKDAYS[starts]) % 7)
    return [first + timedelta(number) for number in range(7)]


def day_words(day: date, year: bool = True) -> str:
    return f"{day:%a} {day.day} {day:%b}" + f" {day.year}" * year


def when_words(start: datetime, end: datetime, all_day: bool) -> str:
    """Such as "Tue 5 Jan 2027, 09:00–10:00"."""
    if all_day:
        last = end.date() - timedelta(1)
        return day_words(start) + (f" – {day_words(last)}" if last > start.date() else "") + ", all day"
    text = f"{day_words(start)}, {start:%H:%M}"
    if end == start:
        return text
    return text + (f"–{end:%H:%M}" if end.date() == start.date() else f" – {day_words(end)}, {end:%H:%M}")


def length_words(seconds: int) -> str:
    """Such as "90m" and "2d", as they can be typed."""
    units = ((7 * DAY, "w"), (DAY, "d"), (3600, "h"), (60, "m"))
    size, unit = next((each for each in units if seconds % each[0] == 0), (1, "s")) if seconds else units[-1]
    return f"{seconds // size}{unit}"
