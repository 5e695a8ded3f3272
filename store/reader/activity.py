"""The queue, its history and the accounts' health, as a person sees them."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from store.actions import registry, states
from store.actions.action import Action, Row
from store.actions.kinds.send import OUTBOX, Send
from store.disk import accounts, activity, alerts, collections, find_rows, folders, groups, partial, reindex
from store.disk.store import Store
from store.errors import Health, ShepError
from store.mail.text import time_left
from store.terms import AccountId, DraftId, FolderId, GroupId, MessageId, Origin, RowId, State

MOST_KEPT_TAGS = 20  # Beyond this they would bury the work, and lists of it leave them out.
_STALLED_SECONDS = 30  # Older progress is of a sync that was killed, or is stuck.


class QueueRow(msgspec.Struct):
    id: RowId
    group: GroupId
    kind: str
    state: State
    account: str
    folder: str | None  # Where it acts; for an upload, where the message goes.
    target: str | None  # Where a move, copy or rename leads.
    message: MessageId | None
    draft: DraftId | None
    from_name: str
    from_address: str
    subject: str
    created_at: float
    not_before: float | None
    error: str | None  # Why it failed, needs review or waits.
    action: Action
    dispatched: bool  # It has been sent to a server at least once.

    @property
    def is_scheduled(self) -> bool:
        return _is_scheduled(self)

    def is_same_mail(self, other: "QueueRow") -> bool:
        """Whether both send one message, as the copies of encrypted mail for its Bcc recipients do."""
        own, its = self.action, other.action
        is_send = isinstance(own, Send) and isinstance(its, Send) and own.message_id == its.message_id
        return is_send and self.group == other.group

    @property
    def recipients(self) -> tuple[str, ...]:
        return self.action.recipients if isinstance(self.action, Send) else ()


class Group(msgspec.Struct):
    id: GroupId
    label: str
    origin: Origin
    count: int
    created_at: float
    paused: bool
    is_undo: bool
    undone: bool = False
    states: dict[State, int] = {}  # How many of its rows are in each.
    error: str | None = None
    can_undo: bool = False
    can_retry: bool = False
    can_keep: bool = False
    can_redo: bool = False
    sends: bool = False  # A send of it is still open.
    delivered: bool = False  # A send of it is complete, whatever became of its Sent copy.

    @property
    def state(self) -> State:
        return _leading_state(self.states, self.paused)

    @property
    def is_sent_but_parked(self) -> bool:
        """Calling such a group failed would have a person send the message again."""
        return self.delivered and not self.sends and self.state in (State.FAILED, State.NEEDS_REVIEW)

    @property
    def progress(self) -> tuple[int, int]:
        total = sum(self.states.values()) - self.states.get(State.CANCELLED, 0)
        return self.states.get(State.COMPLETE, 0), total


class Pile(msgspec.Struct):
    """The open rows of a group that has too many to list."""

    id: GroupId
    label: str
    created_at: float
    state: State
    states: dict[State, int]
    error: str | None


class AccountStatus(msgspec.Struct):
    id: AccountId
    name: str
    address: str
    enabled: bool
    last_sync: float | None
    problem: str | None
    health: Health
    retry_at: float | None
    listed: int
    to_list: int  # Of the listing in progress; 0 when there is none.
    downloaded: int
    to_download: int  # Likewise, of the bodies.
    seconds_left: int | None  # Of the listing or, after it, of the bodies.
    partial: int  # Messages whose bodies are not here.
    unread: int
    outbox: int
    pending: int  # In this and the next three a send counts once, and as pending only when it is due.
    held: int
    failed: int
    needs_review: int
    left_out: list[str]  # What the last sync went on without.
    alerts: list[str]  # News that stays until it is dismissed.
    calendar_problem: str | None = None  # Why its calendar server could not be synced.
    calendar_sync: float | None = None  # When it last was.

    @property
    def progress(self) -> str:
        """Both stages of the download in progress, in words. Empty if there is none."""
        if self.listed < self.to_list:
            stages = [f"{self.listed:,} of {self.to_list:,} listed"]
        elif self.downloaded < self.to_download:
            stages = ["all listed", f"{self.downloaded:,} of {self.to_download:,} downloaded"]
        else:
            return ""
        return ", ".join(stages) + (f" ({time_left(self.seconds_left)})" if self.seconds_left is not None else "")


class Activity:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._db = store.db

    def rows(
        self,
        *,
        group: GroupId | None = None,
        folders: Sequence[FolderId] = (),
        account: str | None = None,
        limit: int | None = None,
        groups: Sequence[GroupId] | None = None,
        with_kept_tags: bool = True,
    ) -> list[QueueRow]:
        """Open rows, parked ones too, oldest first."""
        wanted = groups if group is None else [group]
        with self._db.read():
            return self._shown(activity.open_rows(self._db, self._ids(account), wanted, folders, limit, with_kept_tags))

    def row(self, row: RowId) -> QueueRow:
        with self._db.read():
            for found in self._shown(activity.row(self._db, self._store.accounts, row)):
                return found
        raise ShepError(f"There is no row q{row}. `shep queue list` shows the queue.")

    def sample(self, group: GroupId, limit: int) -> list[QueueRow]:
        """The first rows of a group, finished ones too. Those that need a person come first."""
        order = (State.NEEDS_REVIEW, State.FAILED), (State.HELD, *states.IN_VIEW), (State.COMPLETE, State.CANCELLED)
        found: list[QueueRow] = []
        with self._db.read():
            for wanted in order:
                found += self._shown(
                    activity.first_rows(self._db, self._store.accounts, group, wanted, limit - len(found))
                )
        return found

    def outbox(self) -> list[QueueRow]:
        with self._db.read():
            return self._shown(activity.outbox(self._db, self._store.accounts))

    def _shown(self, listed: Iterable[activity.Listed]) -> list[QueueRow]:
        known, paths, now = self._store.accounts, folders.paths(self._db), time.time()
        records = {number: accounts.record(self._db, number) for number in known}
        problems = {number: each.problem for number, each in records.items() if each.problem_code > Health.FAILED}
        found = []
        for each in listed:
            action, state = registry.decode(each.payload), states.BY_NAME[each.state]
            own, error = action.shown(), each.error
            target = own.target or paths.get(each.target)
            if target and own.target_account in known:
                target += f" in {known[own.target_account].name}"
            problem = problems.get(each.account)
            if action.event_id():
                problem = self._calendar(each.account).problem if action.route == "caldav" else None
            reason = "paused" if each.paused else f"behind q{each.behind}" if each.behind else problem
            if state == State.QUEUED and (each.not_before or 0) <= now and (reason or error):
                state, error = State.WAITING, reason or error
            is_mail = each.subject is not None and not action.own_subject()
            what = each.id, each.group, action.public_kind, state
            where = known[each.account].name, own.folder or paths.get(each.folder), target, each.message, each.draft
            sender, subject = (each.from_address, each.subject or "") if is_mail else (own.sender, own.subject)
            told = each.from_name, sender, subject, each.created_at, each.not_before, error
            found.append(QueueRow(*(what + where + told), action, dispatched=bool(each.attempts)))
        return found

    def _calendar(self, account: AccountId) -> collections.Found:
        has_one = self._store.accounts[account].settings.caldav
        return collections.found(self._db, account) if has_one else collections.Found()

    def unlisted_tags(self, account: str | None = None) -> int:
        """How many rows keep a tag on this device, if `open_groups` and `overview` leave them out. Otherwise 0."""
        with self._db.read():
            count = activity.kept_tags(self._db, self._ids(account))
        return count if count > MOST_KEPT_TAGS else 0

    def _open_counts(self, account: str | None) -> dict[GroupId, dict[State, int]]:
        return activity.open_counts(self._db, self._ids(account), with_kept_tags=not self.unlisted_tags(account))

    def open_groups(self, account: str | None = None) -> list[Group]:
        """Groups with an open row, oldest first."""
        with self._db.read():
            return self._groups(sorted(self._open_counts(account)))

    def overview(self, fold_above: int, account: str | None = None) -> tuple[list[GroupId], list[Pile]]:
        """The groups with open rows: the ids of the small ones, and a summary of each of the rest."""
        with self._db.read():
            counts = self._open_counts(account)
            large = sorted(group for group, tally in counts.items() if sum(tally.values()) > fold_above)
            piles = [self._pile(group, counts.pop(group)) for group in large]
        return sorted(counts), piles

    def _pile(self, group: GroupId, tally: dict[State, int]) -> Pile:
        stored = groups.get(self._db, group)
        state = _leading_state(tally, bool(stored.paused))
        error = "paused" if state == State.WAITING else activity.an_error(self._db, group, state)
        return Pile(group, stored.label, stored.created_at, state, tally, error)

    def history(self, limit: int | None = 50, account: str | None = None) -> list[Group]:
        """Groups and their undos, newest first."""
        with self._db.read():
            return self._groups(activity.history(self._db, self._ids(account), limit))

    def group(self, group: GroupId) -> Group:
        with self._db.read():
            groups.get(self._db, group)
            return self._groups([group])[0]

    def to_redo(self, origin: Origin, group: GroupId | None = None) -> Group | None:
        """The group that `History.redo` would stage again, so that a person can first be told whom it mails."""
        db = self._db
        with db.read():
            pairs = groups.redoable(db, [group]) if group else groups.next_to_redo(db, origin, self._store.accounts)
            return self._groups([pairs[0][1]])[0] if pairs else None

    def _groups(self, ids: list[GroupId]) -> list[Group]:
        tallies: dict[GroupId, list[activity.Tally]] = {number: [] for number in ids}
        for tally in activity.tallies(self._db, ids):
            tallies[tally.group].append(tally)
        redoable = {number for pair in groups.redoable(self._db, ids) for number in pair}
        found = {}
        for stored in groups.by_id(self._db, ids):
            number, is_undo = GroupId(stored.id), stored.undoes is not None
            facts = stored.label, Origin(stored.origin), stored.count, stored.created_at, bool(stored.paused)
            group = found[number] = Group(number, *facts, is_undo)
            # An undo that changed nothing only has the next one pass the group over.
            group.undone = bool(stored.reversed) and (is_undo or any(tally.undone for tally in tallies[number]))
            group.can_redo = number in redoable
            _sum_up(group, tallies[number])
        return [found[number] for number in ids]

    def accounts(self, account: str | None = None) -> list[AccountStatus]:
        with self._db.read():
            return [self._status(number) for number in self._ids(account)]

    def has_events(self) -> bool:
        with self._db.read():
            return collections.has_events(self._db)

    def reindexing(self) -> tuple[int, int] | None:
        """How many messages a reindex has redone, and of how many. None unless one is due or under way."""
        with self._db.read():
            return reindex.progress(self._db)

    def _status(self, number: AccountId) -> AccountStatus:
        db, account = self._db, self._store.accounts[number]
        record, sends = accounts.record(db, number), find_rows.on_subject(db, OUTBOX, states.OPEN)
        counts, calendar = self._open_work(number, sends), self._calendar(number)
        is_moving = 0 <= time.time() - (record.estimated_at or 0) < _STALLED_SECONDS
        return AccountStatus(
            number,
            account.name,
            account.settings.address,
            account.settings.enabled,
            record.last_sync,
            record.problem,
            Health(record.problem_code),
            record.retry_at,
            record.listed * is_moving,
            record.to_list * is_moving,
            record.downloaded * is_moving,
            record.to_download * is_moving,
            seconds_left=math.ceil(record.seconds_left) if is_moving and record.seconds_left is not None else None,
            partial=partial.count(db, number),
            unread=activity.unread_in_inbox(db, number),
            outbox=sum(row.account == number for row in sends),
            pending=sum(counts.get(state, 0) for state in (State.QUEUED, State.RUNNING, State.ACKNOWLEDGED)),
            held=counts.get(State.HELD, 0),
            failed=counts.get(State.FAILED, 0),
            needs_review=counts.get(State.NEEDS_REVIEW, 0),
            left_out=alerts.texts(db, number, news=False),
            alerts=alerts.texts(db, number, news=True),
            calendar_problem=calendar.problem,
            calendar_sync=calendar.last_sync,
        )

    def _open_work(self, account: AccountId, sends: list[Row]) -> Counter[State]:
        """The open rows by state. A send stands for those that follow it, and is left out until its time has come."""
        left_out = [*filter(_is_scheduled, sends), *find_rows.behind(self._db, sends, states.OPEN)]
        counts = Counter(activity.account_counts(self._db, account))
        return counts - Counter(row.state for row in left_out if row.account == account)

    def _ids(self, account: str | None) -> list[AccountId]:
        return [found.id for found in self._store.named(account)]


def _is_scheduled(row: Row | QueueRow) -> bool:
    """Whether it waits for the time that it was given, and not because a server has put it off."""
    return row.state == State.QUEUED and not row.error and (row.not_before or 0) > time.time()


def _sum_up(group: Group, tallies: list[activity.Tally]) -> None:
    has_left = False
    for _, state, rows, undone, error, action in tallies:
        group.states[state] = group.states.get(state, 0) + rows
        if state in states.OPEN:
            group.error = group.error or error
            group.sends |= action.reaches_others
        group.delivered |= state == State.COMPLETE and action.reaches_others
        if rows > undone and state == State.FAILED:
            group.can_retry = True
            group.can_keep |= action.moves_mail
        elif rows > undone and state != State.CANCELLED and not group.is_undo:
            group.can_undo |= state in states.UNDISPATCHED or action.reversible
            has_left |= action.reaches_others and state not in states.UNDISPATCHED
    group.can_undo &= not has_left


def _leading_state(tally: dict[State, int], paused: bool) -> State:
    """The one state that sums a group up."""
    order = (State.NEEDS_REVIEW, State.FAILED, State.HELD, *states.IN_VIEW, State.COMPLETE, State.CANCELLED)
    state = next((state for state in order if state in tally), State.COMPLETE)
    return State.WAITING if paused and state == State.QUEUED else state
