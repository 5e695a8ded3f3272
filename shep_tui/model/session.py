"""One open store, with all that the screens know about it and the drafts that are open."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from shep_tui.keys.keymap import Keymap
from shep_tui.lanes import Failed, Lanes, T, Then
from shep_tui.model.browser import Browser
from shep_tui.model.originals import Originals
from shep_tui.model.reminders import Reminders
from shep_tui.model.staging import Staging
from shep_tui.model.status import Status, Toasts
from store.accounts.settings import Secret
from store.disk.store import Store
from store.owner.background import Background
from store.raw import Raw
from store.reader.editor_files import editor_files
from store.reader.reader import Reader
from store.terms import Origin

if TYPE_CHECKING:
    from shep_tui.model.calendar import CalendarBrowser
    from shep_tui.model.people import People
    from store.producer.writing import Writing

How = Literal["new", "mailto", "sender", "all", "list", "forward", "attach", "message", "draft", "aside"]
"""A new letter, a mailto link, three ways to reply, two to forward, a message in Drafts, a draft, or one set aside."""


class Start(NamedTuple):
    how: How
    id: int = 0  # Of the message or the draft.
    account: str | None = None
    url: str = ""
    template: str = ""
    original: Callable[[], Raw] | None = None  # Reads the message, if that is not in the store.


class OpenDraft:
    """A letter as it stands on screen. It outlives its composer when it is set aside."""

    def __init__(self, writing: "Writing") -> None:
        self.writing = writing  # Only one job at a time saves, seals or sends it.
        self.account, self.letter = writing.account, writing.letter
        self.cursor: tuple[str, tuple[int, int]] | None = None  # The field in focus, and the position in the body.
        self.touched = False
        self.is_secret = False  # Whether it was to be encrypted, when that was last looked at.
        self.lost = ""  # What the edits have cost of another program's draft.

    @property
    def id(self) -> int | None:
        return self.writing.draft.id if self.writing.draft else None


class Session:
    """It starts reading the first page as it is made. Use it from the UI thread, where its callbacks run too."""

    def __init__(self, store: Store, keymap: Keymap, lanes: Lanes, toasts: Toasts) -> None:
        self.store, self.keymap, self.lanes, self.toasts = store, keymap, lanes, toasts
        self.reader = Reader(store)
        self.status = Status(store, lanes, toasts, keymap.key_for("activity"))
        self.originals = Originals(store)
        self.browser = Browser(store, lanes, self.status, self.originals, keymap, toasts.fail)
        self.staging = Staging(store, lanes, self.browser, toasts)
        self.background = Background(store.config)
        self.reminders = Reminders(store, lanes, toasts)
        self.aside: list[OpenDraft] = []  # The drafts that were set aside to read mail, oldest first.
        self.sends = 0  # How many letters the composer has queued.

    @cached_property
    def people(self) -> "People":
        from shep_tui.model.people import People  # It loads the address parser, which would slow the launch.

        return People(self.store, self.lanes, self.toasts)

    @cached_property
    def calendar(self) -> "CalendarBrowser":
        from shep_tui.model.calendar import CalendarBrowser  # Likewise.

        return CalendarBrowser(self.store, self.lanes, self.toasts.fail)

    def read(self, job: Callable[[], T], then: Then[T] | None, failed: Failed | None = None) -> None:
        """Runs the job on a reader thread. By default a failure is shown and recorded."""
        self.lanes.run("reader", job, then, failed or self.toasts.fail)

    def write(self, job: Callable[[], T], then: Then[T] | None = None, failed: Failed | None = None) -> None:
        """Runs the job on the one writer thread, in order and inside a write transaction. Quitting waits for it."""
        self.staging.forget()  # The job may add to the history, as a send does.
        self.staging.write(job, then, failed or self.toasts.fail)

    def follow_settings(self, changed: Store, keymap: Keymap) -> None:
        """Takes over the config and the accounts of `changed`, which is the same store opened anew."""
        store, before = self.store, self.store.config
        store.config, store.accounts, self.keymap = changed.config, changed.accounts, keymap
        self.browser.keymap = keymap
        if not store.accounts:
            return
        self.status.activity_key = keymap.key_for("activity")
        self.status.refresh(self.status.counted.search if self.status.counted else None)
        if (before.accounts, before.sync) != (store.config.accounts, store.config.sync):
            self.originals.reconnect()
        self.browser.listing.refresh()
        self.browser.follow_settings(before.app)

    def provide_secret(self, account: str, secret: Secret) -> None:
        self.originals.secrets[account] = secret
        self.background.provide_secret(account, secret)

    def set_aside(self, draft: OpenDraft) -> None:
        if draft not in self.aside:
            self.aside.append(draft)

    def take_aside(self, stored: int) -> OpenDraft | None:
        """Takes out the draft with this id, if it is set aside."""
        found = next((draft for draft in self.aside if draft.id == stored), None)
        self.aside[:] = [draft for draft in self.aside if draft is not found]
        return found

    def recover_editor_files(self) -> None:
        """Makes drafts of the texts that were in an editor when Shep died."""

        def job() -> list[str]:
            from store.private import sweep  # Its imports would slow the launch.

            sweep()
            if not editor_files(self.store, ".note"):
                return []
            from store.producer.editor import recover  # It loads the mail writer, which few launches need.

            return recover(self.store, Origin.APP)

        def tell(problems: list[str]) -> None:
            for problem in problems:
                advice = problem or f"Press {self.keymap.key_for('outbox')} to find it."
                self.toasts.tell(f"The text that was left in your editor is now a draft. {advice}", seconds=30)

        self.read(job, tell)
