"""Fetches from any number of folders, with enough requests in flight that the link is never idle."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

from store.backends.imap import fetching, providers
from store.backends.imap.client import WHOLE
from store.backends.imap.responses import Fetched, Fetches
from store.backends.imap.server import ImapServer
from store.backends.imap.wire import FetchFailed
from store.errors import Refusal
from store.mail.text import counted
from store.terms import ServerFolder, Uid

T = TypeVar("T")

MOST_MESSAGES = 2000  # In one request.
_SECONDS_AHEAD = 0.4  # Beyond the link's delay. It covers a pause to index, and a staged row waits as long.
_FIRST_RATE = 1e6
_SMALLEST_WINDOW, _LARGEST_WINDOW = 1 << 16, 15 << 20
_MOST_REQUESTS, _MOST_UIDS = 64, 6000  # In flight. More could fill the socket, and each side wait for the other.
_COMPRESS_FROM = 200_000  # Bytes. Turning it on costs a round trip.


class Request(NamedTuple, Generic[T]):
    folder: ServerFolder
    wanted: Mapping[Uid, T]  # Each with whatever the caller knows of it.
    size: int  # Of the answer, roughly.


Answer = tuple[Request[T], dict[Uid, Fetched]]


class Pace:
    """How fast a transfer goes, and so how much to ask for at a time."""

    def __init__(self, server: ImapServer) -> None:
        self._started, self.received = time.monotonic(), 0
        self.underway = 0  # What has come of a large message.
        self._paused_at: float | None = None
        self._round_trip = min(server.client.wire.seconds_to_open / 2, 1)  # At most.
        self._seconds_ahead = _SECONDS_AHEAD + 2 * self._round_trip

    def pause(self) -> None:
        self._paused_at = time.monotonic()

    def resume(self) -> None:
        if self._paused_at is not None:
            self._started, self._paused_at = self._started + time.monotonic() - self._paused_at, None

    @property
    def rate(self) -> float:
        """Bytes a second."""
        elapsed, size = time.monotonic() - self._started, self.received + self.underway
        return size / max(elapsed - self._round_trip, elapsed / 2) if size else _FIRST_RATE

    @property
    def window(self) -> int:
        """The bytes to have in flight."""
        return int(min(max(self.rate * self._seconds_ahead, _SMALLEST_WINDOW), _LARGEST_WINDOW))

    @property
    def batch(self) -> int:
        return self.window // 3


class _Sent(NamedTuple, Generic[T]):
    request: Request[T]
    opener: bytes | None
    tags: list[bytes]


class Pipeline(Generic[T]):
    def __init__(self, server: ImapServer, pace: Pace, items: str, is_answer: Callable[[T, Fetched], bool]) -> None:
        """`is_answer` tells whether a response has all that was asked for."""
        self._server, self._pace, self._items, self._is_answer = server, pace, items, is_answer
        self._flight: deque[_Sent[T]] = deque()
        self._fetches: Fetches | None = None  # Of the open folder. None if it did not open as the index knows it.

    def run(self, requests: Iterator[Request[T]]) -> Generator[Answer[T], None, None]:
        """What does not come is noted in `server.unreadable`, and told of unless it has gone.

        Until this is exhausted or closed, the connection must be used for nothing else.
        """
        try:
            self._top_up(requests)
            while self._flight:
                answers = self._land()
                self._pace.received += sum(request.size for request, _ in answers)
                self._pace.underway = 0
                self._top_up(requests)
                yield from answers
        finally:
            if self._flight:
                self._flight.clear()
                self._server.close()

    def _top_up(self, requests: Iterator[Request[T]]) -> None:
        flight, client = self._flight, self._server.client
        while len(flight) < 2 or (
            len(flight) < _MOST_REQUESTS
            and sum(len(sent.request.wanted) for sent in flight) < _MOST_UIDS
            and sum(sent.request.size for sent in flight) < self._pace.window
        ):
            if (request := next(requests, None)) is None:
                return
            folder = request.folder
            if folder.id in self._server.bad_folders:
                continue
            if flight:
                is_open = flight[-1].request.folder.id == folder.id
            elif is_open := client.opened == (folder.wire, folder.status.uidvalidity):
                self._fetches = Fetches(whole=WHOLE in self._items)
            opener, tags = client.request_in(None if is_open else folder.wire, request.wanted, self._items)
            flight.append(_Sent(request, opener, tags))

    def _land(self) -> list[Answer[T]]:
        """The oldest request. If any of that is missing, all of them, since asking again needs the connection."""
        answers: list[Answer[T]] = []
        try:
            while self._flight:
                sent = self._flight[0]
                self._read(sent)
                answers.append((sent.request, self._found(self._flight.popleft().request)))
                if len(answers[0][1]) == len(answers[0][0].wanted):
                    return answers
        except FetchFailed:
            self._server.close()
            answers.append((sent.request, self._found(self._flight.popleft().request)))
            answers += [(later.request, {}) for later in self._flight]
            self._flight.clear()
        return [(request, self._with_the_rest(request, found)) for request, found in answers]

    def _read(self, sent: _Sent[T]) -> None:
        client, folder = self._server.client, sent.request.folder
        if sent.opener:
            status, self._fetches = client.finish_opening(folder.wire, sent.opener), None
            if status and status.uidvalidity == folder.status.uidvalidity:
                self._fetches = Fetches(whole=WHOLE in self._items)
        for tag in sent.tags:  # One reader takes a folder's responses, since Dovecot mixes those of several commands.
            client.wire.receive(tag, (self._fetches or Fetches()).take)

    def _found(self, request: Request[T]) -> dict[Uid, Fetched]:
        return self._answering(request, self._fetches.pop(request.wanted) if self._fetches else {})

    def _answering(self, request: Request[T], found: dict[Uid, Fetched]) -> dict[Uid, Fetched]:
        return {uid: each for uid, each in found.items() if self._is_answer(request.wanted[uid], each)}

    def _with_the_rest(self, request: Request[T], found: dict[Uid, Fetched]) -> dict[Uid, Fetched]:
        """Asks again, one command at a time. One that has gone since the scan is dropped by the next scan."""
        server, folder = self._server, request.folder
        missing = [uid for uid in request.wanted if uid not in found]
        if not missing or folder.id in server.bad_folders:
            return found
        try:
            is_open = server.client.opened == (folder.wire, folder.status.uidvalidity)
            if not is_open and server.client.select(folder.wire).status.uidvalidity != folder.status.uidvalidity:
                raise Refusal("it was rebuilt on the server during the download, and is read again at the next sync")
            again = fetching.fetch(server, missing, self._items)
            found = found | self._answering(request, again.found)
            missing = [uid for uid in missing if uid not in found]
            silent = fetching.fetch(server, [uid for uid in missing if uid not in again.refused], "FLAGS")
        except Refusal as refusal:
            server.leave_out_folder(folder, refusal)
            return found
        server.unreadable.update((folder.id, uid) for uid in missing)
        _tell_of_held_back(server, folder, dict.fromkeys(silent.found, "") | silent.refused | again.refused)
        return found


def compress_for(server: ImapServer, size: int) -> None:
    """Before a transfer of so many bytes."""
    if size >= _COMPRESS_FROM:
        server.client.compress()


def _tell_of_held_back(server: ImapServer, folder: ServerFolder, more: dict[Uid, str]) -> None:
    if not more:
        return
    held_back = server.held_back[folder.id] = server.held_back.get(folder.id, {}) | more
    said = next(filter(None, held_back.values()), "")
    server.report.leave_out(
        f"unreadable {folder.id}",
        f"The server would not give {counted(len(held_back))} in {folder.path} "
        f"(UID {min(held_back)}{' and more' * (len(held_back) > 1)}){said and ': '}{said.rstrip('.')}. "
        "Each sync asks again.",
        passing=not said or providers.refusal(said).will_pass,
    )
