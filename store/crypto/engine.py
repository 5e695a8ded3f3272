"""Runs gpg or gpgsm. What happened is read from their status lines, which GnuPG's doc/DETAILS describes.

No run asks for a passphrase, except within `asking`. One that needs it raises Locked.
"""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from tempfile import TemporaryFile
from typing import NamedTuple, TypeVar

from store.accounts.settings import Scheme
from store.crypto import pinentry
from store.errors import Locked, ShepError
from store.mail.limits import MAX_PROTECTED_BYTES
from store.mail.text import clean_line

T = TypeVar("T")
SECONDS = 60
PROGRAMS: dict[Scheme, str] = {"openpgp": "gpg", "smime": "gpgsm"}
NAMES: dict[Scheme, str] = {"openpgp": "OpenPGP", "smime": "S/MIME"}

# These overrule the person's gpg.conf, by which a message could fetch or bring its own key, or name a file to write.
_ALWAYS: dict[Scheme, tuple[str, ...]] = {
    "openpgp": (
        *("--no-auto-key-retrieve", "--no-auto-key-import", "--no-use-embedded-filename"),
        *("--max-output", str(MAX_PROTECTED_BYTES)),
    ),
    "smime": (),
}
_OFFLINE: dict[Scheme, tuple[str, ...]] = {
    "openpgp": ("--disable-dirmngr",),
    "smime": ("--disable-dirmngr", "--disable-crl-checks", "--disable-ocsp"),
}
_LOG_PREFIX = re.compile(r"^[-0-9]++ [:0-9]++ (\w++)\[[.0-9a-f]++\]:? ", re.MULTILINE)
_KEY = "Your secret key"
_terminal: ContextVar[str | None] = ContextVar("terminal", default=None)


class NotInstalled(ShepError):
    def __init__(self, scheme: Scheme) -> None:
        super().__init__(f"{NAMES[scheme]} needs GnuPG's {PROGRAMS[scheme]}, which is not installed.")


class Run(NamedTuple):
    succeeded: bool
    output: bytes
    status: list[list[str]]  # Each line's keyword, and then its arguments.
    said: str  # Its stderr.

    def find(self, keyword: str) -> list[list[str]]:
        """The arguments of each line with this keyword."""
        return [line[1:] for line in self.status if line[0] == keyword]

    @property
    def reason(self) -> str:
        """Why it failed, in its own words."""
        lines = [line.partition(": ")[2] for line in self.said.splitlines() if "fail" in line or "error" in line]
        said = lines[0] if lines else self.said.strip().rpartition("\n")[2].partition(": ")[2]
        return clean_line(said.partition(" <")[0])[:200] or "it gave no reason"


def asking(job: Callable[[], T]) -> T:
    """Runs a job in which gpg may ask for a passphrase. Nothing else may be reading the terminal."""
    terminal = next((os.ttyname(stream) for stream in (0, 2, 1) if os.isatty(stream)), None)
    token = _terminal.set(terminal)
    try:
        return job()
    finally:
        _terminal.reset(token)


def is_installed(scheme: Scheme) -> bool:
    return shutil.which(PROGRAMS[scheme]) is not None


def is_asking() -> bool:
    return _terminal.get() is not None


def run(
    scheme: Scheme,
    arguments: Sequence[str],
    given: bytes = b"",
    *,
    signature: bytes | None = None,
    secret: bool = False,
    online: bool = False,
) -> Run:
    """`given` is its input, which `signature` signs. `secret` says that it uses a secret key."""
    terminal = _terminal.get() if secret else None
    # gpgsm tells of a locked key only in words.
    environment = os.environ | {"LANGUAGE": "en"} | ({"GPG_TTY": terminal} if terminal else {})
    with TemporaryFile() as status, TemporaryFile() as detached:  # Neither holds any of a message's text.
        command = [PROGRAMS[scheme], "--batch", "--no-tty", "--status-fd", str(status.fileno()), *_ALWAYS[scheme]]
        command += ["--pinentry-mode", "ask" if terminal else "error", *(() if online else _OFFLINE[scheme])]
        command += ["--log-file", "-", *arguments]  # Its words must reach stderr, whatever log the person keeps.
        if signature is not None:
            os.pwrite(detached.fileno(), signature, 0)
            command += ["--enable-special-filenames", "--", f"-&{detached.fileno()}", "-"]
        try:
            done = subprocess.run(
                command,
                input=given,
                capture_output=True,
                env=environment,
                pass_fds=(status.fileno(), detached.fileno()),
                timeout=None if terminal else SECONDS,
            )
        except FileNotFoundError:
            raise NotInstalled(scheme) from None
        except subprocess.TimeoutExpired:
            raise ShepError(f"{PROGRAMS[scheme]} did not answer within {SECONDS} seconds.") from None
        except KeyboardInterrupt:
            if terminal:
                pinentry.close()
            raise
        if terminal and done.returncode == -signal.SIGINT:  # The app has left Ctrl-C to gpg.
            pinentry.close()
            raise locked("Operation cancelled")
        status.seek(0)
        lines = [line.decode(errors="replace").rstrip("\n").split(" ")[1:] for line in status]
    said = _LOG_PREFIX.sub(r"\1: ", done.stderr.decode(errors="replace"))
    result = Run(not done.returncode, done.stdout, list(filter(None, lines)), said)
    if secret and not result.succeeded and not result.find("DECRYPTION_OKAY"):
        _raise_if_locked(result)
    return result


def _raise_if_locked(result: Run) -> None:
    for words in ("No pinentry", "Bad passphrase", "Bad PIN", "Operation cancelled", "Timeout", "Card not present"):
        if f": {words}" in result.said:
            has_no_key = result.find("NEED_PASSPHRASE_SYM") and not result.find("ENC_TO")
            raise locked(words, "The message, which has a passphrase of its own," if has_no_key else _KEY)


def locked(why: str = "", what: str = _KEY) -> Locked:
    if is_asking():
        return Locked(f"{what} was not unlocked{why and ': '}{why.lower()}.")
    unlock = ", or unlock the key in gpg-agent first" * (what == _KEY)
    return Locked(f"{what} is locked, and there is no terminal to ask for its passphrase on. Run this in one{unlock}.")
