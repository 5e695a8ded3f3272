"""The second stage of a download: the bodies. New mail first, then small before large, inbox first, newest first."""

from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial as bound
from itertools import chain

from store.backends.budget import Budget
from store.backends.imap import bodies
from store.backends.imap.pipeline import MOST_MESSAGES, Pace, Request, compress_for
from store.backends.imap.server import ImapServer
from store.backends.imap.wire import SPOOLED_PIECE_BYTES
from store.backends.turns import Turns
from store.disk import accounts, journal, opened, partial
from store.disk.content import Content
from store.disk.intake import write_unsynced
from store.disk.partial import Source
from store.disk.placements import Body
from store.terms import MessageId, ServerFolder

_SMALL, _LARGE = range(1 << 20), range(1 << 20, 1 << 62)
_STORED_AT_ONCE = 4 << 20  # Bytes.


class _Stopped(Exception):
    """The sync was told to stop in the middle of a large message."""


def download(server: ImapServer, turns: Turns) -> bool:
    """Returns whether everything has been downloaded that can be, and that the settings and the budget allow."""
    db, account = server.db, server.account
    if not partial.awaited_counts(db, account.id):
        return True
    server.note_traffic()
    budget = Budget(db, account, server.daily_bytes)
    if next(_Sources(server, budget).in_order(), None):
        count, size = partial.awaited_totals(db, account.id)
        server.parsing.expect(count, size)
        compress_for(server, size)
        with accounts.writing_originals(db, account.id):
            running = _Download(server, turns, count, size)
            if not turns.run(running.transfer):
                return False
        budget = running.budget
    budget.tell(server.report)
    return True


class _Sources:
    """What is left to download, as far as the budget goes."""

    def __init__(self, server: ImapServer, budget: Budget) -> None:
        self._server, self._budget = server, budget
        self._asked: set[MessageId] = set()

    def in_order(self) -> Iterator[tuple[ServerFolder, Iterator[Source]]]:
        """Only the folders that have any."""
        server = self._server
        counts = partial.awaited_counts(server.db, server.account.id)
        folders = [folder for folder in server.folders() if folder.id not in server.bad_folders] if counts else []
        for body in (Body.FIRST, Body.WANTED):
            for sizes in (_SMALL, _LARGE):
                for folder in (each for each in folders if (body, each.id) in counts):
                    sources = self._in_folder(folder, body, sizes)
                    if first := next(sources, None):
                        yield folder, chain([first], sources)

    def _in_folder(self, folder: ServerFolder, body: Body, sizes: range) -> Iterator[Source]:
        server, is_new, below = self._server, body == Body.FIRST, 1 << 62
        while self._budget.is_open(is_new) and (
            some := partial.awaited(server.db, folder.id, body, sizes, below, MOST_MESSAGES)
        ):
            below = some[-1].uid
            for source in some:
                is_needless = (folder.id, source.uid) in server.unreadable or source.message in self._asked
                if not is_needless and self._budget.take(source.size, is_new):
                    self._asked.update([source.message] if source.server_id else ())  # Its id vouches for the rest.
                    yield source


class _Download:
    def __init__(self, server: ImapServer, turns: Turns, count: int, size: int) -> None:
        self._server, self._db, self._turns, self._parsing = server, server.db, turns, server.parsing
        self._pace = Pace(server)
        self._total, self._bytes_left = server.report.downloaded + count, size
        self._has_asked = False
        self.budget = Budget(self._db, server.account, server.daily_bytes)

    def transfer(self) -> None:
        """Goes round until there is nothing to ask for, since a copy may stand in for a UID that has gone."""
        server = self._server
        with self._db.write(durable=False):
            self._note_progress()
        self._show_progress()
        self._has_asked = True
        self._pace.resume()
        while self._has_asked and not self._turns.is_paused:
            server.note_traffic()
            self.budget, self._has_asked = Budget(self._db, server.account, server.daily_bytes), False
            received = bodies.receive(server, self._turns.allowed(self._requests()), self._pace)
            with closing(received), self._parsing.finishing(), suppress(_Stopped), server.meanwhile(self._on_piece):
                for some in self._turns.gathered(received, _size_of, _STORED_AT_ONCE):
                    together = [body for each in some for body in each]
                    store = bound(self._store, [source for source, _ in together])
                    here = not all(isinstance(raw, bytes) for _, raw in together)
                    self._parsing.submit(write_unsynced, bodies.originals_task(server, together), store, here=here)
        self._pace.pause()

    def _requests(self) -> Iterator[Request[Source]]:
        for folder, sources in _Sources(self._server, self.budget).in_order():
            self._has_asked = True
            yield from bodies.in_requests(folder, sources, self._pace)

    def _on_piece(self) -> None:
        """A large message may take minutes, for which neither a stop nor the queue has to wait."""
        if self._server.session.stop.is_set():
            self._turns.is_paused = True
            raise _Stopped
        self._pace.underway += SPOOLED_PIECE_BYTES
        if self._turns.is_second_over():
            self._parsing.finish()
            with self._db.write(durable=False):
                self._server.note_traffic()
                self._note_progress()
            self._show_progress()
            if self._turns.has_new_rows():
                with self._server.on_another_connection():
                    self._turns.drain()

    def _store(self, sources: list[Source], parsed: list[tuple[Content, bool]]) -> None:
        db, account = self._db, self._server.account
        self._bytes_left = max(0, self._bytes_left - sum(source.size for source in sources))
        with db.write():
            bodies.take_in(self._server, sources, parsed)
            self._note_progress()
        journal.flush(db, account.id)
        self._server.report.downloaded += opened.take_in(db, account)
        self._show_progress()

    def _note_progress(self) -> None:
        server, done = self._server, self._server.report.downloaded
        total = self._total = max(self._total, done)
        pace, left = self._pace, max(0, self._bytes_left - self._pace.underway)
        seconds = left / pace.rate if pace.received or pace.underway else None
        if seconds is not None and server.daily_bytes:
            seconds = max(seconds, self.budget.days_for(left) * 86_400)
        accounts.note_progress(self._db, server.account.id, downloaded=done, to_download=total, seconds_left=seconds)

    def _show_progress(self) -> None:
        self._server.session.show_progress("download", self._server.report.downloaded, self._total)


def _size_of(received: bodies.Bodies) -> int:
    return sum(len(raw) + 2000 for _, raw in received)  # A small one costs more than its bytes.
