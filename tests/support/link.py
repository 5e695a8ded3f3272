"""A loopback proxy with the speed and the delay of a real line. It passes bytes on, and knows no protocol."""

import queue
import socket
import threading
import time
from contextlib import suppress

from tests.support.imap_servers import HOST

PIECE = 1 << 14


class Link:
    """All connections share the line. Like TCP, each stops sending while its receiver does not read."""

    def __init__(self, port, megabits=50, round_trip=0.05):
        self.down, self.up = _Direction(megabits, round_trip), _Direction(megabits, round_trip)
        self.round_trip = round_trip
        self._upstream = port
        self._sockets = []

    def __enter__(self):
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        _spawn(self._accept)
        return self

    def __exit__(self, *error):
        for end in (self._listener, *self._sockets):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                _spawn(self._connect, self._listener.accept()[0])

    def _connect(self, client):
        time.sleep(1.5 * self.round_trip)  # TCP's handshake.
        with suppress(OSError):
            self._sockets.append(client)
            self._sockets.append(server := socket.create_connection((HOST, self._upstream)))
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 15)  # Or it would hide a slow reader.
            self.up.carry(client, server)
            self.down.carry(server, client)


class _Direction:
    def __init__(self, megabits, round_trip):
        self.bytes = 0
        self._rate, self._delay = megabits * 1e6 / 8, round_trip / 2
        # What is on the wire, and a router's queue of one more round trip.
        self._window = max(8, round(1.5 * round_trip * self._rate / PIECE))
        self._free_at = 0.0
        self._lock = threading.Lock()

    def carry(self, source, target):
        on_the_way = queue.SimpleQueue()
        room = threading.Condition()
        unsent = 0

        def take():
            nonlocal unsent
            with suppress(OSError):
                while data := source.recv(PIECE):
                    with self._lock:
                        self.bytes += len(data)
                        self._free_at = max(self._free_at, time.monotonic()) + len(data) / self._rate
                        on_the_way.put((self._free_at + self._delay, data))
                    with room:
                        unsent += len(data)
                        while unsent >= self._window * PIECE:
                            room.wait()
            on_the_way.put((0, b""))

        def give():
            nonlocal unsent
            with suppress(OSError):
                while (piece := on_the_way.get())[1]:
                    if (early := piece[0] - time.monotonic()) > 0:
                        time.sleep(early)
                    target.sendall(piece[1])
                    with room:
                        unsent -= len(piece[1])
                        room.notify()
            for end in (target, source):
                with suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)
            with room:
                unsent = -(1 << 62)
                room.notify()

        _spawn(take)
        _spawn(give)


def _spawn(target, *arguments):
    threading.Thread(target=target, args=arguments, daemon=True).start()
