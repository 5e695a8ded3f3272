"""The calendar, beside khal and vdirsyncer."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import date, datetime, timedelta
from statistics import median

from tests.bench import calendar_peers, mailboxes
from tests.bench.calendar_corpus import ADDRESS, Events
from tests.bench.calendar_peers import Peers
from tests.bench.calendar_servers import fill
from tests.bench.clients import Shep
from tests.bench.processes import settle
from tests.bench.report import expect, faster, under
from tests.support.dav.servers import Radicale, Xandikos
from tests.support.events import ics
from tests.support.messages import make_message
from tests.support.world import eventually

REPEATS = 5
ROUND_TRIP = 0.05
TRUSTED_AFTER = 4  # Seconds. Radicale's times are in whole ones, so Shep does not go by a recent one.


def everything(rig, table):
    size, missing = rig.scaled(5000), calendar_peers.missing()
    events = Events(size, rig.seed)
    with ExitStack() as stack:
        servers = [stack.enter_context(kind()) for kind in (Radicale, Xandikos)]
        accounts = [stack.enter_context(server.new_user(ADDRESS)) for server in servers]
        with ThreadPoolExecutor() as pool:
            list(pool.map(fill, servers, accounts, [events.files()] * 2))
        sides = [Sides(rig, table, dav, not missing) for dav in accounts]
        for server, each in zip(servers, sides, strict=True):
            _syncing(each, type(server).__name__, size)
        _reading(sides[0])
        _changing(sides[0])
        _importing(Sides(rig, table, None, not missing), events, size)
        _mail_while_hanging(rig, table, stack.enter_context(servers[0].new_user(ADDRESS)))
    table.note(f"{size:,} events. Medians of {REPEATS} runs, taken in turns; first syncs and imports run once.")
    table.note("Both sides reach a server through the same relay, which adds the round trip to each request.")
    table.note("Shep also looks at the address book, which vdirsyncer does not.")
    if missing:
        table.note(f"**No peers, so their targets are not judged:** {' and '.join(missing)} not found on PATH.")
    else:
        table.note(f"{calendar_peers.versions()}. khal and Shep list the same occurrences.")


class Sides:
    """Shep with a calendar and no mail, and its peers if they are installed."""

    def __init__(self, rig, table, dav, with_peers):
        self.table, self.dav = table, dav
        self.shep = Shep(rig.directory())
        self.shep.add_local_account("home")
        if dav:
            self.shep.add_calendar(dav)
        self.peers = Peers(rig.directory(), dav) if with_peers else None

    def race(self, work, ours, peer=None, theirs=None, target=None, repeats=REPEATS, before=lambda: None):
        """`ours` and `theirs` each give a Run."""
        has_peer = bool(peer and self.peers)
        runs = []
        for _ in range(repeats):
            before()
            runs.append([side().seconds for side in (ours, theirs)[: 1 + has_peer]])
        shep, *other = map(median, zip(*runs, strict=True))
        self.table.add(work, shep, *([peer, *other, target] if has_peer else []))

    def sync(self, **counts):
        result = self.shep.run("sync", "--json")
        (report,) = json.loads(result.output)["accounts"]
        expect({name: report[name] for name in counts}, counts, "The sync's report")
        expect(report["left_out"], [], "Left out of the sync")
        return result

    def race_sync(self, work, events, **options):
        self.race(
            work, lambda: self.sync(events=events), "vdirsyncer", lambda: self.peers.vdirsyncer("sync"), **options
        )

    def expect_files(self, size):
        if self.peers:
            expect(self.peers.total(), size, "Events in the peers' folder")

    def week(self, first):
        """As `Peers.week` has it."""
        found = self.shep.ask("agenda", "--from", first)["events"]
        return sorted((each["start"] if each["all_day"] else _local(each["start"]), each["summary"]) for each in found)


def _local(timestamp):
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}"


def _syncing(sides, server, size):
    dav, numbers = sides.dav, iter(range(REPEATS))
    settle()
    sides.race_sync(f"{server}: first sync", size, repeats=1)
    sides.expect_files(size)
    time.sleep(TRUSTED_AFTER)
    for _ in range(2):
        sides.sync(events=0)
    sides.race_sync(f"{server}: nothing changed, loopback", 0, target=faster(5))
    dav.relay.delay = ROUND_TRIP
    sides.race_sync(f"{server}: nothing changed, 50 ms round trip", 0, target=faster(5))
    dav.relay.delay = 0

    def change():
        dav.put(ics(uid="event-0", summary=f"Changed {next(numbers)}"), name="event-0.ics")

    sides.race_sync(f"{server}: one event changed", 1, before=change)
    if sides.peers:
        expect(f"Changed {REPEATS - 1}" in (sides.peers.root / "events/event-0.ics").read_text(), True, "Its change")


def _reading(sides):
    shep, peers = sides.shep, sides.peers
    today, later = (str(date.today() + timedelta(days)) for days in (0, 3 * 365))
    if peers:
        peers.week(today)  # It builds its cache.

    def agenda(work, first, arguments, target=None):
        settle()
        sides.race(
            work, lambda: shep.run("agenda", *arguments), "khal", lambda: peers.khal("list", first, "7d"), target
        )
        expect(bool(listed := sides.week(first)), True, "Whether the week has events")
        if peers:
            expect(listed, peers.week(first), "Shep's occurrences, against khal's")

    agenda("A week's agenda", today, [], faster(3))
    agenda("A week's agenda, three years ahead", later, ["--from", later])
    expect(len(shep.run("agenda", "--next").output.splitlines()), 1, "Lines about the next event")
    sides.race("`shep agenda --next`", lambda: shep.run("agenda", "--next"))
    sides.race("`shep status`", lambda: shep.run("status"))


def _changing(sides):
    shep, day = sides.shep, str(date.today() + timedelta(1))
    sides.race(
        "`shep event add`",
        lambda: shep.run("event", "add", "Benchmarked", "--start", f"{day} 14:00"),
        "khal new",
        lambda: sides.peers.khal("new", day, "14:00", "Benchmarked"),
    )
    sides.race("The sync that writes those five to Radicale", lambda: sides.sync(applied=REPEATS), repeats=1)
    added = iter(each["id"] for each in shep.ask("agenda", "Benchmarked")["events"])
    sides.race("`shep event edit`", lambda: shep.run("event", "edit", next(added), "--summary", "Retitled"))
    sides.sync(applied=REPEATS)
    expect(len(shep.ask("agenda", "Retitled")["events"]), REPEATS, "Edited events")


def _importing(sides, events, size):
    shep, today = sides.shep, str(date.today())
    (path := shep.root / "export.ics").write_bytes(events.export())
    settle()
    sides.race(
        "Importing them into the local calendar",
        lambda: shep.run("event", "import", path),
        "khal import",
        lambda: sides.peers.khal("import", "--batch", path),
        repeats=1,
    )
    sides.expect_files(size)
    sides.race("The sync that then writes their files", lambda: sides.sync(applied=size), repeats=1)
    if sides.peers:
        expect(sides.week(today), sides.peers.week(today), "Imported occurrences, against khal's")


def _mail_while_hanging(rig, table, dav):
    shep = Shep(rig.directory(), mailboxes.build(rig.server, {"INBOX": 200}, rig.seed))
    shep.add_calendar(dav)
    shep.synced(downloaded=200)

    def deliver():
        """Returns what waits for it to be listed, and gives the seconds."""
        total = shep.total() + 1
        shep.server.append("INBOX", make_message(f"Just in {total}"))
        delivered = time.perf_counter()
        return lambda: eventually(lambda: shep.total() == total) and time.perf_counter() - delivered

    def by_a_sync():
        listed = deliver()
        with shep.started("sync"):
            return listed()

    usual = median(by_a_sync() for _ in range(REPEATS))
    dav.relay.hang = True
    hanging = median(by_a_sync() for _ in range(REPEATS))
    table.add("New mail listed by `shep sync`, while the calendar hangs", hanging, "while it answers", usual)
    dav.relay.requests.clear()
    with shep.started("sync", "--watch"):
        eventually(lambda: dav.relay.requests)
        arrivals = []
        for _ in range(REPEATS):
            time.sleep(1)
            arrivals.append(deliver()())
    table.add("The same, by the watcher, at worst", max(arrivals), target=under(1))
