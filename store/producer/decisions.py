"""Admits a decision: its rows become one durable group, at most once for a key."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from store.actions import states
from store.actions.row import NewRow
from store.disk import queue
from store.disk.accounts import fence_if_restored
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.producer import transit
from store.producer.precedence import supersede_kept


class Options(NamedTuple):
    key: str | None = None
    hold: bool = False
    dry_run: bool = False
    step: bool = True  # False for what a plain undo should pass over, such as marking read on opening.
    typed_time: str | None = None  # Stands for a relative time under a key, since "in 2h" differs on each run.
    typed_folder: tuple[str | None, str] | None = None  # Likewise (account, name), which a first run makes vanish.


PLAIN = Options()


class Plan(NamedTuple):
    label: str
    count: int  # type: ignore[assignment]
    rows: list[NewRow]


class Staged(msgspec.Struct):
    group: int | None  # None when there was nothing to do, and on a dry run.
    count: int
    label: str
    row: int | None = None  # When the decision is about one thing.
    repeated: bool = False  # The key was known, and this is its first result.
    messages: list[int] = []  # On a dry run, what would be acted on.


class _Rehearsal(Exception):
    def __init__(self, staged: Staged) -> None:
        self.staged = staged


class Decider:
    """`origin` is "app", "terminal" or "script" for a person's front ends; undo keeps to its own."""

    def __init__(self, store: Store, origin: str) -> None:
        self._store = store
        self._db = store.db
        self._origin = origin
        for account in store.accounts:
            fence_if_restored(store.db, store.config, account)

    def _decide(self, request: object, options: Options, plan: Callable[[], Plan]) -> Staged:
        """`request` is what was asked for, which a key is compared by. `plan` runs inside the transaction."""
        try:
            with self._db.write():
                asked = _digest(request, options)
                if earlier := self._under_key(options.key, asked):
                    return earlier
                label, count, rows = plan()
                transit.follow(self._db, rows)
                if not options.hold:
                    supersede_kept(self._store, rows)
                if options.dry_run:
                    messages = list({row.message: None for row in rows if row.message is not None})
                    raise _Rehearsal(Staged(None, count, label, messages=messages))
                if not rows and options.key is None:
                    return Staged(None, 0, label)
                step = options.step and bool(rows)
                group = queue.new_group(self._db, self._origin, label, count, step=step, key=options.key, request=asked)
                first = queue.add(self._db, group, rows, states.HELD if options.hold else states.QUEUED)
                return Staged(group, count, label, first if count == 1 else None)
        except _Rehearsal as rehearsal:
            return rehearsal.staged

    def _first_result(self, request: object, options: Options) -> Staged | None:
        with self._db.read():
            return self._under_key(options.key, _digest(request, options))

    def _under_key(self, key: str | None, asked: bytes | None) -> Staged | None:
        if key is None:
            return None
        for group, count, label, request in self._db.rows(
            "SELECT id, count, label, request FROM decision WHERE key = ?", key
        ):
            if request != asked:
                raise ShepError(f"The key {key!r} was already used for something else (g{group}: {label}).")
            first = self._db.value("SELECT min(id) FROM queue WHERE decision = ?", group)
            return Staged(group, count, label, first if count == 1 else None, repeated=True)
        return None


def _digest(request: object, options: Options) -> bytes | None:
    if options.key is None:
        return None
    if not options.key:
        raise UsageError("The key is empty. Give each piece of work a key of its own.")
    import hashlib

    return hashlib.sha256(msgspec.msgpack.encode(request)).digest()


def counted(count: int, noun: str = "message") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
