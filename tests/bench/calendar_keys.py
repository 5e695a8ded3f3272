"""Times the calendar's keys on a terminal, with 5,000 events: `python -m tests.bench.calendar_keys`."""

import random
import re
import statistics
import tempfile
import time
from collections import defaultdict
from datetime import date, datetime, timedelta
from itertools import cycle
from pathlib import Path

from store.producer.events import Events
from tests.bench.screen import Screen
from tests.support.smtp_server import SmtpServer
from tests.support.terminal import app_command
from tests.support.world import World
from tests.tui.calendar.events import ORGANIZER, deliver_invitation

EVENTS, DAYS, SERIES, ROUNDS = 5000, 730, 50, 20
ADDRESS = "me@example.com"


def _calendar():
    """Spread over two years around today. A few repeat weekly, and a third are other people's meetings."""
    chance, lines = random.Random(1), ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:bench"]
    first = datetime.fromordinal(date.today().toordinal() - DAYS // 2)
    for number in range(EVENTS):
        start = first + timedelta(chance.randrange(DAYS), minutes=30 * chance.randrange(16, 38))
        lines += "BEGIN:VEVENT", f"UID:{number}", "DTSTAMP:20200101T000000Z", f"SUMMARY:Event {number:04}"
        lines += f"DTSTART:{start:%Y%m%dT%H%M%S}Z", "DURATION:PT1H", f"LOCATION:Room {number % 40}"
        if number < SERIES:
            lines.append("RRULE:FREQ=WEEKLY")
        elif number % 3 == 0:
            lines += f"ORGANIZER:mailto:{ORGANIZER}", f"ATTENDEE;PARTSTAT=NEEDS-ACTION:mailto:{ADDRESS}"
        lines.append("END:VEVENT")
    return "\r\n".join([*lines, "END:VCALENDAR", ""]).encode()


def _chosen(text):
    """The number of the event in the details, beside the agenda or below a grid."""
    found = re.search(r"(?:│|^ [↑●~]*) ?Event (\d+)", text, re.MULTILINE)
    return int(found[1]) if found else None


def measure(screen):
    timings = defaultdict(list)

    def timed(name, key, wanted):
        timings[name].append(screen.latency(key, wanted))

    def moved(name, key):
        """Until the heading or the details change, and there are events."""

        def state(text):
            return text.split("\n")[0], _chosen(text)

        before = state(screen.text)
        timed(name, key, lambda text: state(text) != before and "Event" in text and "Nothing planned" not in text)

    def go_on_to(wanted):
        while not wanted(_chosen(screen.text)):
            moved("next event, agenda", "j")
        return f"▎Event {_chosen(screen.text):04}"

    screen.wait_for("About Party")
    time.sleep(1)
    timed("open the calendar, first time", "#", _chosen)
    timed("open the form, at once", "e", "Edit event")
    timed("close the form", "\x13", _chosen)
    for _ in range(ROUNDS):
        row = go_on_to(lambda number: number >= SERIES and number % 3)
        timed("delete", "d", lambda text, row=row: row not in text)
        timed("undo", "u", row)
        timed("open the form", "e", "Edit event")
        timed("type in the form", "!", lambda text: re.search(r"Event \d+!", text))
        timed("save", "\x13", f"{row}!")
        row = go_on_to(lambda number: number >= SERIES and number % 3 == 0)
        timed("answer", "~", f"~ {row}")
        timed("details", "enter", "╭")
        timed("close the details", "q", lambda text: "╭" not in text)
    for view, keys in (("w", {"next event, week": "j", "next week": "]"}), ("m", {"next month": "}"})):
        moved("change the view", view)
        for name, key in keys.items():
            for _ in range(ROUNDS // 2):
                moved(name, key)
        moved("today", "t")
    timed("back to the mail", "q", "About Party")
    timed("open the calendar", "#", _chosen)
    timed("back to the mail", "q", "About Party")
    timed("open an invitation", "enter", "You have not answered")
    for _, (key, words) in zip(range(ROUNDS), cycle({"Y": "accepted", "-": "declined"}.items()), strict=False):
        timed("answer in the reader", key, f"You have {words}")
    return timings


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root, SmtpServer(user=ADDRESS, password="secret") as smtp:
        world = World(Path(root))
        world.add_local_account("work", smtp)
        world.configure({"compose.undo_seconds": 3600, "calendar.reminders": False})
        Events(world.store, "script").import_file(_calendar())
        deliver_invitation(world, "Party", datetime.now() + timedelta(3))
        with Screen(*app_command(world.config_path)) as screen:
            for name, seconds in measure(screen).items():
                median, worst = statistics.median(seconds) * 1000, max(seconds) * 1000
                print(f"{name:32} {len(seconds):4} times  median {median:4.0f} ms  worst {worst:4.0f} ms")
