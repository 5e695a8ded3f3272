"""IMAP commands and responses on an open socket.

imapclient opens and secures the connection. Its commands can neither stream, nor be pipelined, nor report what a
refused command did first, so from the login on they go through here.
"""

import re
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import NamedTuple

from store.accounts.settings import Server
from store.accounts.tls import client_context
from store.backends.imap import providers
from store.errors import BadConfig, Refusal, TryLater
from store.mail.text import clean_line

MAX_LINE_BYTES = 64 << 20
MAX_LITERAL_BYTES = 2 << 30

_LITERAL = re.compile(rb"\{(\d+)\}\r?\n\Z")
_LITERAL_ENDS = (b"}\r\n", b"}\n")


class ConnectionLost(TryLater):
    """A command in flight may or may not have run."""


class FetchFailed(ConnectionLost):
    """The server hung up because it could not read a message, as Dovecot does. A new connection will work."""


class NotConnected(TryLater):
    """Microsoft's answer to a good login that has no mailbox behind it. It may pass, but often needs a person."""


class Response(NamedTuple):
    line: bytes  # Literals stand in it as {size}.
    literals: list[bytes]


class Reply(NamedTuple):
    ok: bool
    text: str
    untagged: list[Response]

    def checked(self) -> "Reply":
        if not self.ok:
            raise providers.refusal(self.text)
        return self

    def search(self, pattern: bytes) -> re.Match[bytes] | None:
        lines = (self.text.encode(), *(response.line for response in reversed(self.untagged)))
        return next((found for line in lines if (found := re.search(pattern, line, re.IGNORECASE))), None)


class Wire:
    def __init__(self, server: Server, timeout: float, buffered: bool = True) -> None:
        """Unbuffered, the socket being readable is the same as a response being due, which IDLE relies on."""
        self._host, self._timeout = server.host, timeout
        self._tags = count(1)
        self._early: dict[bytes, tuple[bool, str]] = {}
        self.socket, self.greeting, self.capabilities = _open(server, timeout)
        self._stream = self.socket.makefile("rb", buffering=1 << 18 if buffered else 0)

    def close(self) -> None:
        with suppress(OSError):
            self.socket.settimeout(0.2)
            self.socket.sendall(b"bye LOGOUT\r\n")
        self._stream.close()
        self.socket.close()

    def run(self, command: str) -> Reply:
        return self.receive(self.send(command)[0])

    def send(self, *commands: str) -> list[bytes]:
        """Sends commands in one packet, without waiting. Returns their tags."""
        tags = [b"s%d" % next(self._tags) for _ in commands]
        self.write(
            b"".join(b"%s %s\r\n" % (tag, _as_line(command)) for tag, command in zip(tags, commands, strict=True))
        )
        return tags

    def run_with(self, command: str, data: bytes, *, invited: bool = True) -> Reply:
        """For a command that goes on with data. Unless it has to be `invited`, the data is sent at once."""
        (tag,) = self.send(command)
        while invited:
            line = self.read().line
            if line.startswith(b"+"):
                break
            if self._note_completion(line) == tag:
                return self.receive(tag)
        self.write(data + b"\r\n")
        return self.receive(tag)

    def receive(self, tag: bytes, consume: Callable[[Response], None] | None = None) -> Reply:
        """Reads to the end of a command. Untagged responses go to `consume` as they come, or into the reply."""
        untagged: list[Response] = []
        consume = consume or untagged.append
        while tag not in self._early:
            response = self.read()
            if response.line.startswith((b"*", b"[")):  # Exchange sends COPYUID on a line with no "* OK".
                consume(response)
            elif response.line.startswith(b"+"):
                self.write(b"\r\n")  # XOAUTH2 sends its error as a challenge.
            else:
                self._note_completion(response.line)
        ok, text = self._early.pop(tag)
        if not ok and providers.is_not_connected(text):
            raise NotConnected(
                f"{self._host} accepted the login but opens no mailbox ({text}). If that lasts, check that the login "
                "is the mailbox's own address, that the token has the IMAP.AccessAsUser.All scope, and that IMAP is "
                "turned on for the mailbox and this user may open it."
            )
        if not ok and providers.is_throttled(text):
            raise TryLater(f"{self._host} asks us to wait: {text}", providers.suggested_delay(text))
        return Reply(ok, text, untagged)

    def receive_unless_ignored(self, tag: bytes, noop: bytes) -> Reply | None:
        """For a command with a NOOP sent behind it. None if the server answers only NOOPs until the timeout.

        Silence alone would not tell such a server from a dead link.
        """
        deadline = time.monotonic() + self._timeout
        pause = 0.01
        self.receive(noop)
        while tag not in self._early:
            if time.monotonic() > deadline:
                return None
            time.sleep(pause)
            pause = min(2 * pause, 2)
            self.run("NOOP")
        return self.receive(tag)

    def _note_completion(self, line: bytes) -> bytes:
        tag, status, text = [*line.split(b" ", 2), b"", b""][:3]
        if tag != b"*":
            self._early[tag] = (status.strip().upper() == b"OK", clean_line(text.decode(errors="replace")))
        return tag

    def write(self, data: bytes) -> None:
        with self._watched():
            view = memoryview(data)
            for start in range(0, len(data), 1 << 16):  # The timeout is for a stall, not for the whole upload.
                self.socket.sendall(view[start : start + (1 << 16)])

    def read(self) -> Response:
        try:
            line = part = self._stream.readline(MAX_LINE_BYTES)
            literals = []
            while part.endswith(_LITERAL_ENDS) and (size := _LITERAL.search(part, len(part) - 24)):
                literals.append(self._read_exactly(int(size[1])))
                part = self._stream.readline(MAX_LINE_BYTES)
                line = line.rstrip() + part
        except (OSError, ValueError) as error:
            raise self._lost(error) from None
        if not part.endswith(b"\n"):
            raise ConnectionLost(f"{self._host} closed the connection")
        if line.startswith(b"* BYE"):
            text = clean_line(line[5:].decode(errors="replace"))
            lost = FetchFailed if providers.is_failed_fetch(text) else ConnectionLost
            raise lost(f"{self._host} closed the connection: {text}", providers.suggested_delay(text))
        return Response(line, literals)

    def _read_exactly(self, size: int) -> bytes:
        if size > MAX_LITERAL_BYTES:
            raise ConnectionLost(f"{self._host} announced {size:,} bytes in one piece, which is more than any message")
        data = self._stream.read(size)
        while len(data) < size and (more := self._stream.read(size - len(data))):
            data += more
        return data

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._lost(error) from None

    def _lost(self, error: Exception) -> ConnectionLost:
        if isinstance(error, TimeoutError):
            return ConnectionLost(f"{self._host} stopped answering (waited {self._timeout:g} seconds)")
        return ConnectionLost(f"Lost the connection to {self._host}: {getattr(error, 'strerror', None) or error}")


def quoted(text: str) -> str:
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"'))


def _as_line(command: str) -> bytes:
    if re.search(r"[\r\n\0]", command):
        raise Refusal("a name with a line break in it cannot be sent to the server")
    return command.encode("latin-1")  # Wire names are kept as their bytes, one character each.


def _open(server: Server, timeout: float) -> tuple[socket.socket, str, set[str]]:
    from imapclient import IMAPClient
    from imapclient.exceptions import IMAPClientError

    where = f"{server.host}:{server.port}"
    context = None if server.security == "none" else client_context(server.ca_file, "imap ca_file")
    try:
        client = IMAPClient(
            server.host, server.port, ssl=server.security == "tls", ssl_context=context, timeout=timeout
        )
        if server.security == "starttls":
            if "STARTTLS" not in client._imap.capabilities:
                client.shutdown()
                raise BadConfig(f"{where} does not offer STARTTLS, so no password was sent. Check the imap port.")
            client.starttls(context)
    except ssl.SSLCertVerificationError as error:
        raise BadConfig(
            f"The certificate of {server.host} is not trusted ({error.verify_message}). "
            "If it is self-signed, name it in the account's imap ca_file."
        ) from None
    except ssl.SSLError as error:
        if error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
            raise BadConfig(f'{where} does not speak TLS. Check the imap port, or use security = "starttls".') from None
        raise TryLater(f"Cannot set up TLS with {where}: {error.reason or error}") from None
    except TimeoutError:
        raise TryLater(f"Cannot reach {where}: no answer in {timeout:g} seconds") from None
    except (OSError, IMAPClientError) as error:
        raise TryLater(f"Cannot reach {where}: {clean_line(str(getattr(error, 'strerror', None) or error))}") from None
    except UnicodeError:
        raise BadConfig(f"{server.host!r} is not a host name.") from None
    connection: socket.socket = client.socket()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection, client.welcome.decode(errors="replace"), set(client._imap.capabilities)
