"""The app's sync: a child in a session of its own, so that it slows no key and is not suspended with the app."""

import sys
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen

import msgspec

from store.accounts.settings import Config, Secret


class Background:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._child: Popen[bytes] | None = None

    def start(self) -> None:
        if self._child is None or self._child.poll() is not None:
            command = [sys.executable, "-P", "-m", "store.owner.child", str(self._config.path)]
            self._child = Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, bufsize=0, start_new_session=True)

    def sync_now(self) -> None:
        self._tell(None)

    def provide_secret(self, account: str, secret: Secret) -> None:
        self._tell((account, *secret))

    def close(self) -> None:
        """Returns at once. The child delivers what is left, and exits."""
        self.start()
        if self._child and self._child.stdin:
            self._child.stdin.close()

    def wait(self, timeout: float | None = None) -> None:
        """After `close`, for a caller that is about to take the store away."""
        if self._child:
            self._child.wait(timeout)

    def _tell(self, message: object) -> None:
        self.start()
        if self._child and self._child.stdin:
            with suppress(OSError, ValueError):
                self._child.stdin.write(msgspec.json.encode(message) + b"\n")
