"""Gives reminders of events while a watcher runs."""

import threading
import time
from collections.abc import Callable
from contextlib import closing

from store.backends.report import log
from store.calendar.days import DAY
from store.disk import occurrences
from store.disk.store import Store
from store.errors import ShepError
from store.notify import notify
from store.reader.agenda import Agenda

LOOK_SECONDS = 10
_REMEMBERED = 400 * DAY  # A reminder may have been due since long before its event.


def remind(store: Store, tell: Callable[[str], None]) -> None:
    """Gives each that is due once, however many watchers there are."""
    db, now = store.db, time.time()
    due = Agenda(store).due_reminders(now)
    with db.read():
        due = [each for each in due if not occurrences.was_reminded(db, each.item.event, each.item.key, each.at)]
    for each in due:
        with db.write(durable=False):
            is_first = occurrences.claim_reminder(db, each.item.event, each.item.key, each.at)
        if is_first:
            title, text = each.words(now)
            notify(title, text)
            tell(f"{title} ({text})")
    if due:
        occurrences.forget_reminders(db, now - _REMEMBERED)


def keep_reminding(store: Store, tell: Callable[[str], None], stop: threading.Event) -> None:
    with closing(store.db):
        while not stop.is_set():
            try:
                remind(store, tell)
            except ShepError as error:
                log.warning("No reminders were given: %s", error)
            stop.wait(LOOK_SECONDS)
