"""A handler runs one kind on one backend, and gives each row an outcome after each step."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, TypeVar

import msgspec

from store.actions.action import Row
from store.errors import Refusal
from store.terms import RowId

T = TypeVar("T")
B = TypeVar("B")  # The backend.


class Ready(msgspec.Struct, frozen=True):
    """It can be dispatched. `dispatch` is recorded first, and has to be enough to settle the row after a crash."""

    dispatch: object = ()


class Done(msgspec.Struct, frozen=True):
    """The server has made the change or, with no receipt, there was none to make."""

    receipt: object = None


class Refused(msgspec.Struct, frozen=True):
    """It is parked."""

    reason: str
    with_others: bool = False  # The server turned down a whole command, perhaps because of another message.
    overtaken: bool = False  # Another device seems to have dealt with the message. A rule's row then just ends.


class Later(msgspec.Struct, frozen=True):
    """It was certainly not done, and is to be tried in another sync."""

    reason: str


class NotBefore(msgspec.Struct, frozen=True):
    """From `prepare`: nothing is wrong, but it is too early."""

    moment: float


class Again(msgspec.Struct, frozen=True):
    """It was certainly not done, or is harmless to repeat, and is to be tried now."""


class Stale(msgspec.Struct, frozen=True):
    """Its subject is not where the index has it. If a pull does not change that, the row is parked."""

    reason: str = "The message is no longer there on the server"


class Uncertain(msgspec.Struct, frozen=True):
    """It may have been done, so a person has to review it."""

    reason: str
    overtaken: bool = False  # As for `Refused`. Nothing has been sent.


Outcome = Ready | Done | Refused | Later | NotBefore | Again | Stale | Uncertain
Outcomes = dict[RowId, Outcome]


class Handler(Generic[B]):
    """The four steps. Each module in `handlers` has one, named `HANDLER`.

    A row that gets no outcome from a step stays as it is. A `Refusal` out of `prepare` makes the rows stale. Out of
    `send` or `verify`, it leaves their result unknown.
    """

    batch_size = 2000
    gathers = False  # A batch lets others go first, if that frees more rows with the same action to join it.

    def batch_key(self, row: Row) -> Hashable:
        """Rows with the same key go through the steps together."""
        return row.action

    def prepare(self, server: B, rows: Sequence[Row]) -> Outcomes:
        """Binds queued rows to the server's present state, and changes nothing there."""
        raise NotImplementedError

    def send(self, server: B, rows: Sequence[Row]) -> Outcomes:
        """Runs the rows that `prepare` found `Ready`, once their dispatch is committed."""
        raise NotImplementedError

    def verify(self, server: B, rows: Sequence[Row]) -> Outcomes:
        """Settles dispatched rows whose reply was lost, from what the server holds.

        It only reads. `Ready` is for a row that is half done, and has the rest dispatched and sent.
        """
        raise NotImplementedError

    def apply(self, server: B, rows: Sequence[Row]) -> None:
        """Changes the index as the receipts say, inside a transaction and without the network."""


def all_of(rows: Iterable[Row], outcome: Outcome) -> Outcomes:
    return {row.id: outcome for row in rows}


def turned_down(refusal: Refusal, with_others: bool = False) -> Refused | Later:
    if refusal.passing:
        return Later(f"The server put it off: {refusal}")
    return Refused(f"The server refused: {refusal}", with_others and not refusal.wide)


def unopened(refusal: Refusal) -> Stale | Later:
    """A folder that will not open may have been renamed by another device, which a pull finds out."""
    outcome = turned_down(refusal)
    return outcome if isinstance(outcome, Later) else Stale(outcome.reason)


def receipts(rows: Iterable[Row], shape: type[T]) -> list[tuple[Row, T]]:
    """Leaves out the rows that had nothing to do."""
    return [(row, msgspec.json.decode(row.receipt, type=shape)) for row in rows if row.receipt]
