"""A plain-text loopback relay that understands IMAP framing, so that a test can break one exact exchange.

Each connection's commands run upstream one at a time, in order, however the client pipelines them.
"""

import base64
import queue
import re
import selectors
import socket
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from tests.support.grammar import is_well_formed
from tests.support.imap_servers import HOST

LITERAL = re.compile(rb"\{(\d+)(\+?)\}\r\n\Z")
CAPABILITIES = re.compile(rb"\A((?:\* )?(?:OK \[)?CAPABILITY )([^\]\r]*)")
MAX_UID = 2**32 - 1


class Command(NamedTuple):
    text: bytes  # Without the tag and the last CRLF; literals are inline.
    line: str  # The same without the literals' bytes.
    literals: tuple[bytes, ...] = ()

    @property
    def name(self):
        return re.match(r"(UID )?\S*", self.line.upper())[0]

    @property
    def uids(self):
        """The set that a UID command acts on."""
        return self.text.split(b" ")[2]

    def with_uids(self, uids):
        words = self.text.split(b" ", 3)
        words[2] = uids
        return self._replace(text=b" ".join(words))


class Reply(NamedTuple):
    status: bytes  # The tagged line, without its tag and CRLF.
    untagged: tuple[bytes, ...] = ()  # Whole responses, with their literals and CRLF.

    @property
    def ok(self):
        return self.status.startswith(b"OK")

    def sub(self, pattern, replacement):
        """Rewrite the first line of each response, so never the mail inside one."""

        def rewrite(response):
            line, end, rest = response.partition(b"\r\n")
            return re.sub(pattern, replacement, line) + end + rest

        return Reply(rewrite(self.status), tuple(map(rewrite, self.untagged)))

    def without(self, pattern):
        return Reply(self.status, tuple(response for response in self.untagged if not re.match(pattern, response)))


def uid_ranges(uid_set, star=MAX_UID):
    """An IMAP set such as b"1:3,7" as ranges, in the order written."""
    ends = ([star if end == b"*" else int(end) for end in part.split(b":")] for part in uid_set.split(b","))
    return [range(min(pair), max(pair) + 1) for pair in ends]


def uid_set(uids):
    return b",".join(b"%d" % uid for uid in uids)


class Hold:
    """`reached` is set once the server has run the command; the client hears nothing until `release()`."""

    def __init__(self):
        self.reached = threading.Event()
        self.released = threading.Event()

    def release(self):
        self.released.set()


class Passthrough:
    """How a relay's server behaves. Imitations of providers override these."""

    signature = b""  # Goes at the end of the greeting.

    def capabilities(self, offered):
        return offered

    def handle(self, link, command):
        """Returns the reply, or None to give none."""
        return link.ask(command.text)

    def while_idle(self, link, response):
        return response


class Relay:
    """Rules fire once, on the first command line (without its tag) in which their regex is found, in any case.

    `round_trips` counts the times the client sent after the relay had answered. Set a `delay` to count
    pipelined commands exactly: without one, a reply can overtake the next command of the same burst.
    """

    def __init__(self, host, port, *, xoauth2=None, provider=None):
        self.upstream = (host, port)
        self.xoauth2 = xoauth2
        self.provider = provider or Passthrough()
        self.commands = []
        self.malformed = []  # Those of them that break the grammar.
        self.bytes_up = 0
        self.round_trips = 0
        self.delay = 0
        self.silent = False  # A connection that loses bytes to this stays dead afterwards.
        self.refused = (frozenset(), b"")
        self.lock = threading.Lock()
        self._rules = []
        self._holds = []
        self._links = set()
        self._acceptor = None

    def __enter__(self):
        # This socket never listens. It keeps the port ours while the relay is down.
        self._reservation = socket.socket()
        self._reservation.bind((HOST, 0))
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self.port = self._reservation.getsockname()[1]
        self.down = False
        return self

    def __exit__(self, *error):
        self.down = True
        for hold in self._holds:
            hold.release()
        self._reservation.close()

    @property
    def down(self):
        return self._acceptor is None

    @down.setter
    def down(self, down):
        if down and self._acceptor:
            self._stop.close()
            self._acceptor.join()
            self._acceptor = None
            for link in self._links.copy():
                link.cut()
        elif not down and not self._acceptor:
            listener = socket.create_server((HOST, self.port), reuse_port=True)
            self._stop, stopped = socket.socketpair()
            self._acceptor = _spawn(self._accept, listener, stopped)

    def freeze_open(self):
        """Open connections go dead without a word, as after a laptop's sleep. New ones work."""
        for link in self._links.copy():
            link.frozen = True

    def drop_request(self, pattern):
        """Cut the connection before the server sees the command."""
        self._add_rule(pattern, lambda link, command: link.abort())

    def drop_reply(self, pattern):
        """Let the server run the command, then cut the connection before any of the reply."""

        def drop(link, command):
            if command.name != "IDLE":  # Its reply starts at once, and running it changes nothing.
                link.execute(command)
            link.abort()

        self._add_rule(pattern, drop)

    def hold_reply(self, pattern):
        hold = Hold()

        def wait(link, command):
            reply = link.execute(command)
            hold.reached.set()
            hold.released.wait()
            return reply

        self._holds.append(hold)
        self._add_rule(pattern, wait)
        return hold

    def answer(self, pattern, status, times=1):
        """Answer with this status, such as b"NO [LIMIT] Later", and forward nothing. `times=None` is for ever."""
        self._add_rule(pattern, lambda link, command: Reply(status), times)

    def refuse_uids(self, uids, status=b"NO Some of the messages were refused"):
        """Until called again, a UID MOVE or COPY that names any of these does the others and then fails."""
        self.refused = (frozenset(uids), status)

    def clear_rules(self):
        with self.lock:
            self._rules.clear()
        self.refuse_uids(())

    def take_rule(self, line):
        with self.lock:
            for index, (pattern, action, times) in enumerate(self._rules):
                if times > 0 and pattern.search(line):
                    self._rules[index] = (pattern, action, times - 1)
                    return action
        return None

    def _add_rule(self, pattern, action, times=1):
        pattern = re.compile(pattern.decode() if isinstance(pattern, bytes) else pattern, re.IGNORECASE)
        with self.lock:
            self._rules.append((pattern, action, float("inf") if times is None else times))

    def _accept(self, listener, stopped):
        with listener, stopped, selectors.DefaultSelector() as selector:
            selector.register(listener, selectors.EVENT_READ)
            selector.register(stopped, selectors.EVENT_READ)
            while all(key.fileobj is listener for key, _ in selector.select()):
                with suppress(ConnectionError):
                    link = Link(self, listener.accept()[0])
                    self._links.add(link)
                    _spawn(self._serve, link)

    def _serve(self, link):
        try:
            link.run()
        finally:
            self._links.discard(link)


class Link:
    """One client's connection, and its own connection upstream."""

    def __init__(self, relay, client):
        self.relay = relay
        self.frozen = False
        self.notes = {}  # What a provider remembers about this connection.
        self.packets = 0  # How many have been read, up to the one that the present command came in.
        self._client = client
        self._server = socket.socket()
        self._arrivals = queue.SimpleQueue()
        self._buffer = bytearray()
        self._answered = False
        self._is_cut = False

    def run(self):
        with self._client, self._server, self._server.makefile("rb") as self._responses:
            receiver = _spawn(self._receive)
            try:
                with suppress(OSError):
                    self._converse()
                if self.frozen:
                    receiver.join()  # A dead link does not even say goodbye.
            finally:
                self.cut()
                receiver.join()

    def cut(self):
        self._is_cut = True
        for end in (self._client, self._server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def abort(self):
        raise ConnectionAbortedError

    def ask(self, text):
        """Run one command upstream. What the server asks on the way is put to the client."""
        if text.upper() == b"IDLE":
            return self._idle()
        pieces = _at_literals(b"relay " + text + b"\r\n")
        self._server.sendall(pieces.pop(0))
        untagged = []
        while not (response := self._read_response()).startswith(b"relay "):
            if response.startswith(b"+"):
                self._server.sendall(pieces.pop(0) if pieces else self._prompt(response) + b"\r\n")
            elif response.startswith(b"* BYE") and text.upper() != b"LOGOUT":
                self._send(b"".join(untagged) + response)
                self.abort()
            else:
                untagged.append(response)
        return Reply(response[6:-2], tuple(untagged))

    def execute(self, command):
        refused, refusal = self.relay.refused
        if refused and command.name in ("UID MOVE", "UID COPY"):
            ranges = uid_ranges(command.uids)
            if any(uid in span for uid in refused for span in ranges):
                found = b" ".join(self.ask(b"UID SEARCH UID " + command.uids).untagged)
                present = map(int, re.search(rb"\* SEARCH([ \d]*)", found)[1].split())
                others = uid_set(uid for uid in present if uid not in refused)
                done = self.relay.provider.handle(self, command.with_uids(others)).untagged if others else ()
                return Reply(refusal, done)
        if self.relay.xoauth2 and command.line.upper().startswith("AUTHENTICATE XOAUTH2"):
            return self._xoauth2(command)
        if command.name == "STARTTLS":
            return Reply(b"BAD TLS is not offered")
        return self.relay.provider.handle(self, command)

    def _idle(self):
        """Pass on what the server says until the client sends DONE (RFC 2177)."""
        self._server.sendall(b"relay IDLE\r\n")
        while not (response := self._read_response()).startswith(b"relay "):
            self._send(self.relay.provider.while_idle(self, response))
            if response.startswith(b"+"):
                _spawn(self._pass_done)
        return Reply(response[6:-2])

    def _pass_done(self):
        try:
            self._server.sendall(self._read_line())
        except OSError:
            self.cut()

    def _converse(self):
        self._server.connect(self.relay.upstream)
        for end in (self._client, self._server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        time.sleep(self.relay.delay)
        greeting = CAPABILITIES.sub(self._advertise, self._read_response())
        self._send(greeting.removesuffix(b"\r\n") + self.relay.provider.signature + b"\r\n")
        while True:
            tag, command = self._read_command()
            self.relay.commands.append(command.line)
            if not is_well_formed(command.line):
                self.relay.malformed.append(command.line)
            rule = self.relay.take_rule(command.line)
            reply = rule(self, command) if rule else self.execute(command)
            if reply is None:
                continue
            if command.name in ("CAPABILITY", "LOGIN", "AUTHENTICATE"):
                reply = reply.sub(CAPABILITIES, self._advertise)
            self._send(b"".join((*reply.untagged, tag, b" ", reply.status, b"\r\n")))
            if command.name == "LOGOUT":
                return

    def _advertise(self, match):
        offered = self.relay.provider.capabilities(match[2].decode().split())
        names = [name for name in offered if name not in ("STARTTLS", "COMPRESS=DEFLATE")]  # It reads plain text.
        return match[1] + " ".join(names + ["AUTH=XOAUTH2"] * bool(self.relay.xoauth2)).encode()

    def _xoauth2(self, command):
        words = command.text.split()
        sent = base64.b64decode(words[2] if len(words) > 2 else self._prompt(b"+ \r\n")).decode()
        fields = re.fullmatch("user=(.*)\x01auth=Bearer (.*)\x01\x01", sent)
        password = fields and self.relay.xoauth2(fields[1], fields[2])
        if not password:
            self._prompt(b"+ " + base64.b64encode(b'{"status":"400","schemes":"Bearer","scope":"mail"}') + b"\r\n")
            return Reply(b"NO [AUTHENTICATIONFAILED] Invalid credentials (Failure)")
        login = f'LOGIN "{fields[1]}" "{password}"'
        self.notes["oauth"] = True
        return self.relay.provider.handle(self, Command(login.encode(), login))

    def _prompt(self, continuation):
        self._send(continuation)
        return self._read_line().rstrip(b"\r\n")

    def _read_command(self):
        tag, _, piece = self._read_line().partition(b" ")
        text, line, literals = b"", b"", []
        while size := LITERAL.search(piece):
            if not size[2]:
                self._send(b"+ OK\r\n")
            literals.append(self._read_bytes(int(size[1])))
            text += piece[: size.start()] + b"{%s+}\r\n" % size[1] + literals[-1]
            line += piece[:-2]
            piece = self._read_line()
        piece = piece.rstrip(b"\r\n")
        return tag, Command(text + piece, (line + piece).decode(errors="replace"), tuple(literals))

    def _read_response(self):
        pieces = [self._responses.readline()]
        while pieces[-1].endswith(b"}\r\n") and (size := LITERAL.search(pieces[-1])):
            pieces += [self._responses.read(int(size[1])), self._responses.readline()]
        if not pieces[-1].endswith(b"\n"):
            self.abort()
        return b"".join(pieces)

    def _read_line(self):
        while (end := self._buffer.find(b"\n")) < 0:
            self._await_bytes()
        return self._read_bytes(end + 1)

    def _read_bytes(self, size):
        while len(self._buffer) < size:
            self._await_bytes()
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def _await_bytes(self):
        due, data = self._arrivals.get()
        time.sleep(max(0, due - time.monotonic()))
        if not data or self._is_cut:
            self._arrivals.put((0, b""))
            self.abort()
        self._buffer += data
        self.packets += 1

    def _receive(self):
        """Bytes are stamped as they arrive, so all that is in flight shares one delay."""
        with suppress(OSError):
            while data := self._client.recv(1 << 18):
                with self.relay.lock:
                    self.relay.bytes_up += len(data)
                    self.relay.round_trips += self._answered
                    self._answered = False
                if self._passes():
                    self._arrivals.put((time.monotonic() + self.relay.delay, data))
        self._arrivals.put((0, b""))

    def _send(self, data):
        if data and self._passes():
            self._answered = True
            self._client.sendall(data)

    def _passes(self):
        self.frozen = self.frozen or self.relay.silent
        return not self.frozen


def _at_literals(command):
    """Splits a command where the server has to invite a literal, since not every server has LITERAL+."""
    pieces, start, end = [], 0, 0
    while size := LITERAL.search(command, end, command.index(b"\n", end) + 1):
        pieces.append(command[start : size.start()] + b"{%s}\r\n" % size[1])
        start, end = size.end(), size.end() + int(size[1])
    return [*pieces, command[start:]]


def _spawn(target, *arguments):
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread
