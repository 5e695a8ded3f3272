"""Looks up rows in the queue. Each list is in the order of their ids."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from store.actions import order, registry, states
from store.actions.action import Row
from store.disk.database import Database
from store.disk.sql import EACH, IS_OPEN, each, state_in
from store.raw import IN_MEMORY_BYTES, PIECE_BYTES, Raw, spooled
from store.terms import AccountId, DraftId, FolderId, GroupId, MessageId, Origin, RowId, State

_ANY = tuple(State)


def load(db: Database, where: str, *parameters: object) -> list[Row]:
    """For this package. Others use the functions below."""
    decode = registry.decode
    return [
        Row(number, group, account, decode(payload), states.BY_NAME[state], *rest)
        for number, group, account, payload, state, *rest in db.run(
            "SELECT id, group_id, account, payload, state, message, draft, after, not_before, attempts, prior, "
            f"dispatch, receipt, error, undone_by FROM queue WHERE {where} ORDER BY +id",
            *parameters,
        )
    ]


def by_id(db: Database, ids: Iterable[RowId | None], wanted: Iterable[State] = _ANY) -> list[Row]:
    return load(db, f"id IN {EACH} AND +{state_in(wanted)}", each(ids))


def of_group(db: Database, group: GroupId, wanted: Iterable[State] = _ANY) -> list[Row]:
    return load(db, f"group_id = ? AND +{state_in(wanted)}", group)


def behind(db: Database, rows: Iterable[Row], wanted: Iterable[State] = _ANY) -> list[Row]:
    """Those that wait, or waited, for one of these."""
    return load(db, f"after IN {EACH} AND +{state_in(wanted)}", each(row.id for row in rows))


def pairs_with(db: Database, rows: Iterable[Row]) -> list[tuple[Row, Row]]:
    """The `order.pairs` that these are halves of."""
    if not (ours := {row.id: row for row in rows if row.action.event_id()}):
        return []
    kin = by_id(db, (row.after for row in ours.values())) + behind(db, ours.values())
    found = order.pairs([*kin, *ours.values()])
    return [(first, second) for first, second in found if first.id in ours or second.id in ours]


def in_state(db: Database, account: AccountId, wanted: Iterable[State]) -> list[Row]:
    """Only for open states."""
    return load(db, f"account = ? AND {IS_OPEN} AND {state_in(wanted)}", account)


def has_open(db: Database, account: AccountId, kinds: Iterable[str]) -> bool:
    """Only for kinds that name no message."""
    sql = f"SELECT 1 FROM queue WHERE message IS NULL AND {state_in(states.OPEN)} AND kind IN {EACH} AND +account = ?"
    return bool(db.value(f"{sql} LIMIT 1", each(kinds), account))


def of_kinds(db: Database, kinds: Iterable[str], wanted: Iterable[State]) -> list[Row]:
    """Of every account. Only for kinds that name no message."""
    return load(db, f"message IS NULL AND {state_in(wanted)} AND kind IN {EACH}", each(kinds))


def into_folder(db: Database, account: AccountId, folder: FolderId) -> list[Row]:
    """The open rows that put mail there."""
    return load(db, f"account = ? AND {IS_OPEN} AND target = ?", account, folder)


def on_messages(db: Database, messages: Iterable[MessageId | None], wanted: Iterable[State] = _ANY) -> list[Row]:
    return load(db, f"message IN {EACH} AND +{state_in(wanted)}", each(messages))


def kept_moves(db: Database, messages: Iterable[MessageId | None]) -> list[Row]:
    return load(db, f"message IN {EACH} AND +state = '{State.KEPT}' AND +kind = 'move'", each(messages))


def by_message(rows: Iterable[Row]) -> dict[MessageId | None, list[Row]]:
    found: dict[MessageId | None, list[Row]] = {}
    for row in rows:
        found.setdefault(row.message, []).append(row)
    return found


def on_draft(db: Database, draft: DraftId, wanted: Iterable[State] = _ANY) -> list[Row]:
    return load(db, f"draft = ? AND +{state_in(wanted)}", draft)


def on_subject(db: Database, subject: str, wanted: Iterable[State]) -> list[Row]:
    """See `Action.own_subject`."""
    return load(db, f"subject = ? AND {state_in(wanted)}", subject)


def standing_since(db: Database, rows: Sequence[Row], since: int, *, by_redo: bool) -> list[Row]:
    """The rows on the same subjects as these, from the groups after `since`, that have taken effect or will.

    Those that are part of an undo do not count, nor, unless `by_redo`, those that are part of a redo.
    """
    standing = (
        f"{state_in((*states.IN_VIEW, State.COMPLETE))} AND +group_id > {since:d} AND undone_by IS NULL AND EXISTS "
        f"(SELECT 1 FROM row_group WHERE id = group_id AND undoes IS NULL{'' if by_redo else ' AND redoes IS NULL'})"
    )
    subjects = {action.own_subject() for action in {row.action for row in rows} if action.fields()}
    on_mail = load(db, f"message IN {EACH} AND +{standing}", each(row.message for row in rows))
    return on_mail + load(db, f"subject IN {EACH} AND {standing}", each(subjects))


def copies_across(db: Database, wanted: Iterable[State]) -> list[Row]:
    """Of every account, those that have yet to make their message."""
    return load(db, f"message IS NULL AND {state_in(wanted)} AND kind = 'copy-across'")


def has_copied(db: Database, original: MessageId, target: FolderId | None) -> bool:
    """Whether a row has copied this message of another account into the folder."""
    done = f"state = '{State.COMPLETE}' AND kind = 'copy-across' AND json_extract(payload, '$.original') = ?"
    return bool(db.value(f"SELECT 1 FROM queue WHERE {done} AND target = ? LIMIT 1", original, target))


def has_send(db: Database, message_id: str, wanted: Iterable[State] = _ANY) -> bool:
    sql = f"SELECT 1 FROM queue WHERE subject = 'outbox' AND {state_in(wanted)}"
    return bool(db.value(f"{sql} AND json_extract(payload, '$.message_id') = ? LIMIT 1", message_id))


def parked(db: Database, account: AccountId) -> tuple[int, Row | None]:
    """How many rows wait for a person because they failed or need review, and the oldest of them."""
    where = f"account = ? AND {IS_OPEN} AND {state_in((State.FAILED, State.NEEDS_REVIEW))}"
    where += f" AND (undone_by IS NULL OR state != '{State.FAILED}')"
    count, oldest = db.rows(f"SELECT count(*), min(+id) FROM queue WHERE {where}", account)[0]
    return count, by_id(db, [oldest])[0] if count else None


class Candidates(NamedTuple):
    rows: list[Row]  # Queued, and not paused.
    blockers: list[Row]  # The other active rows that may be in their way.
    unread: int  # How many more there are like `rows`.


def candidates(db: Database, account: AccountId, kinds: Iterable[str], most: int) -> Candidates:
    """Of these kinds. It reads the first `most` rows of each group, so that a huge one takes no huge memory."""
    ours = f"account = {account:d} AND {IS_OPEN}"
    queued = f"{ours} AND state = '{State.QUEUED}' AND +kind IN {EACH}"
    counts = dict(db.rows(f"SELECT group_id, count(*) FROM queue WHERE {queued} GROUP BY group_id", each(kinds)))
    groups = db.column(f"SELECT id FROM row_group WHERE id IN {EACH} AND NOT paused", each(counts)) if counts else []
    first = f"SELECT id FROM queue INDEXED BY queue_open WHERE {queued} AND group_id"
    ids = db.column(f"{first} IN {EACH}", each(kinds), each(group for group in groups if counts[group] <= most))
    for group in (group for group in groups if counts[group] > most):
        ids += db.column(f"{first} = ? ORDER BY +id LIMIT ?", each(kinds), group, most)
    if not (rows := by_id(db, ids)):
        return Candidates([], [], 0)
    # A row on a folder waits for every earlier row that uses the folder.
    last_on_folder = max((row.id for row in rows if row.action.changes_folder), default=0)
    earlier = f"{ours} AND {state_in(states.ACTIVE)} AND +id < {rows[-1].id:d} AND +id NOT IN {EACH}"
    in_the_way = f"+id < {last_on_folder:d} OR +message IS NULL OR +message IN {EACH}"
    blockers = load(db, f"{earlier} AND ({in_the_way})", each(ids), each(row.message for row in rows))
    return Candidates(rows, blockers, sum(counts[group] for group in groups) - len(rows))


def others_may_wait(db: Database, account: AccountId) -> bool:
    """Whether another account has queued rows that can be waiting for this one's."""
    theirs = f"account IN (SELECT id FROM account WHERE id != ?) AND {IS_OPEN} AND state = '{State.QUEUED}'"
    sql = f"SELECT 1 FROM queue WHERE {theirs} AND (kind NOT IN ('set-flags', 'move', 'copy') OR after) LIMIT 1"
    return bool(db.value(sql, account))


def next_due(db: Database, account: AccountId, after: float) -> float | None:
    sql = f"SELECT min(not_before) FROM queue WHERE account = ? AND {IS_OPEN} AND state = ? AND not_before > ?"
    due: float | None = db.value(sql, account, State.QUEUED, after)
    return due


def is_insisted_on(db: Database, row: Row) -> bool:
    """Whether a person has reviewed the row and said to run it, so that no doubt holds it back again."""
    return bool(db.value("SELECT insisted FROM queue WHERE id = ?", row.id))


def by_rules(db: Database, rows: Iterable[RowId]) -> set[RowId]:
    """Those that a sync's rules staged. Another device may be running the very same ones."""
    sql = f"SELECT q.id FROM queue q CROSS JOIN row_group g ON g.id = group_id WHERE q.id IN {EACH} AND +origin = ?"
    return set(db.column(sql, each(rows), Origin.RULE))


def newest_message_when_staged(db: Database, row: Row) -> int:
    """A message with a higher id came to this device after the row was staged."""
    return int(db.value("SELECT newest_message FROM row_group WHERE id = ?", row.group))


def body(db: Database, row: RowId) -> bytes | None:
    data: bytes | None = db.value("SELECT data FROM body WHERE row = ?", row)
    return data


def raw_body(db: Database, row: RowId) -> Raw | None:
    """As `body`, but a large one is copied to a temporary file and not loaded."""
    if (db.value("SELECT length(data) FROM body WHERE row = ?", row) or 0) <= IN_MEMORY_BYTES:
        return body(db, row)
    with db.connection.blobopen("body", "data", row, readonly=True) as blob:
        return spooled(iter(lambda: blob.read(PIECE_BYTES), b""), db.data_dir)
