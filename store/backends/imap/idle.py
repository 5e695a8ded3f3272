"""Waits for the server to say that a folder has changed (RFC 2177)."""

import re
import select
import socket
import time
from collections.abc import Callable

from store.backends.imap.wire import Wire
from store.errors import Refusal

_CHANGE = re.compile(rb"\* (\d+ (EXISTS|EXPUNGE|FETCH)|VANISHED)", re.I)


def idle(wire: Wire, seconds: float, interrupt: socket.socket, on_change: Callable[[], None]) -> bool:
    """One IDLE on an unbuffered wire. Ending it proves the connection alive. Returns False if interrupted."""
    (tag,) = wire.send("IDLE")
    deadline = time.monotonic() + seconds
    started = False
    while (left := deadline - time.monotonic()) > 0:
        if not getattr(wire.socket, "pending", bool)():  # TLS may hold bytes that it has already decrypted.
            ready = select.select([wire.socket, interrupt], [], [], left)[0]
            if interrupt in ready:
                return False
            if not ready:
                break
        line = wire.read().line
        started = started or line.startswith(b"+")
        if line.startswith(tag + b" "):
            raise Refusal("the server ended IDLE" if started else "the server refused IDLE")
        if _CHANGE.match(line):
            on_change()
    wire.write(b"DONE\r\n")
    if any(_CHANGE.match(response.line) for response in wire.receive(tag).untagged):
        on_change()
    return True
