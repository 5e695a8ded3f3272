"""Letting gpg ask for a passphrase, if there is a terminal to ask on."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeVar

from typer import Option

from shep_cli import output
from store.crypto.opening import Opened, open_message
from store.errors import Locked
from store.raw import Raw

T = TypeVar("T")
Decrypt = Annotated[
    bool, Option("--decrypt", help="Take only what is encrypted inside an ordinary message, such as inline PGP.")
]


def unlocking(job: Callable[[], T]) -> T:
    """Runs the job, and once more if it needs a passphrase. Call it outside any transaction."""
    try:
        return job()
    except Locked:
        if not (sys.stdin.isatty() or sys.stderr.isatty()):
            raise
    from store.crypto.engine import asking  # The job has loaded it.

    output.status("")
    output.flush()
    return asking(job)


def opened(raw: Raw, apart: bool = False) -> Opened:
    if not apart:
        return unlocking(partial(open_message, raw))
    from store.crypto.apart import open_apart  # It loads the mail writer.

    return unlocking(partial(open_apart, raw))
