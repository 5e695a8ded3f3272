"""The app as `shep open` runs it: on an archive, from which nothing is kept.

It has two sessions. The mail screen shows the *visit*, which is of a scratch store. The composer, the Outbox and
Activity are the *home* session's, which is of the person's own store, so that a reply is as safe as any other.
"""

from collections.abc import Callable
from functools import partial

from shep_tui.app import NOTICE_SECONDS, POLL_SECONDS, ShepApp
from shep_tui.keys.registry import SECTIONS
from shep_tui.keys.router import KeyTarget
from shep_tui.model.session import Session, Start
from shep_tui.model.status import Notice
from store.errors import ShepError
from store.owner.importing.scratch import Scratch
from store.terms import MessageId

_AT_HOME = ("composer", "outbox", "activity")
_MARKS = {"toggle-read", "mark-read", "mark-unread", "read-thread", "flag"}
_CHANGE_NOTHING = ("Moving around", "Finding mail", "Selecting", "Reading", "Patches")
_ALLOWED = {
    *(command.name for section in _CHANGE_NOTHING for command in SECTIONS[section]),
    *_MARKS,
    *("expand", "expand-all", "parent", "next-sibling", "previous-sibling", "threads", "undo", "redo"),
    *("compose", "compose-with", "contacts", "reply", "reply-all", "reply-list", "reply-with", "forward"),
    *("forward-attached", "resume-draft", "outbox", "activity"),
    *("palette", "help", "theme", "sidebar", "preview", "suspend", "quit"),
}


class VisitingApp(ShepApp):
    def __init__(self, scratch: Scratch, visit: Session, home: Session | None, sync: bool = True) -> None:
        """`home` is None if the person has no account."""
        super().__init__(visit, sync=sync)
        self._scratch, self._visit, self._home = scratch, visit, home
        self._has_been_home = self._has_told = False
        self._sends_seen = 0  # While home has more, the newest thing to undo is a send.
        self._name = scratch.name
        visit.browser.invitations.are_wanted = False  # The scratch store has no calendar to compare them with.
        self._show_progress()
        if home:
            visit.aside = home.aside

    def _start(self) -> None:
        """Merely reading a file connects to nothing."""

    def _stop_syncing(self) -> None:
        if self._sync and self._home and self._has_been_home:
            self._home.background.close()

    def _poll(self) -> None:
        while not self._stopped.wait(POLL_SECONDS):
            for session in filter(None, (self._visit, self._home)):
                self._look_for_changes(session)
            if not self._has_told:
                self._visit.lanes.post(self._show_progress)

    def _show_progress(self) -> None:
        scratch = self._scratch
        has_ended = scratch.has_ended
        state = "nothing is stored" if has_ended else f"reading, {scratch.share_read:.0%}"
        self._visit.status.fixed = Notice(f"{self._name}: {state}", "", "accent")
        if has_ended and self.is_running and not self._has_told:
            self._has_told, result = True, scratch.result
            if scratch.error:
                self.toasts.fail(scratch.error)
            elif result.problems:
                first = f"{result.problems[0].where}: {result.problems[0].reason}"
                self.tell(f"{result.unreadable:,} could not be read. {first}", error=True, seconds=NOTICE_SECONDS)

    def _front(self) -> KeyTarget | None:
        if not any(getattr(screen, "KEYS", "") in _AT_HOME for screen in self.screen_stack):
            self.use_session(self._visit)
        return super()._front()

    def open(self, name: str, *arguments: object) -> None:
        if self.session is self._visit:
            arguments = tuple(self._from_afar(each) if isinstance(each, Start) else each for each in arguments)
            self.use_session(self._go_home())
        super().open(name, *arguments)

    def _from_afar(self, start: Start) -> Start:
        """The ids and the account of the visit mean nothing at home."""
        if start.how == "draft":  # One of home's own, whose send has been undone.
            return start
        return start._replace(id=0, account=None, original=partial(self._visit.originals.raw, MessageId(start.id)))

    def _go_home(self) -> Session:
        if (home := self._home) is None:
            raise ShepError("There is no account yet. `shep account add` adds one.")
        if not self._has_been_home:
            self._has_been_home = True
            home.staging.draft_returned = lambda draft: self.open("composer", Start("draft", draft))
            if self._sync:
                home.background.start()
        return home

    def allows(self, command: str) -> bool:
        return self.session is not self._visit or command in _ALLOWED or self.screen is not self.screen_stack[0]

    def instead_of(self, command: str) -> Callable[[], None] | None:
        if not self.allows(command):
            raise ShepError(f"{self._name} is open for reading. `shep import` makes its mail your own.")
        if self.session is self._visit and self._home and self._home.sends > self._sends_seen:
            if command == "undo":
                self._sends_seen += 1
                return partial(self._home.staging.reverse, self.router, redo=False)
            if command in _MARKS:
                self._sends_seen = self._home.sends
        return None
