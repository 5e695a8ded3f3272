"""Kills a real process at a chosen boundary: before or after each commit, command, reply and change to a file."""

import os
import signal
import socket
import traceback
import warnings
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import count

from store.backends.imap.wire import Wire
from store.backends.smtp.client import Smtp
from store.disk.database import Database
from store.owner import sync


def killed_at(world, boundary, work, only=None):
    """Runs `work()` in a child that gets SIGKILL at that boundary. Returns False if the work had fewer.

    With `only`, such as "data", the boundaries after the functions of that name are the only ones.
    """
    world.reopen()  # A SQLite connection must not cross a fork.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        try:
            _arm(boundary, only)
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


def sync_in_turn(store):
    """For a child. An account's mail and its calendars have a thread each, which would make the boundaries race."""
    together = sync.side_by_side
    sync.side_by_side = lambda owners, work: [together([owner], work)[0] for owner in owners]
    sync.sync(store)


def _arm(boundary, only):
    passed = count()

    def reach(name=None):
        if only in (None, name) and next(passed) == boundary:
            os.kill(os.getpid(), signal.SIGKILL)

    def after(owner, name):
        function = getattr(owner, name)

        def wrapped(*arguments, **options):
            result = function(*arguments, **options)
            reach(name)
            return result

        setattr(owner, name, wrapped)

    write, send, request = Database.write, Wire.write, HTTPConnection.request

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

    def http(connection, method, *arguments):
        request(connection, method, *arguments)
        if method in ("PUT", "DELETE"):
            connection.sock.recv(1, socket.MSG_PEEK)
            reach()

    Database.write, Wire.write, HTTPConnection.request = commit, command, http
    for name in ("link", "rename", "unlink", "replace"):
        after(os, name)
    for name in ("envelope", "data"):
        after(Smtp, name)
