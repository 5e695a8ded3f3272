"""A first sync over a line of 50 Mbit/s and 50 ms, from a Dovecot that compresses, beside neomutt and mbsync."""

import imaplib
import sqlite3
import threading
import time
from contextlib import closing, contextmanager, suppress
from statistics import median

from tests.bench import mailboxes
from tests.bench.app import first_rows
from tests.bench.clients import Mbsync, Shep, neomutt_over_imap
from tests.bench.corpus import HEAVY, USUAL
from tests.bench.mailboxes import LANDMARK
from tests.bench.processes import settle
from tests.bench.report import expect, faster, under, within
from tests.support.imap_servers import HOST
from tests.support.link import Link
from tests.support.messages import make_message

MEGABITS, ROUND_TRIP = 50, 0.05
OPENINGS = 5
LARGE_BYTES = 500_000_000


def _served(rig, size, weight):
    mailbox = mailboxes.build(rig.compressing_server, {"INBOX": size}, rig.seed, weight)
    mailboxes.cache_headers(mailbox)
    return mailbox


@contextmanager
def _behind_link(rig, mailbox):
    """A new store for the mailbox."""
    with Link(mailbox.port, MEGABITS, ROUND_TRIP) as link:
        shep = Shep(rig.directory(), mailbox)
        shep.configure({"accounts.work.imap.port": link.port})
        settle()
        yield shep, link


def _sync_and_listing(shep, size, **counts):
    """The sync's run, and the seconds until another process could see every message."""
    listed, started = [], time.perf_counter()
    path = shep.data_dir / "index.sqlite"

    def watch():
        while not listed and not finished.wait(0.02):
            with suppress(sqlite3.Error), closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as index:
                if index.execute("SELECT sum(total) FROM folder").fetchone()[0] == size:
                    listed.append(time.perf_counter() - started)

    finished = threading.Event()
    threading.Thread(target=watch, daemon=True).start()
    result = shep.synced(memory=True, **counts)
    finished.set()
    expect(shep.total(), size, "Messages in Shep's inbox")
    return result, listed[0] if listed else result.seconds


def _neomutt(rig, mailbox, size):
    with Link(mailbox.port, MEGABITS, ROUND_TRIP) as link:
        command = neomutt_over_imap(rig.directory(), mailbox, link.port)
        settle()
        return first_rows(command, lambda text: LANDMARK in text and f"Msgs:{size}" in text)[0]


def personal_inbox(rig, table):
    size = rig.scaled(5000)
    mailbox = _served(rig, size, HEAVY)
    with _behind_link(rig, mailbox) as (shep, link):
        ours, listed = _sync_and_listing(shep, size, downloaded=size)
        expect(len(list(shep.data_dir.glob("mail/work/INBOX/cur/*"))), size, "Files in Shep's maildir")
        on_the_wire = link.down.bytes
    with Link(mailbox.port, MEGABITS, ROUND_TRIP) as link:
        mbsync = Mbsync(rig.directory(), mailbox)
        mbsync.point_at(link.port)
        settle()
        theirs = mbsync.sync().seconds
        expect(len(mbsync.files()), size, "Files in mbsync's maildir")
    table.add(f"Every message listed, of {size:,}", listed, "neomutt", _neomutt(rig, mailbox, size), within(2))
    table.add("The same", listed, "mbsync, all stored", theirs, faster(15))
    table.add("Every message stored and indexed", ours.seconds, "mbsync, with no index", theirs, faster(1))
    table.add("The same", ours.seconds, "its bytes on the wire", on_the_wire * 8 / MEGABITS / 1e6)
    table.add("Peak memory, with the parser", ours.peak + ours.child_peak, target=under(200e6, "bytes"), unit="bytes")
    _opening(rig, table, mailbox)
    mean = sum(path.stat().st_size for path in mbsync.files()) / size
    table.note(f"One run a side, on {mean / 1000:.0f} kB a message. Opening is the median of {OPENINGS}.")


def _opening(rig, table, mailbox):
    """What `shep show` takes for a partial message beyond what it takes for a whole one, while the link is full."""
    with _behind_link(rig, mailbox) as (shep, link), shep.started("sync"), imaplib.IMAP4(HOST, link.port) as probe:
        while not (shep.data_dir / "index.sqlite").exists() or not shep.reader.count(shep.reader.scope("-is:partial")):
            time.sleep(0.05)
        waits, round_trips, transfers = [], [], []
        for entry in shep.reader.page(shep.reader.scope("is:partial smaller:100k"), OPENINGS, downwards=False):
            time.sleep(1)
            started = time.perf_counter()
            probe.noop()
            round_trips.append(time.perf_counter() - started)
            expect(shep.reader.message(entry.id).is_partial, True, "Whether it was still partial")
            first, again = shep.run("show", entry.id), shep.run("show", entry.id)
            expect(first.output, again.output, "What was shown")
            waits.append(first.seconds - again.seconds)
            transfers.append(entry.size * 8 / MEGABITS / 1e6)
        expect(shep.reader.count(shep.reader.scope("is:partial")) > 0, True, "Whether the download was still running")
    work, peer = "Opening a partial message during the download", "its bytes and 4 round trips of the {} link"
    table.add(work, median(waits), peer.format("full"), 4 * median(round_trips) + median(transfers), faster(1))
    table.add("The same", median(waits), peer.format("idle"), 4 * ROUND_TRIP + median(transfers), faster(1))


def large_listing(rig, table):
    size = rig.scaled(100_000)
    mailbox = _served(rig, size, USUAL)
    with _behind_link(rig, mailbox) as (shep, _):
        shep.configure({"accounts.work.body_max_kb": 0})
        _, listed = _sync_and_listing(shep, size)
    table.add(f"Every message listed, of {size:,}", listed, "neomutt", _neomutt(rig, mailbox, size), faster(1))


def large_message(rig, table):
    size = rig.scaled(LARGE_BYTES)
    mailbox = mailboxes.build(rig.server, {"INBOX": 10}, rig.seed)
    head = make_message("Large").partition(b"Content-Type")[0]
    head += b"Content-Type: application/zip\r\nContent-Transfer-Encoding: base64\r\n\r\n"
    mailbox.fill("INBOX", [head + (b"UEsD" * 19 + b"\r\n") * (size // 78)])
    shep = Shep(rig.directory(), mailbox)
    limit = under(200e6, "bytes")
    synced = shep.synced(memory=True, downloaded=11)
    table.add(
        f"Peak memory of a sync, {size / 1e6:.0f} MB", synced.peak + synced.child_peak, target=limit, unit="bytes"
    )
    shown = shep.run("show", shep.entry("Large").id, memory=True)
    expect("application/zip" in shown.output, True, "Whether the attachment was listed")
    table.add("Peak memory of `shep show`", shown.peak, target=limit, unit="bytes")
