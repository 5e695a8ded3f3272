"""Random staging, undo, redo, cancel, syncs, cut connections and a second client, against a simple model.

SHEP_MODEL_STEPS sets the number of steps on each server.
"""

import os
import random
from copy import deepcopy

import pytest

from store.actions.flags import FLAGGED, SEEN
from store.errors import ShepError
from store.owner import doctor
from store.owner.cancel import cancel
from store.producer.producer import Target
from store.terms import Scope
from tests.support.tiers import only_first

STEPS = int(os.environ.get("SHEP_MODEL_STEPS", 500))
STEPS_A_MAILBOX = 125
FOLDERS = ("INBOX", "Archive", "Sent")
MARKS = {"read": (SEEN, True), "unread": (SEEN, False), "flagged": (FLAGGED, True), "unflagged": (FLAGGED, False)}


class Simulation:
    """The model is what the person should see: subject to (folders, flags).

    Undo and redo of the newest decision are modelled as going back and forth between snapshots. Where the model has
    no opinion (older groups, cancelling, a second client racing a queued row) it checks that no message is lost or
    doubled, and takes the view as its new state; the server then has to converge on that.
    """

    def __init__(self, world, seed):
        self.world, self.random = world, random.Random(seed)
        self.model, self.ids = {}, {}
        self.back, self.forth = [], []
        self.groups = []
        self.delivered = 0
        for _ in range(4):
            self.deliver()
        world.sync()
        self.adopt()
        self.folders = {name: world.folder(name).id for name in FOLDERS}

    def view(self):
        folders = self.world.reader.folders().by_id
        seen = {}
        for entry in self.world.reader.page(Scope(), None):
            assert entry.subject not in seen, f"{entry.subject} is doubled"
            assert self.ids.setdefault(entry.subject, entry.id) == entry.id
            places = entry.members[0].placements
            seen[entry.subject] = {folders[folder].path: set(flags.split()) for folder, flags in places.items()}
        return seen

    def adopt(self, known=True):
        view = self.view()
        assert view.keys() >= self.model.keys() or not known, "a message was lost"
        self.model, self.back, self.forth = view, [], []

    def pick(self):
        subject = self.random.choice(sorted(self.model))
        folder = self.random.choice(sorted(self.model[subject]))
        return subject, folder, [Target(self.ids[subject], self.folders[folder])]

    def decided(self, staged, before):
        if staged.group:
            self.groups.append(staged.group)
            self.back.append(before)
            self.forth = []

    def mark(self):
        before, how = deepcopy(self.model), self.random.choice(sorted(MARKS))
        subjects = self.random.sample(sorted(self.model), min(len(self.model), self.random.randint(1, 3)))
        flag, value = MARKS[how]
        for flags in (flags for subject in subjects for flags in self.model[subject].values()):
            flags.add(flag) if value else flags.discard(flag)
        self.decided(self.world.producer.mark([Target(self.ids[subject]) for subject in subjects], how), before)

    def move(self):
        before, (subject, source, targets), to = deepcopy(self.model), self.pick(), self.random.choice(FOLDERS)
        self.model[subject].setdefault(to, self.model[subject].pop(source))
        self.decided(self.world.producer.move(targets, to), before)

    def copy(self):
        before, (subject, source, targets), to = deepcopy(self.model), self.pick(), self.random.choice(FOLDERS)
        self.model[subject].setdefault(to, set(self.model[subject][source]))
        self.decided(self.world.producer.copy(targets, to), before)

    def purge(self):
        if len(self.model) > 3:
            self.settle()
            subject, source, targets = self.pick()
            self.world.producer.purge(targets)
            del self.model[subject][source]
            self.model = {subject: places for subject, places in self.model.items() if places}
            self.settle()
            self.back, self.forth = [], []

    def undo(self):
        if self.back:
            self.world.history.undo()
            self.forth.append(self.model)
            self.model = self.back.pop()

    def redo(self):
        if self.forth:
            self.groups.append(self.world.history.redo().group)
            self.back.append(self.model)
            self.model = self.forth.pop()

    def undo_any(self):
        if self.groups:
            self.world.history.undo(self.random.choice(self.groups[-8:]))
            self.adopt()

    def cancel_any(self):
        rows = [row for row in self.world.activity.rows() if row.state in ("queued", "waiting", "failed")]
        if rows:
            cancel(self.world.store, [f"q{self.random.choice(rows).id}"])
            self.settle(model_knows=False)

    def sync(self):
        self.world.sync()
        assert self.world.states() == []

    def cut_sync(self):
        relay = self.world.relay
        command = self.random.choice(
            ("UID MOVE", "UID COPY", "UID STORE", "UID EXPUNGE", "UID FETCH", "SELECT", "LIST")
        )
        self.random.choice((relay.drop_reply, relay.drop_request))(f"^{command} ")
        assert self.world.sync(expect=None).exit_code in (0, 75)
        relay.clear_rules()

    def deliver(self):
        self.delivered += 1
        self.world.deliver(f"m{self.delivered}")

    def second_client(self):
        """It acts while rows are queued, though not between a lost reply and its recovery."""
        world = self.world
        if "running" in world.states():
            return
        folder = self.random.choice(FOLDERS)
        living = [message for message in world.server.messages(folder) if "\\Deleted" not in message.flags]
        if not living or (len(self.model) < 8 and self.random.random() < 0.3):
            self.deliver()
        else:
            message, to = self.random.choice(living), self.random.choice(FOLDERS)
            if self.random.random() < 0.5 and message.subject not in world.on_server(to) and not self.is_bound_for(to):
                world.server.move(folder, message.uid, to)
            else:
                sign = self.random.choice(("+FLAGS", "-FLAGS"))
                for name in FOLDERS:
                    for twin in world.server.messages(name):
                        if twin.subject == message.subject:
                            world.server.store(name, twin.uid, sign, [FLAGGED])
        self.settle(model_knows=False)

    def is_bound_for(self, folder):
        """Two devices that both put a message in one folder have each made a copy there."""
        return any(row.target == folder and row.kind == "copy" for row in self.world.activity.rows())

    def settle(self, model_knows=True):
        self.world.sync(expect=0 if model_knows else None)
        if parked := [f"q{row.id}" for row in self.world.activity.rows()]:
            assert set(self.world.states()) == {"failed"} and not model_knows
            for name in parked:
                try:
                    cancel(self.world.store, [name])
                except ShepError as error:
                    assert "cancelled" in str(error)
        if not model_knows:
            self.adopt()
        self.world.assert_agrees()

    def run(self, steps):
        weights = {"mark": 5, "move": 6, "copy": 2, "purge": 0.3, "undo": 5, "redo": 3, "undo_any": 1}
        weights |= {"cancel_any": 0.7, "sync": 2, "cut_sync": 3, "second_client": 1.2}
        trail = []
        for _ in range(steps):
            (step,) = self.random.choices(list(weights), list(weights.values()))
            trail.append(step)
            getattr(self, step)()
            assert self.view() == self.model, trail[-15:]
            assert doctor.check(self.world.store) == [], trail[-15:]
        self.settle()
        assert self.view() == self.model


@pytest.mark.parametrize("seed", range(STEPS // STEPS_A_MAILBOX))
@pytest.mark.parametrize("server", only_first("pymap", "dovecot", "bare"))
def test_the_view_follows_the_model_and_the_server_converges_on_it(make_world, server, seed):
    Simulation(make_world(server), f"{server} {seed}").run(STEPS_A_MAILBOX)
