"""Tells of events that are about to start, while the app runs."""

import logging
import time

from shep_tui.lanes import Lanes
from shep_tui.model.status import Toasts
from store.disk.store import Store

LOOK_SECONDS = 20
SHOWN_SECONDS = 60
MOST_AT_ONCE = 3

_Due = dict[tuple[int, str, int], str]
"""The words of each reminder, by its event, its occurrence and its time."""


class Reminders:
    """Each is told once. The watcher keeps its own count, for the desktop's notifications."""

    def __init__(self, store: Store, lanes: Lanes, toasts: Toasts) -> None:
        self._store, self._lanes, self._toasts = store, lanes, toasts
        self._told: set[tuple[int, str, int]] = set()

    def look(self) -> None:
        if self._store.accounts and self._store.config.calendar.reminders:
            self._lanes.run_newest("reminders", self._due, self._tell, _log)

    def _due(self) -> _Due:
        from store.reader.agenda import Agenda  # It would slow the launch.

        now = time.time()
        due = Agenda(self._store).due_reminders(now)
        return {(each.item.event, each.item.key, each.at): " · ".join(each.words(now)) for each in due}

    def _tell(self, due: _Due) -> None:
        news, showing = [key for key in due if key not in self._told][:MOST_AT_ONCE], self._toasts.current
        if news and not (showing and (showing.error or showing.undoable)):  # Else it waits for the next look.
            self._told.update(news)
            self._toasts.tell("\n".join(f"◷ {due[key][:200]}" for key in news), seconds=SHOWN_SECONDS)


def _log(error: Exception) -> None:
    """A toast would come back with every look."""
    logging.getLogger("shep").warning("Reminders could not be read: %s", error)
