"""Looking people up while their name is typed."""

from collections.abc import Callable
from functools import partial

from shep_tui.lanes import Lanes
from shep_tui.model.status import Toasts
from store.disk.store import Store
from store.reader import address_book, contacts
from store.reader.contacts import Contact, merged

PAUSE_SECONDS = 0.15  # In the typing, before the address book is asked.

Show = Callable[[list[Contact], bool], object]
"""Takes the people found, and whether they only add to what it was given for the same text."""


class People:
    """The store answers first. The address book has a thread of its own, so that nothing ever waits for it."""

    def __init__(self, store: Store, lanes: Lanes, toasts: Toasts) -> None:
        self._store, self._lanes, self._toasts = store, lanes, toasts
        self._asked: object = None  # Stands for the latest question, while its answers are wanted.
        self._listed: tuple[str, list[Contact]] = ("", [])  # The address book's last answer, and to what.
        self._complained_of: str | None = None

    def look_up(self, typed: str, limit: int, show: Show) -> None:
        asked = self._asked = object()

        def show_known(known: list[Contact]) -> None:
            if self._asked is asked:
                before, listed = self._listed  # What still fits stays, so that the list does not flicker.
                kept = [each for each in listed if typed.startswith(before) and each.has(typed)]
                show(merged(known, kept, pinned=1), False)
                if typed and self._store.config.compose.contacts_command:
                    self._lanes.after(PAUSE_SECONDS, partial(ask_book, known))

        def ask_book(known: list[Contact]) -> None:
            def job() -> list[Contact]:
                return address_book.look_up(self._store.config, typed, limit) if self._asked is asked else []

            if self._asked is asked:
                self._lanes.run_newest("address book", job, partial(show_all, known), self._complain)

        def show_all(known: list[Contact], listed: list[Contact]) -> None:
            if self._asked is asked:
                self._listed = typed, listed
                show(merged(known, listed, pinned=1), True)

        def failed(error: Exception) -> None:
            self._toasts.fail(error)
            show_known([])

        self._lanes.run_newest("people", partial(contacts.known, self._store, typed, limit), show_known, failed)

    def stop(self) -> None:
        """Drops the answers that are yet to come."""
        self._asked = None

    def _complain(self, error: Exception) -> None:
        """Once for each command, since it will fail again at the next key."""
        if (command := self._store.config.compose.contacts_command) != self._complained_of:
            self._complained_of = command
            self._toasts.fail(error)
