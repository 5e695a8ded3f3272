"""What a backend has to do. The owner knows an account's servers through this alone."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar, Protocol

from store.accounts.settings import Account, Secret
from store.actions.action import Row
from store.backends.handler import Handler, Outcome
from store.backends.report import Report
from store.backends.session import Pulled, Reach, Session
from store.backends.sought import Key, Sought
from store.disk import arrivals, placements, unruled
from store.disk.database import DiskError
from store.errors import ShepError
from store.terms import FolderId, MessageId, Role, RowId, ServerFolder


class Listener(Protocol):
    """Hears of a server's changes while no pass is running."""

    def start(self) -> None:
        """Does nothing if it is running."""

    def stop(self) -> None: ...


class Backend:
    """One of an account's servers, with its connection. A subclass overrides what it has a use for.

    It runs the kinds that have a module in the package `handlers` beside it. A `Refusal` out of any method concerns one
    command. Any other ShepError is the backend's `failure`: it is reported, and the sync goes on without it.
    """

    holds_mail: ClassVar[bool] = False  # The account's folders are its own.
    route: ClassVar[str | None] = None  # It runs only the actions with this `route`.

    def __init__(self, session: Session) -> None:
        self.session = session
        self.db, self.account = session.db, session.account
        self.begin()

    @staticmethod
    def check_login(account: Account, secret: Secret) -> None:
        """Logs in and out again, or raises a ShepError."""

    def check(self) -> None:
        """As `check_login`, for a backend that gets its own secret."""

    def begin(self) -> None:
        """Starts a sync, in which everything gets another try."""
        self.failure: ShepError | None = None
        self.pulls = 0  # The whole pulls of this sync.
        self.pulling = False  # A pull that has made its scans cannot find what is missed after them.
        self.awaiting_pull: dict[RowId, int] = {}  # Each stale row, with `pulls` as of then.

    def before_drain(self) -> None:
        """Runs in each pass, once its recovery is done."""

    def after_pass(self) -> None:
        """Runs at the end of a pass over the calendars, however that went, while the lock is still held."""

    def handler(self, kind: str) -> Handler[Any]:
        handler: Handler[Any] = import_module(self._handler_module(kind)).HANDLER
        return handler

    def objection(self, row: Row) -> Outcome | None:
        """To a row that another backend is about to run: a sign on this server that it has been run already."""
        return None

    def pull(self, reach: Reach, drain: Callable[[], None]) -> Pulled:
        """Brings the index up to date with the server. A long pull calls `drain` now and then."""
        return Pulled.EVERYTHING

    def download(self, drain: Callable[[], None]) -> bool:
        """Fetches the bodies that a pull has left partial. Returns False if another pass is to carry on."""
        return True

    def fetch(self, wanted: Collection[MessageId]) -> None:
        """Gives `disk.opened` the bodies of these partial messages, as far as it can. It needs no lock."""

    def count_new(self) -> int:
        """About how many things a pull would download. It changes nothing."""
        return 0

    def holds(self, sought: Mapping[Key, Sought], folder: FolderId | None) -> set[Key]:
        """Which of these messages the server has at this moment, in this folder or in any."""
        return set()

    def can_give(self, wanted: Collection[MessageId]) -> dict[MessageId, int]:
        """Which of these whole messages a download would bring back, each with the size that the server gives."""
        return {}

    def listener(self, on_change: Callable[[], None]) -> Listener | None:
        return None

    def end(self) -> None:
        """Ends a sync. A backend may keep its connection for the watcher's next one."""
        self.close()

    def wake(self) -> None:
        """Comes before the next sync on a connection that was kept."""

    def close(self) -> None:
        """Drops the connection. The next use makes a new one."""

    # The rest is the same for every backend.

    @property
    def report(self) -> Report:
        return self.session.report

    def handles(self, kind: str) -> bool:
        return _exists(self._handler_module(kind))

    def _handler_module(self, kind: str) -> str:
        return f"{type(self).__module__.rpartition('.')[0]}.handlers.{kind.replace('-', '_')}"

    def note_new(self, folder: ServerFolder, created: Collection[MessageId], *, whole: bool) -> None:
        """Inside the transaction that has given them their ids."""
        settings, rules = self.session.config.sync, self.session.config.rules
        self.report.new += len(created)
        if not created or folder.role in (Role.SENT, Role.DRAFTS):
            return
        if folder.filled or any(rule.first_download for rule in rules):
            entries = (unruled.Entry(unruled.ALL_RULES, message, not folder.filled) for message in created)
            unruled.add(self.db, self.account.id, entries)
            unruled.note_backdated(self.db, self.account.id, created)
        if settings.new_mail_hook or (settings.notify and folder.filled):
            # A message that is whole already had been listed as a copy of another, which may be some time ago.
            is_first = not folder.filled or (whole and arrivals.awaits_first(self.db, self.account.id))
            arrivals.add(self.db, self.account.id, created, first_download=is_first, whole=whole)

    def placements(self, rows: Iterable[Row]) -> dict[MessageId | None, dict[FolderId, placements.Held]]:
        """Where each row's message is confirmed to be, unless it is gone."""
        found = placements.of_messages(self.db, (row.message for row in rows))
        for each in found.values():
            each.pop(self.account.gone_folder, None)
        return found

    def fail(self, error: ShepError) -> None:
        self.failure = self.failure or error
        self.close()

    @contextmanager
    def failing_alone(self) -> Iterator[None]:
        """Makes a ShepError this backend's `failure`. One of the disk concerns every backend, and passes through."""
        try:
            yield
        except DiskError:
            raise
        except ShepError as error:
            self.fail(error)

    def still_stale(self) -> list[RowId]:
        """The rows that wait for another pull."""
        return [row for row, pulls in self.awaiting_pull.items() if pulls >= self.pulls]

    def was_pulled(self, row: Row) -> bool:
        """Whether a whole pull has been made since the row was found stale."""
        return self.awaiting_pull.get(row.id, self.pulls) < self.pulls


@cache
def _exists(module: str) -> bool:
    return find_spec(module) is not None
