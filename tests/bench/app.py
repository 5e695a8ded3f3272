"""The app on a real pseudo-terminal, beside neomutt and a bare Textual list."""

import email
import email.policy
import re
import sqlite3
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from functools import partial
from statistics import median
from typing import NamedTuple

from store.actions.intents.flagging import mark
from store.producer.producer import Target
from tests.bench import mailboxes
from tests.bench.clients import BARE_LIST, Shep
from tests.bench.mailboxes import LANDMARK
from tests.bench.processes import cpu_seconds, peak_memory, settle
from tests.bench.report import NotDone, expect, faster, p95, part, under, within
from tests.bench.screen import ROWS, Screen
from tests.support.messages import make_message
from tests.support.world import eventually

PAGE = ROWS - 5  # Without the heading and the footer, and with a row of overlap.
ROUNDS = 20
IDLE_SECONDS = 15
MOVEMENT = ("Move", "Page", "Jump to the end")


class CursorOn(NamedTuple):
    subject: str

    def __call__(self, text):
        start = re.sub(r"[^ -~].*", "", self.subject)[:40].strip()
        return any("▎" in line[18:24] and start in line for line in text.splitlines())


@contextmanager
def opened(shep):
    """The app, once the sync that it starts with is over."""
    shep.reopen()
    started = time.time()
    with Screen(*shep.command) as screen:
        screen.wait_for(" messages")
        eventually(lambda: (shep.activity.accounts()[0].last_sync or 0) >= int(started), 120)
        time.sleep(1)
        yield screen


def first_rows(command, wanted, linger=0):
    """Seconds until the screen shows `wanted`, and the peak memory of each process `linger` seconds later."""
    with Screen(*command) as screen:
        seconds = screen.wait_for(wanted, 600) - screen.started
        time.sleep(linger)
        return seconds, [peak_memory(pid) for pid in screen.pids()]


def launch(rig, table):
    shep, neomutt = rig.large.shep, rig.large.mbsync.neomutt()
    with Screen(*neomutt) as screen:  # Fills the header cache.
        screen.wait_for(lambda text: LANDMARK in text and f"Msgs:{rig.large.size}" in text, 600)
        screen.send("x")
        eventually(lambda: not screen.process.isalive())
    expect(any(path.stat().st_size for path in (rig.large.mbsync.root / "headers").iterdir()), True, "A header cache")
    shep.reopen()
    settle()
    _, our_peaks = first_rows(shep.command, LANDMARK, linger=2)
    _, their_peaks = first_rows(neomutt, LANDMARK)
    runs = [(first_rows(shep.command, LANDMARK)[0], first_rows(neomutt, LANDMARK)[0]) for _ in range(3)]
    ours, theirs = map(median, zip(*runs, strict=True))
    table.add(f"Launch to first rows, {rig.large.size:,} messages", ours, "neomutt", theirs, faster(3))
    table.add("Peak memory of the app", our_peaks[0], "neomutt", their_peaks[0], part(2), "bytes")
    table.add("The same, with its sync process", sum(our_peaks), "neomutt", their_peaks[0], unit="bytes")
    table.note("The median of 3 runs, both in threads. neomutt reads a local maildir with a warm header cache.")


def keys(rig, table):
    shep = rig.large.shep
    size = shep.total()
    with Screen(*BARE_LIST, env={"TEXTUAL_FPS": "1000"}) as screen:  # The rate that Shep sets for itself.
        screen.wait_for(">Row 000000")
        time.sleep(0.5)
        presses = [("j", row) for row in range(1, 31)] + [("k", row) for row in reversed(range(30))]
        bare = p95([screen.latency(key, f">Row {row:06}") for key, row in presses])
    scope = shep.reader.scope(threads=True)
    rows, last = shep.reader.page(scope, 6 * PAGE), shep.reader.page(scope, 1, downwards=False)[0]
    samples = defaultdict(list)
    with opened(shep) as screen:
        for number in range(ROUNDS):
            for work, seconds in _round(screen, shep, rows, number, CursorOn(last.title)):
                samples[work].append(seconds)
        _expect_groups(shep, ROUNDS)
        _expect_drained(shep, size)
    for work, found in samples.items():
        table.add(work, p95(found), "bare list", bare, within(3 if work in MOVEMENT else 6))
    table.note(f"p95 of at least {ROUNDS} presses each, at {size:,} messages in threads.")
    table.note("The bare list's figure is its cheapest key: a move that redraws two lines.")


def keys_in_first_sync(rig, table):
    shep = Shep(rig.directory(), rig.large.mailbox)
    samples = defaultdict(list)
    settle()

    def downloading():
        return shep.activity.accounts()[0].last_sync is None

    def at_the_end(text):
        return "▎" in text.splitlines()[ROWS - 3][18:24]

    with Screen(*shep.command) as screen:
        first = screen.wait_for(LANDMARK) - screen.started
        scope = shep.reader.scope(threads=True)
        for number in range(ROUNDS):
            # Older mail may join two threads into one row.
            rows = eventually(lambda: len(rows := shep.reader.page(scope, 6 * PAGE)) == 6 * PAGE and rows)
            for work, seconds in _round(screen, shep, rows, number, at_the_end):
                if downloading():
                    samples[work].append(seconds)
            if not downloading():
                break
        _expect_groups(shep, number + 1)
    table.add("From launch with an empty store to first rows", first)
    for work, found in samples.items():
        table.add(f"{work}, {len(found)} presses", p95(found), target=under(0.1))
    table.note("p95 of the presses that were answered before the download ended; a short download leaves few or none.")


def _round(screen, shep, rows, number, at_the_end):
    """From the top of the list to a row that no other round opens, and back. Yields (work, seconds)."""
    index = 0
    for work, key, step in [("Move", "j", 1)] * (1 + number % 4) + [("Page", "pagedown", PAGE)] * (1 + number % 5):
        index += step
        yield work, screen.latency(key, CursorOn(rows[index].title))
    row = rows[index]
    if shep.reader.lacks_any(entry.id for entry in shep.reader.thread(row.id)):
        shep.run("show", "--thread", row.id)  # `real_link` times the opening of partial mail.
    openings = [_opening(shep.reader.raw(entry.id)) for entry in shep.reader.thread(row.id)]
    yield "Open", screen.latency("enter", partial(_shows_any, openings))
    screen.latency("q", lambda text: "q Back" not in text and CursorOn(row.title)(text))
    yield "Archive", screen.latency("a", CursorOn(rows[index + 1].title))
    time.sleep(number % 2 * 0.25)  # Every other undo finds its move on the way to the server, or done.
    yield "Undo", screen.latency("u", CursorOn(row.title))
    yield "Jump to the end", screen.latency("end", at_the_end)
    screen.latency("home", CursorOn(rows[0].title))


def _shows_any(openings, text):
    """Below the reader's To line, since a tree shows first words too."""
    return "q Back" in text and any(each in text.partition(" To ")[2] for each in openings)


def _opening(raw):
    """The first words of the body."""
    body = email.message_from_bytes(raw, policy=email.policy.default).get_body(("plain", "html"))
    return " ".join(body.get_content().split("<p>", 1)[-1].split()[:4])


def _expect_groups(shep, rounds):
    def archived_and_undone():
        return sum(group.label.startswith("Archive") and group.undone for group in shep.activity.history(None))

    eventually(lambda: archived_and_undone() >= rounds, 60)


def _expect_drained(shep, size):
    eventually(lambda: shep.total() == size and not shep.pending(), 120)
    expect(mailboxes.count(shep.mailbox), size, "Messages in the server's inbox")


def blocked(rig, table):
    shep = rig.large.shep
    size, rows = shep.total(), shep.reader.page(shep.reader.scope(threads=True), 20)
    with shep.relayed() as relay, opened(shep) as screen:
        held, locked = defaultdict(list), defaultdict(list)
        for _ in range(3):
            hold = relay.hold_reply("UID MOVE")
            _trash_ten(screen, rows, size, held, lambda hold=hold: _expect_reached(hold))
            hold.release()
            _expect_drained(shep, size)
        for _ in range(3):
            with closing(sqlite3.connect(shep.store.db.path, timeout=60)) as other:
                other.execute("BEGIN IMMEDIATE")
                _trash_ten(screen, rows, size, locked, lambda: expect(shep.total(), size, "The locked store's inbox"))
            time.sleep(0.5)
            _expect_drained(shep, size)
    for condition, samples in (("Reply held back", held), ("Write lock held", locked)):
        for work, found in samples.items():
            table.add(f"{condition}: {work}", max(found), target=under(0.1))
    table.note(f"The slowest press in 3 runs, at {size:,} messages.")


def _trash_ten(screen, rows, size, samples, before_undo):
    chosen = 0
    for row in rows[:10]:
        chosen += len(row.members)
        samples["select ten"].append(screen.latency("x", f" {chosen} message{'s' * (chosen > 1)} selected"))
    samples["trash, to the review"].append(screen.latency("d", f"Trash {chosen} messages?"))
    samples["confirm"].append(screen.latency("y", _listing(size - chosen, rows[10])))
    before_undo()
    samples["undo"].append(screen.latency("u", _listing(size, rows[0])))
    screen.send("home")
    for row in rows[1:4]:
        samples["keep browsing"].append(screen.latency("j", CursorOn(row.title)))
    screen.latency("home", CursorOn(rows[0].title))
    expect(screen.shows(_listing(size, rows[0])), True, "Whether the count has stayed right")


def _listing(size, top):
    return lambda text: f" {size:,} messages" in text and top.title[:12] in text.splitlines()[2]


def _expect_reached(hold):
    if not hold.reached.wait(30):
        raise NotDone("The staged row never reached the server")


def live(rig, table):
    shep = rig.large.shep
    flagged = mailboxes.count(shep.mailbox, matching="FLAGGED")
    unflagged = shep.reader.ids(shep.reader.scope("-is:flagged"))[:5]
    arrivals, departures = [], []
    with shep.relayed() as relay, opened(shep) as screen:
        for message in unflagged:
            hold = relay.hold_reply("UID STORE")
            shep.producer.stage(mark("flagged"), [Target(message)])
            staged = time.perf_counter()
            _expect_reached(hold)
            departures.append(time.perf_counter() - staged)
            hold.release()
            time.sleep(0.73)  # Out of step with the watcher's tick.
        expect(mailboxes.count(shep.mailbox, matching="FLAGGED"), flagged + 5, "Flagged on the server")
        for number in range(5):
            time.sleep(1)
            shep.server.append("INBOX", make_message(f"Just in {number}"))
            delivered = time.perf_counter()
            arrivals.append(screen.wait_for(f"Just in {number}") - delivered)
        rig.large.size += 5
        table.add("New mail, from delivery to the screen", max(arrivals), target=under(1))
        table.add("A staged row, from its commit to the server", max(departures), target=under(1))

        time.sleep(2)
        pids = screen.pids()
        before = cpu_seconds(pids)
        time.sleep(IDLE_SECONDS)
        idle, commands = cpu_seconds(pids), len(relay.commands)
        screen.send("$")
        time.sleep(2)
        expect(len(relay.commands) > commands, True, "Whether the app asked the server")
        share = (idle - before) / IDLE_SECONDS + (cpu_seconds(pids) - idle) / shep.store.config.sync.poll_seconds
    table.add("Share of a core, idle app and watcher", share, target=under(0.01, "share"), unit="share")
    table.note(
        "The slowest of 5 each. Dovecot itself waits up to half a second before it tells of new mail. "
        f"Idle is {IDLE_SECONDS} quiet seconds, plus one full sync spread over the polling interval."
    )
