"""Everyday commands, beside one that does nothing."""

import json
from statistics import median

from tests.bench.clients import BARE_COMMAND
from tests.bench.corpus import vocabulary
from tests.bench.processes import run, settle
from tests.bench.report import expect, under, within

REPEATS = 9


def everyday(rig, table):
    shep, size = rig.large.shep, rig.large.size
    word = vocabulary(rig.seed)[150]
    found = shep.reader.ids(shep.reader.scope(word))
    unflagged = iter(shep.reader.ids(shep.reader.scope("-is:flagged"))[: REPEATS + 1])
    settle()

    def race(work, arguments, holds):
        ours, theirs = [], []
        for _ in range(REPEATS + 1):
            result, bare = shep.run(*arguments()), run(*BARE_COMMAND)
            expect((holds(result.output), bare.output), (True, "done\n"), f"{work} printed {result.output[:300]!r}")
            ours.append(result.seconds)
            theirs.append(bare.seconds)
        table.add(work, median(ours[1:]), "empty Typer", median(theirs[1:]), within(1.5))

    def lines(count):
        return lambda output: len(output.splitlines()) == count

    race("`shep list`", lambda: ["list"], lines(50))
    race("`shep count`", lambda: ["count"], lambda output: int(output) == size)
    race(f"`shep list WORD`, {len(found):,} hits", lambda: ["list", word], lines(min(50, len(found))))
    race("`shep list the`, in nearly all", lambda: ["list", "the"], lines(50))
    race("`shep mark flagged ID`", lambda: ["mark", "flagged", next(unflagged)], lambda output: shep.pending() > 0)
    expect(shep.pending(), REPEATS + 1, "Staged rows")
    race("`shep queue list`", lambda: ["queue", "list"], lambda output: output.count("queued") >= REPEATS + 1)
    shep.synced(applied=REPEATS + 1)
    table.note(f"At {size:,} messages. The median of {REPEATS} runs, taken in turns.")


def stage_all(rig, table):
    shep = rig.large.shep
    size = shep.total()
    settle()
    staged = shep.run("archive", "--query", "folder:inbox", "--json", memory=True)
    expect((shep.total(), shep.total("archive"), shep.pending()), (0, size, size), "Inbox, archive and queue")
    table.add(f"Stage {size:,} moves", staged.seconds, target=under(2))
    table.add("Its peak memory", staged.peak, unit="bytes")
    undone = shep.run("undo", json.loads(staged.output)["group"])
    expect((shep.total(), shep.total("archive"), shep.pending()), (size, 0, 0), "Inbox, archive and queue")
    table.add("Undo them", undone.seconds)
