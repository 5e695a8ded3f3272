"""Waits for the server to say that a folder has changed (RFC 2177)."""

import select
import socket
import time
from collections.abc import Callable

from store.backends.imap.wire import Wire
from store.errors import Refusal

_CHANGES = (b"EXISTS", b"EXPUNGE", b"FETCH", b"VANISHED")


def idle(wire: Wire, seconds: float, interrupt: socket.socket, on_change: Callable[[], None]) -> bool:
    """Runs IDLE on an unbuffered wire, then ends it, which tests the connection. Returns False if interrupted."""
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
        response = wire.read()
        started = started or response.line.startswith(b"+")
        if response.line.startswith(tag + b" "):
            raise Refusal("the server ended IDLE" if started else "the server refused IDLE")
        if response.name in _CHANGES:
            on_change()
    wire.write(b"DONE\r\n")
    if any(response.name in _CHANGES for response in wire.receive(tag).untagged):
        on_change()
    return True
