"""A rule for repeating, from what a person types: "weekly", "every 2 weeks on mon, thu until 1 June"."""

import re
from datetime import date, datetime, timedelta

from store.calendar import days
from store.calendar.days import WEEKDAYS
from store.calendar.rules import MOST_A_DAY, Rule, bounded, read_rule, until_for
from store.calendar.times import alike, day_of
from store.calendar.typed_times import NONE
from store.errors import UsageError
from store.query.dates import parse_moment

_NAMES = ("mondays", "tuesdays", "wednesdays", "thursdays", "fridays", "saturdays", "sundays")
_UNITS = {"day": "DAILY", "week": "WEEKLY", "month": "MONTHLY", "year": "YEARLY"}
_SAME = {
    **{"daily": "day", "weekly": "week", "monthly": "month", "yearly": "year", "annually": "year"},
    **{"fortnightly": "2 weeks", "fortnight": "2 weeks", "quarterly": "3 months", "other": "2"},
    **{
        "weekdays": "mon tue wed thu fri",
        "weekday": "mon tue wed thu fri",
        "weekends": "sat sun",
        "weekend": "sat sun",
    },
}
_PLACES = {"first": 1, "1st": 1, "second": 2, "2nd": 2, "third": 3, "3rd": 3, "fourth": 4, "4th": 4, "last": -1}
_FILLERS = ("every", "each", "on", "the", "and", "of", "a")
_ADVICE = "try daily, weekdays, 'every 2 weeks on mon', 'monthly on the last fri', 'weekly until 1 June' or none"


def read_repeat(text: str, start: date) -> Rule | None:
    """None is for no repeating. An iCalendar RRULE is taken too."""
    if text.strip().lower() in NONE:
        return None
    try:
        if re.search(r"(COUNT|INTERVAL)=(-|0+\b)", text.upper()):  # In a stored rule that stands for no limit.
            raise ValueError(text)
        if "FREQ=" in text.upper():
            rule = read_rule(text.strip().upper().removeprefix("RRULE:"))
        else:
            rule = _from_words(" ".join(text.lower().replace(",", " ").split()), start)
        usable, _, is_too_frequent = bounded([rule], start, day_of(start), day_of(start))
    except (ValueError, IndexError, TypeError):
        raise UsageError(f"{text!r} is not a way to repeat; {_ADVICE}") from None
    if is_too_frequent or not usable:
        raise UsageError(f"{text!r} would repeat {f'more than {MOST_A_DAY} times a day' if usable else 'never'}")
    if "UNTIL" in rule:
        rule["UNTIL"] = [until_for(rule["UNTIL"][0], start)]
        if alike(rule["UNTIL"][0], start) < start:
            raise UsageError(f"{text!r} ends before the event starts, on {days.day_words(start)}")
    return rule


def _from_words(phrase: str, start: date) -> Rule:
    rule: Rule = {}
    if found := re.search(r" (?:until|till|through) (.+)", phrase):
        since = None if "tomorrow" in found[1] else days.midnight(day_of(start))
        rule["UNTIL"], phrase = [day_of(parse_moment(found[1], since))], phrase[: found.start()]
    elif found := re.search(r" (?:for )?([1-9]\d{0,3}) ?(?:times?|x)$", phrase):
        rule["COUNT"], phrase = [int(found[1])], phrase[: found.start()]
    elif found := re.search(r" for ((?:\d+|a) (?:day|week|month|year)s?)$", phrase):
        later = parse_moment(f"in {found[1]}", days.midnight(day_of(start)))
        rule["UNTIL"], phrase = [day_of(later) - timedelta(1)], phrase[: found.start()]
    words = [word for each in phrase.split() for word in _SAME.get(each, each).split() if word not in _FILLERS]
    place = None
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word in _PLACES and _weekday(following):
            place = _PLACES[word]
        elif code := _weekday(word):
            rule.setdefault("BYDAY", []).append(f"{place or ''}{code}")
        elif (word, following) == ("last", "day") or re.fullmatch(r"\d\d?(st|nd|rd|th)", word):
            rule.setdefault("BYMONTHDAY", []).append(-1 if word == "last" else int(word[:-2]))
        elif word.isdecimal() and "INTERVAL" not in rule and 0 < int(word) < 1000:
            rule["INTERVAL"] = [int(word)]
        elif word.removesuffix("s") in _UNITS and not (word == "day" and "BYMONTHDAY" in rule):
            if rule.setdefault("FREQ", [_UNITS[word.removesuffix("s")]]) != [_UNITS[word.removesuffix("s")]]:
                raise ValueError(phrase)
        elif word != "day":
            raise ValueError(phrase)
    is_by_month = place or "BYMONTHDAY" in rule
    if "FREQ" not in rule:
        if place and "month" not in phrase and place > 1 and "BYMONTHDAY" not in rule:
            raise UsageError(
                f"{phrase!r} could count weeks or days of the month; write 'every 2 weeks' or 'monthly on…'"
            )
        if not (is_by_month or "BYDAY" in rule):
            raise ValueError(phrase)
        rule["FREQ"] = ["MONTHLY" if is_by_month else "WEEKLY"]
    if is_by_month and rule["FREQ"] == ["YEARLY"]:
        rule["BYMONTH"] = [start.month]
    elif is_by_month and rule["FREQ"] != ["MONTHLY"]:
        raise ValueError(phrase)
    return rule


def _weekday(word: str) -> str | None:
    return next((code for code, name in zip(WEEKDAYS, _NAMES, strict=True) if word[2:] and name.startswith(word)), None)


def typed_repeat(rule: Rule, start: date) -> str | None:
    """As a form shows it, or None if it cannot be said so that `read_repeat` reads it back."""
    unit = {name: unit for unit, name in _UNITS.items()}.get(rule["FREQ"][0])
    if unit is None or rule.keys() - {"FREQ", "INTERVAL", "BYDAY", "COUNT", "UNTIL", "WKST"}:
        return None
    interval, places = rule.get("INTERVAL", [1])[0], {str(n): word for word, n in _PLACES.items() if word.isalpha()}
    text = f"every {unit}" if interval == 1 else f"every {interval} {unit}s"
    named = []
    for day in map(str, rule.get("BYDAY", ())):
        place, name = day[:-2].removeprefix("+"), _NAMES[WEEKDAYS.index(day[-2:])][:3].title()
        if place and (place not in places or unit != "month"):
            return None
        named.append(f"the {places[place]} {name}" if place else name)
    text += f" on {', '.join(named)}" if named else ""
    for count in rule.get("COUNT", ()):
        return f"{text}, {count} times"
    for until in rule.get("UNTIL", ()):
        last = alike(until_for(until, start), start)
        is_early = isinstance(last, datetime) and isinstance(start, datetime) and last.time() < start.time()
        return f"{text} until {days.day_words(date.fromordinal(last.toordinal() - is_early))}"
    return text
