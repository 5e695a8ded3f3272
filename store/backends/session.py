"""What an account's backends share during its sync."""

import threading
from collections.abc import Callable, Collection, Mapping
from enum import Enum, IntEnum, auto
from typing import TypeVar

from store.accounts.secrets import get_secret
from store.accounts.settings import Secret
from store.backends.report import Progress, Report, log
from store.backends.sought import Key, Sought
from store.disk import alerts
from store.disk.store import Store
from store.errors import LoginRefused, TryLater
from store.terms import AccountId, FolderId, GroupId, KnownAccount, MessageId

T = TypeVar("T")

CHECK_TIMEOUT = 20  # Seconds, for a login that a person waits for.


class Reach(IntEnum):
    """How much a pass pulls."""

    NOTHING = -1  # A row that needs a pull waits.
    QUEUE = 0  # Only what a row needs.
    INBOX = 1
    EVERYTHING = 2


class Pulled(Enum):
    """How far a pull came."""

    UNFINISHED = auto()  # Another pass is to carry on.
    INBOX = auto()
    EVERYTHING = auto()


class Unreachable(TryLater):
    """Another account's server, on which a row depends."""


class Session:
    def __init__(
        self, store: Store, account: KnownAccount, stop: threading.Event, progress: Progress | None = None
    ) -> None:
        self.store, self.db, self.config, self.account = store, store.db, store.config, account
        self.stop = stop
        self.timeout = store.config.sync.timeout_seconds
        self.secret: Secret | None = None  # Kept, so that a password command runs once.
        self.may_write = True  # False while it only looks at the server, for another account's sync.
        self.report = Report(account.name)
        self.just_staged: GroupId | None = None  # A group that this very process staged, so no other copy has run it.
        self.rollbacks = 0  # Folders that this sync found to have gone back to an earlier state.
        self._progress = progress

    def held_by(self, account: AccountId, sought: Mapping[Key, Sought], folder: FolderId | None = None) -> set[Key]:
        """`Backend.holds`, of another account. Raises Unreachable if that is out of reach."""
        raise NotImplementedError

    def fetch_from(self, account: AccountId, wanted: Collection[MessageId]) -> None:
        """`Backend.fetch`, of another account. Raises Unreachable if that is out of reach."""
        raise NotImplementedError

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

    def alert(self, topic: str, text: str) -> None:
        """Tells of something that has happened, in every sync and status until a person dismisses it."""
        with self.db.write():
            if text not in alerts.texts(self.db, self.account.id, news=True):
                log.warning("%s: %s", self.account.name, text)
            alerts.put_news(self.db, self.account.id, topic, text)

    def show_progress(self, stage: str, done: int, total: int) -> None:
        if self._progress:
            self._progress(self.account.name, stage, done, total)
