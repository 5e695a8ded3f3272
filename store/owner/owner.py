"""An owner: one account, its backends, and what its sync has found out so far."""

import math
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

from store.accounts.settings import Secret
from store.actions.registry import MAIL_KINDS
from store.backends.base import Backend
from store.backends.registry import backends_of
from store.backends.report import Progress, Report
from store.backends.session import Session, Unreachable
from store.backends.sought import Key, Sought
from store.disk import accounts, find_rows, journal, opened, snoozes
from store.disk.database import DiskError
from store.disk.store import Store
from store.errors import Health, Refusal, ShepError, TryLater
from store.terms import AccountId, FolderId, KnownAccount, MessageId, RowId


class Owner(Session):
    """Of an account's mail. Its calendars have one of their own."""

    kinds: Collection[str] = MAIL_KINDS.keys()  # Those that it runs.

    def __init__(
        self, store: Store, account: KnownAccount, stop: threading.Event, progress: Progress | None = None
    ) -> None:
        super().__init__(store, account, stop, progress)
        self.given_secrets: dict[str, Secret] = {}  # By account: what a person typed.
        self.backends = self._make_backends()
        self.mail = next((backend for backend in self.backends if backend.holds_mail), None)
        self._visits: dict[AccountId, Owner] = {}
        self.begin()

    def _make_backends(self) -> list[Backend]:
        return [backend(self) for backend in backends_of(self.account.settings).values()]

    def lock(self) -> AbstractContextManager[bool]:
        return self.store.sync_lock(self.account)

    def take_in_opened(self) -> None:
        """The bodies that were fetched on demand."""
        self.report.downloaded += opened.take_in(self.db, self.account)

    def finish_files(self) -> None:
        """Makes the changes to the maildirs that have been committed."""
        journal.flush(self.db, self.account.id)

    def next_due(self) -> float | None:
        """When a send or a snooze next needs a pass."""
        db, account = self.db, self.account.id
        times = snoozes.next_due(db, account), find_rows.next_due(db, account, self.looked_at)
        return min((moment for moment in times if moment is not None), default=None)

    def begin(self) -> None:
        """Starts a new sync, in which everything gets another try."""
        self.report, self.just_staged, self.rollbacks = Report(self.account.name), None, 0
        self.postponed: set[RowId] = set()  # Rows that a server put off,
        self.put_off: TryLater | None = None  # and why the first of them was.
        self.unserved: dict[tuple[str, str | None], ShepError] = {}  # The kinds and routes with no backend.
        self.looked_at = 0.0  # When the queue was last searched for rows that are due.
        self.splits_left = 60  # Commands to spend on finding the bad message in a refused batch.
        self.pass_ends = math.inf  # When a large group makes way for a pull, by the monotonic clock,
        self.gave_way = False  # and whether one has in this pass.
        self.refetched = False  # Missing files have had their one download in this sync.
        for backend in self.backends:
            backend.begin()
        for visit in self._visits.values():
            visit.begin()

    def backend_for(self, kind: str, route: str | None, unset_too: bool = False) -> Backend | None:
        """With `unset_too`, it may be one that is no longer in the settings, and so cannot reach a server."""
        found = next((backend for backend in self.backends if backend.route == route and backend.handles(kind)), None)
        unset = backends_of(self.account.settings, unset=True).values() if unset_too and not found else ()
        return next((backend for each in unset if (backend := each(self)).handles(kind)), found)

    @property
    def working(self) -> list[Backend]:
        return [backend for backend in self.backends if backend.failure is None]

    @property
    def failure(self) -> ShepError | None:
        """The first, of a backend or of a kind that has none."""
        return next(filter(None, [*(backend.failure for backend in self.backends), *self.unserved.values()]), None)

    @property
    def mail_pulls(self) -> int:
        return self.mail.pulls if self.mail else 0

    @property
    def has_all_mail(self) -> bool:
        """Whether this sync has pulled the account's mail, and has had no trouble with its server since."""
        return self.mail in self.working and self.mail_pulls > 0

    @classmethod
    def visitor(cls, store: Store, account: KnownAccount, stop: threading.Event | None = None) -> "Owner":
        """One that only *visits* its account: it takes no lock, and changes neither the server nor a maildir."""
        visit = cls(store, account, stop or threading.Event())
        visit.may_write = False
        return visit

    @contextmanager
    def visited(self) -> Iterator[Backend]:
        """Yields a visitor's mail server, if that may be asked, and notes its failure."""
        if self.mail is None:
            raise Refusal("the account has no mail server")
        try:
            if self.mail.failure:
                raise self.mail.failure
            if not self.account.settings.enabled:
                raise ShepError(f"The account {self.account.name} is disabled.")
            accounts.require_confirmed(self.db, self.account)
            yield self.mail
        except ShepError as error:
            if not isinstance(error, DiskError | Refusal):
                self.mail.fail(error)
            raise

    @contextmanager
    def _visiting(self, account: AccountId) -> Iterator[Backend]:
        if account not in self.store.accounts:
            raise Refusal("the other account has been removed")
        if account not in self._visits:
            self._visits[account] = Owner.visitor(self.store, self.store.accounts[account], self.stop)
        visit = self._visits[account]
        visit.secret = self.given_secrets.get(visit.account.name, visit.secret)
        try:
            with visit.visited() as mail:
                if accounts.record(self.db, account).problem_code == Health.LOGGED_OUT:
                    raise ShepError("it is logged out")  # Repeating a wrong password gets accounts locked.
                yield mail
        except ShepError as error:
            if isinstance(error, DiskError) or (isinstance(error, Refusal) and not error.passing):
                raise
            raise Unreachable(f"The account {visit.account.name} cannot be checked now: {error}") from None

    def held_by(self, account: AccountId, sought: Mapping[Key, Sought], folder: FolderId | None = None) -> set[Key]:
        # Its own sync may be running, and the index must not get ahead of the server.
        with self._visiting(account) as mail, self.db.read():
            return mail.holds(sought, folder)

    def fetch_from(self, account: AccountId, wanted: Collection[MessageId]) -> None:
        with self._visiting(account) as mail:
            mail.fetch(wanted)

    def end(self) -> None:
        for backend in self.backends:
            backend.end()
        for visit in self._visits.values():
            visit.close()

    def close(self) -> None:
        for backend in self.backends:
            backend.close()
