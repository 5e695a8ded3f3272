"""Sorted, grouped and unfolded lists, read a page at a time from either end."""

from itertools import product
from random import Random

import pytest

from store.disk import sorting
from store.query.folding import fold
from store.terms import Layout, Scope
from tests.support.threads import by_list, deliver, names, post, thread


def paged(reader, scope, layout, downwards):
    seen, start = [], None
    while page := reader.page(scope, 7, start, downwards, layout):
        seen += page
        start = page[-1].place + (-1 if downwards else 1)
    return seen if downwards else seen[::-1]


@pytest.mark.parametrize("few", [0, 3000], ids=["by the index", "by sorting the matches"])
def test_every_order_lists_each_match_once_and_in_order(dovecot_world, monkeypatch, few):
    monkeypatch.setattr(sorting, "_FEW", few)
    world, random, raws = dovecot_world, Random(1), []
    for number in range(40):
        above = [f"m{random.randrange(number)}"] if number and random.random() < 0.5 else []
        fields = {
            "minute": random.randrange(30),
            "subject": random.choice(["", "Re: "]) + random.choice(["Éclair", "eclipse", "Zebra", "an", "ana", "会議"]),
            "sender": random.choice(["Émile <e@x>", "emma <m@x>", "Zoe <z@x>", "bare@x"]),
            "body": random.choice(["tea ", "milk "]) * random.randrange(1, 9) + "\n",
        }
        raws += [post(f"m{number}", *above, **fields), *[by_list(f"m{number}", *above, **fields)] * (number % 7 == 0)]
    world.mailbox.fill("INBOX", raws)
    world.sync()
    reader = world.reader
    values = {
        "date": lambda entry: -entry.key,
        "size": lambda entry: -entry.size,
        "from": lambda entry: fold(entry.from_name or entry.from_address),
        "subject": lambda entry: fold(entry.subject.removeprefix("[users] ").removeprefix("Re: ")),
    }
    shapes = [(False, False, False), (False, True, False), (True, True, False), (True, True, True)]
    for query, sort, reverse, (threads, once, unfold) in product(("", "tea"), values, (False, True), shapes):
        scope, layout = Scope(query, threads=threads), Layout(sort, reverse, once, unfold)
        matches = {entry.id: entry for entry in reader.page(Scope(query), None)}
        whole = reader.page(scope, None, layout=layout)
        assert sorted(member.message for entry in whole for member in entry.members) == sorted(matches)
        assert paged(reader, scope, layout, downwards=not reverse) == whole, (scope, layout)
        assert paged(reader, scope, layout, downwards=reverse) == whole, (scope, layout)
        assert [reader.place_of(scope, entry.id, layout) for entry in whole] == [entry.place for entry in whole]
        if once and (unfold or not threads):
            assert len(whole) == len({entry.message_id for entry in matches.values()})
        if not unfold:
            groups = [[matches[member.message] for member in entry.members] for entry in whole]
            by = values[sort] if sort in ("date", "size") else lambda entry: entry.key
            deciding = [values[sort](min(group, key=by)) for group in groups]
            assert deciding == sorted(deciding, reverse=reverse), (scope, layout)


def test_a_thread_is_named_by_its_root_and_counts_copies_once(world):
    deliver(world, [post("root", minute=5, subject="The root")], "Sent")
    deliver(world, [post("bo", "root", minute=1), by_list("bo", "root", minute=1), post("cy", "root", minute=9)])
    [row] = world.reader.page(world.reader.scope(threads=True), None)
    assert (row.title, row.thread_size, row.unread_count, len(row.members)) == ("The root", 3, 2, 3)
    assert [name for name, _ in row.participants] == ["Bo Roe", "Cy Roe"]


def test_a_range_may_start_and_end_inside_a_tree(world):
    deliver(world, [*thread("a b:a c:a d:b"), post("other", minute=-5), post("last", minute=-9)])
    reader, scope, layout = world.reader, world.reader.scope(threads=True), Layout(unfold=True)
    rows = reader.page(scope, None, layout=layout)
    assert names(rows) == "a b d c other last"
    chosen = reader.select(scope, rows[4].place, rows[2].place, layout)
    assert [member.message for member in chosen] == [row.id for row in rows[2:5]]
    assert {member.message for member in reader.subthread(scope, rows[1].id)} == {rows[1].id, rows[2].id}
