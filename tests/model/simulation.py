"""Draws steps from a seed, has the oracles judge each sync, and keeps the trail that explains a failure."""

import re
import time
from datetime import timedelta
from random import Random
from traceback import format_exception

from store.errors import ShepError
from tests.model import ending, outside_steps, shep_steps, sync_steps
from tests.model.census import Census, CensusTaker, Fault, is_mail
from tests.model.install import Install
from tests.model.letter_oracle import LetterOracle
from tests.model.mail_oracle import MailOracle
from tests.support.messages import DATE, make_message


def _weighted(module, **weights):
    return {getattr(module, name): weight for name, weight in weights.items()}


IN_SHEP = {
    **_weighted(shep_steps, mark=2, move=6, move_across=6, copy=3, copy_across=3, purge=2, restore_gone=4, save=1),
    **_weighted(shep_steps, draft=2, edit_draft=3, send_draft=2, send_later=1, send=1),
    **_weighted(shep_steps, approve=4, cancel=2, retry=3, undo=5, redo=4, undo_any=2, redo_any=2),
    **_weighted(shep_steps, open_mail=1.5, limit_bodies=1),
}
ON_AN_INSTALL = {
    **IN_SHEP,
    **_weighted(sync_steps, sync=6, sync_one=5, cut_sync=5, cut_send=1, overlap=2, review=3),
    **_weighted(outside_steps, maildir_flag=1, maildir_rename=1.5, maildir_rewrite=1.5, maildir_drop=0.5),
    **_weighted(outside_steps, back_up_home=2, restore_home=1.2, restore_data_dir=0.8),
}
STEPS = {
    **ON_AN_INSTALL,
    **_weighted(outside_steps, phone_deliver=1.5, phone_flag=1, phone_move=2, phone_copy=1, phone_delete=1.5),
    **_weighted(outside_steps, back_up_server=2, restore_server=1.5, wait=1),
}
ALWAYS = (sync_steps.sync, shep_steps.move, shep_steps.move_across)


class NotNow(Exception):
    """The step has nothing to act on."""


class Simulation:
    def __init__(self, world, mailboxes, smtp_servers, seed, without=()):
        """`without` names steps to leave out. A name also stands for the steps that start with it and "_"."""
        self.mailboxes, self.smtp_servers, self.seed, self.without = mailboxes, smtp_servers, seed, without
        self.installs = [Install("A", world, mailboxes), Install("B", world.second_install(), mailboxes)]
        self.mail, self.letters = MailOracle(self.installs), LetterOracle(smtp_servers.values())
        self.limits_bodies = seed % 4 >= 2  # Then most mail is partial.
        self.server_backups = {}
        self.refiled = set()  # The mail whose file a maildir program has moved.
        self.census, self._census_taker = Census(), CensusTaker(mailboxes)
        # Shep's clock. It starts in the past, so that no wait takes it beyond the servers' own.
        self.now = time.time() - timedelta(days=2).total_seconds()
        self.step = 0
        self.trail = []
        self._mail_count = 0
        self._focus = None

    def run(self, steps):
        random = Random(self.seed)
        weights = self._weights(random)
        for _ in range(3):
            self._take(outside_steps.phone_deliver, random, None)
        for install in self.installs:
            install.keep_bodies(not self.limits_bodies)
            self._take(sync_steps.sync, random, install)
        install = self.installs[0]
        while self.step < steps:
            if random.random() < 0.3:  # People stay at one machine for a while.
                install = random.choice(self.installs)
            (step,) = random.choices(list(weights), list(weights.values()))
            self._take(step, Random(random.random()), install)
        ending.settle(self, random)
        ending.check_agreement(self)

    def _weights(self, random):
        """Each seed does without some steps and favours others, so that rare sequences come up."""
        factors = {step: 1 if step in ALWAYS else random.choice((0, 1, 1, 2)) for step in STEPS}
        unwanted = re.compile("|".join(rf"{name}(_|$)" for name in self.without) or "$")
        return {step: weight * factors[step] for step, weight in STEPS.items() if not unwanted.match(step.__name__)}

    def _take(self, step, random, install):
        arguments = (install,) if step in ON_AN_INSTALL else ()
        self.begin(" ".join([*map(str, arguments), step.__name__]))
        try:
            step(self, random, *arguments)
        except NotNow:
            self.step -= 1
            self.trail.pop()
        except ShepError as error:
            if step not in IN_SHEP:
                raise
            self.say(f"= refused: {error}")

    def begin(self, title):
        self.step += 1
        self.now += 1
        self.trail.append(f"{self.step:3} {title}")

    def say(self, text):
        """Adds to the step's line."""
        self.trail[-1] += f" {text}".rstrip()

    def note(self, text):
        """Adds a line under the step's."""
        self.trail.append(f"        {text}")

    def pick(self, random, choices):
        if not choices:
            raise NotNow
        return random.choice(choices)

    def pick_mail(self, random, choices):
        """One of the tuples that start with a subject. Often the last one again, since faults need a collision."""
        choices = [each for each in choices if is_mail(each[0]) and not self.mail.in_doubt(each[0])]
        same = [each for each in choices if each[0] == self._focus]
        chosen = self.pick(random, same if same and random.random() < 0.5 else choices)
        self._focus = chosen[0]
        return chosen

    def new_mail(self):
        self._mail_count += 1
        subject, date = f"m{self._mail_count}", DATE + timedelta(minutes=self._mail_count)
        return subject, make_message(subject, message_id=f"{subject}@example.org", date=date)

    def phone(self, place):
        return self.mailboxes[place.account].client()

    def look(self, actor=None):
        """Takes a new census after `actor`, an install or else the outside world, may have changed the servers."""
        before, self.census = self.census, self._census_taker.take()
        if changes := self.census.changes_since(before):
            self.note("servers: " + ", ".join(f"{sign}{subject} {place}" for sign, subject, place in changes))
        self.mail.changed_by(actor, before, self.census)

    def judge(self, run):
        before = self.census
        self.look(run.install)
        deliveries = self.letters.new_deliveries()
        for text, _ in deliveries:
            self.note(f"SMTP: {text} is delivered")
        for report in run.reports:
            for line in filter(None, [report.error, *report.parked, *report.notices]):
                self.note(f"{report.account} says: {line}")
        self.mail.check_sync(run, before, self.census)
        self.letters.check_sync(run, before, self.census, deliveries, self.now)

    def explain(self, error):
        """The trail, with a mark on each line about a message that the error names, and the state at the end."""
        lines = [*self.trail, "", "On the servers:"]
        lines += [f"  {each}: {', '.join(map(str, self.census.places(each)))}" for each in sorted(self.census.totals)]
        for install in self.installs:
            lines += [f"Open on {install}:", *(f"  {row}" for row in install.rows())]
        named = set(re.findall(r"\b[mL]\d+\b", str(error)))
        marked = [f"{'>' if named & set(re.findall(r'[mL][0-9]+', line)) else ' '} {line}" for line in lines]
        if isinstance(error, Fault):
            return "\n".join([str(error), *marked, str(error)])
        return "\n".join([f"crash: {error!r}", *marked, "".join(format_exception(error)).rstrip()])
