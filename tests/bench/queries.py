"""The first page of many kinds of query, in this process."""

import time
from collections import Counter

from store.terms import Scope
from tests.bench.corpus import vocabulary
from tests.bench.report import expect, p95, shown, under

PAGE = 50
REPEATS = 20
SECONDS_EACH = 0.4  # A slow query is repeated less, and its slowest run then stands for its p95.
ABSENT = "qqzzx"


def first_pages(rig, table):
    reader = rig.large.shep.reader
    worst, every = [], []
    for kind, queries in _queries(reader, vocabulary(rig.seed)).items():
        for threads in (False, True):
            timed = [(_time(reader, Scope(query, threads=threads)), query) for query in queries]
            every += [seconds for seconds, _ in timed]
            seconds, query = max(timed)
            worst.append((seconds, query))
            work = f"{kind}, {'threaded' if threads else 'flat'}" + (f": `{query}`" if query else "")
            table.add(work, seconds, target=under(0.02 if kind in ("Prefixes", "OR") else 0.036))
    table.add(f"The median of all {len(every)} cases", sorted(every)[len(every) // 2])
    table.add("Their 95th percentile", p95(every), target=under(0.036))
    table.add(f"Worst of all: `{max(worst)[1]}`", max(worst)[0], target=under(0.036))
    table.note(
        f"At {rig.large.size:,} messages, {PAGE} rows a page. Each row is the query of its kind with the worst p95, "
        f"over {REPEATS} runs or {shown(SECONDS_EACH)}."
    )


def _time(reader, scope):
    total = reader.count(scope)
    if ABSENT in scope.query and " OR " not in scope.query and "-" not in scope.query:
        expect(total, 0, f"Matches of {scope.query}")
    samples = []
    while len(samples) < 3 or (len(samples) < REPEATS and sum(samples) < SECONDS_EACH):
        started = time.perf_counter()
        page = reader.page(scope, PAGE)
        samples.append(time.perf_counter() - started)
        expect(len(page), min(PAGE, total), f"Rows for {scope.query}")
    return p95(samples)


def _queries(reader, words):
    """Rare terms come from the oldest mail, so that a search from the newest cannot stop early."""
    oldest = reader.page(Scope(), 300, downwards=False)
    senders = [address for address, _ in Counter(entry.from_address for entry in oldest).most_common()]
    rank = {word: index for index, word in enumerate(words)}
    rare = max((word for entry in oldest for word in entry.subject.split() if word in rank), key=rank.get)
    phrase = next(entry.subject for entry in oldest if entry.subject.replace(" ", "").isalpha())
    middling, frequent, seldom = words[1000], senders[0], senders[-1]
    for query in (rare, f'"{phrase}"', f"subject:{rare}", f"from:{seldom}", f"mid:{oldest[0].message_id}", "the"):
        expect(reader.count(Scope(query)) > 0, True, f"Whether {query} finds the mail that it was taken from")
    return {
        "Whole folders": ["", "folder:inbox", "folder:archive"],
        "Common words": ["the", "the to and", "meeting invoice"],
        "Rare words": [rare, middling, f"the {rare}", ABSENT, "会議"],
        "Phrases": ['"of the"', '"the the the"', '"holiday contract"', f'"{phrase}"'],
        "Prefixes": ["t*", "th*", "the*", "mee*", f"{rare[:5]}*", f"{ABSENT}*"],
        "Senders": [f"from:{frequent}", f"from:{seldom}", f"from:{ABSENT}", "from:e"],
        "Recipients": ["to:robin", f"to:{words[229]}@", f"to:{ABSENT}", f"cc:{seldom}", f"list:{words[229]}"],
        "Subjects": ["subject:the", f"subject:{rare}", f"subject:{ABSENT}"],
        "Negation": ["-the", "-to:example", f"-{rare}", "the -to -and", f"{middling} -from:{frequent}"],
        "OR": [f"from:{seldom} OR subject:{rare}", f"from:{ABSENT} OR to:{ABSENT} OR {rare}", "the OR is:flagged"],
        "Dates": ["before:2017-01-01", "after:2020-03-01 before:2020-03-08", "the before:2016-02-01", "newer:7d"],
        "Flags": ["is:unread", "is:flagged", "is:flagged is:unread", "is:pending", f"tag:{ABSENT}", "the is:flagged"],
        "Size and files": ["has:attachment", "larger:500k", "has:attachment is:flagged is:unread"],
        "Ids": [f"mid:{oldest[0].message_id}", f"thread:{oldest[0].thread}"],
    }
