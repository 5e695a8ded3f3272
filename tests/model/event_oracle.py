"""What a calendar server holds, and whether each write to it and each mail was asked for. It shares no code with Shep.

Each thing has a tag in its notes, which stays through moves and splits, and each value that anyone types is unique.
"""

from collections import Counter, defaultdict
from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple

import icalendar
import recurring_ical_events

from tests.support.events import BOSS, MONDAY, answer_of, notices

WEEKS = 4
FIELDS = ("summary", "location", "time")


class Cell(NamedTuple):
    """One occurrence."""

    tag: str
    week: int
    calendar: str
    summary: str
    location: str
    time: str
    answer: str | None

    place = property(lambda self: self[:2])
    values = property(lambda self: {(self.tag, getattr(self, field)) for field in FIELDS})


@lru_cache(maxsize=500)
def cells_in(text, calendar, address):
    found = recurring_ical_events.of(icalendar.Calendar.from_ical(text)).between(MONDAY, timedelta(weeks=WEEKS))
    return [
        Cell(
            str(each["DESCRIPTION"]),
            (each.start.date() - MONDAY).days // 7,
            calendar,
            str(each["SUMMARY"]),
            str(each.get("LOCATION", "")),
            f"{each.start:%H:%M}",
            answer_of(each, address) if BOSS in each.get("ORGANIZER", "") else None,
        )
        for each in found
    ]


class Licence:
    """What one install's person has seen and asked for. A value is (tag, text)."""

    def __init__(self):
        self.seen = set()
        self.asked = {}  # Each value that may be written, with those that it may replace.
        self.undone = set()
        self.overwritten = defaultdict(set)  # By each value that was written.
        self.removable, self.thinned = set(), set()  # Tags. Of the latter, some occurrences were deleted.


class Oracle:
    def __init__(self, world):
        self.world, self.dav = world, world.dav
        self.calendars = {path: name for name, path in self.dav.calendars().items()}
        self.texts, self.tags = {}, {}  # By path, and by UID.
        self.arrived, self.existed, self.left = set(), set(), set()  # Values; places; places.
        self.named, self.mailed, self.replies = Counter(), Counter(), set()
        self._counted = (0, 0)

    def cells(self, path):
        calendar = self.calendars[path.rpartition("/")[0] + "/"]
        return cells_in(self.texts[path], calendar, self.dav.address) if path in self.texts else []

    def everything(self):
        return sorted(cell for path in self.texts for cell in self.cells(path))

    def look(self, path, licence=None):
        """After a write. With a `licence` it was Shep's, and is checked."""
        before, reply = {cell.place: cell for cell in self.cells(path)}, self.dav.request("GET", path, check=False)
        self.texts.pop(path, None)
        if reply.status == 200:
            self.texts[path] = reply.body.decode()
        after = {cell.place: cell for cell in self.cells(path)}
        for cell in after.values():
            self.tags[self.texts[path].partition("\nUID:")[2].split()[0]] = cell.tag
            self.arrived |= cell.values
        self.existed |= after.keys()
        self.left |= before.keys() - after.keys()
        for place, old in before.items() if licence else ():
            if place not in after:
                is_seen = old.values <= licence.seen or (path in self.texts and old.tag in licence.thinned)
                assert old.tag in licence.removable and is_seen, f"{old} was deleted unseen"
                continue
            for field in FIELDS:
                was, now = ((old.tag, getattr(cell, field)) for cell in (old, after[place]))
                is_undo = was in licence.undone and now in licence.overwritten[was] | licence.seen
                assert was == now or was in licence.asked.get(now, ()) or is_undo, f"{now} has replaced {was}"
                licence.overwritten[now].add(was)

    def count_mail(self, is_sheps=True):
        """Nobody gets more mail about a thing than the person was told that they would."""
        fresh = notices(self.world, self._counted) if is_sheps else ()
        self._counted = len(self.world.smtp.delivered), len(self.dav.mailed)
        for method, recipients, event in fresh:
            tag = self.tags[str(event["UID"])]
            self.mailed.update((tag, address) for address in recipients)
            if method == "REPLY":
                self.replies.add((tag, answer_of(event, self.dav.address)))
        assert not self.mailed - self.named, "mailed unasked, or twice"
        assert len({data for _, _, data in self.world.smtp.delivered}) == len(self.world.smtp.delivered)
