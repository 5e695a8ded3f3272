"""A seeded calendar of a busy person: four years past and one to come."""

from datetime import date, datetime, time, timedelta
from random import Random

from tests.bench.corpus import vocabulary

ADDRESS = "ana@example.org"
PAST_DAYS, COMING_DAYS = 4 * 365, 365
# Each zone's standard and summer time: name, offset, first day and rule.
ZONES = {
    "Europe/Paris": (("CET", "+0100", "19701025T030000", 10, "-1SU"), ("CEST", "+0200", "19700329T020000", 3, "-1SU")),
    "America/New_York": (("EST", "-0500", "19701101T020000", 11, "1SU"), ("EDT", "-0400", "19700308T020000", 3, "2SU")),
}
KINDS = ("Review", "Call", "Planning", "Lunch", "Workshop", "Interview", "Café", "Catch-up", "Training", "Dentist")
PLACES = ("Room 2.14", "Salle Curie", "https://meet.example.org/abc-defg-hij", "12 Rue du Port\\, Brest")
PEOPLE = ("Bo Lind", "Chen Wei", "Dara Okoye", "Eli Marsh", "Farah Aziz", "Gus Ortega", "Hana Sato", "Ivo Petrov")
ANSWERS = ("ACCEPTED", "ACCEPTED", "ACCEPTED", "TENTATIVE", "DECLINED", "NEEDS-ACTION")
WEEKS_APART = {"FREQ=WEEKLY": 1, "FREQ=WEEKLY;INTERVAL=2": 2}


class Events:
    """`files()` is what a server holds, and `export()` the same as one file."""

    def __init__(self, size, seed):
        self._random, self._words = Random(seed), vocabulary(seed)[:3000]
        self._events = {f"event-{number}": self._event(f"event-{number}") for number in range(size)}

    def files(self):
        return {f"{uid}.ics": _calendar([zone] if zone else [], lines) for uid, (zone, lines) in self._events.items()}

    def export(self):
        return _calendar(ZONES, [line for _, lines in self._events.values() for line in lines])

    def _event(self, uid):
        """Its zone, if it needs a VTIMEZONE, and its lines."""
        random = self._random
        day = date.today() + timedelta(random.randint(-PAST_DAYS, COMING_DAYS))
        repeats = random.random() < 0.1
        shared = [f"UID:{uid}", f"DTSTAMP:{min(day, date.today()) - timedelta(7):%Y%m%d}T080000Z"]
        shared.append(f"SUMMARY:{random.choice(KINDS)}: {self._text(2)}")
        if random.random() < 0.08:
            day = day.replace(day=min(day.day, 28))  # Programs differ over a yearly 29 February.
            end = day + timedelta(1 if repeats else random.choice((1, 1, 1, 2, 5)))
            times = [f"DTSTART;VALUE=DATE:{day:%Y%m%d}", f"DTEND;VALUE=DATE:{end:%Y%m%d}"]
            return None, _component("VEVENT", *shared, *times, *["RRULE:FREQ=YEARLY"] * repeats)
        zone = random.choices([*ZONES, None], (7, 1, 2))[0]
        start = datetime.combine(day, time(random.randint(8, 18), random.choice((0, 0, 15, 30))))
        length = timedelta(minutes=random.choice((15, 30, 30, 60, 60, 90, 120)))
        shared += self._details()

        def line(name, moment):
            return f"{name};TZID={zone}:{moment:%Y%m%dT%H%M%S}" if zone else f"{name}:{moment:%Y%m%dT%H%M%SZ}"

        def part(begins, *more):
            return _component("VEVENT", *more, line("DTSTART", begins), line("DTEND", begins + length), *shared)

        if not repeats:
            return zone, part(start)
        rule = random.choices([*WEEKS_APART, "FREQ=MONTHLY", "FREQ=DAILY"], (5, 2, 2, 1))[0]
        ends = [f";COUNT={random.randint(6, 30)}", f";UNTIL={day + timedelta(random.randint(90, 400)):%Y%m%d}T235959Z"]
        end = random.choices([*ends, ""], (9, 9, 2))[0] if rule != "FREQ=DAILY" else ends[0]
        if rule not in WEEKS_APART or random.random() < 0.5:
            return zone, part(start, f"RRULE:{rule}{end}")
        skipped, moved = (start + timedelta(weeks=WEEKS_APART[rule] * n) for n in random.sample(range(1, 6), 2))
        master = part(start, f"RRULE:{rule}{end}", line("EXDATE", skipped))
        return zone, master + part(moved + timedelta(hours=2), line("RECURRENCE-ID", moved))

    def _details(self):
        random, lines = self._random, []
        if random.random() < 0.5:
            lines.append(f"LOCATION:{random.choice(PLACES)}")
        if random.random() < 0.4:
            lines.append("DESCRIPTION:" + "\\n".join(self._text(12) for _ in range(random.randint(1, 10))))
        if random.random() < 0.3:
            host, *others = random.sample(PEOPLE, random.randint(2, len(PEOPLE)))
            lines += [f"ORGANIZER;{_person(host)}", f"ATTENDEE;CN=Ana Roux;PARTSTAT=ACCEPTED:mailto:{ADDRESS}"]
            lines += [f"ATTENDEE;PARTSTAT={random.choice(ANSWERS)};{_person(name)}" for name in others]
        if random.random() < 0.4:
            trigger = f"TRIGGER:-PT{random.choice((5, 10, 30))}M"
            lines += _component("VALARM", "ACTION:DISPLAY", "DESCRIPTION:Reminder", trigger)
        return lines

    def _text(self, words):
        return " ".join(self._random.choices(self._words, k=words))


def _person(name):
    return f"CN={name}:mailto:{name.split()[0].lower()}@elsewhere.example"


def _component(name, *lines):
    return [f"BEGIN:{name}", *lines, f"END:{name}"]


def _zone(name):
    standard, summer = ZONES[name]
    lines = [f"TZID:{name}"]
    for kind, (short, offset, first, month, day), before in (
        ("STANDARD", standard, summer),
        ("DAYLIGHT", summer, standard),
    ):
        offsets = f"TZOFFSETFROM:{before[1]}", f"TZOFFSETTO:{offset}"
        rule = f"RRULE:FREQ=YEARLY;BYMONTH={month};BYDAY={day}"
        lines += _component(kind, f"TZNAME:{short}", f"DTSTART:{first}", *offsets, rule)
    return _component("VTIMEZONE", *lines)


def _calendar(zones, events):
    lines = ["VERSION:2.0", "PRODID:-//Shep//Benchmark//EN", *(line for name in zones for line in _zone(name)), *events]
    folded = (
        "\r\n ".join(each[at : at + 70] for at in range(0, len(each), 70)) for each in _component("VCALENDAR", *lines)
    )
    return "".join(f"{line}\r\n" for line in folded).encode()
