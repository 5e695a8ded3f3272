"""Takes intents to the store in order, keeps their effects on screen meanwhile, and undoes and redoes them."""

import copy
from collections.abc import Callable

from shep_tui.keys.router import Router
from shep_tui.lanes import Failed, Lanes, T, Then
from shep_tui.model.browser import Browser
from shep_tui.model.overlay import Effect
from shep_tui.model.status import Toasts
from store.actions.intents.flagging import ChangeFlags
from store.disk.store import Store
from store.errors import ShepError
from store.mail.text import counted
from store.producer.history import History, NothingToReverse, Reversal
from store.producer.producer import Producer, Target
from store.producer.staging import Options
from store.reader.reader import Reader
from store.terms import TOP, DraftId, GroupId, Origin

WRITER = "writer"
MAX_WAITING = 1000
MAX_GROUPS, MAX_MESSAGES = 500, 250_000  # Remembered, to show their undo at once. Older ones are undone all the same.


class _Group:
    """A group that this app has staged, or is about to."""

    def __init__(self, label: str, effect: Effect) -> None:
        self.label, self.effect = label, effect
        self.id: GroupId | None = None  # Belongs to the writer thread, which meets a group before its undo.


class Staging:
    def __init__(self, store: Store, lanes: Lanes, browser: Browser, toasts: Toasts) -> None:
        self.draft_returned: Callable[[DraftId], None] = lambda draft: None  # Called when a send has been undone.
        self._store, self._lanes, self._browser, self._toasts = store, lanes, browser, toasts
        self._listing = browser.listing
        self._done: list[_Group] = []
        self._undone: list[_Group] = []

    def check_room(self) -> None:
        if self._lanes.outstanding(WRITER) >= MAX_WAITING:
            raise ShepError(f"Not done: {MAX_WAITING:,} changes are still waiting for the database. Try again soon.")

    def write(self, job: Callable[[], T], then: Then[T] | None, failed: Failed, effect: Effect | None = None) -> None:
        """Runs the job in a write transaction. The effect shows from now until a read includes it, or it fails."""
        listing, unsaved = self._listing, copy.copy(effect)  # A redo shows the same effect again.

        def admit() -> tuple[int, T]:
            with self._store.db.write() as revision:
                result = job()
                if unsaved:
                    unsaved.revision = revision
            return revision, result

        def admitted(outcome: tuple[int, T]) -> None:
            self._browser.catch_up(outcome[0])
            if then:
                then(outcome[1])

        def withdraw(error: Exception) -> None:
            listing.effects = tuple(each for each in listing.effects if each is not unsaved)
            listing.patch()
            failed(error)

        self._lanes.run(WRITER, admit, admitted, withdraw)
        if unsaved:
            listing.effects += (unsaved,)
            listing.patch()

    def stage(self, label: str, effect: Effect, *, undoable: bool = True, failed: Failed | None = None) -> None:
        """Shows the effect at once, and stages its intent. Undo passes over one that is not `undoable`."""
        self.check_room()
        listing, group = self._listing, _Group(label, effect)
        if listing.snapshot:
            effect.scope, effect.layout = listing.snapshot.scope, listing.snapshot.request.layout
            effect.rows = [row for row in listing.rows if any(m.message in effect.members for m in row.members)]

        def admitted(skipped: int) -> None:
            if skipped and undoable:
                self._toasts.tell(f"Skipped {counted(skipped)} that had been moved or deleted elsewhere meanwhile.")

        def refused(error: Exception) -> None:
            for groups in (self._done, self._undone):
                groups[:] = [each for each in groups if each is not group]
            (failed or self._toasts.fail)(error)

        if undoable:
            self._undone.clear()
            self._done.append(group)
            while self._done[MAX_GROUPS:] or sum(len(each.effect.members) for each in self._done[:-1]) > MAX_MESSAGES:
                del self._done[0]
        # A row stands for the copies in its view. A flag is for those in other folders too.
        options = Options(undo_stop=undoable, with_copies=isinstance(effect.intent, ChangeFlags))
        self.write(lambda: self._produce(group, options), admitted, refused, effect)

    def _produce(self, group: _Group, options: Options) -> int:
        """Stages the group, without the messages that have left their folder since. Returns how many those are."""
        producer, intent, members = Producer(self._store, Origin.APP), group.effect.intent, group.effect.members
        targets = [Target(member.message, member.folder) for member in reversed(members.values())]
        try:
            group.id = producer.stage(intent, targets, options).group
        except ShepError:  # The producer checks every target before it writes anything.
            placements = Reader(self._store).placements(members)
            targets = [each for each in targets if each.folder in placements.get(each.message, ())]
            if not 0 < len(targets) < len(members):
                raise
            group.id = producer.stage(intent, targets, options).group
        return len(members) - len(targets)

    def forget(self) -> None:
        """Leaves the next undo to the store, since the history has changed in a way that was not predicted."""
        self._done.clear()
        self._undone.clear()

    @property
    def knows_next_redo(self) -> bool:
        """Whether it is of a change to mail that was made here."""
        return bool(self._undone)

    def reverse(self, router: Router, *, redo: bool) -> None:
        """Undoes or redoes the newest group, showing the result at once where it is known.

        Where it is not, later keys wait for it: it may open a draft that they are meant for.
        """
        self.check_room()
        source, target = (self._undone, self._done) if redo else (self._done, self._undone)
        group, effect = source.pop() if source else None, None

        def job() -> Reversal | None:
            if group and group.id is None:
                return None
            history = History(self._store, Origin.APP)
            reversal = (history.redo if redo else history.undo)(group.id if group else None)
            if group and redo:
                group.id = reversal.group
            return reversal

        def done(reversal: Reversal | None) -> None:
            if reversal and not (effect and reversal.count and not reversal.skipped and not reversal.waiting):
                self.announce(reversal)

        def failed(error: Exception) -> None:
            if isinstance(error, NothingToReverse):
                self._toasts.tell(f"Nothing to {'redo' if redo else 'undo'}.")
            else:
                self.forget()
                self._toasts.fail(error)

        if group is None:
            target.clear()
        else:
            target.append(group)
            if group.effect.undo_is_known:
                effect = group.effect if redo else group.effect.undone()
                self._toasts.tell(f"{'Redone' if redo else 'Undone'}: {group.label}")
        self.write(job, *((done, failed) if group else router.expect(done, failed)), effect)
        listing = self._listing
        if effect and effect.undoes:
            self._browser.return_to(effect)
        if (
            effect
            and effect.undoes
            and effect.rows
            and listing.snapshot
            and listing.snapshot.scope.is_like(effect.scope)
        ):
            row = effect.rows[0]
            listing.seek(row.place if effect.layout == listing.layout else TOP, row.id)

    def announce(self, reversal: Reversal) -> None:
        """Says what an undo or a redo did."""
        self._toasts.tell(reversal.summary())
        if reversal.draft is not None and reversal.count:
            self.draft_returned(reversal.draft)
