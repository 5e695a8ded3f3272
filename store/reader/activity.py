"""The queue, its history and the accounts' health, as a person sees them."""

import time
from collections.abc import Sequence

import msgspec

from store.actions import kinds, states
from store.actions.kinds import Create, FolderCreate, FolderRename, Remove, Send
from store.disk import alerts
from store.disk.sql import EACH, IS_OPEN, each, state_in
from store.disk.store import Store
from store.errors import ShepError


class QueueRow(msgspec.Struct):
    id: int
    group: int
    kind: str
    state: str
    account: str
    folder: str | None  # Where it acts; for an upload, where the message goes.
    target: str | None  # Where a move, copy or rename leads.
    message: int | None
    draft: int | None
    from_name: str
    from_address: str
    subject: str
    created_at: float
    not_before: float | None
    error: str | None  # Why it failed, needs review or waits.
    action: kinds.Action
    dispatched: bool  # It has been sent to a server at least once.


class Group(msgspec.Struct):
    id: int
    label: str
    origin: str
    count: int
    created_at: float
    paused: bool
    undone: bool
    is_undo: bool
    states: dict[str, int]  # Rows in each stored state.
    error: str | None
    can_undo: bool
    can_retry: bool
    can_keep: bool
    can_redo: bool = False
    sends: bool = False  # A send of it is still open.
    delivered: bool = False  # A send of it is complete, whatever became of its Sent copy.

    @property
    def state(self) -> str:
        return _leading_state(self.states, self.paused)

    @property
    def is_sent_but_parked(self) -> bool:
        """Calling such a group failed would have a person send the message again."""
        return self.delivered and not self.sends and self.state in (states.FAILED, states.NEEDS_REVIEW)

    @property
    def progress(self) -> tuple[int, int]:
        total = sum(self.states.values()) - self.states.get(states.CANCELLED, 0)
        return self.states.get(states.COMPLETE, 0), total


class Pile(msgspec.Struct):
    """The open rows of a group that has too many to list."""

    id: int
    label: str
    created_at: float
    state: str
    states: dict[str, int]
    error: str | None


class AccountStatus(msgspec.Struct):
    id: int
    name: str
    address: str
    enabled: bool
    last_sync: float | None
    problem: str | None
    problem_code: int  # 75 offline or throttled, 77 logged out, 78 settings, 1 anything else, 0 none.
    retry_at: float | None
    downloaded: int
    to_download: int  # Of the download in progress; 0 when there is none.
    unread: int
    outbox: int
    pending: int
    held: int
    failed: int
    needs_review: int
    left_out: list[str]  # What the last sync went on without.
    alerts: list[str]  # News that stays until it is dismissed.


class Activity:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._db = store.db
        self._ours = f"q.account IN ({', '.join(map(str, store.accounts))})"

    def rows(
        self,
        *,
        group: int | None = None,
        folders: Sequence[int] = (),
        account: str | None = None,
        limit: int | None = None,
        groups: Sequence[int] | None = None,
    ) -> list[QueueRow]:
        """Open rows, parked ones too, oldest first."""
        where = [IS_OPEN, f"q.account IN ({', '.join(str(each.id) for each in self._store.named(account))})"]
        if (wanted := groups if group is None else [group]) is not None:
            numbers = ", ".join(f"{number:d}" for number in wanted)
            where = [f"q.decision IN ({numbers})", *(f"+{test}" for test in where)]
        if folders:
            listed = ", ".join(f"{folder:d}" for folder in folders)
            where.append(
                f"(q.folder IN ({listed}) OR q.target IN ({listed}) OR q.kind = 'set-flags' AND EXISTS "
                f"(SELECT 1 FROM visible v WHERE v.key = m.key AND v.folder IN ({listed})))"
            )
        return self._rows(" AND ".join(where), limit)

    def row(self, row: int) -> QueueRow:
        for found in self._rows(f"q.id = {row:d} AND {self._ours}", 1):
            return found
        raise ShepError(f"There is no row q{row}. `shep queue list` shows the queue.")

    def sample(self, group: int, limit: int) -> list[QueueRow]:
        """The first rows of a group, finished ones too. Those that need a person come first."""
        order = (
            (states.NEEDS_REVIEW, states.FAILED),
            (states.HELD, *states.IN_VIEW),
            (states.COMPLETE, states.CANCELLED),
        )
        found: list[QueueRow] = []
        with self._db.read():
            for wanted in order:
                if len(found) < limit:
                    first = f"SELECT id FROM queue WHERE decision = {group:d} AND +{state_in(wanted)}"
                    found += self._rows(f"q.id IN ({first} LIMIT {limit - len(found)}) AND +{self._ours}", None)
        return found

    def outbox(self) -> list[QueueRow]:
        return self._rows(f"q.message IS NULL AND {state_in(states.OPEN)} AND kind = 'send' AND {self._ours}", None)

    def _rows(self, where: str, limit: int | None) -> list[QueueRow]:
        with self._db.read():
            paths = dict(self._db.rows("SELECT id, coalesce(shown_path, path) FROM folder"))
            problems = dict(self._db.rows("SELECT id, problem FROM account WHERE problem_code IN (75, 77, 78)"))
            now = time.time()
            found = []
            for row in self._db.run(
                "SELECT q.id, q.decision, q.kind, q.state, q.account, coalesce(q.folder, q.target, "
                "(SELECT min(folder) FROM visible WHERE key = m.key)), iif(q.folder, q.target, NULL), q.message, "
                "q.draft, coalesce(m.from_name, ''), coalesce(m.from_address, ''), coalesce(m.subject, ''), "
                "d.created_at, q.not_before, q.error, q.payload, d.paused, coalesce("
                f"(SELECT id FROM queue WHERE id = q.after AND +{state_in(states.ACTIVE)}), (SELECT id FROM queue "
                f"WHERE message = q.message AND id < q.id AND +{state_in(states.ACTIVE)})), q.attempts "
                "FROM queue q CROSS JOIN decision d ON d.id = q.decision LEFT JOIN message m ON m.id = q.message "
                f"WHERE {where} ORDER BY +q.id LIMIT ?",
                limit or -1,
            ):
                shown = QueueRow(
                    *row[:4],
                    self._store.accounts[row[4]].name,
                    paths.get(row[5]),
                    paths.get(row[6]),
                    *row[7:15],
                    kinds.decode(row[15]),
                    bool(row[18]),
                )  # type: ignore[call-arg]
                _describe(shown)
                if isinstance(shown.action, Remove) and shown.action.kept_in in self._store.accounts and shown.target:
                    shown.target += f" in {self._store.accounts[shown.action.kept_in].name}"
                early = shown.not_before is not None and shown.not_before > now
                reason = "paused" if row[16] else f"behind q{row[17]}" if row[17] else problems.get(row[4])
                if shown.state == states.QUEUED and not early and (reason or shown.error):
                    shown.state, shown.error = states.WAITING, reason or shown.error
                found.append(shown)
            return found

    def open_groups(self, account: str | None = None) -> list[Group]:
        """Groups with an open row, oldest first."""
        accounts = each(found.id for found in self._store.named(account))
        with self._db.read():
            sql = f"SELECT DISTINCT decision FROM queue WHERE account IN {EACH} AND {IS_OPEN}"
            return self._groups(sorted(self._db.column(sql, accounts)))

    def overview(self, fold_above: int, account: str | None = None) -> tuple[list[int], list[Pile]]:
        """The groups with open rows: the ids of the small ones, and a summary of each of the rest."""
        ours = f"account IN ({', '.join(str(found.id) for found in self._store.named(account))})"
        tallies: dict[int, dict[str, int]] = {}
        with self._db.read():
            for group, state, count in self._db.run(
                f"SELECT decision, state, count(*) FROM queue WHERE {ours} AND {IS_OPEN} "
                "GROUP BY account, state, decision"
            ):
                tally = tallies.setdefault(group, {})
                tally[state] = tally.get(state, 0) + count
            large = sorted(group for group, tally in tallies.items() if sum(tally.values()) > fold_above)
            piles = [self._pile(group, tallies.pop(group)) for group in large]
        return sorted(tallies), piles

    def _pile(self, group: int, tally: dict[str, int]) -> Pile:
        [(label, created_at, paused)] = self._db.rows(
            "SELECT label, created_at, paused FROM decision WHERE id = ?", group
        )
        state = _leading_state(tally, paused)
        sql = "SELECT error FROM queue WHERE decision = ? AND +state = ? LIMIT 1"
        error = "paused" if state == states.WAITING else self._db.value(sql, group, state)
        return Pile(group, label, created_at, state, tally, error)

    def history(self, limit: int | None = 50, account: str | None = None) -> list[Group]:
        """Decisions and their undoing, newest first."""
        accounts = each(found.id for found in self._store.named(account))
        with self._db.read():
            return self._groups(
                self._db.column(
                    "SELECT id FROM decision d WHERE (step OR undoes) AND EXISTS (SELECT 1 FROM queue "
                    f"WHERE decision IN (d.id, d.undoes) AND +account IN {EACH}) ORDER BY id DESC LIMIT ?",
                    accounts,
                    limit or -1,
                )
            )

    def group(self, group: int) -> Group:
        with self._db.read():
            for found in self._groups([group]):
                return found
        raise ShepError(f"There is no group g{group}. `shep history` shows them.")

    def _groups(self, ids: list[int]) -> list[Group]:
        groups = {
            row[0]: Group(*row[:5], *map(bool, row[5:]), {}, None, False, False, False)  # type: ignore[call-arg]
            for row in self._db.run(
                "SELECT id, label, origin, count, created_at, paused, reversed, undoes FROM decision "
                f"WHERE id IN {EACH}",
                each(ids),
            )
        }
        sent, undone = set(), set()
        for number, state, count, live, error, payload in self._db.run(
            "SELECT decision, state, count(*), count(*) - count(undone_by), max(error), payload FROM queue "
            f"WHERE decision IN {EACH} GROUP BY decision, state, kind ORDER BY min(id)",
            each(ids),
        ):
            group = groups[number]
            action = kinds.decode(payload)
            group.states[state] = group.states.get(state, 0) + count
            if live < count:
                undone.add(number)
            if state in states.OPEN:
                group.error = group.error or error
                group.sends |= isinstance(action, Send)
            group.delivered |= state == states.COMPLETE and isinstance(action, Send)
            if live and state == states.FAILED:
                group.can_retry = True
                group.can_keep |= isinstance(action, kinds.Move)
            elif live and state != states.CANCELLED and not group.is_undo:
                relocation = isinstance(action, Create) and action.original and not action.restores_from
                group.can_undo |= bool(state in states.UNDISPATCHED or action.reversible or relocation)
                if isinstance(action, Send) and state not in states.UNDISPATCHED:
                    sent.add(number)
        for undo, original in self._db.rows(
            "SELECT id, undoes FROM decision WHERE id >= ? AND undoes IS NOT NULL AND NOT reversed AND count > 0",
            min(ids, default=0),
        ):
            for number in groups.keys() & {undo, original}:
                groups[number].can_redo = True
        for group in groups.values():  # An undo that changed nothing only has the next one pass the group over.
            group.undone &= group.is_undo or group.id in undone
        for number in sent:
            groups[number].can_undo = False
        return [groups[number] for number in ids if number in groups]

    def accounts(self, account: str | None = None) -> list[AccountStatus]:
        with self._db.read():
            return [self._status(found.id) for found in self._store.named(account)]

    def _status(self, number: int) -> AccountStatus:
        account = self._store.accounts[number]
        health = self._db.rows(
            "SELECT last_sync, problem, problem_code, retry_at, downloaded, to_download, (SELECT coalesce(sum(unread), "
            "0) FROM folder WHERE account = ?1 AND role = 'inbox'), (SELECT count(*) FROM queue INDEXED BY queue_other "
            f"WHERE message IS NULL AND {state_in(states.OPEN)} AND kind = 'send' AND account = ?1) "
            "FROM account WHERE id = ?1",
            number,
        )[0]
        counts = dict(
            self._db.rows(f"SELECT state, count(*) FROM queue WHERE account = ? AND {IS_OPEN} GROUP BY state", number)
        )
        return AccountStatus(  # type: ignore[misc]
            number,
            account.name,
            account.settings.address,
            account.settings.enabled,
            *health,
            pending=sum(counts.get(state, 0) for state in (states.QUEUED, states.RUNNING, states.ACKNOWLEDGED)),
            held=counts.get(states.HELD, 0),
            failed=counts.get(states.FAILED, 0),
            needs_review=counts.get(states.NEEDS_REVIEW, 0),
            left_out=alerts.texts(self._db, number, news=False),
            alerts=alerts.texts(self._db, number, news=True),
        )


def _leading_state(tally: dict[str, int], paused: bool) -> str:
    """The one state that sums a group up."""
    order = (states.NEEDS_REVIEW, states.FAILED, states.HELD, *states.IN_VIEW, states.COMPLETE, states.CANCELLED)
    state = next((state for state in order if state in tally), states.COMPLETE)
    return states.WAITING if paused and state == states.QUEUED else state


def _describe(row: QueueRow) -> None:
    """Shows a row that names no message as mail, too."""
    match row.action:
        case Create(sender=sender, subject=subject, role=role) if row.message is None:
            row.from_address, row.subject, row.folder = sender, subject, row.folder or role
        case Send(sender=sender, subject=subject):
            row.from_address, row.subject = sender, subject
        case FolderRename(path=path, old_path=old_path):
            row.folder, row.target = old_path, path
        case FolderCreate(path=path):
            row.folder = path
