"""Long threads, sorting and unfolding in the app."""

import time
from collections import defaultdict
from datetime import timedelta
from email.utils import format_datetime
from random import Random

from shep_tui.words import long_date, short_date
from store.terms import Layout
from tests.bench.app import CursorOn, opened
from tests.bench.clients import Shep
from tests.bench.corpus import SPAN, START, vocabulary
from tests.bench.mailboxes import LANDMARK
from tests.bench.report import p95, under, within
from tests.support.messages import make_message

SHORT, LAUNCHES, STEPS = 200, 5, 12


def long_thread(size, seed, name="long"):
    """Replies mostly answer one of the latest messages, so that the tree is both wide and hundreds deep."""
    random, words, chains = Random(seed), vocabulary(seed, 2000), []
    for number in range(size):
        above = chains[max(0, number - 1 - int(random.expovariate(0.1)))] if number else []
        chains.append([*above[:1], *above[1:][-19:], f"<{name}{number}@example.org>"])
        who = random.choice(words[100:160])
        text = "".join(" ".join(random.choices(words, k=9)) + "\n" for _ in range(random.randint(45, 60)))
        yield (
            f"From: {who.title()} Long <{who}@example.org>\nTo: long@lists.example.org\n"
            f"Subject: {'Re: ' * bool(number)}The {name} thread\nMessage-ID: {chains[-1][-1]}\n"
            f"Date: {format_datetime(START + SPAN - timedelta(minutes=size - number + 1, days=name != 'long'))}\n"
            + f"References: {' '.join(above)}\n" * bool(number)
            + f"\nPost {number}. {text}"
        ).encode()


def reading(rig, table):
    size, mailbox = rig.scaled(10_000, least=500), rig.server.new_user()
    mailbox.relay = None
    mailbox.fill("INBOX", [*long_thread(size, rig.seed), *long_thread(SHORT, rig.seed, "short")])
    mailbox.fill("INBOX", [make_message(LANDMARK, date=START + SPAN)], "S")
    shep = Shep(rig.directory(), mailbox)
    shep.synced(downloaded=size + SHORT + 1)
    samples = defaultdict(list)
    for launch in range(LAUNCHES):
        with opened(shep) as screen:
            for name, row in zip(
                ("long", "short"), shep.reader.page(shep.reader.scope(threads=True), 3)[1:], strict=True
            ):
                first = launch * (STEPS + 1)
                posts = shep.reader.in_tree(shep.reader.conversation(row.thread), range(first, first + STEPS + 1))
                # In one burst with the move, so that no preview has read the thread ahead.
                samples["Open", name].append(screen.latency("j\r", _showing(posts[first])))
                for rank in range(first + 1, first + STEPS + 1):
                    samples["Next message", name].append(screen.latency("J", _showing(posts[rank])))
                    for _ in range(3):
                        before = screen.text.splitlines()[20]
                        moved = screen.latency("j", lambda text, before=before: text.splitlines()[20] != before)
                        samples["Scroll a line", name].append(moved)
                screen.latency("q", "Enter Open")
                time.sleep(1)
            screen.latency("k", CursorOn("The long thread"))
            time.sleep(1)
            samples["Unfold it in the list", "long"].append(screen.latency("o", "─Post "))
    for (work, name), found in samples.items():
        if name == "long" and work in ("Next message", "Scroll a line"):
            table.add(work, p95(found), f"{SHORT} messages", p95(samples[work, "short"]), within(2))
        elif name == "long":
            table.add(work, max(found), target=under(0.1))
    table.note(
        f"A thread of {size:,} unread messages. The slowest of {LAUNCHES} launches, and p95 for the keys that repeat."
    )


def arranging(rig, table):
    shep = rig.large.shep
    scope, samples = shep.reader.scope(threads=True), defaultdict(list)
    rows = shep.reader.page(scope, 35)
    index, row = next((index, row) for index, row in enumerate(rows) if len(row.members) > 1)
    orders = {
        ("from", False): "By sender",
        ("subject", False): "By subject",
        ("size", False): "Largest first",
        ("date", True): "Oldest first",
    }
    with opened(shep) as screen:
        for _ in range(LAUNCHES):
            for (sort, reverse), label in {**orders, ("date", False): "Newest first"}.items():
                (top,) = shep.reader.page(scope, 1, layout=Layout(sort, reverse))
                screen.latency(f"={label}", f"› {label}")
                samples[f"Sort: {label.lower()}"].append(screen.latency("enter", _on_top(top)))
            samples["Unfold all"].append(screen.latency("E", "└─"))
            samples["Fold all"].append(screen.latency("E", lambda text: "└─" not in text))
            screen.latency("j" * index, CursorOn(row.title))
            samples["Unfold a thread"].append(screen.latency("o", "└─"))
            screen.latency("o", lambda text: "└─" not in text)
            screen.latency("home", CursorOn(rows[0].title))
    for work, found in samples.items():
        table.add(work, max(found), target=under(0.1))
    table.note(f"The slowest of {LAUNCHES} each, at {shep.total():,} messages in threads.")


def _showing(post):
    return lambda text: long_date(post.date) in text and "To long@" in text


def _on_top(row):
    def shows(text):
        line = text.splitlines()[2]
        return "› " not in text and CursorOn(row.title)(line) and short_date(row.date) in line

    return shows
