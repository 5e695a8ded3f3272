"""Every change to an event, killed at every boundary and with each request or reply lost: it all ends up right.

All of it takes long, so each test tries some of its boundaries. SHEP_EVERY_BOUNDARY=1 tries them all.
"""

import os
from datetime import timedelta
from itertools import count

import icalendar
import pytest
import recurring_ical_events

from store.backends.calendars.writing import Writing
from store.calendar.guests import QUIET
from store.calendar.records import Answer, Extent, Typed
from store.disk import find_rows
from store.owner import doctor
from store.owner.cancel import cancel
from store.producer.answers import Answers
from store.producer.event_staging import Which
from store.producer.events import Events
from store.reader.agenda import Agenda
from store.terms import State
from tests.support.backups import back_up_home, restore_data_dir
from tests.support.crash import killed_at, sync_in_turn
from tests.support.dav.relay import Reply
from tests.support.events import (
    BOSS,
    MONDAY,
    PARTSTATS,
    SERVERS,
    calendar,
    day,
    ics,
    message_with,
    notices,
    part,
    people,
    stamp,
)
from tests.support.tiers import WITH_REAL_SERVERS, slow

EVERY_BOUNDARY = bool(os.environ.get("SHEP_EVERY_BOUNDARY"))
HOMES = ("radicale", "xandikos", "real-cyrus", "local")
ANA, BO = "ana@example.org", "bo@elsewhere.example"
WEEKLY = "RRULE:FREQ=WEEKLY;COUNT=3"


class Case:
    """One round, in empty calendars. `after` is (day, title, the person's answer) of each occurrence."""

    mail = ()  # (method, recipient)
    home = None  # The calendar that it ends up in, unless that is the usual one.

    def __init__(self, world, number):
        self.world, self.dav, self.uid = world, world.dav, f"u{number}"
        self.folder = world.data_dir / "calendars/local"
        self.usual = "Personal" if self.dav else "Local"
        for path in self.folder.glob("*.ics"):
            path.unlink()
        for path in self.on_server():
            self.dav.request("DELETE", path, headers={"Schedule-Reply": "F"})
        self.set_up()
        world.sync()
        self.event = next((item.event for item in self.items()), None)
        self.before, self.earlier_mail = self.shown(), self.all_mail()

    def set_up(self):
        self.put()

    def put(self, *lines):
        text = ics(*lines, uid=self.uid)
        if self.dav:
            self.dav.put(text)
        else:
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / f"{self.uid}.ics").write_text(text)

    def receive(self, *lines, method="REQUEST", **fields):
        text = ics(*people(ANA), *lines, method=method, uid=self.uid, **fields)
        self.world.server.append("INBOX", message_with(text, self.uid))

    events = property(lambda self: Events(self.world.store, "script"))
    answers = property(lambda self: Answers(self.world.store, "script"))
    message = property(lambda self: self.world.entry(self.uid).id)

    def items(self):
        return Agenda(self.world.store).between(MONDAY, 28)

    def shown(self):
        return sorted(
            (it.calendar.name, (it.start.date() - MONDAY).days, it.title, PARTSTATS[it.answer]) for it in self.items()
        )

    def on_server(self):
        return dict(self.dav._contents(self.world.personal).values()) if self.dav else {}

    def stored(self):
        """As `shown`, but from the calendars themselves."""
        texts = [("Personal", text) for text in self.on_server().values()]
        texts += [("Local", path.read_text()) for path in self.folder.glob("*.ics")]
        found = []
        for name, text in texts:
            assert "SCHEDULE-AGENT" not in text.replace("\r\n ", ""), "The server would not send a later answer"
            read = icalendar.Calendar.from_ical(text.replace(f"\n{QUIET}", "\n"))  # An import hides the guests.
            for each in recurring_ical_events.of(read).between(MONDAY, timedelta(28)):
                own = [it.params["PARTSTAT"] for it in each.attendees if ANA in it and BOSS in each["ORGANIZER"]]
                if each.get("STATUS") != "CANCELLED":
                    found.append((name, (each.start.date() - MONDAY).days, str(each["SUMMARY"]), *(own or [None])))
        return sorted(found)

    def all_mail(self):
        return len(self.world.smtp.delivered), len(self.dav.mailed) if self.dav else 0

    def told(self):
        return sorted((method, to) for method, each, _ in notices(self.world, self.earlier_mail) for to in each)

    def writes(self):
        return [it for it in self.dav.relay.requests if it.method in ("PUT", "DELETE")] if self.dav else []

    def recover(self):
        """Syncs, and answers what needs review as a person would who had asked the recipients."""
        world = self.world
        world.sync(expect=None)
        while doubted := find_rows.in_state(world.store.db, world.store.only("work").id, [State.NEEDS_REVIEW]):
            assert all(row.action.reaches_others for row in doubted), doubted
            assert not (doubted[0].action.event_id() and self.told()), "The server shows that it was done"
            before = self.told(), self.writes()
            world.recovery.resume([f"g{doubted[0].group}"])
            world.sync(expect=None)
            assert (self.told(), self.writes()) == before
            world.recovery.resolve([f"q{doubted[0].id}"], done=bool(self.told()))
            world.sync(expect=None)

    def check(self, done=True):
        assert [(row.state, row.error) for row in self.world.activity.rows()] == []
        after = sorted((self.home or self.usual, *each) for each in self.after)
        assert self.stored() == self.shown() == (after if done else self.before)
        assert self.told() == (sorted(self.mail) if done else [])


class Create(Case):
    after = ((0, "New", None),)

    def set_up(self):
        pass

    def stage(self):
        return self.events.add(Typed("New", f"{day()} 9am"))


class Edit(Case):
    after = ((1, "New", None),)

    def stage(self):
        return self.events.edit(self.event, Typed("New", f"{day(1)} 9am"))


class Delete(Case):
    after = ()

    def stage(self):
        return self.events.delete(self.event)


class OneOccurrence(Case):
    after = ((0, "Planning", None), (7, "New", None), (14, "Planning", None))
    extent = Extent.ONE

    def set_up(self):
        self.put(WEEKLY)

    def stage(self):
        return self.events.edit(self.event, Typed("New"), Which(extent=self.extent, day=day(7)))


class ThisAndLater(OneOccurrence):
    after = ((0, "Planning", None), (7, "New", None), (14, "New", None))
    extent = Extent.LATER


class Move(Case):
    after = ((0, "Planning", None),)
    home = "Local"

    def stage(self):
        return self.events.edit(self.event, Typed(), calendar=self.home)


class MoveToServer(Move):
    home = "Personal"

    def set_up(self):
        self.events.add(Typed("Planning", f"{day()} 9am"), "Local")


class Import(Create):
    after = ((0, "Mine", None), (0, "Plain", None), (0, "Theirs", "ACCEPTED"))

    def stage(self):
        guests = {"Plain": (), "Mine": people(BO, organizer=ANA), "Theirs": people(ANA, "ACCEPTED")}
        parts = (part(*lines, uid=self.uid + name, summary=name) for name, lines in guests.items())
        return self.events.import_file(calendar(*parts).encode())


class Invite(Create):
    mail = (("REQUEST", BO),)

    def stage(self):
        return self.events.add(Typed("New", f"{day()} 9am", invite=(BO,)))


class OrganizersEdit(Edit):
    mail = (("REQUEST", BO),)

    def set_up(self):
        self.put(*people(BO, organizer=ANA))


class OrganizersDelete(Delete):
    mail = (("CANCEL", BO),)
    set_up = OrganizersEdit.set_up


class Accept(Case):
    after = ((0, "Planning", "ACCEPTED"),)
    mail = (("REPLY", BOSS),)

    def set_up(self):
        self.receive()

    def stage(self):
        return self.answers.answer_message(self.message, Answer.YES)


class ApplyUpdate(Case):
    """Xandikos lets a guest change no time, so the event is deleted and made anew."""

    after = ((1, "Moved", "NEEDS-ACTION"),)

    def set_up(self):
        self.put(*people(ANA, "TENTATIVE"))
        self.receive("SEQUENCE:1", summary="Moved", start=stamp(1), end=stamp(1, 10))

    def stage(self):
        return self.answers.apply_message(self.message)


class AcceptUpdate(ApplyUpdate):
    after = ((1, "Moved", "ACCEPTED"),)
    mail, stage = Accept.mail, Accept.stage


class ApplyCancellation(ApplyUpdate):
    after = ()

    def set_up(self):
        self.put(*people(ANA, "TENTATIVE"))
        self.receive("SEQUENCE:1", method="CANCEL")


CASES = (Create, Edit, Delete, OneOccurrence, ThisAndLater, Move, MoveToServer, Import)
CASES += (Invite, OrganizersEdit, OrganizersDelete, Accept, ApplyUpdate, AcceptUpdate, ApplyCancellation)


def pairs(*quick, homes=HOMES, one_in=1):
    """Each case in each home, or in `one_in` of them. Plain `pytest` has time for the `quick` ones."""
    return [
        pytest.param(case, home, marks=[] if (case, home) in quick else WITH_REAL_SERVERS)
        for column, home in enumerate(homes)
        for row, case in enumerate(CASES)
        if not (home == "local" and issubclass(case, Move))
        and (EVERY_BOUNDARY or (case, home) in quick or (row + column) % one_in == 0)
    ]


@pytest.fixture
def world_with(make_world, make_calendar_world, monkeypatch):
    """`world_with(home)`. In it, settling an unknown result may only read."""

    def make(home):
        world = make_world("local", smtp=True) if home == "local" else make_calendar_world(home)
        world.personal = world.dav and world.dav.calendars()["Personal"]
        world.sync()
        verify = Writing.verify

        def reading(*arguments):
            asked = len(world.dav.relay.requests) if world.dav else 0
            outcomes = verify(*arguments)
            assert not world.dav or not {"PUT", "DELETE"} & {it.method for it in world.dav.relay.requests[asked:]}
            return outcomes

        monkeypatch.setattr(Writing, "verify", reading)
        return world

    return make


def finish(case, group, undo):
    """With `undo`, the person takes it back before Shep has found out how far it got."""
    undone = undo and case.world.history.undo(group)
    case.recover()
    if undone and not undone.count:
        assert case.mail and undone.skipped == {"the mail about it has left, or may have": 1}
    case.check(done=not (undone and undone.count))


@pytest.mark.parametrize(("kind", "home"), pairs((ThisAndLater, "radicale"), (Accept, "local")))
def test_a_kill_at_any_boundary_loses_doubles_and_mails_twice_nothing(world_with, record_property, home, kind):
    """Every other round is undone. Most states last for two boundaries: after one commit, and before the next."""
    world, stride = world_with(home), 1 if EVERY_BOUNDARY else 7 if home == "local" else 11
    for rounds, boundary in enumerate(range((CASES.index(kind) + 3 * HOMES.index(home)) % stride, 200, stride)):
        case = kind(world, boundary)
        group = case.stage().staged.group
        killed = killed_at(world, boundary, lambda: sync_in_turn(world.store))
        print("Boundary", boundary)
        finish(case, group, undo=boundary % 2)
        if not killed:
            record_property("kills", rounds)
            break
    assert rounds and not killed and doctor.check(world.store) == []


@pytest.mark.parametrize(("kind", "home"), pairs((Move, "radicale"), (Invite, "radicale"), homes=HOMES[:3]))
def test_a_lost_request_or_reply_loses_doubles_and_mails_twice_nothing(world_with, record_property, home, kind):
    """The server stays out of reach for the rest of that sync, since a single read is simply asked for again."""
    world = world_with(home)
    for rounds in range(200):
        case, steps, lost = kind(world, rounds), count(), []
        # With time for only one of the two, a lost request is undone in one home and a lost reply in the next.
        cut, undo = divmod(rounds, 2) if EVERY_BOUNDARY else (rounds, (rounds + HOMES.index(home)) % 2)

        def losing(request, forward, steps=steps, lost=lost, cut=cut):
            is_write = request.method in ("PUT", "DELETE")
            if not lost and not ((is_write or EVERY_BOUNDARY) and next(steps) == cut):
                reply = forward(request)
                if not (is_write and next(steps) == cut):
                    return reply
            lost.append(request.method)

        group = case.stage().staged.group
        world.dav.relay.intercept = losing
        world.sync(expect=None)
        world.dav.relay.intercept = None
        print("Cut", cut, lost)
        finish(case, group, undo)
        if not lost:
            break
    record_property("losses", rounds)
    assert rounds > 1 and not lost


@pytest.mark.parametrize("kind", [pytest.param(each, marks=WITH_REAL_SERVERS) for each in CASES if each.mail])
def test_mail_that_is_cut_off_or_killed_at_any_step_leaves_once(world_with, kind):
    world = world_with("radicale")
    for number, step in enumerate(("mail", "rcpt", "data", "after-data")):
        case = kind(world, number)
        case.stage()
        world.smtp.drop_at = step
        assert world.sync(expect=None).exit_code and world.smtp.drop_at is None
        assert ("needs-review" in world.states()) == step.endswith("data")
        case.recover()
        case.check()
    for step in ("envelope", "data"):
        (case := kind(world, step)).stage()
        assert killed_at(world, 0, lambda: sync_in_turn(world.store), only=step)
        case.recover()
        case.check()


@pytest.mark.parametrize(("kind", "home"), pairs((Edit, "radicale"), one_in=4))
def test_a_failed_local_step_is_repaired_offline_and_never_repeats_the_write(world_with, monkeypatch, home, kind):
    def full(*_):
        raise OSError(28, "No space left on device")

    case = kind(world := world_with(home), 0)
    case.stage()
    with monkeypatch.context() as patched:
        patched.setattr(Writing, "apply", full)
        assert "No space left" in str(world.sync(expect=1).error)
    assert "acknowledged" in world.states()
    if world.dav:
        world.dav.relay.down = True
        world.sync(expect=75)
        assert "acknowledged" not in world.states()
        world.dav.relay.down = False
    world.sync()
    case.check()
    sent = [(each.path, each.body, each.headers.get("If-Match")) for each in case.writes()]
    assert len(sent) == len(set(sent))


@pytest.mark.parametrize(("kind", "home"), pairs((Invite, "radicale"), one_in=3))
def test_in_a_restored_store_open_rows_need_review_and_no_mail_goes_twice(world_with, home, kind):
    """The person then has the changes to events run again, though only the local calendar has gone back in time."""
    case = kind(world := world_with(home), 0)
    group = case.stage().staged.group
    backup = back_up_home(world)
    world.sync()
    restore_data_dir(world, backup)
    writes = case.writes()
    world.sync(expect=None)
    assert set(world.states()) == {"needs-review"}
    for row in find_rows.of_group(world.store.db, group):
        world.recovery.resolve([f"q{row.id}"], done=not row.action.event_id())
    world.sync(expect=None)
    assert case.writes() == writes
    if kind is AcceptUpdate and world.states():  # The update would take the answer back, and so is parked.
        cancel(world.store, [f"g{group}"])
    case.check()


@pytest.mark.parametrize("trouble", [Reply(500), Reply(503), Reply(403)], ids=lambda reply: str(reply.status))
@pytest.mark.parametrize("home", [pytest.param(each, marks=WITH_REAL_SERVERS) for each in HOMES[1:3]])
def test_one_refusal_among_the_writes_to_a_guests_copy_loses_neither_it_nor_the_answer(world_with, home, trouble):
    world = world_with(home)
    for number in count():
        case, writes = AcceptUpdate(world, number), count()

        def refusing(request, forward, writes=writes, number=number):
            return trouble if request.method in ("PUT", "DELETE") and next(writes) == number else forward(request)

        group = case.stage().staged.group
        world.dav.relay.intercept = refusing
        world.sync(expect=None)
        world.dav.relay.intercept = None
        case.recover()
        assert len(case.stored()) == 1
        if "failed" in world.states():
            world.recovery.retry([f"g{group}"])
            world.sync()
        case.check()
        if next(writes) <= number:
            break


@slow
def test_a_guests_copy_that_another_device_has_deleted_is_not_taken_for_half_replaced(world_with):
    case = ApplyUpdate(world := world_with("xandikos"), 0)
    case.stage()
    world.dav.relay.lose_request("PUT")
    world.sync(expect=75)
    world.dav.delete(case.uid)
    assert "no longer in the calendar" in world.sync(expect=1).parked[0] and case.stored() == []


@pytest.mark.parametrize("kind", [Create, Edit, Delete])
@pytest.mark.parametrize("home", SERVERS)
def test_a_change_that_another_device_takes_back_before_the_next_pull_is_seen_to_be(world_with, home, kind):
    """Where a sync token is a hash of the contents, the calendar then looks as if nothing had ever changed."""
    case = kind(world := world_with(home), 0)
    before = case.on_server()
    case.stage()
    world.sync(push_only=True)
    for path in case.on_server().keys() - before.keys():
        world.dav.request("DELETE", path)
    for text in before.values():
        world.dav.put(text)
    world.sync()
    case.check(done=False)
