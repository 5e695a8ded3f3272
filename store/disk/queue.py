"""Rows in the queue: adding, loading and every change of state. Runs inside the caller's transaction."""

import time
from collections.abc import Iterable, Sequence

import msgspec

from store.actions import kinds, states
from store.actions.kinds import Action, Copy, Move, Remove
from store.actions.row import NewRow, Row, behind_copies, is_half_of_move, is_upload_of_stored_mail
from store.disk import snoozes
from store.disk.database import Database
from store.disk.projection import confirmed_places, project, project_folders
from store.disk.sql import EACH, IS_OPEN, each, state_in

_COLUMNS = (
    "id, decision, account, payload, state, message, draft, after, not_before, attempts, prior, dispatch, receipt, "
    "error, undone_by"
)


def load(db: Database, where: str, *parameters: object, limit: int = -1) -> list[Row]:
    decode = kinds.decode
    return [
        Row(row[0], row[1], row[2], decode(row[3]), *row[4:])
        for row in db.run(f"SELECT {_COLUMNS} FROM queue WHERE {where} ORDER BY +id LIMIT {limit}", *parameters)
    ]


def by_id(db: Database, ids: Iterable[int]) -> list[Row]:
    return load(db, f"id IN {EACH}", each(ids))


def in_state(db: Database, account: int, wanted: Iterable[str]) -> list[Row]:
    return load(db, f"account = ? AND {IS_OPEN} AND {state_in(wanted)}", account)


def parked(db: Database, account: int) -> tuple[int, Row | None]:
    """How many rows wait for a person because they failed or need review, and the oldest of them."""
    where = f"account = ? AND {IS_OPEN} AND {state_in((states.FAILED, states.NEEDS_REVIEW))}"
    where += f" AND (undone_by IS NULL OR state != '{states.FAILED}')"
    count, oldest = db.rows(f"SELECT count(*), min(+id) FROM queue WHERE {where}", account)[0]
    return count, by_id(db, [oldest])[0] if count else None


def candidates(db: Database, account: int, wanted_kinds: Iterable[str]) -> tuple[list[Row], list[Row]]:
    """The queued rows of these kinds that are not paused, and the other active rows that may be in their way."""
    active = f"account = {account:d} AND {IS_OPEN} AND {state_in(states.ACTIVE)}"
    groups = f"SELECT id FROM decision WHERE NOT paused AND id IN (SELECT decision FROM queue WHERE {active})"
    free = f"state = '{states.QUEUED}' AND +decision IN {EACH} AND +kind IN {EACH}"
    chosen = each(db.column(groups)), each(wanted_kinds)
    rows = load(db, f"{active} AND {free}", *chosen)
    if not rows or any(isinstance(row.action, kinds.FolderAction) for row in rows):
        return rows, load(db, f"{active} AND NOT ({free})", *chosen) if rows else []
    messages = each(row.message for row in rows if row.message is not None)
    return rows, load(db, f"{active} AND NOT ({free}) AND (+message IS NULL OR +message IN {EACH})", *chosen, messages)


def on_messages(db: Database, messages: Iterable[int | None], wanted: Iterable[str]) -> dict[int | None, list[Row]]:
    found: dict[int | None, list[Row]] = {}
    ids = each(message for message in messages if message is not None)
    for row in load(db, f"message IN {EACH} AND +{state_in(wanted)}", ids):
        found.setdefault(row.message, []).append(row)
    return found


def uploads(db: Database, wanted: Iterable[str]) -> list[Row]:
    """Of every account."""
    return load(db, f"message IS NULL AND {state_in(wanted)} AND kind = 'create'")


def newest_message_when_staged(db: Database, row: Row) -> int:
    """A message with a higher id came to this device after the row was staged."""
    return int(db.value("SELECT newest_message FROM decision WHERE id = ?", row.group))


def is_insisted_on(db: Database, row: Row) -> bool:
    """Whether a person has reviewed the row and said to run it, so that no doubt holds it back again."""
    return bool(db.value("SELECT insisted FROM queue WHERE id = ?", row.id))


def body(db: Database, row: int) -> bytes | None:
    data: bytes | None = db.value("SELECT data FROM body WHERE row = ?", row)
    return data


def new_group(db: Database, origin: str, label: str, count: int, *, step: bool, **links: object) -> int:
    values = {"origin": origin, "label": label, "count": count, "created_at": time.time(), "step": step, **links}
    values["newest_message"] = db.next_id("message") - 1
    sql = f"INSERT INTO decision ({', '.join(values)}) VALUES ({', '.join('?' * len(values))}) RETURNING id"
    return int(db.value(sql, *values.values()))


def announce(db: Database) -> None:
    """Tells watchers, and an owner that is letting go of its lock, that there is something to do."""
    db.run("UPDATE store_info SET staged = staged + 1")


def add(db: Database, group: int, rows: Sequence[NewRow], state: str = states.QUEUED) -> int:
    """Returns the id of the first row; the rest follow it."""
    first = db.next_id("queue")
    described = {action: (action.kind, kinds.encode(action), *action.folders()) for action in {r.action for r in rows}}
    db.insert(
        "INSERT INTO queue (id, account, message, draft, after, not_before, kind, payload, folder, target, decision, "
        "state)",
        [
            (
                number,
                row.account,
                row.message,
                row.draft,
                row.after if row.after_index is None else first + row.after_index,
                row.not_before,
                *described[row.action],
            )
            for number, row in enumerate(rows, first)
        ],
        f"{'?, ' * 10}{group:d}, '{state}'",
    )
    db.run_many(
        "INSERT INTO body (row, data) VALUES (?, ?)",
        [(number, row.body) for number, row in enumerate(rows, first) if row.body is not None],
    )
    if state == states.HELD:
        db.run("UPDATE decision SET held = 1 WHERE id = ?", group)
    else:
        _refresh(db, rows)
    announce(db)
    return first


def rewrite(db: Database, row: Row, action: Action) -> None:
    row.action = action
    db.run(
        "UPDATE queue SET payload = ?, folder = ?, target = ? WHERE id = ?",
        kinds.encode(action),
        *action.folders(),
        row.id,
    )


def transition(db: Database, rows: Sequence[Row], state: str, error: str | None = None) -> list[Row]:
    """Moves each row that is still in the state it was loaded in. Returns those that moved."""
    moved: list[Row] = []
    restyled: list[Row] = []
    for before in {row.state for row in rows}:
        if state not in states.STEPS.get(before, ()):
            raise ValueError(f"A row cannot go from {before} to {state}")
        candidates = {row.id: row for row in rows if row.state == before}
        won = db.column(
            "UPDATE queue SET state = ?, error = iif(?, error, ?), attempts = attempts + ? "
            f"WHERE id IN {EACH} AND +state = ? RETURNING id",
            state,
            before == states.FAILED and state != states.QUEUED,  # The refusal stays on record.
            error,
            state == states.RUNNING,
            each(candidates),
            before,
        )
        moved += map(candidates.__getitem__, won)
        if states.MARKS.get(before) != states.MARKS.get(state):
            restyled += map(candidates.__getitem__, won)
    for row in moved:
        row.state, row.error = state, error
    if state == states.NEEDS_REVIEW:
        db.run(f"UPDATE decision SET paused = 1 WHERE id IN {EACH}", each({row.group for row in moved}))
    if state == states.COMPLETE:
        _end_transit(db, moved)
    _refresh(db, restyled, snoozing=state != states.COMPLETE)
    return moved


def _end_transit(db: Database, completed: Sequence[Row]) -> None:
    """Mail that moves between accounts shows in its target under its old id, until the upload has made the new one."""
    if uploaded := [row.id for row in completed if is_upload_of_stored_mail(row)]:
        removals = load(db, f"after IN {EACH} AND kind = 'remove'", each(uploaded))
        for row in removals:
            if isinstance(row.action, Remove) and row.action.shown_in:
                rewrite(db, row, msgspec.structs.replace(row.action, shown_in=None))
        _refresh(db, removals)


def requeue(db: Database, rows: Sequence[Row], error: str | None = None) -> None:
    """For rows that the server is known not to have run. One that was undone meanwhile never needs to."""
    undone = set(db.column(f"SELECT id FROM queue WHERE id IN {EACH} AND undone_by", each(row.id for row in rows)))
    abandon(db, [row for row in rows if row.id in undone], states.CANCELLED)
    transition(db, [row for row in rows if row.id not in undone], states.QUEUED, error)


def abandon(db: Database, rows: Sequence[Row], state: str, reason: str | None = None) -> list[Row]:
    """Parks or cancels rows, and deals with the rows that counted on them."""
    ended = transition(db, rows, state, reason)
    if not ended:
        return ended
    outcome = "failed" if state == states.FAILED else "was cancelled"
    waiting = (states.QUEUED, states.HELD) if state == states.FAILED else (states.QUEUED, states.HELD, states.FAILED)
    dependents = load(db, f"after IN {EACH} AND +{state_in(waiting)}", each(row.id for row in ended))
    undos = set(db.column(f"SELECT id FROM decision WHERE id IN {EACH} AND undoes", each(r.group for r in dependents)))
    pointless = [row for row in dependents if state == states.CANCELLED or row.group in undos]
    abandon(db, pointless, states.CANCELLED)
    for row in dependents:
        if row.state in waiting:
            abandon(db, [row], states.FAILED, f"It depends on q{row.after}, which {outcome}")

    # The upload of a move between accounts would be a copy that nobody asked for.
    if halves := [row.after for row in ended if row.after and is_half_of_move(row)]:
        unsent = load(db, f"id IN {EACH} AND +{state_in((states.QUEUED, states.HELD))}", each(halves))
        abandon(db, unsent, state, reason)

    if copies := [row for row in ended if is_upload_of_stored_mail(row)]:
        undispatched = state_in((states.QUEUED, states.HELD))
        originals = each(getattr(row.action, "original", 0) for row in copies)
        deletions = load(db, f"message IN {EACH} AND kind = 'remove' AND +{undispatched}", originals)
        deletions = [row for row in deletions if not is_half_of_move(row)]  # Its own upload keeps the mail.
        deletions += load(db, f"message IS NULL AND {undispatched} AND kind = 'folder-delete'")
        behind = behind_copies(deletions, copies)
        for row in deletions:
            if row.id in behind:
                abandon(db, [row], states.FAILED, f"An earlier copy of this mail, q{behind[row.id].id}, {outcome}")

    placing = [row for row in ended if isinstance(row.action, Move | Copy)]
    later = on_messages(db, (row.message for row in placing), (states.QUEUED, states.HELD))
    for row in sorted((row for row in placing if row.message in later), key=lambda row: -row.id):
        followers = [other for other in later[row.message] if other.id > row.id and other.state in waiting]
        _rebase(db, row, followers)
        doomed = [other for other in followers if isinstance(other.action, Remove) and other.action.is_purge]
        abandon(db, doomed, states.FAILED, f"An earlier {row.action.kind} of this message, q{row.id}, {outcome}")
    project(db, [message for message in later if message is not None])
    return ended


def _rebase(db: Database, ended: Row, followers: Sequence[Row]) -> None:
    """A move will not happen, so the move that started from its target starts from its source."""
    if not followers or not isinstance(ended.action, Move) or ended.message is None:
        return
    if ended.action.target in confirmed_places(db, [ended.message]).get(ended.message, {}):
        return
    for row in followers:
        moves = isinstance(row.action, Move) or is_half_of_move(row)
        if moves and isinstance(row.action, Move | Remove) and row.action.folders()[0] == ended.action.target:
            rewrite(db, row, row.action.starting_from(ended.action.source))
            return


def _refresh(db: Database, rows: Sequence[Row] | Sequence[NewRow], snoozing: bool = True) -> None:
    if snoozing and (snoozed := [r.message for r in rows if isinstance(r.action, Move) and r.action.snooze_until]):
        snoozes.refresh(db, snoozed)
    for account in {row.account for row in rows if isinstance(row.action, kinds.FolderAction)}:
        project_folders(db, account)
    project(db, [row.message for row in rows if row.message is not None])
