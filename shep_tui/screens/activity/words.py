"""Accounts, groups, rows and alerts, as Activity words them."""

import time
from collections.abc import Collection
from typing import NamedTuple

from shep_tui.screens.live import state_cell
from shep_tui.widgets.cells import Row, wrap
from shep_tui.widgets.row_list import Cell, Line
from shep_tui.words import NO_SUBJECT, ago, long_date, span
from store.actions.states import OPEN
from store.errors import Health
from store.reader.activity import AccountStatus, Group, QueueRow
from store.terms import Origin, State

_ADVICE = {
    "needs-review": "Shep cannot tell if this was done, and the rest of its group waits. Resolve says what happened.",
    "failed": "It is not tried again until you say so.",
    "held": "Staged for review. Nothing happens until it is approved.",
    "paused": "Paused. What is left runs once it is resumed.",
    "queued": "Saved on this device. The next sync applies it.",
    "waiting": "Saved on this device. A sync applies it as soon as it can.",
    **dict.fromkeys(("running", "acknowledged"), "A sync is applying this now."),
    "kept": "Shown as done on this device only. The server has not changed.",
}
_EVENT_FAILED = "The calendar is unchanged. Retry this, cancel it, or mend it in the calendar."
_EVENT_VERBS = {"event-create": "Add", "event-edit": "Change", "event-delete": "Delete"}
_VERBS = {"remove": "Delete for good", "create": "Upload"}  # The rest read well as they are.
_TROUBLES = {Health.OFFLINE: "Offline", Health.LOGGED_OUT: "Logged out", Health.BAD_CONFIG: "Check settings"}
_ORIGINS = {Origin.APP: "the app", Origin.TERMINAL: "the command line", Origin.SCRIPT: "a script"}
_ORIGINS[Origin.RULE] = "a rule"


def health_rows(accounts: list[AccountStatus], width: int) -> list[Row]:
    """Up to three rows for each account, those in trouble first."""
    found = [(each.name, *_health(each)) for each in sorted(accounts, key=lambda each: not each.problem)]
    troubled = (each for each in accounts if each.enabled and each.calendar_problem)
    found[:0] = [
        (f"{each.name}'s calendar", "✗ Cannot sync", "warning", each.calendar_problem or "") for each in troubled
    ]
    names, states = (max((len(each[column]) for each in found), default=0) + 2 for column in (0, 1))
    lines = [((f"{who:{names}}", "bold"), (f"{how:{states}}", tone), (why, "muted")) for who, how, tone, why in found]
    return [row for line in lines for row in wrap(line, width, names + states)[:3]]


def _health(account: AccountStatus) -> tuple[str, str, str]:
    """A state, its style and the detail."""
    if not account.enabled:
        return "– Disabled", "muted", f"`shep account enable {account.name}` turns it on."
    if account.problem:
        offline, left = account.health == Health.OFFLINE, (account.retry_at or 0) - time.time()
        retry = f" Next try in {span(left)}." if offline and left > 0 else ""
        state = f"✗ {_TROUBLES.get(account.health, 'Trouble')}"
        return state, "warning" if offline else "error", account.problem + retry
    if account.progress:
        return "▸ Downloading", "accent", account.progress
    if account.left_out:
        return "! Not all synced", "warning", "The Alerts tab says what was left out."
    if account.last_sync is None:
        return "· Connecting", "accent", "Not synced yet"
    return "✓ Synced", "success", ago(account.last_sync)


def _group_state(group: Group) -> str:
    if group.state in (State.COMPLETE, State.CANCELLED) and group.undone:
        return "undone"
    if State.RUNNING in group.states and group.state == State.QUEUED:
        return State.RUNNING
    return "paused" if group.state == State.WAITING else group.state


def group_line(group: Group, wide: bool, scheduled: bool) -> Line:
    done, total = group.progress
    filled = 8 * done // total if total else 0
    unfinished = group.count > 1 and done < total
    bar = [Cell("━" * filled + "─" * (8 - filled), 8, "accent")] * wide
    progress = [*bar, Cell(f"{done:,}/{total:,}", 15 if total > 999 else 7, right=True)]
    cells = [
        state_cell("scheduled" if scheduled and group.state == State.QUEUED else _group_state(group)),
        Cell(group.label),
        *([Cell(group.error, 0, "muted")] if wide and group.error else []),
        *(progress if unfinished else []),
        Cell(ago(group.created_at), 10, "muted", right=True),
    ]
    return Line(f"g{group.id}", cells)


def group_summary(group: Group) -> str:
    tally = {} if group.sends else group.states  # A send is one thing to a person, whatever rows follow it.
    counts = ", ".join(f"{count:,} {state.replace('-', ' ')}" for state, count in sorted(tally.items()))
    return " · ".join(filter(None, (f"g{group.id}", f"from {_ORIGINS.get(group.origin, 'a sync')}", counts)))


def advice(group: Group, rows: Collection[QueueRow], row: QueueRow | None) -> list[Row]:
    """What the state of the group, or of this one row of it, means for a person, and then its error."""
    state, error = (row.state, row.error) if row else (_group_state(group), group.error)
    text = _ADVICE.get(state, "Nothing is left to do for this one." if row else "")
    due = max((each.not_before or 0 for each in ([row] if row else rows)), default=0)
    leading = row or next(iter(rows), None)  # Those that need a person come first.
    is_event = bool(leading and leading.action.event_id())
    if state == State.QUEUED and due > time.time():
        verb = "is applied" if is_event else "leaves"
        text = f"Saved on this device. It {verb} with the first sync after {long_date(due)}."
    if is_event:
        text = _EVENT_FAILED if state == State.FAILED else text
    elif state == State.FAILED and group.sends:
        has_draft = not leading or leading.draft  # A bounce has none, nor has mail about an event.
        text = "It was not sent. Retry it, or " + ("change it in the Outbox." if has_draft else "cancel it.")
    elif group.is_sent_but_parked:
        text = f"The message was sent; this is about its copy. {text}"
    # Among the rows the error keeps its line, so that the list does not jump as the cursor moves.
    parts = (text, "muted"), ((error or "")[:400] or " " * bool(row), "error" if state == State.FAILED else "")
    return [(part,) for part in parts if part[0]]


def row_line(row: QueueRow, group: Group, wide: bool) -> Line:
    sender = [Cell(row.from_name or row.from_address, 24)] if wide else []
    subject = row.subject or (row.folder or "" if row.action.changes_folder else NO_SUBJECT)
    route = " → ".join(filter(None, (row.folder, row.target)))
    verb = _VERBS.get(row.kind, " ".join(reversed(row.kind.split("-"))).capitalize())
    does = route if row.kind == "move" else f"{verb}: {route}".rstrip(": ")
    # The group's error is on show already.
    own_error = row.error if row.error != group.error and row.state in (*OPEN, State.WAITING) else None
    does = f"{_EVENT_VERBS.get(row.kind, '')} {row.action.shown().detail or does}".lstrip()
    detail = " · ".join(filter(None, (does, own_error)))
    return Line(f"q{row.id}", [state_cell(row.state), *sender, Cell(subject), Cell(detail, 0, "muted")])


def error_line(number: int, moment: float, text: str) -> Line:
    return Line(f"e{number}", [Cell(time.strftime("%H:%M:%S", time.localtime(moment)), 8, "muted"), Cell(text)])


class Alert(NamedTuple):
    """Something that a sync left out, or news that stays until it is dismissed."""

    account: str
    text: str
    is_news: bool

    def line(self, name: str, with_account: bool) -> Line:
        kind = Cell("! Alert" if self.is_news else "! Left out", 11, "warning")
        return Line(name, [kind, Cell(f"{self.account}: {self.text}" if with_account else self.text)])

    def story(self) -> str:
        ending = "It stays until you dismiss it." if self.is_news else "It stays until a sync gets past it."
        return f"{self.text}\n\n{ending}"


def alerts(accounts: list[AccountStatus]) -> dict[str, Alert]:
    """Each under a name that follows its text, so that the cursor stays on it when others come and go."""
    found = [Alert(account.name, text, True) for account in accounts for text in account.alerts]
    found += [Alert(account.name, text, False) for account in accounts for text in account.left_out]
    return {f"a{hash(alert)}": alert for alert in found}
