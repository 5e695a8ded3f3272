"""Kills a real process at a chosen boundary: before or after each commit, command, reply and change to a file."""

import os
import signal
import traceback
import warnings
from contextlib import contextmanager
from itertools import count

from store.backends.imap.wire import Wire
from store.backends.smtp.client import Smtp
from store.disk.database import Database


def killed_at(world, boundary, work):
    """Runs `work()` in a child that gets SIGKILL at that boundary. Returns False if the work had fewer."""
    world.reopen()  # A SQLite connection must not cross a fork.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        try:
            _arm(boundary)
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


def _arm(boundary):
    passed = count()

    def reach():
        if next(passed) == boundary:
            os.kill(os.getpid(), signal.SIGKILL)

    def after(owner, name):
        function = getattr(owner, name)

        def wrapped(*arguments, **options):
            result = function(*arguments, **options)
            reach()
            return result

        setattr(owner, name, wrapped)

    write, send = Database.write, Wire.write

    @contextmanager
    def commit(db, *arguments, **options):
        outermost = not db.connection.in_transaction
        with write(db, *arguments, **options) as revision:
            yield revision
            if outermost and options.get("durable", True):
                reach()
        if outermost:
            reach()

    def command(wire, data):
        send(wire, data)
        if any(verb in data for verb in (b" STORE ", b" MOVE ", b" COPY ", b" EXPUNGE ", b"Message-ID: ")) or any(
            verb in data for verb in (b" CREATE ", b" RENAME ", b" DELETE ")
        ):
            wire.socket.recv(1, 2)  # Peeks: the server has acted, and its reply is still unread.
            reach()

    Database.write, Wire.write = commit, command
    for name in ("link", "rename", "unlink", "replace"):
        after(os, name)
    for name in ("envelope", "data"):
        after(Smtp, name)
