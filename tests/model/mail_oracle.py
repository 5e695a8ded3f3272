"""Judges what Shep did to mail: none is lost, and none is doubled. Each excuse is told where it is made."""

from collections import Counter, defaultdict

from store.disk import partial
from tests.model.census import ACCOUNTS, Fault, is_mail
from tests.model.install import STOPPED, is_sheps


class MailOracle:
    def __init__(self, installs):
        self._installs = installs
        self._extra = Counter()  # Subject to the copies beyond the first that were asked for, or are excused.
        self._twins = set()  # Subjects that are excused for being twice in a folder.
        self._to_put_back = {}  # Subject to the install whose disturbed sync took its last copy, and the step.
        self._only_on = defaultdict(set)  # Install to the mail that it had when a restored server forgot it.

    def allow_copy(self, subject):
        self._extra[subject] += 1

    def allow_twins(self, subject):
        self._twins.add(subject)

    def in_doubt(self, subject):
        """People leave such mail alone, so that it is Shep that has to put it back."""
        return subject in self._to_put_back

    def interrupted(self, install, subjects):
        """A move is a copy and then a removal. If someone else steps in between the two, both copies may stay."""
        self._extra.update(subject for subject in install.half_moved() if subject in subjects)

    def changed_by(self, actor, before, after):
        """`actor` is an install, or None for the phone."""
        changed = {subject for _, subject, _ in after.changes_since(before)}
        for install in self._installs:
            if changed and install is not actor:
                self.interrupted(install, changed)
        for subject in changed & after.totals.keys():
            self._to_put_back.pop(subject, None)
            for subjects in self._only_on.values():
                subjects.discard(subject)

    def server_restored(self, before, after):
        # A backup brings back what has been moved to the other account, or deleted, since.
        self._extra += after.totals - before.totals
        forgotten = {subject for subject in before.totals if not after.totals[subject]}
        # Drafts are left out: Shep may drop an earlier text of its own.
        forgotten = {subject for subject in forgotten if is_mail(subject) or before.has_in(subject, "Sent")}
        for install in self._installs:
            self.interrupted(install, before.totals)  # It changes the UIDs under any half-done move.
            # Nothing can be kept of mail that was never downloaded.
            whole = [each for each in install.listed() + install.gone() if not each.is_partial]
            bodiless = partial.among(install.world.store.db, (row.message for row in install.rows()))
            leaving = {row.subject for row in install.rows() if row.moves and row.message not in (None, *bodiless)}
            had = {each.subject for each in whole if _is_kept(each)}
            self._only_on[install] |= forgotten & (had | leaving)

    def install_restored(self, install):
        # What it learnt since the backup is forgotten, and cannot be asked of it.
        self._only_on[install].clear()
        self._to_put_back = {subject: by for subject, by in self._to_put_back.items() if by[0] is not install}
        # It asks again for copies that it may have made. One that has been filed elsewhere since cannot be found.
        self._extra.update(row.subject for row in install.rows() if row.adds_a_copy)
        for account in ACCOUNTS:
            self._extra.update(subject for subject, _, path in install.files(account) if not is_sheps(path))

    def check_sync(self, run, before, after):
        """`run` is the sync, or the part of one, that took the servers from `before` to `after`."""
        self._check_losses(run, before, after)
        self._check_doubles(run, before, after)
        self._only_on[run.install] -= {row.subject for row in run.rows if row.purges}
        if self._only_on[run.install] and not run.disturbed:
            self._check_kept(run.install)

    def check_end(self):
        for subject, (install, step) in self._to_put_back.items():
            raise Fault(f"lost for good: {install} took the last copy of {subject} in step {step}")
        for install in self._installs:
            self._check_kept(install)

    def _check_losses(self, run, before, after):
        for subject in filter(is_mail, before.totals):
            if after.totals[subject] or _was_purged(subject, run, before):
                continue
            if not run.disturbed:
                raise Fault(f"lost: {run.install} took the last copy of {subject} off the servers")
            # Two devices can each see the other's copy and remove their own. Then it has to be put back.
            self._to_put_back[subject] = (run.install, run.step)

    def _check_doubles(self, run, before, after):
        for subject, place in sorted(after.copies - before.copies):
            if not is_mail(subject):
                continue
            if subject in run.raced:
                # Both devices looked before either wrote, and IMAP has no way to make the two one step.
                self._twins.add(subject)
                self.allow_copy(subject)
            if after.copies[subject, place] > 1 and subject not in self._twins:
                raise Fault(f"twice in a folder: {run.install} put {subject} in {place} again")
        too_many = +Counter({s: n - 1 - self._extra[s] for s, n in after.totals.items() if is_mail(s)})
        for install in self._installs if too_many else ():
            too_many -= Counter(install.half_moved())
        for subject in too_many:
            where = ", ".join(map(str, after.places(subject)))
            raise Fault(f"too many copies: {subject} is in {where}; {1 + self._extra[subject]} can be accounted for")

    def _check_kept(self, install):
        waiting = {row.subject for row in install.rows() if row.state not in STOPPED}
        for subject in sorted(self._only_on[install] - install.whole_subjects() - waiting):
            raise Fault(f"not kept: a restored server lacks {subject}, and {install} has dropped it too")


def _is_kept(listed):
    return is_mail(listed.subject) or listed.place.folder == "Sent"


def _was_purged(subject, run, before):
    """Whether the person asked this install for the end of the message, and not only of one of its copies."""
    rows = [row for row in run.rows if row.subject == subject]
    purges = [row for row in rows if row.purges and row.state not in STOPPED]
    if not purges:
        return False
    # Someone who asks for a copy in another account and then purges the original means to keep the message.
    if any(row.kind == "create" and row.state == "held" and _copies(row, purges[-1]) for row in rows):
        return False
    # One copy was sent to the other account and purged there, and somebody else deleted the rest.
    if any(
        row.moves and row.kind == "create" and row.id < purge.id and row.action.copied() == purge.message
        for row in rows
        for purge in purges
    ):
        return True
    return not any(each.subject == subject and before.has(subject, each.place) for each in run.listed)


def _copies(upload, purge):
    return upload.id < purge.id and upload.action.copied() == purge.message
