"""What the drain loop asks of every kind of action."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import msgspec

from store.actions.row import Row
from store.backends.imap import providers
from store.disk.sql import EACH, each
from store.errors import Refusal
from store.owner.session import Session

T = TypeVar("T")


class Ready(NamedTuple):
    """Can be dispatched. `dispatch` is recorded first, and has to be enough to settle the row after a crash."""

    dispatch: object = ()


class Done(NamedTuple):
    receipt: object = None


class Refused(NamedTuple):
    reason: str
    with_others: bool = False  # The server turned down a whole command, perhaps because of another message.


class Later(NamedTuple):
    """Certainly not done; to be tried in another sync."""

    reason: str


class NotBefore(NamedTuple):
    """From `prepare`: nothing is wrong, but it is too early."""

    moment: float


class Again(NamedTuple):
    """Certainly not done, or harmless to repeat; to be tried now."""


class Stale(NamedTuple):
    """The message is not where the index has it. If a pull does not change that, the row is parked."""

    reason: str = "The message is no longer there on the server"


class Uncertain(NamedTuple):
    reason: str


Outcome = Ready | Done | Refused | Later | NotBefore | Again | Stale | Uncertain
Outcomes = dict[int, Outcome]


class Kind:
    """A `Refusal` out of `prepare` makes the batch stale; out of `send` or `verify`, its result is unknown."""

    batch_size = 2000

    def __init__(self, protocol: str) -> None:
        self.protocol = protocol

    def batch_key(self, row: Row) -> Hashable:
        """Rows with the same key can share commands."""
        return row.action

    def prepare(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        """Binds queued rows to the server's present state, and changes nothing there."""
        raise NotImplementedError

    def send(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        """Runs rows whose dispatch is committed, straight after `prepare`."""
        raise NotImplementedError

    def verify(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        """Settles dispatched rows whose reply was lost, from what the server holds."""
        raise NotImplementedError

    def apply(self, session: Session, rows: Sequence[Row]) -> None:
        """Changes the confirmed state from the receipts, inside a transaction and without the network."""


def all_of(rows: Iterable[Row], outcome: Outcome) -> Outcomes:
    return {row.id: outcome for row in rows}


def refusal(text: str, with_others: bool = False) -> Refused | Later:
    if providers.is_passing(text):
        return Later(f"The server put it off: {text}")
    return Refused(f"The server refused: {text}", with_others and not providers.is_folder_wide(text))


def unopened(refused: Refusal) -> Stale | Later:
    """A folder that will not open may have been renamed by another device, which a pull finds out."""
    outcome = refusal(str(refused))
    return outcome if isinstance(outcome, Later) else Stale(outcome.reason)


def dispatch_of(row: Row, shape: type[T]) -> T:
    return msgspec.json.decode(row.dispatch or "null", type=shape)


def receipts(rows: Iterable[Row], shape: type[T]) -> list[tuple[Row, T]]:
    """Leaves out the rows that had nothing to do."""
    return [(row, msgspec.json.decode(row.receipt, type=shape)) for row in rows if row.receipt]


def placements(session: Session, rows: Iterable[Row]) -> dict[int | None, dict[int, tuple[int, str]]]:
    """Message to folder to (UID, flags), as confirmed. A UID that is yet to be found again is negative."""
    found: dict[int | None, dict[int, tuple[int, str]]] = {row.message: {} for row in rows}
    for message, folder, uid, flags in session.db.run(
        f"SELECT message, folder, uid, flags FROM placement WHERE message IN {EACH} AND folder != ?",
        each(message for message in found if message is not None),
        session.account.gone_folder,
    ):
        found[message][folder] = (uid, flags)
    return found


def was_pulled(session: Session, row: Row) -> bool:
    """Whether every folder has been pulled since the row was found stale."""
    return session.awaiting_pull.get(row.id, session.pulls) < session.pulls
