"""Drives the app without a terminal, on a real store."""

import asyncio
import sqlite3
import time
from contextlib import asynccontextmanager, closing, contextmanager
from datetime import UTC, datetime, timedelta

from textual import events
from textual.keys import _character_to_key

from shep_tui.app import open_session
from shep_tui.application import ShepApp
from store.reader.reader import Reader
from tests.support.messages import make_message

LONG_AGO = datetime(2020, 3, 2, 9, 30, tzinfo=UTC)


class Driver:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot
        self.frames = []  # Every screen that was painted.
        redraw = app.canvas.redraw

        def recording():
            redraw()
            if self.frames[-1:] != [self.text]:
                self.frames.append(self.text)

        app.canvas.redraw = recording

    @property
    def session(self):
        return self.app.session

    @property
    def text(self):
        return "\n".join("".join(text for text, _ in row).rstrip() for row in self.app.canvas.rows)

    @property
    def subjects(self):
        return [row.subject for row in self.session.listing.rows]

    @property
    def cursor(self):
        return self.session.listing.current.subject

    async def type(self, *keys):
        """All at once, as from a held key or a fast typist. "+text" types text. Waits for no load and no write."""
        for key in [each for word in keys for each in (word[1:] if word[0] == "+" and word[1:] else [word])]:
            character = " " if key == "space" else key if len(key) == 1 else None
            self.app.post_message(events.Key(_character_to_key(key) if len(key) == 1 else key, character))
        handled = asyncio.Event()
        self.app.call_later(handled.set)
        await handled.wait()

    async def press(self, *keys):
        await self.type(*keys)
        await self.settle()

    async def settle(self):
        def current():
            snapshot = self.session.listing.snapshot
            stale = snapshot and snapshot.revision < self.session.reader.revision()
            return self.session.idle and (self.session.listing.error or not stale)

        await self.until(current)

    async def until(self, wanted):
        deadline = time.monotonic() + 20
        while not (wanted() if callable(wanted) else wanted in self.text):
            assert time.monotonic() < deadline, f"Never saw {wanted!r}:\n{self.text}"
            assert self.app._exception is None
            await asyncio.sleep(0.005)

    async def click(self, text, **options):
        y, line = next((y, line) for y, line in enumerate(self.text.split("\n")) if text in line)
        await self.pilot.click(offset=(line.index(text), y), **options)
        await self.settle()


@asynccontextmanager
async def running(config_path, size=(80, 24), faults=False, **options):
    app = ShepApp(open_session(config_path), **{"sync": False, **options})
    try:
        async with app.run_test(size=size) as pilot:
            driver = Driver(app, pilot)
            if app.store.accounts:
                await driver.settle()
            yield driver
            assert faults or not [text for _, text in app.errors if text.startswith("Unexpected")], app.errors
    finally:
        app.unsaved = app.finish()


@contextmanager
def write_lock(store):
    with closing(sqlite3.connect(store.db.path, isolation_level=None, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def letter(subject, minutes=0, **options):
    """Dated so long ago that it is listed the same on any day."""
    return make_message(subject, date=LONG_AGO + timedelta(minutes=minutes), **options)


def fill(world, count, folder="INBOX", flags=()):
    """Messages "Note 000" and on, in the order that the list shows them."""
    for number in reversed(range(count)):
        world.server.append(folder, letter(f"Note {number:03}", -number), flags)
    world.sync()


def notes(numbers):
    return [f"Note {number:03}" for number in numbers]


def listed(store, folder=None, query=""):
    reader = Reader(store)
    return [row.subject for row in reader.page(reader.scope(query, folder), None)]


def configure(world, text):
    with world.config_path.open("a") as file:
        file.write(f"\n{text}\n")
