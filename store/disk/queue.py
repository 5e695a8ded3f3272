"""Adds rows to the queue and makes every change to them. It runs inside the caller's transaction."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from store.actions import registry, states
from store.actions.action import Action, NewRow, Row
from store.actions.kinds.folder import TREE
from store.actions.order import behind_copies
from store.disk import find_rows, groups, snoozes
from store.disk.database import Database
from store.disk.projection import confirmed_placements, project, project_folders
from store.disk.sql import EACH, each, state_in
from store.terms import AccountId, FolderId, GroupId, MessageId, RowId, State


def announce(db: Database) -> None:
    """Tells watchers, and an owner that is letting go of its lock, that there is something to do."""
    db.run("UPDATE store_info SET stagings = stagings + 1")


def _columns(action: Action) -> tuple[object, ...]:
    return action.kind, registry.encode(action), action.own_subject(), *action.folders()


def add(db: Database, group: GroupId, rows: Sequence[NewRow], state: State = State.QUEUED) -> RowId:
    """Returns the id of the first row. The rest follow it."""
    first = db.next_id("queue")
    described = {action: _columns(action) for action in {row.action for row in rows}}
    values = []
    for number, row in enumerate(rows, first):
        after = row.after if row.after_index is None else first + row.after_index
        values.append((number, row.account, row.message, row.draft, after, row.not_before, *described[row.action]))
    columns = "id, account, message, draft, after, not_before, kind, payload, subject, folder, target, group_id, state"
    db.insert(f"queue ({columns})", values, f"{'?, ' * 11}{group:d}, '{state}'")
    for number, row in enumerate(rows, first):
        if row.body is not None:
            put_body(db, RowId(number), row.body)
    if state == State.HELD:
        groups.note(db, [group], held=True)
    elif state == State.COMPLETE:  # They are a record of changes that the caller makes.
        return RowId(first)
    else:
        _refresh(db, rows)
    announce(db)
    return RowId(first)


def put_body(db: Database, row: RowId, data: bytes) -> None:
    db.run("INSERT OR REPLACE INTO body (row, data) VALUES (?, ?)", row, data)


def rewrite(db: Database, row: Row, action: Action) -> None:
    row.action = action
    sql = "UPDATE queue SET (kind, payload, subject, folder, target) = (?, ?, ?, ?, ?) WHERE id = ?"
    db.run(sql, *_columns(action), row.id)


def split_off(db: Database, row: Row, done: Action) -> None:
    """Records a part of the row's action as a complete row of the same group, which is undone and redone with it."""
    shared = "group_id, account, message, attempts, prior, undone_by"
    insert = f"INSERT INTO queue (kind, payload, subject, folder, target, state, {shared})"
    db.run(
        f"{insert} SELECT ?, ?, ?, ?, ?, ?, {shared} FROM queue WHERE id = ?", *_columns(done), State.COMPLETE, row.id
    )


def save_progress(db: Database, rows: Iterable[Row]) -> None:
    """Stores what has been set on these of `prior`, `dispatch` and `receipt`."""
    sql = "UPDATE queue SET (prior, dispatch, receipt) = (?, ?, ?) WHERE id = ?"
    db.run_many(sql, [(row.prior, row.dispatch, row.receipt, row.id) for row in rows])


def put_off(db: Database, row: Row, until: float | None) -> None:
    db.run("UPDATE queue SET not_before = ? WHERE id = ?", until, row.id)


def explain_wait(db: Database, reasons: Iterable[tuple[str, RowId]]) -> None:
    """(reason, row), for those that are still queued."""
    db.run_many(f"UPDATE queue SET error = ? WHERE id = ? AND state = '{State.QUEUED}'", reasons)


def mark_undone(db: Database, rows: Iterable[RowId | None], by: GroupId | None) -> None:
    db.run(f"UPDATE queue SET undone_by = ? WHERE id IN {EACH}", by, each(rows))


def insist(db: Database, rows: Iterable[Row]) -> None:
    db.run(f"UPDATE queue SET insisted = 1 WHERE id IN {EACH}", each(row.id for row in rows))


def name_message(db: Database, upload: Row, message: MessageId) -> None:
    """Gives the message that an upload has made to its row, and to the rows that waited to have one."""
    former, upload.message, original = upload.message, message, upload.action.copied()
    # Read afresh: a draft that moves to another account hands its rows to a stand-in.
    upload.draft = db.value("UPDATE queue SET message = ? WHERE id = ? RETURNING draft", message, upload.id)
    waited = "after = ? AND kind = 'remove' AND +message IS NULL OR draft = ? AND +subject IS NULL"
    waiting = state_in((*states.UNSTARTED, State.FAILED))
    db.run(f"UPDATE queue SET message = ? WHERE ({waited}) AND +{waiting}", message, upload.id, upload.draft)
    if original:  # These were staged while it showed here under its old id.
        sql = "UPDATE queue SET message = ? WHERE after = ? AND +account = ? AND +message = ?"
        db.run(sql, message, upload.id, upload.account, original)
    project(db, filter(None, (message, former, original)))


def hand_over(db: Database, successors: Mapping[MessageId, MessageId]) -> None:
    """Makes the open rows on each message rows on its successor. The caller projects both."""
    sql = f"UPDATE queue SET message = ?2 WHERE message = ?1 AND +{state_in(states.OPEN)}"
    db.run_many(sql, successors.items())


def transition(db: Database, rows: Sequence[Row], state: State, error: str | None = None) -> list[Row]:
    """Moves each row that is still in the state that it was loaded in. Returns those that moved."""
    moved: list[Row] = []
    restyled: list[Row] = []
    for before in {row.state for row in rows}:
        if state not in states.NEXT.get(before, ()):
            raise ValueError(f"A row cannot go from {before} to {state}")
        candidates = {row.id: row for row in rows if row.state == before}
        sql = f"UPDATE queue SET state = ?, error = iif(?, error, ?), attempts = attempts + ? WHERE id IN {EACH}"
        keeps_error = before == State.FAILED and state != State.QUEUED  # The refusal stays on record.
        changes = state, keeps_error, error, state == State.RUNNING
        won = db.column(f"{sql} AND +state = ? RETURNING id", *changes, each(candidates), before)
        moved += map(candidates.__getitem__, won)
        if states.MARKS.get(before) != states.MARKS.get(state):
            restyled += map(candidates.__getitem__, won)
    for row in moved:
        row.state, row.error = state, error
    if state == State.NEEDS_REVIEW:
        groups.note(db, (row.group for row in moved), paused=True)
    if state == State.COMPLETE:
        halves = [row for row in find_rows.behind(db, moved) if row.action.is_second_half]
        for half in halves:
            rewrite(db, half, half.action.waiting_for(None))
        restyled += halves
    _refresh(db, restyled, snoozing=state != State.COMPLETE)
    return moved


def requeue(db: Database, rows: Sequence[Row]) -> None:
    """For rows that the server is known not to have run. One that was undone meanwhile never needs to."""
    undone = set(db.column(f"SELECT id FROM queue WHERE id IN {EACH} AND undone_by", each(row.id for row in rows)))
    abandon(db, [row for row in rows if row.id in undone], State.CANCELLED)
    transition(db, [row for row in rows if row.id not in undone], State.QUEUED)


def abandon(db: Database, rows: Sequence[Row], state: State, reason: str | None = None) -> list[Row]:
    """Parks or cancels rows, and deals with the rows that counted on them."""
    if ended := transition(db, rows, state, reason):
        outcome = "failed" if state == State.FAILED else "was cancelled"
        waiting = states.UNSTARTED if state == State.FAILED else (*states.UNSTARTED, State.FAILED)
        _abandon_dependents(db, ended, waiting, state, outcome)
        # The upload of a move between accounts would be a copy that nobody asked for.
        first_halves = (row.after for row in ended if row.action.is_second_half)
        abandon(db, find_rows.by_id(db, first_halves, states.UNSTARTED), state, reason)
        abandon(db, [first for first, _ in find_rows.pairs_with(db, ended) if first.state in waiting], state, reason)
        _spare_originals(db, [row for row in ended if row.action.copied()], outcome)
        _spare_unfiled(db, [row for row in ended if row.action.files_mail], outcome)
    return ended


def _abandon_dependents(db: Database, ended: list[Row], waiting: Sequence[State], state: State, outcome: str) -> None:
    dependents = find_rows.behind(db, ended, waiting)
    undos = {group.id for group in groups.by_id(db, (row.group for row in dependents)) if group.undoes}
    halves = {second.id for _, second in find_rows.pairs_with(db, dependents)}  # A retry needs both.
    needless = (row for row in dependents if state == State.CANCELLED or (row.group in undos and row.id not in halves))
    abandon(db, list(needless), State.CANCELLED)
    for row in dependents:
        if row.state in waiting:
            abandon(db, [row], State.FAILED, f"It depends on q{row.after}, which {outcome}")


def spare_mistaken(db: Database, folder: FolderId, messages: Collection[MessageId]) -> None:
    """Parks the purges of these messages from the folder, where their headers may be those of other mail."""
    rows = find_rows.on_messages(db, messages, states.UNSTARTED) if messages else []
    if purges := [row for row in rows if row.action.is_purge and row.action.folders()[0] == folder]:
        reason = "The server's message may not be the one that was meant, although it has the same headers"
        abandon(db, purges, State.FAILED, reason)


def _spare_originals(db: Database, copies: list[Row], outcome: str) -> None:
    """Parks what would destroy mail whose copy to another account will now not be made."""
    if copies:
        later = find_rows.on_messages(db, (row.action.copied() for row in copies), states.UNSTARTED)
        later = [row for row in later if not row.action.is_second_half]  # Its own upload keeps the mail.
        later += find_rows.on_subject(db, TREE, states.UNSTARTED)
        behind = behind_copies(later, copies)
        for row in later:
            if row.id in behind:
                abandon(db, [row], State.FAILED, f"An earlier copy of this mail, q{behind[row.id].id}, {outcome}")


def _spare_unfiled(db: Database, filings: list[Row], outcome: str) -> None:
    """For moves and copies that will not happen: a later move starts from the source, and a later purge is parked."""
    later = find_rows.by_message(find_rows.on_messages(db, (row.message for row in filings), states.UNSTARTED))
    for row in sorted((row for row in filings if row.message in later), key=lambda row: -row.id):
        followers = [other for other in later[row.message] if other.id > row.id and other.state in states.UNSTARTED]
        _rebase(db, row, followers)
        doomed = [other for other in followers if other.action.is_purge]
        abandon(db, doomed, State.FAILED, f"An earlier {row.action.kind} of this message, q{row.id}, {outcome}")
    project(db, filter(None, later))


def _rebase(db: Database, ended: Row, followers: Sequence[Row]) -> None:
    source, target = ended.action.folders()
    if not (followers and ended.action.moves_mail and ended.message and source):
        return
    if target in confirmed_placements(db, [ended.message]).get(ended.message, {}):
        return
    for row in followers:
        if (row.action.moves_mail or row.action.is_second_half) and row.action.folders()[0] == target:
            rewrite(db, row, row.action.starting_from(source) or row.action)
            return


def drop_spent_bodies(db: Database, account: AccountId) -> None:
    """An undone row keeps its body for as long as it can be redone."""
    db.delete_if_any(
        "body",
        "row IN (SELECT row FROM body CROSS JOIN queue q ON q.id = row WHERE account = ? AND (state = 'complete' OR "
        "state = 'cancelled' AND coalesce((SELECT reversed FROM row_group WHERE id = undone_by), 1)))",
        account,
    )


def _refresh(db: Database, rows: Sequence[Row] | Sequence[NewRow], snoozing: bool = True) -> None:
    if snoozing:
        snoozes.follow(db, rows)
    for account in {row.account for row in rows if row.action.changes_folder}:
        project_folders(db, account)
    project(db, [row.message for row in rows if row.message is not None])
    if changed := [event for row in rows if row.message is None and (event := row.action.event_id())]:
        from store.disk import event_view  # It loads icalendar, which mail does not need.

        event_view.project(db, changed)
