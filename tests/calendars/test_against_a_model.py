"""Seeded random use of one calendar server by two installs and a second client, with faults, against an oracle.

SHEP_EVENT_STEPS sets the number of steps on each server, and SHEP_EVENT_SEED the first seed.
"""

import os
import random
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import pytest

from store.calendar.records import Answer, Extent, Typed
from store.errors import ShepError
from store.owner.cancel import cancel
from store.producer.answers import Answers
from store.producer.event_staging import WHOLE, Which
from store.producer.events import Events
from store.producer.staging import Options
from store.reader.agenda import Agenda
from tests.model.event_oracle import FIELDS, WEEKS, Cell, Licence, Oracle
from tests.support.dav.relay import Reply
from tests.support.events import BOSS, MONDAY, PARTSTATS, day, ics, message_with, people
from tests.support.local import MaildirClient
from tests.support.tiers import WITH_REAL_SERVERS

STEPS_A_SEED = 100
SEEDS = int(os.environ.get("SHEP_EVENT_STEPS", 300)) // STEPS_A_SEED
FIRST_SEED = int(os.environ.get("SHEP_EVENT_SEED", 0))
GUESTS = ("bo@elsewhere.example", "cy@elsewhere.example")
MOST_THINGS = 5  # Few, so that the devices get in each other's way.
PARKED = ("failed", "needs-review")


@dataclass
class Decision:
    """One group, as the person understands it."""

    tag: str
    values: set = field(default_factory=set)
    removes: set = field(default_factory=set)  # Places.
    makes: set = field(default_factory=set)
    mails: list = field(default_factory=list)
    is_pair: bool = False  # A move or a split.
    is_owed: bool = True  # It has been neither parked nor taken back.


class Install:
    def __init__(self, world):
        self.world, self.licence, self.decisions, self.undos = world, Licence(), {}, {}

    events = property(lambda self: Events(self.world.store, "script"))
    answers = property(lambda self: Answers(self.world.store, "script"))

    def items(self):
        return Agenda(self.world.store).between(MONDAY, 7 * WEEKS)

    def view(self):
        cells = sorted(map(cell_of, self.items()))
        self.licence.seen.update(value for cell in cells for value in cell.values)
        return cells

    def rows(self, *states):
        return [row for row in self.world.activity.rows() if not states or row.state in states]


def cell_of(item):
    week, said = (item.start.date() - MONDAY).days // 7, (item.title, item.details.location, f"{item.start:%H:%M}")
    return Cell(item.details.notes, week, item.calendar.name, *said, PARTSTATS[item.answer])


def values_in(cells):
    return {value for cell in cells for value in cell.values}


def places(cells):
    return Counter(cell.place for cell in cells)


class Simulation:
    """A tag begins with p for a plain event, s for a series, m for one's own meeting and i for an invitation."""

    def __init__(self, world, seed):
        world.dav.make_calendar("Work")
        self.dav, self.smtp, self.random, self.numbers = world.dav, world.smtp, random.Random(seed), count(1)
        self.oracle, self.installs = Oracle(world), [Install(world), Install(world.second_install())]
        self.invitations = {}  # Each tag's newest SEQUENCE.
        self.deleted = set()  # Places that somebody meant to empty.
        self.troubled, self.forced = set(), set()  # Tags with a parked row, and those doubled or cut knowingly.
        for install in self.installs:
            self.sync(install)

    def fresh(self, name):
        number = next(self.numbers)
        return f"{1 + number // 60:02}:{number % 60:02}" if name == "time" else f"{name[0]}{number}x"

    def pick(self, install, kinds):
        found = [item for item in install.items() if item.details.notes[0] in kinds]
        return self.random.choice(sorted(found, key=cell_of)) if found else None

    def is_crowded(self, install):
        return len({cell.tag for cell in install.view()}) >= MOST_THINGS

    # Staging.

    def stage(self, install, tag, change, value=None, deletes=False, is_pair=False):
        """`change(options)` stages it. The view has to show just that at once."""
        before, hold = install.view(), value is not None and self.random.random() < 0.12
        try:
            changed = change(Options(hold=hold))
        except ShepError as refusal:
            assert install.view() == before
            return print("   refused:", refusal)
        after = install.view()
        # One who sees another device's move half done, and changes a copy, has two events from then on.
        self.forced.update(tag for place, times in places(before).items() if times > 1 and place[0] == tag)
        print("  ", changed.staged.group, changed.staged.label, tag, value, "held" * hold)
        assert [it for it in before if hold or it.tag != tag] == [it for it in after if hold or it.tag != tag]
        if changed.staged.group is None:
            return None
        made = Decision(tag, values_in(after) - values_in(before), mails=changed.mails, is_pair=is_pair)
        made.removes, made.makes = set(places(before) - places(after)), set(places(after) - places(before))
        assert bool(made.removes) == deletes
        if value is not None:
            assert made.values <= {(tag, value)} and not made.makes
            assert hold or made.values or tag[0] == "s"  # Each occurrence may have a value of its own.
            made.is_owed, made.values = bool(made.values) or (hold and tag[0] != "s"), {(tag, value)}
        install.decisions[changed.staged.group] = made
        self.allow(install, made)
        return made

    def allow(self, install, decision):
        licence = install.licence
        licence.seen |= decision.values
        licence.asked |= {value: set(licence.seen) for value in decision.values}
        if decision.removes or decision.is_pair or decision.tag[0] == "i":  # An update may have to replace it whole.
            licence.removable.add(decision.tag)
        licence.thinned.update(tag for tag, _ in decision.removes)
        self.deleted |= decision.removes
        self.oracle.named.update((decision.tag, address) for address in decision.mails)

    def add(self, install):
        if not self.is_crowded(install):
            tag = self.random.choice("pssm") + str(next(self.numbers))
            repeat, guests = f"weekly, {WEEKS} times" if tag[0] == "s" else None, GUESTS[: tag[0] == "m"]
            start = f"{day()} {self.fresh('time')}"
            typed = Typed(self.fresh("summary"), start, None, self.fresh("location"), tag, repeat, invite=guests)
            made = self.stage(install, tag, lambda options: install.events.add(typed, None, options))
            assert len(made.makes) == (WEEKS if repeat else 1) and made.mails == list(guests)

    def which(self, item):
        return Which(item.key, self.random.choice(list(Extent))) if item.details.repeats else WHOLE

    def edit(self, install):
        if item := self.pick(install, "psm"):
            tag, which = item.details.notes, self.which(item)
            name = self.random.choice(FIELDS[:2] if tag[0] == "s" else FIELDS)
            typed = Typed(**{"start" if name == "time" else name: (value := self.fresh(name))})
            is_pair = which.extent == Extent.LATER
            self.stage(
                install, tag, lambda it: install.events.edit(item.event, typed, which, it), value, False, is_pair
            )

    def invite(self, install):
        if item := self.pick(install, "m"):
            has = any(guest.address == GUESTS[1] for guest in item.details.guests)
            typed = Typed(uninvite=GUESTS[1:]) if has else Typed(invite=GUESTS[1:])
            self.stage(install, item.details.notes, lambda it: install.events.edit(item.event, typed, WHOLE, it))

    def move(self, install):
        if item := self.pick(install, "ps"):
            other = "Work" if item.calendar.name == "Personal" else "Personal"

            def moving(options):
                return install.events.edit(item.event, Typed(), WHOLE, options, calendar=other)

            self.stage(install, item.details.notes, moving, is_pair=True)

    def delete(self, install):
        if item := self.pick(install, "psmi"):
            which, (tag, week) = self.which(item), cell_of(item).place
            # That may come to mean more occurrences than it shows, if an earlier split is cancelled.
            self.deleted.update((tag, later) for later in range(week, WEEKS) if which.extent != Extent.ONE)
            self.stage(install, tag, lambda it: install.events.delete(item.event, which, it), None, True)

    def be_invited(self, install):
        """To something new, or to a new version."""
        is_new = not self.invitations or (self.random.random() < 0.3 and not self.is_crowded(install))
        tag = f"i{next(self.numbers)}" if is_new else self.random.choice(list(self.invitations))
        number = self.invitations[tag] = self.invitations.get(tag, -1) + 1
        lines = *people(self.dav.address), f"DESCRIPTION:{tag}", f"SEQUENCE:{number}"
        text = ics(*lines, method="REQUEST", uid=tag, summary=self.fresh("summary"))
        for each in self.installs:
            MaildirClient(each.world.data_dir / "mail/work").append("INBOX", message_with(text, f"{tag} {number}"))

    def answer(self, install):
        tag = self.random.choice([*self.invitations] or [None])
        subject = f"{tag} {self.invitations.get(tag)}"
        if subject in install.world.subjects():
            message, answer = install.world.entry(subject).id, self.random.choice(list(Answer))
            if answer == Answer.NONE:
                self.stage(install, tag, lambda options: install.answers.apply_message(message, options))
            elif made := self.stage(install, tag, lambda it: install.answers.answer_message(message, answer, "", it)):
                assert [cell.answer for cell in install.view() if cell.tag == tag] == [PARTSTATS[answer]]
                assert made.mails in ([BOSS], [])

    # Second thoughts.

    def undo(self, install):
        if not install.decisions:
            return
        group = self.random.choice(list(install.decisions)[-4:])
        decision, before = install.decisions[group], install.view()
        result = install.world.history.undo(group)
        print("  ", result.summary())
        after = install.view()
        if not result.group:
            assert after == before
            return
        assert [it for it in before if it.tag != decision.tag] == [it for it in after if it.tag != decision.tag]
        lost, gained = places(before) - places(after), places(after) - places(before)
        if decision.tag not in self.troubled and not any(row.group != group for row in install.rows()):
            if decision.is_pair:
                assert not lost and not gained
            elif not decision.makes:
                assert not lost and values_in(before) - values_in(after) <= decision.values
        self.take_back(install, decision)
        install.undos[result.group] = Decision(decision.tag, is_pair=decision.is_pair, is_owed=False)
        install.licence.undone |= decision.values
        if decision.makes or decision.is_pair:
            install.licence.removable.add(decision.tag)
        self.deleted |= decision.makes

    def take_back(self, install, decision):
        """Later decisions may have built on it."""
        decision.is_owed = False
        for other in install.decisions.values():
            other.is_owed &= not (other.tag == decision.tag and (decision.makes or decision.is_pair))

    def redo(self, install):
        before = install.view()
        with suppress(ShepError):
            result = install.world.history.redo()
            print("  ", result.summary())
            old, after = install.decisions[result.of], install.view()
            assert [it for it in before if it.tag != old.tag] == [it for it in after if it.tag != old.tag]
            if result.group:
                again = Decision(old.tag, old.values, old.removes, old.makes, old.mails, old.is_pair, is_owed=False)
                again.removes = again.removes | set(places(before) - places(after)) if old.removes else set()
                install.decisions[result.group] = again
                self.allow(install, again)

    def decision_of(self, install, row):
        return install.decisions.get(row.group) or install.undos[row.group]

    def cancel(self, install, row=None):
        if rows := [row] if row else install.rows("held", "queued", "waiting", *PARKED):
            row = self.random.choice(rows)
            print("   cancel", row.id, row.kind, row.state)
            decision = self.decision_of(install, row)
            try:
                cancel(install.world.store, [f"q{row.id}"])
            except ShepError as refusal:
                return print("   refused:", refusal)
            self.take_back(install, decision)
            self.troubled.add(decision.tag)

    def approve(self, install):
        for row in install.rows("held")[:1]:
            install.world.recovery.approve([f"g{row.group}"])

    def review(self, install, row=None):
        """Retries or resolves a parked row, having read why it is."""
        if not (rows := [row] if row else install.rows(*PARKED)):
            return
        row = self.random.choice(rows)
        decision, recovery = self.decision_of(install, row), install.world.recovery
        reason = " ".join(each.error or "" for each in install.rows(*PARKED) if each.group == row.group)
        print("   review", row.id, row.kind, row.state, reason)
        if row.state == "needs-review":
            recovery.resolve([f"q{row.id}"], done=row.kind == "send")
            return
        read = {each for each in self.oracle.arrived if each[0] == decision.tag and each[1] in reason}
        install.licence.seen |= read
        for value, replaced in install.licence.asked.items():
            replaced |= read if value in decision.values or not decision.values else set()
        if not decision.values:  # An undo, which is now to overwrite them.
            install.licence.undone |= read
        if decision.is_pair and re.search("Retry to (go ahead|add yours)", reason):
            self.forced.add(decision.tag)
        if "would mail" in reason:
            self.oracle.named.update((decision.tag, each) for each in (*GUESTS, BOSS) if each in reason)
        with suppress(ShepError):
            recovery.retry([f"q{row.id}"])

    # The server.

    def elsewhere(self, install=None, path=None):
        """The second client changes one field of one part, or deletes the event."""
        paths = sorted((self.oracle.cells(it), it) for it in self.oracle.texts if path in (None, it))
        if not (paths := [(cells, it) for cells, it in paths if cells and cells[0].tag[0] != "i"]):
            return
        (cells, path), name = self.random.choice(paths), self.random.choice([*FIELDS[:2] * 3, None])
        self.oracle.count_mail()
        print("   elsewhere", cells[0].tag, name, value := name and self.fresh(name))
        if name:
            text = re.sub(rf"(?m)^{name.upper()}:[^\r\n]*", f"{name.upper()}:{value}", self.oracle.texts[path], count=1)
            self.dav.request("PUT", path, text, {"Content-Type": "text/calendar"})
        else:
            self.dav.request("DELETE", path)
            self.deleted |= set(places(cells))
        self.oracle.look(path)
        self.oracle.count_mail(is_sheps=False)

    def sync(self, install, fault=None, **options):
        writes, at, broken = count(), self.random.randrange(2), [fault] * (fault == "offline")
        failures = []

        def relay(request, forward):
            is_write = request.method in ("PUT", "DELETE")
            now = fault if is_write and next(writes) == at else None
            if broken or now == "request":
                return broken.append(now)
            if now in ("403", "500", "503"):
                return Reply(int(now))
            if now == "race":
                self.elsewhere(path=request.path)
            reply = forward(request)
            if is_write:
                print("   ", request.method, request.path[-12:], reply.status)
                try:
                    self.oracle.look(request.path, install.licence)
                except AssertionError as failure:
                    failures.append(failure)
            return broken.append(now) if now == "reply" else reply

        self.dav.relay.intercept = relay
        self.smtp.drop_at = self.random.choice(("rcpt", "data", "after-data")) if fault == "smtp" else None
        report = install.world.sync(expect=None, **options)
        self.dav.relay.intercept = self.smtp.drop_at = None
        print("  ", fault, options, report.parked, report.error)
        assert not failures, failures[0]
        self.oracle.count_mail()
        for row in install.rows(*PARKED):
            self.take_back(install, decision := self.decision_of(install, row))
            self.troubled.add(decision.tag)
            if decision.is_pair and "HTTP" in (row.error or ""):  # Half of it may be done, and the person is told.
                self.forced.add(decision.tag)
        if not (fault or options or install.rows("queued", "waiting", "running", "needs-review")):
            assert install.view() == self.oracle.everything()

    def push(self, install):
        self.sync(install, push_only=True)

    def stumble(self, install):
        faults = (
            "offline",
            "request",
            "request",
            "reply",
            "reply",
            "reply",
            "race",
            "race",
            "smtp",
            "403",
            "500",
            "503",
        )
        self.sync(install, self.random.choice(faults))

    def run(self):
        weights = {self.add: 6, self.edit: 20, self.invite: 2, self.move: 4, self.delete: 4, self.be_invited: 2}
        weights |= {self.answer: 6, self.undo: 10, self.redo: 5, self.cancel: 3, self.approve: 3, self.review: 6}
        weights |= {self.elsewhere: 5, self.sync: 14, self.push: 3, self.stumble: 9}
        for number in range(STEPS_A_SEED):
            (step,), install = self.random.choices([*weights], [*weights.values()]), self.random.choice(self.installs)
            print(number, "AB"[self.installs.index(install)], step.__name__)
            step(install)
            install.view()
        self.finish()

    def finish(self):
        """Each parked row is retried once, and then given up."""
        for install in self.installs:
            print("End", "AB"[self.installs.index(install)])
            tried = set()
            while self.sync(install) or install.rows():
                rows = install.rows("held", *PARKED)
                assert rows, "A row waits for nothing that a person can see to"
                if (row := rows[0]).state == "held":
                    self.approve(install)
                else:
                    (self.cancel if row.id in tried else self.review)(install, row)
                    tried.add(row.id)
        self.sync(self.installs[0])
        oracle, cells = self.oracle, self.oracle.everything()
        listed = [text for name in oracle.calendars.values() for text in self.dav.events(name).values()]
        assert len(listed) == len(oracle.texts)
        assert not [it for it, times in places(cells).items() if times > 1 and it[0] not in self.forced], "doubled"
        assert not [it for it in oracle.existed - self.deleted - set(places(cells)) if it[0] not in self.forced], "lost"
        for cell in (cell for cell in cells if cell.tag not in self.troubled):
            assert cell.answer in (None, "NEEDS-ACTION") or (cell.tag, cell.answer) in oracle.replies
        for decision in (each for install in self.installs for each in install.decisions.values() if each.is_owed):
            assert decision.values <= oracle.arrived and decision.makes <= oracle.existed, decision
            assert decision.removes & oracle.existed <= oracle.left, decision
            if decision.makes or not self.dav.schedules:  # A server may see no need to mail about a change.
                assert all(oracle.mailed[decision.tag, address] for address in decision.mails), decision


@pytest.mark.parametrize(
    ("server", "seed"),
    [
        pytest.param(server, seed, marks=[] if (server, seed) == ("radicale", 0) else WITH_REAL_SERVERS)
        for column, server in enumerate(("radicale", "xandikos", "real-cyrus"))
        for seed in range(FIRST_SEED + 1000 * column, FIRST_SEED + 1000 * column + SEEDS)
    ],
)
def test_random_use_loses_doubles_and_mails_twice_nothing(make_calendar_world, server, seed):
    Simulation(make_calendar_world(server), seed).run()
