"""Downloads partial messages for a person who is waiting for them, on a connection of its own.

It works whether or not a sync is running, and a running one holds its backlog back meanwhile.
"""

import time
from collections.abc import Iterable, Mapping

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
_RETRY = 3  # Seconds, before the same request is made again.
_NOT_THERE = "The server no longer has it where it was. `shep sync` looks for it."
_LOGIN_BACKOFF = 600  # Repeating a wrong password gets accounts locked.


class Opener:
    """For one thread. It keeps its connections until it is closed."""

    def __init__(self, store: Store, secrets: Mapping[str, Secret] = {}) -> None:
        """`secrets` has, by account, what a person has typed."""
        self._store, self._db, self._secrets = store, store.db, secrets
        self._visits: dict[AccountId, _Visit] = {}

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
            visit = self._visits.get(number) or self._visits.setdefault(number, _Visit(self._store, account))
            with self._store.opening_lock(account):
                error = visit.fetch(missing, self._secrets.get(account.name))
            with self._store.sync_lock(account) as held:
                if held:
                    opened.take_in(self._db, account)
            if left := [each.id for each in messages.unreadable(self._db, missing)]:
                raise _explained(left, error)

    def close(self) -> None:
        for visit in self._visits.values():
            visit.owner.close()


class _Visit:
    """One account's connection, and how its last use went."""

    def __init__(self, store: Store, account: KnownAccount) -> None:
        self.owner = Owner.visitor(store, account)
        self.owner.timeout = min(self.owner.timeout, CHECK_TIMEOUT)
        self._used_at, self._asked = 0.0, list[MessageId]()
        self._typed: Secret | None = None
        self._error: ShepError = TryLater(_NOT_THERE)

    def fetch(self, wanted: list[MessageId], typed: Secret | None) -> ShepError:
        """Returns the reason why any of them may not have come."""
        idle = abs(time.time() - self._used_at)
        if typed != self._typed:
            self.owner.secret = self._typed = typed
        elif idle < (_LOGIN_BACKOFF if self._error.health == Health.LOGGED_OUT else _RETRY * (wanted == self._asked)):
            return self._error
        is_kept = idle < _KEEP_SECONDS and not self.owner.failure
        self._error = self._try(wanted, is_kept)
        if is_kept and isinstance(self.owner.failure, TryLater):  # The server may have closed the connection since.
            self._error = self._try(wanted, False)
        self._used_at, self._asked = time.time(), wanted
        return self._error

    def _try(self, wanted: list[MessageId], is_kept: bool) -> ShepError:
        self.owner.begin()
        if not is_kept:
            self.owner.close()
        try:
            with self.owner.visited() as mail:
                mail.fetch(wanted)
        except DiskError:
            raise
        except ShepError as error:
            return error
        return TryLater(next((each.text for each in self.owner.report.left_out.values()), _NOT_THERE))


def _explained(missing: list[MessageId], error: ShepError) -> ShepError:
    what = f"Message {missing[0]} is" if len(missing) == 1 else f"{counted(len(missing))} are"
    kind = TryLater if isinstance(error, TryLater | Refusal) else type(error)
    return kind(f"{what} not downloaded yet, and cannot be fetched now. {error}")
