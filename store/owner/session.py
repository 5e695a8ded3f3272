"""What an owner works with: one account, its connections, and what it has learned so far."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from store.accounts.secrets import Secret, get_secret
from store.backends.imap import providers
from store.backends.imap.client import Imap
from store.backends.imap.login import logged_in
from store.backends.imap.responses import Status
from store.disk import alerts
from store.disk.accounts import Account, require_confirmed
from store.disk.database import DiskError
from store.disk.store import Store
from store.errors import BadConfig, LoginRefused, Refusal, ShepError, TryLater
from store.owner.memory import StoredMemory
from store.owner.report import LeftOut, Progress, Report

if TYPE_CHECKING:
    from store.backends.smtp.client import Smtp

T = TypeVar("T")

log = logging.getLogger("shep.sync")


class RemoteFolder(NamedTuple):
    id: int
    path: str
    wire: str
    directory: str
    role: str | None
    virtual: bool
    synced: bool
    filled: bool
    download_days: int | None
    status: Status  # As of the last scan.


class Unreachable(TryLater):
    """Another account's server, on which a row depends."""


class Session:
    def __init__(self, store: Store, account: Account, stop: threading.Event, progress: Progress | None = None) -> None:
        self.store = store
        self.db = store.db
        self.config = store.config
        self.account = account
        self.stop = stop
        self.secret: Secret | None = None  # Kept, so that a password command runs once.
        self.given_secrets: dict[str, Secret] = {}  # By account: what a person typed.
        self.is_owner = True  # False on a visit, which only reads: see `visit`.
        self._visits: dict[int, Session] = {}
        self._progress = progress
        self._imap: Imap | None = None
        self._smtp: Smtp | None = None
        self.begin()

    def begin(self) -> None:
        """Starts a new sync, in which everything gets another try."""
        self.report = Report(self.account.name)
        self.failures: dict[str, ShepError] = {}  # By protocol: no more is tried over it in this sync.
        self.postponed: set[int] = set()  # Rows that the server put off.
        self.awaiting_pull: dict[int, int] = {}  # Row to the number of whole pulls when it was found stale.
        self.pulls = 0
        self.pulling = False  # A pull that has made its scans cannot find what is missed after them.
        self.looked_at = 0.0  # When the queue was last searched for rows that are due.
        self.splits_left = 60  # Commands to spend on finding the bad message in a refused batch.
        self.retries_left = 200  # Likewise for the unreadable messages in a fetch.
        self.checked: set[int] = set()  # Folders whose UIDs have been found to hold, over this connection.
        self.written: set[int] = set()  # Folders that were opened for changes.
        self.rollbacks = 0  # Folders that were found to have gone back to an earlier state.
        self.has_listed = False  # Whether the folders have been brought up to date.
        self.just_staged: int | None = None  # A group that this very process staged, so no other copy has run it.
        self.unreadable: set[tuple[int, int]] = set()  # (folder, UID) that the server gave no body for.
        self.bad_folders: set[int] = set()
        self.refetched = False  # Missing files have had their one download in this sync.
        for visit in self._visits.values():
            visit.begin()

    def visit(self, account: int, look: Callable[["Session"], T]) -> T:
        """Has `look` read another account's server, which needs no lock. Raises Unreachable if it is out of reach."""
        if account not in self.store.accounts:
            raise Refusal("the other account has been removed")
        if account not in self._visits:
            self._visits[account] = Session(self.store, self.store.accounts[account], self.stop)
            self._visits[account].is_owner = False
        visit = self._visits[account]
        visit.secret = self.given_secrets.get(visit.account.name, visit.secret)
        try:
            if "imap" in visit.failures:
                raise visit.failures["imap"]
            if not visit.account.settings.enabled:
                raise ShepError("it is disabled")
            if self.db.value("SELECT problem_code FROM account WHERE id = ?", account) == LoginRefused.exit_code:
                raise ShepError("it is logged out")  # Repeating a wrong password gets accounts locked.
            require_confirmed(self.db, visit.account)
            with self.db.read():  # Its own sync may be running, and the index must not get ahead of the server.
                return look(visit)
        except DiskError:
            raise
        except Refusal as refusal:
            if not providers.is_passing(str(refusal)):
                raise
            raise Unreachable(f"The account {visit.account.name} cannot be checked now: {refusal}") from None
        except ShepError as error:
            visit.fail("imap", error)
            raise Unreachable(f"The account {visit.account.name} cannot be checked now: {error}") from None

    def end_visits(self) -> None:
        for visit in self._visits.values():
            visit.close()

    @property
    def imap(self) -> Imap:
        if self._imap is None:
            until = self.db.value("SELECT retry_at FROM account WHERE id = ?", self.account.id) or 0
            if (left := until - time.time()) > 0:
                raise TryLater(f"The server asked for a pause, of which {left:.0f} seconds are left.", left)
            server, timeout = self.account.settings.imap, self.config.sync.timeout_seconds
            memory = StoredMemory(self.db, self.account.id)
            self._imap = Imap(self.with_secret(lambda secret: logged_in(server, secret, timeout)), memory)
        return self._imap

    @property
    def smtp(self) -> "Smtp":
        if self._smtp is None:
            from store.backends.smtp.client import Smtp

            server, timeout = self.account.settings.smtp, self.config.sync.timeout_seconds
            if server is None:
                raise BadConfig(f"The account {self.account.name} has mail to send but no `smtp` in its settings.")
            self._smtp = self.with_secret(lambda secret: Smtp(server, secret, timeout).__enter__())
        return self._smtp

    def with_secret(self, log_in: Callable[[Secret], T]) -> T:
        """A refused secret gets a second try only if a fresh one is different."""
        kept = self.secret
        secret = self.secret = kept or get_secret(self.config, self.account.name)
        try:
            return log_in(secret)
        except LoginRefused:
            self.secret = None
            if kept is None and not self.account.settings.oauth:
                raise
            fresh = get_secret(self.config, self.account.name, refresh=True)
            if fresh == secret:
                raise
        connection = log_in(fresh)
        self.secret = fresh
        return connection

    def drop_if_dead(self, timeout: float) -> None:
        """For a connection that has been lying idle."""
        try:
            if self._imap is not None:
                self._imap.ping(timeout)
        except TryLater:
            self.close("imap")

    def close(self, protocol: str | None = None) -> None:
        if self._imap is not None and protocol != "smtp":
            self._imap.wire.close()
            self._imap = None
            self.checked.clear()
        if self._smtp is not None and protocol != "imap":
            self._smtp.close()
            self._smtp = None

    def fail(self, protocol: str, error: ShepError) -> None:
        self.failures.setdefault(protocol, error)
        self.close(protocol)

    def notice(self, text: str) -> None:
        if text not in self.report.notices:
            log.warning("%s: %s", self.account.name, text)
            self.report.notices.append(text)

    def leave_out(self, subject: str, text: str, passing: bool = False) -> None:
        """Tells of one thing that the sync goes on without. Its alert lasts while each whole sync says it again."""
        if subject not in self.report.left_out:
            log.warning("%s: %s", self.account.name, text)
        self.report.left_out[subject] = LeftOut(text, passing)

    def leave_out_folder(self, folder: RemoteFolder, refusal: Refusal) -> None:
        self.bad_folders.add(folder.id)
        text = f"The folder {folder.path} could not be read: {refusal}"
        self.leave_out(f"folder {folder.id}", text, providers.is_passing(str(refusal)))

    def alert(self, subject: str, text: str) -> None:
        """Tells of something that has happened, in every sync and status until a person dismisses it."""
        with self.db.write():
            if text not in alerts.texts(self.db, self.account.id, news=True):
                log.warning("%s: %s", self.account.name, text)
            alerts.put_news(self.db, self.account.id, subject, text)

    def show_progress(self, stage: str, done: int, total: int) -> None:
        if self._progress:
            self._progress(self.account.name, stage, done, total)

    def has_labels(self) -> bool:
        """Whether the folders are labels, as of the last listing. Unlike `imap.provider`, it needs no connection."""
        return bool(self.db.value("SELECT provider = 'gmail' FROM account WHERE id = ?", self.account.id))

    def folders(self, where: str = "1", *parameters: object) -> list[RemoteFolder]:
        """Those that the server has: the inbox first, and last the ones that repeat or discard mail."""
        rows = self.db.rows(
            "SELECT id, path, wire, directory, role, virtual, synced, filled, download_days, uidvalidity, uidnext, "
            f"modseq, exists_count FROM folder WHERE account = ? AND wire IS NOT NULL AND {where} "
            "ORDER BY role IS NOT 'inbox', virtual OR coalesce(role IN ('trash', 'junk'), 0), id",
            self.account.id,
            *parameters,
        )
        return [RemoteFolder._make((*row[:9], Status(*row[9:]))) for row in rows]

    def folder(self, folder: int | None) -> RemoteFolder:
        for found in self.folders("id = ?", folder):
            return found
        path = self.db.value("SELECT path FROM folder WHERE id = ?", folder)
        raise Refusal(f"the folder {path} is not on the server: it was deleted, or could not be created")
