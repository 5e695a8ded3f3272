"""The end of a seed: the person clears both queues, and then everything has to agree."""

import re
from collections import Counter

from store.owner import doctor
from tests.model.careful_person import approve_group, cancel_row, deal_with_parked_rows
from tests.model.census import ACCOUNTS, FOLDERS, Fault, Place, header
from tests.model.install import is_sheps
from tests.model.shep_steps import HOUR
from tests.model.sync_steps import sync

MOST_SYNCS = 16
_MUTTS_HEADER = re.compile(rb"Content-Length: \d+\r?\n")


def settle(sim, random):
    """Syncs in turn, until neither install has anything to do or anything new to hear."""
    sim.now += 2 * HOUR
    for install in sim.installs:
        install.keep_bodies(True)
    idle = 0
    for turn in range(MOST_SYNCS):
        install = sim.installs[turn % 2]
        sim.begin(f"{install} settles")
        _decide_on_holds(sim, random, install)
        deal_with_parked_rows(sim, install)
        run = sync(sim, random, install)
        busy = run.rows or install.rows() or any(report.applied or report.error for report in run.reports)
        idle = 0 if busy else idle + 1
        if idle == 2:
            return
    raise Fault(f"never settles: there is still work after {MOST_SYNCS} syncs")


def _decide_on_holds(sim, random, install):
    while held := [row for row in install.rows() if row.state == "held"]:
        decide = random.choice((approve_group, cancel_row))
        sim.note(f"{decide.__name__} {held[0]}")
        decide(sim, install, held[0])


def check_agreement(sim):
    sim.begin("the end")
    sim.mail.check_end()
    served = [
        (header(raw, "Subject"), Place(account, folder), " ".join(sorted(flags)), raw)
        for account, mailbox in sim.mailboxes.items()
        for folder in FOLDERS
        for _, flags, raw in mailbox.client().fetch(folder, "1:*", bodies=True)
        if "\\Deleted" not in flags
    ]
    for install in sim.installs:
        raw = install.world.reader.raw
        listed = [(e.subject, e.place, " ".join(sorted(e.flags.split())), raw(e.message)) for e in install.listed()]
        _compare(f"listings differ: {install}", listed, served)
        files = [each for account in ACCOUNTS for each in install.files(account, FOLDERS)]
        wanted = [(subject, place, "", raw) for subject, place, _, raw in served]
        own = [(subject, place, "", path.read_bytes()) for subject, place, path in files if is_sheps(path)]
        # A file whose upload was cancelled stays where it is: a dropped one, or a refiled one of mail that had gone.
        own = [each for each in own if each in wanted or each[0] not in sim.refiled]
        _compare(f"maildirs differ: {install}", own, wanted)
        if problems := doctor.check(install.world.store):
            raise Fault(f"doctor: {install}: {problems}")


def _compare(title, ours, theirs):
    def only(these, those):
        return [f"{subject} in {place} {flags}".strip() for subject, place, flags, _ in Counter(these) - Counter(those)]

    # A restored server may give a message's UID to mutt's rewriting of it, which says the same.
    ours, theirs = ([(*each[:3], _MUTTS_HEADER.sub(b"", each[3])) for each in side] for side in (ours, theirs))
    if Counter(ours) != Counter(theirs):
        raise Fault(f"{title} alone has {only(ours, theirs)}, and the servers alone have {only(theirs, ours)}")
