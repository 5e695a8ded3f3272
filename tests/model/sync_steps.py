"""Syncs: whole, cut short, and one in the middle of another."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from store.owner.sync import sync as run_sync
from tests.model.careful_person import deal_with_parked_rows
from tests.model.census import ACCOUNTS, Fault

WRITES = {
    "set-flags": ("UID STORE",),
    "move": ("UID (MOVE|COPY)", "UID (MOVE|STORE)", "UID (MOVE|EXPUNGE)"),
    "copy": ("UID COPY",),
    "remove": ("UID STORE", "(UID )?EXPUNGE"),
    "create": ("APPEND",),
    "update": ("APPEND", "UID STORE"),
}
READS = ("UID FETCH", "UID SEARCH", "SELECT", "EXAMINE", "STATUS", "LIST")


class Run:
    """One sync, with what its install and the servers showed as it began."""

    def __init__(self, sim, install, account=None, disturbed=False):
        self.install, self.account, self.step, self.census = install, account, sim.step, sim.census
        self.accounts = (account,) if account else ACCOUNTS
        self.disturbed = disturbed  # It was cut, or another sync ran meanwhile.
        self.raced = set()  # What that other sync put somewhere.
        self.rows = install.rows()
        self.listed = install.listed() if any(row.purges for row in self.rows) else []
        self.reports = []
        for row in self.rows:
            sim.note(f"open: {row}")

    def go(self):
        self.reports = run_sync(self.install.world.store, self.account)


def sync(sim, random, install, account=None):
    run = Run(sim, install, account)
    run.go()
    sim.judge(run)
    return run


def sync_one(sim, random, install):
    account = _busy_account(random, install)
    sim.say(account)
    sync(sim, random, install, account)


def cut_sync(sim, random, install):
    account = _busy_account(random, install)
    relay, command = sim.mailboxes[account].relay, _command(random, install, account)
    lose = random.choice((relay.drop_request, relay.drop_reply))
    synced = random.choice((account, account, None))
    sim.say(f"{synced or 'both'}, {lose.__name__} of {command} on {account}")
    run = Run(sim, install, synced, disturbed=True)
    lose(f"^{command}")
    run.go()
    relay.clear_rules()
    sim.judge(run)


def cut_send(sim, random, install):
    send = sim.pick(random, [row for row in install.rows() if row.kind == "send"])
    smtp = sim.smtp_servers[send.account]
    smtp.drop_at = random.choice(("rcpt", "data", "after-data"))
    sim.say(f"{send.account}, SMTP hangs up at {smtp.drop_at}")
    run = Run(sim, install, send.account, disturbed=True)
    run.go()
    smtp.drop_at = None
    sim.judge(run)


def overlap(sim, random, install):
    """The other install syncs while this one waits for a reply."""
    account = _busy_account(random, install)
    relay, command = sim.mailboxes[account].relay, _command(random, install, account)
    (other,) = [each for each in sim.installs if each is not install]
    sim.say(f"{account}, waits for the reply to {command}")
    first, hold = Run(sim, install, account, disturbed=True), relay.hold_reply(f"^{command}")

    def go():
        with closing(install.world.store.db):
            first.go()

    with ThreadPoolExecutor(1) as thread:
        try:
            finished = thread.submit(go)
            finished.add_done_callback(lambda _: hold.reached.set())
            if not hold.reached.wait(120):
                raise Fault(f"stuck: the sync of {install} hangs")
            relay.clear_rules()
            if not finished.done():
                sim.judge(first)
                sim.note(f"meanwhile {other} syncs")
                second = Run(sim, other, disturbed=True)
                second.go()
                sim.judge(second)
                first.raced = {subject for subject, _ in sim.census.copies - second.census.copies}
                sim.note(f"{install} goes on")
        finally:
            hold.release()
        finished.result()
    sim.judge(first)


def review(sim, random, install):
    sim.pick(random, [row for row in install.rows() if row.state == "needs-review"])
    deal_with_parked_rows(sim, install)
    sync(sim, random, install)


def _busy_account(random, install):
    return random.choice([row.account for row in install.rows() if row.state != "held"] or ACCOUNTS)


def _command(random, install, account):
    """Mostly one that the queue is about to need."""
    rows = [row for row in install.rows() if row.account == account and row.state != "held"]
    writes = [command for row in rows for command in WRITES.get(row.kind, ())]
    return random.choice(writes if writes and random.random() < 0.7 else READS)
