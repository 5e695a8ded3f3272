"""Syncing, beside mbsync, mu and notmuch."""

import re
from statistics import median

from tests.bench import mailboxes
from tests.bench.clients import Mbsync, Shep
from tests.bench.processes import settle
from tests.bench.report import Target, expect, faster, part, under
from tests.bench.rig import Pair
from tests.support.relay import Relay

ROUND_TRIP = 0.05
FOLDERS = 40
NONE = Target("none", 0, False)


def first_small(rig, table):
    pair = Pair(rig, rig.scaled(10_000))
    _first_sync(pair, table, faster(3))
    notmuch = pair.mbsync.index_with_notmuch(pair.size)
    theirs = pair.mbsync.first_sync.seconds + notmuch.seconds
    table.add("The same", pair.shep.first_sync.seconds, "mbsync + notmuch", theirs)


def first_large(rig, table):
    pair = rig.large
    mu, mu_bytes = _first_sync(pair, table, faster(4))
    ours, mbsync = pair.shep.first_sync, pair.mbsync.first_sync
    table.add("The same, as a stretch", ours.seconds, "mbsync alone", mbsync.seconds, faster(1))
    table.add("Processor time", ours.cpu, "mbsync + mu", mbsync.cpu + mu.cpu)
    peak = max(mu.peak, mbsync.peak)
    both = ours.peak + ours.child_peak
    table.add("Peak memory, with the parser", both, "mbsync or mu", peak, under(200e6, "bytes"), "bytes")
    table.add("Index size", pair.shep.first_index_bytes, "mu", mu_bytes, part(3), "bytes")
    table.note("One run a side. The child's peak is sampled five times a second.")


def _first_sync(pair, table, target):
    ours, mbsync = pair.shep.first_sync, pair.mbsync.first_sync
    settle()
    mu, mu_bytes = pair.mbsync.index_with_mu(pair.size)
    work = f"First sync with a full-text index, {pair.size:,} messages"
    table.add(work, ours.seconds, "mbsync + mu", mbsync.seconds + mu.seconds, target)
    return mu, mu_bytes


def unchanged(rig, table):
    pair = rig.large
    shep, mbsync = pair.shep, pair.mbsync
    settle()
    runs = [(shep.synced().seconds, mbsync.sync().seconds) for _ in range(6)][1:]
    expect((shep.total(), len(mbsync.files())), (pair.size,) * 2, "Messages on each side")
    ours, theirs = map(median, zip(*runs, strict=True))
    table.add(f"Nothing changed, {pair.size:,} messages, loopback", ours, "mbsync", theirs, faster(1))
    table.note("The median of 5 runs, taken in turns.")


def slow_link(rig, table):
    """Each side has an account of its own with the same mail, since each changes it."""
    batch = rig.scaled(1000, least=20)
    sizes = {"INBOX": 3 * batch} | {f"Project{number}": batch // 20 for number in range(FOLDERS - 6)}
    shep = Shep(rig.directory(), mailboxes.build(rig.server, sizes, rig.seed))
    mbsync = Mbsync(rig.directory(), mailboxes.build(rig.server, sizes, rig.seed))
    expect(len(shep.server.folders()), FOLDERS, "Folders on the server")
    shep.synced(downloaded=sum(sizes.values()))
    mbsync.sync()
    expect(len(mbsync.files()), sum(sizes.values()), "Files in mbsync's maildir")
    settle()
    shep.synced()
    mbsync.sync()

    with shep.relayed() as ours, Relay(mbsync.mailbox.host, mbsync.mailbox.port) as theirs:
        mbsync.point_at(theirs.port)
        ours.delay = theirs.delay = ROUND_TRIP

        def race(work, target, applied=0):
            settle()
            for relay in (ours, theirs):
                relay.bytes_up = relay.round_trips = 0
                relay.commands.clear()
            seconds = shep.synced(applied=applied).seconds
            table.add(f"{work}, 50 ms round trip", seconds, "mbsync", mbsync.sync().seconds, target)
            table.add("Its round trips", ours.round_trips, "mbsync", theirs.round_trips, unit="count")

        race(f"Nothing changed, {FOLDERS} folders", faster(10))

        flagged = mailboxes.count(shep.mailbox, matching="FLAGGED")
        shep.run("mark", "flagged", *_spread(shep, "-is:flagged", batch))
        for path in [path for path in _by_uid(mbsync) if "F" not in path.name.partition(":2,")[2]][: 2 * batch : 2]:
            stem, _, letters = path.name.partition(":2,")
            path.rename(mbsync.mail / "INBOX/cur" / f"{stem}:2,F{letters}")
        race(f"Sync {batch:,} flags", faster(5), batch)
        for side in (shep, mbsync):
            expect(mailboxes.count(side.mailbox, matching="FLAGGED"), flagged + batch, "Flagged on the server")

        shep.run("archive", *_spread(shep, "", batch))
        for path in _by_uid(mbsync)[: 2 * batch : 2]:
            path.rename(mbsync.mail / "Archive/cur" / re.sub(r",U=\d+", "", path.name))  # As its manual asks.
        race(f"Sync {batch:,} moves", faster(5), batch)
        for side in (shep, mbsync):
            counts = [mailboxes.count(side.mailbox, folder) for folder in ("INBOX", "Archive")]
            expect(counts, [2 * batch, batch], "Inbox and archive on the server")
        table.add("Its bytes sent", ours.bytes_up, "mbsync", theirs.bytes_up, unit="bytes")
        uploads = [sum(line.upper().startswith("APPEND") for line in relay.commands) for relay in (ours, theirs)]
        table.add("Its messages uploaded again", uploads[0], "mbsync", uploads[1], NONE, "count")
    table.note(f"One run each, of all {FOLDERS} folders. Every other message is changed, so that UIDs form no ranges.")


def _spread(shep, query, count):
    return shep.reader.ids(shep.reader.scope(query, "inbox"))[::-1][: 2 * count : 2]


def _by_uid(mbsync):
    return sorted(mbsync.files("INBOX"), key=lambda path: int(re.search(r",U=(\d+)", path.name)[1]))
