"""Sizes, times and errors, as the screens word them."""

import time

from store.errors import ShepError
from store.mail.text import clean_line

NO_SUBJECT = "(no subject)"


def short_date(moment: float) -> str:
    """As much of a date as a thread needs: the time for today, then the day, and the year once it is long ago."""
    then, today = time.localtime(moment), time.localtime()[:3]
    if then[:3] == today:
        return time.strftime("%H:%M", then)
    return time.strftime(f"{then.tm_mday} %b" if _is_recent(then) else "%Y-%m-%d", then)


def exact_date(moment: float) -> str:
    """The same with the time, which tells the messages of one thread apart."""
    then = time.localtime(moment)
    if then[:3] == time.localtime()[:3]:
        return time.strftime("%H:%M", then)
    return time.strftime("%Y-%m-%d %H:%M" if not _is_recent(then) else f"{then.tm_mday} %b %H:%M", then)


def _is_recent(then: time.struct_time) -> bool:
    today = time.localtime()
    return abs((today.tm_year - then.tm_year) * 12 + today.tm_mon - then.tm_mon) < 10


def long_date(moment: float) -> str:
    then = time.localtime(moment)
    return time.strftime(f"%a {then.tm_mday} %b %Y, %H:%M", then)


def span(seconds: float) -> str:
    """A length of time in its largest unit, such as "3 h"."""
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def ago(moment: float) -> str:
    age = time.time() - moment
    if age >= 7 * 86400:
        return time.strftime("%Y-%m-%d", time.localtime(moment))
    return f"{span(age)} ago" if age >= 60 else "just now"


def explain(error: Exception) -> str:
    """An error in one line. Anything but a ShepError is a fault in Shep, so its type is named too."""
    return clean_line(str(error) if isinstance(error, ShepError) else f"{type(error).__name__}: {error}")
