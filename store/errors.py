"""Errors that are told to a person. Each carries the exit code of its kind (sysexits.h)."""

from enum import IntEnum


class Health(IntEnum):
    """How an account stands after a sync. Each value is also the exit code that says so."""

    FINE = 0
    FAILED = 1
    OFFLINE = 75  # Or throttled, or busy.
    LOGGED_OUT = 77
    BAD_CONFIG = 78

    @property
    def needs_a_person(self) -> bool:
        """Whether nothing will sync until a person has mended the login or the settings."""
        return self in (Health.LOGGED_OUT, Health.BAD_CONFIG)


class ShepError(Exception):
    """Something failed, and the message names the cause."""

    health = Health.FAILED

    @property
    def exit_code(self) -> int:
        return self.health.value


class UsageError(ShepError):
    """The request itself is malformed or ambiguous."""

    @property
    def exit_code(self) -> int:
        return 2


class TryLater(ShepError):
    """Offline, throttled or busy: the same request may work later."""

    health = Health.OFFLINE

    def __init__(self, message: str, delay: float | None = None) -> None:
        super().__init__(message)
        self.delay = delay  # Seconds, when the server named a delay.


class Refusal(ShepError):
    """A server said no to one command, and can be asked other things. The backend says what sort of no it was."""

    def __init__(self, message: str, *, passing: bool = False, fault: bool = False, wide: bool = False) -> None:
        super().__init__(message)
        self.passing = passing  # The command may work later.
        self.fault = fault  # The server blames itself, so nothing says that it ever will.
        self.wide = wide  # It goes for the whole folder, so it is no use trying the messages one by one.

    @property
    def will_pass(self) -> bool:
        return self.passing and not self.fault


class Locked(ShepError):
    """A secret key needs its passphrase. Nothing was changed, so the same job can be run again with a terminal."""


class LoginRefused(ShepError):
    """No usable secret, or the server refused it."""

    health = Health.LOGGED_OUT


class BadConfig(ShepError):
    """The settings are wrong, or name a server that cannot be trusted."""

    health = Health.BAD_CONFIG
