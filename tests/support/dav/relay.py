"""A loopback HTTP/1.1 relay that keeps connections open, so that a test can break one exact exchange."""

import socket
import struct
import threading
from collections import Counter
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, parse_headers, responses
from typing import NamedTuple

from tests.support.imap_servers import HOST

# These describe one connection, so each side of the relay writes its own.
FRAMING = {"connection", "keep-alive", "transfer-encoding", "content-length", "upgrade", "expect"}


class Headers(dict):
    """Names are kept in lower case, and may be given in any."""

    def __init__(self, pairs=()):
        for name, value in pairs.items() if hasattr(pairs, "items") else pairs:
            self[name] = f"{self[name]}, {value}" if name in self else value

    def __setitem__(self, name, value):
        super().__setitem__(name.lower(), value)

    def __getitem__(self, name):
        return super().__getitem__(name.lower())

    def __delitem__(self, name):
        super().__delitem__(name.lower())

    def __contains__(self, name):
        return super().__contains__(name.lower())

    def __or__(self, other):
        return Headers(dict(self) | dict(Headers(other)))

    def get(self, name, default=None):
        return super().get(name.lower(), default)

    def pop(self, name, *default):
        return super().pop(name.lower(), *default)


class Request(NamedTuple):
    method: str
    path: str
    headers: Headers
    body: bytes = b""


class Reply(NamedTuple):
    status: int
    headers: Headers | tuple = ()
    body: bytes = b""


def _unframed(headers):
    return {name: value for name, value in Headers(headers).items() if name not in FRAMING}


def exchange(port, request):
    """One request on a connection of its own."""
    with closing(HTTPConnection(HOST, port, timeout=600)) as connection:
        connection.request(request.method, request.path, request.body or None, _unframed(request.headers))
        response = connection.getresponse()
        return Reply(response.status, Headers(response.getheaders()), response.read())


class HttpRelay:
    """Use it as a context manager. `forward(request)` gives the server's reply. Attributes may change while it runs.

    requests     each Request that arrived whole, including those then lost or left hanging
    connections  how many were accepted
    down         reset new connections, and open ones at their next request
    hang         never answer or forward the requests that arrive meanwhile
    delay        seconds to wait before each request is forwarded
    intercept    `function(request, forward)` gives the Reply, or None to cut the connection
    """

    def __init__(self, forward):
        self._forward = forward
        self.requests = []
        self.connections = self.delay = 0
        self.down = self.hang = False
        self.intercept = None
        self._losses, self._errors, self._clients = [], [], set()
        self._seen = Counter()  # Apart from `requests`, which a test may clear.
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def __enter__(self):
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        socket.create_connection((HOST, self.port)).close()  # Closing a listener does not wake its thread.
        self._thread.join()
        self._listener.close()
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
        if self._errors:
            raise self._errors[0]  # A mistake in an intercept would otherwise pass for a lost connection.

    def lose_request(self, method, n=1):
        """Cuts the connection at the nth such request from now, before the server sees it."""
        self._lose("request", method, n)

    def lose_reply(self, method, n=1):
        """Cuts the connection at the nth such request from now, after the server has acted."""
        self._lose("reply", method, n)

    def _lose(self, what, method, n):
        with self._lock:
            self._losses.append((what, method, self._seen[method] + n))

    def _record(self, request):
        """Returns what is to be lost of this exchange."""
        with self._lock:
            self.requests.append(request)
            self._seen[request.method] += 1
            return {what for what, *when in self._losses if when == [request.method, self._seen[request.method]]}

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            if self._closed.is_set():
                return client.close()
            self.connections += 1
            self._clients.add(client)
            threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with client, client.makefile("rb") as stream, suppress(OSError, HTTPException):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            refused = self.down
            while not refused and (request := _read(stream)) and not self.down:
                lost = self._record(request)
                if self.hang:
                    stream.read()
                    break
                if self._closed.wait(self.delay) or "request" in lost:
                    break
                if (reply := self._answer(request)) is None or lost:
                    break
                client.sendall(_written(reply))
                if request.headers.get("Connection", "").lower() == "close":
                    return self._clients.discard(client)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # Closing now resets.
        self._clients.discard(client)

    def _answer(self, request):
        intercept = self.intercept
        try:
            return intercept(request, self._forward) if intercept else self._forward(request)
        except ConnectionError:
            return None
        except Exception as error:
            self._errors.append(error)


def _read(stream):
    words = stream.readline().decode("latin-1").split()
    if len(words) != 3:
        return None
    headers = Headers(parse_headers(stream).items())
    body = stream.read(length := int(headers.get("Content-Length", 0)))
    return Request(words[0], words[1], headers, body) if len(body) == length else None


def _written(reply):
    headers = _unframed(reply.headers) | {"content-length": len(reply.body)}
    lines = [f"HTTP/1.1 {reply.status} {responses.get(reply.status, 'Unknown')}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + reply.body
