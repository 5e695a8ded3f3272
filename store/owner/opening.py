"""Downloads partial messages for a person who is waiting for them, on a connection of its own.

It works whether or not a sync is running, and a running one holds its backlog back meanwhile.
"""

import threading
import time
from collections.abc import Iterable

from store.accounts.settings import Secret
from store.backends.session import CHECK_TIMEOUT
from store.disk import messages, opened
from store.disk.database import DiskError
from store.disk.messages import NeverDownloaded
from store.disk.store import Store
from store.errors import Health, Refusal, ShepError, TryLater
from store.mail.text import counted
from store.owner.owner import Owner
from store.terms import AccountId, KnownAccount, MessageId

_KEEP_SECONDS = 60  # A connection that has been idle for longer may be dead, and finding that out takes a timeout.
_LOGIN_BACKOFF = 600  # Repeating a wrong password gets accounts locked.


class Opener:
    """It keeps its connections until it is closed. Any thread may use it."""

    def __init__(self, store: Store) -> None:
        self._store, self._db = store, store.db
        self._lock = threading.Lock()
        self._visits: dict[AccountId, tuple[Owner, float]] = {}  # Each with when it was last used.
        self.secrets: dict[str, Secret] = {}  # By account: what a person typed.

    def download(self, wanted: Iterable[MessageId]) -> None:
        """Afterwards `Reader.raw` has them all. Raises TryLater while the server is out of reach."""
        by_account: dict[AccountId, list[MessageId]] = {}
        with self._db.read():
            for each in messages.unreadable(self._db, wanted):
                if each.gone_at is not None:
                    raise NeverDownloaded(each.id)
                by_account.setdefault(each.account, []).append(each.id)
        for number, missing in by_account.items():
            account = self._store.accounts[number]
            try:
                with self._lock, self._store.opening_lock(account):
                    self._fetch(account, missing)
            except DiskError:
                raise
            except ShepError as error:
                raise _explained(missing, error) from None
            finally:
                with self._store.sync_lock(account) as held:
                    if held:
                        opened.take_in(self._db, account)

    def _fetch(self, account: KnownAccount, missing: list[MessageId]) -> None:
        visit, used_at = self._visits.get(account.id) or (Owner.visitor(self._store, account), 0)
        idle, typed = time.time() - used_at, self.secrets.pop(account.name, None)
        if visit.failure and visit.failure.health == Health.LOGGED_OUT and idle < _LOGIN_BACKOFF and not typed:
            raise visit.failure
        visit.secret, visit.timeout = typed or visit.secret, min(visit.timeout, CHECK_TIMEOUT)
        # A connection that was kept may turn out to have been closed.
        for is_kept in (True, False) if 0 <= idle < _KEEP_SECONDS and not visit.failure else (False,):
            visit.begin()
            if not is_kept:
                visit.close()
            try:
                with visit.visited() as mail:
                    mail.fetch(missing)
                break
            except TryLater:
                if not is_kept:
                    raise
            finally:
                self._visits[account.id] = visit, time.time()
        if left := [each.id for each in messages.unreadable(self._db, missing)]:
            missing[:] = left
            said = next((each.text.partition(" The rest")[0] for each in visit.report.left_out.values()), None)
            raise TryLater(said or "The server does not have it where it was. `shep sync` looks for it.")

    def close(self) -> None:
        for visit, _ in self._visits.values():
            visit.close()


def _explained(missing: list[MessageId], error: ShepError) -> ShepError:
    what = f"Message {missing[0]} is" if len(missing) == 1 else f"{counted(len(missing))} are"
    kind = TryLater if isinstance(error, TryLater | Refusal) else type(error)
    return kind(f"{what} not downloaded yet, and cannot be fetched now. {error}")
