"""Errors that are told to a person. Each carries the exit code of its kind (sysexits.h)."""


class ShepError(Exception):
    """Something failed, and the message names the cause."""

    exit_code = 1


class UsageError(ShepError):
    """The request itself is malformed or ambiguous."""

    exit_code = 2


class TryLater(ShepError):
    """Offline, throttled or busy: the same request may work later."""

    exit_code = 75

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


class LoginRefused(ShepError):
    """No usable secret, or the server refused it."""

    exit_code = 77


class BadConfig(ShepError):
    """The settings are wrong, or name a server that cannot be trusted."""

    exit_code = 78
