"""Takes decisions to the store in order, keeps their effects on screen meanwhile, and predicts undo and redo."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, TypeVar

from shep_tui.model.lanes import Failed, Lanes
from shep_tui.model.listing import Listing
from shep_tui.model.overlay import Effect, Intent
from store.disk.store import Store
from store.errors import ShepError

if TYPE_CHECKING:
    from store.producer.decisions import Staged
    from store.producer.history import Reversal

T = TypeVar("T")
ORIGIN = "app"
WRITER = "writer"
MAX_WAITING = 1000
MAX_REMEMBERED = 250_000  # Messages in the steps whose undo can be predicted. Older steps are undone all the same.
MAX_STEPS = 500


class Listener(Protocol):
    def catch_up(self, revision: int) -> None: ...
    def fail(self, error: Exception) -> None: ...
    def tell(self, text: str, *, error: bool = False) -> None: ...
    def reversed(self, reversal: "Reversal") -> None: ...


class Step:
    def __init__(self, label: str, effect: Effect, predictable: bool) -> None:
        self.label, self.effect, self.predictable = label, effect, predictable
        self.group: int | None = None  # Belongs to the writer thread, which meets a step before its undo.


class Decisions:
    def __init__(self, store: Store, lanes: Lanes, listing: Listing, listener: Listener) -> None:
        self._store, self._lanes, self._listing, self._listener = store, lanes, listing, listener
        self._done: list[Step] = []
        self._undone: list[Step] = []

    def check_room(self) -> None:
        if self._lanes.outstanding(WRITER) >= MAX_WAITING:
            raise ShepError(f"Not done: {MAX_WAITING:,} changes are still waiting for the database. Try again soon.")

    def write(
        self, job: Callable[[], T], then: Callable[[T], None] | None, failed: Failed, effect: Effect | None = None
    ) -> None:
        listing = self._listing
        intent = Intent(effect) if effect else None
        committed: list[int] = []

        def admit() -> T:
            with self._store.db.write() as revision:
                result = job()
                committed.append(revision)
                if intent:
                    intent.revision = revision
            return result

        def admitted(result: T) -> None:
            self._listener.catch_up(committed[0])
            if then:
                then(result)

        def withdraw(error: Exception) -> None:
            if intent in listing.intents:
                listing.intents.remove(intent)
                listing.patch()
            failed(error)

        self._lanes.run(WRITER, admit, admitted, withdraw)
        if intent:
            listing.intents.append(intent)
            listing.patch()

    def decide(
        self,
        label: str,
        effect: Effect,
        stage: Callable[[], "Staged"],
        *,
        undoable: bool = True,
        predictable: bool = True,
        then: Callable[["Staged"], None] | None = None,
        failed: Failed | None = None,
    ) -> None:
        """`predictable` is whether its undo can be shown before the store has worked it out."""
        self.check_room()
        listing = self._listing
        if listing.snapshot:
            effect.scope = listing.snapshot.scope
            effect.rows = [row for row in listing.rows if any(m.message in effect.members for m in row.members)]
        step = Step(label, effect, predictable)

        def job() -> "Staged":
            staged = stage()
            step.group = staged.group
            return staged

        def refused(error: Exception) -> None:
            self._forget(step)
            (failed or self._listener.fail)(error)

        if undoable:
            self._undone.clear()
            self._remember(step)
        self.write(job, then, refused, effect)

    def undo(self) -> None:
        self._reverse(self._done, self._undone, redo=False)

    def redo(self) -> None:
        self._reverse(self._undone, self._done, redo=True)

    def forget(self) -> None:
        """The history has changed in a way that was not predicted, so only the store knows what comes next."""
        self._done.clear()
        self._undone.clear()

    def _reverse(self, source: list[Step], target: list[Step], redo: bool) -> None:
        self.check_room()
        step = source.pop() if source else None

        def job() -> "Reversal | None":
            from store.producer.history import History

            if step and step.group is None:
                return None
            history = History(self._store, ORIGIN)
            reversal = (history.redo if redo else history.undo)(step.group if step else None)
            if step and redo:
                step.group = reversal.group
            return reversal

        def done(reversal: "Reversal | None") -> None:
            if reversal and not (effect and reversal.count and not reversal.skipped and not reversal.waiting):
                self._listener.reversed(reversal)

        def failed(error: Exception) -> None:
            self.forget()
            self._listener.fail(error)

        effect = None
        if step is None:
            target.clear()
        else:
            target.append(step)
            if step.predictable:
                effect = step.effect if redo else step.effect.undone()
                self._listener.tell(f"{'Redone' if redo else 'Undone'}: {step.label}")
        self.write(job, done, failed, effect)
        listing = self._listing
        if effect and effect.undoes and effect.rows and listing.snapshot and effect.scope == listing.snapshot.scope:
            listing.seek(effect.rows[0].key, effect.rows[0].id)

    def _remember(self, step: Step) -> None:
        self._done.append(step)
        while len(self._done) > MAX_STEPS or sum(len(each.effect.members) for each in self._done[:-1]) > MAX_REMEMBERED:
            del self._done[0]

    def _forget(self, step: Step) -> None:
        for steps in (self._done, self._undone):
            if step in steps:
                steps.remove(step)
