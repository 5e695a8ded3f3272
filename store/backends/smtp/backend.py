"""An account's SMTP server."""

from typing import TYPE_CHECKING

from store.accounts.settings import Account, Secret, Server
from store.backends.base import Backend
from store.backends.session import CHECK_TIMEOUT, Session

if TYPE_CHECKING:
    from store.backends.smtp.client import Smtp


class SmtpBackend(Backend):
    def __init__(self, session: Session) -> None:
        self._client: Smtp | None = None
        super().__init__(session)

    @staticmethod
    def check_login(account: Account, secret: Secret) -> None:
        _connect(account.smtp, secret, CHECK_TIMEOUT).close()

    @property
    def client(self) -> "Smtp":
        if self._client is None:
            settings, timeout = self.account.settings.smtp, self.session.config.sync.timeout_seconds
            self._client = self.session.with_secret(lambda secret: _connect(settings, secret, timeout))
        return self._client

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
            self._client = None


def _connect(settings: Server | None, secret: Secret, timeout: float) -> "Smtp":
    from store.backends.smtp.client import Smtp  # aiosmtplib is slow to load, and most syncs send nothing.

    assert settings is not None
    return Smtp(settings, secret, timeout).__enter__()


BACKEND = SmtpBackend
