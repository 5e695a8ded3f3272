"""Cost follows the work asked for, not the size of the mailbox. Counted in SQLite's own steps, never timed."""

from datetime import timedelta

from store.disk import placements
from store.producer.producer import Target
from store.producer.staging import Options
from store.terms import Layout, Scope
from tests.support.messages import DATE


def mail(numbers):
    for number in numbers:
        yield (
            f"From: p{number % 7}@example.org\r\nSubject: m{number}\r\nMessage-ID: <{number}@x>\r\n"
            f"Date: {DATE - timedelta(hours=number):%a, %d %b %Y %H:%M:%S +0000}\r\n"
            f"References: <{number // 3}@root>\r\n\r\ncommon {'rare' if number < 3 else 'usual'}\r\n"
        ).encode()


def steps_of(world):
    reader, inbox = world.reader, world.reader.scope()
    first = reader.page(inbox, 1)[0]

    def archive_and_undo():
        world.producer.file_as([Target(first.id)], "archive")
        world.sync()
        world.history.undo()
        world.sync()

    work = {
        "page": lambda: reader.page(inbox, 20),
        "last page": lambda: reader.page(inbox, 20, downwards=False),
        "threads": lambda: reader.page(inbox._replace(threads=True), 20),
        "by sender": lambda: reader.page(inbox._replace(threads=True), 20, layout=Layout("from", unfold=True)),
        "by size": lambda: reader.page(inbox, 20, downwards=False, layout=Layout("size", once=True)),
        "parents": lambda: reader.relations([first]),
        "count": lambda: reader.count(inbox),
        "thread": lambda: reader.thread(first.id),
        "status": world.activity.accounts,
        "queue": world.activity.rows,
        "stage": lambda: world.producer.mark([Target(first.id)], "read", Options(dry_run=True)),
        "idle sync": world.sync,
        "passed over": lambda: placements.skipped(world.store.db, world.folder("inbox").id, placements.Skip.EXPUNGED),
    }
    for query in ("common", "rare", "-rare", "from:p3", "is:unread", "mid:2@x", f"thread:{first.thread}", "rar*"):
        work[query] = lambda query=query: reader.page(Scope(query, threads=True), 20)
    archive_and_undo()
    world.sync()
    counted = {}
    for name, job in work.items():
        ticks = []
        world.store.db.connection.set_progress_handler(lambda ticks=ticks: ticks.append(1), 20)
        job()
        world.store.db.connection.set_progress_handler(None, 0)
        counted[name] = 20 * len(ticks)
    return counted


def test_ten_times_the_mail_and_history_take_no_more_steps(dovecot_world, monkeypatch):
    monkeypatch.setattr("store.disk.stamps.CARRY_FROM", 100)
    monkeypatch.setattr("store.disk.sorting._FEW", 100)
    world = dovecot_world
    world.mailbox.fill("INBOX", mail(range(400)))
    world.sync()
    small = steps_of(world)
    world.mailbox.fill("INBOX", mail(range(400, 4000)))
    world.sync()
    world.producer.mark(world.reader.scope(), "unflagged")
    world.sync()
    large = steps_of(world)
    assert {name: (small[name], steps) for name, steps in large.items() if steps > 1.5 * small[name] + 500} == {}
