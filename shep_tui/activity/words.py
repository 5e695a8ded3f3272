"""Accounts, groups and rows, in words."""

from datetime import datetime

from shep_tui.widgets.rows import Cell, Line, ago, span, state_cell
from store.actions import states
from store.actions.kinds import Action, Move, Send, SetFlags
from store.reader.activity import AccountStatus, Group, QueueRow

ADVICE = {
    "needs-review": "Shep cannot tell if this was done, and the rest of its group waits. Resolve says what happened.",
    "failed": "It is not tried again until you say so.",
    "held": "Staged for review. Nothing happens until it is approved.",
    "paused": "Paused. What is left runs once it is resumed.",
    "queued": "Saved on this device. The next sync applies it.",
    "waiting": "Saved on this device. A sync applies it as soon as it can.",
    "running": "A sync is applying this now.",
    "acknowledged": "A sync is applying this now.",
    "kept": "Shown as done on this device only. The server has not changed.",
}
DONE = "Nothing is left to do for this one."
_VERBS = {
    "copy": "Copy",
    "remove": "Delete for good",
    "create": "Upload",
    "update": "Update",
    "folder-create": "Create folder",
    "folder-rename": "Rename folder",
    "folder-delete": "Delete folder",
}


def needs_sign_in(account: AccountStatus) -> bool:
    return account.enabled and account.problem_code in (77, 78)


def health(account: AccountStatus, now: float) -> tuple[str, str, str]:
    """A state, its style and the detail."""
    if not account.enabled:
        return "– Disabled", "dim", f"`shep account enable {account.name}` turns it on."
    if account.problem:
        state = {75: "Offline", 77: "Signed out", 78: "Check settings"}.get(account.problem_code, "Trouble")
        due = account.retry_at and account.retry_at > now and account.problem_code == 75
        retry = f" Next try in {span(account.retry_at - now)}." if due and account.retry_at else ""
        return f"✗ {state}", "$warning" if account.problem_code == 75 else "$error", account.problem + retry
    if account.to_download:
        return "▸ Downloading", "$primary", f"{account.downloaded:,} of {account.to_download:,} messages"
    if account.left_out:
        return "! Not all synced", "$warning", "The Alerts tab says what was left out."
    if account.last_sync is None:
        return "· Connecting", "$primary", "Not synced yet"
    return "✓ Synced", "$success", ago(account.last_sync, now)


def group_state(group: Group) -> str:
    if group.state in (states.COMPLETE, states.CANCELLED) and group.undone:
        return "undone"
    if states.RUNNING in group.states and group.state == states.QUEUED:
        return states.RUNNING
    return "paused" if group.state == states.WAITING else group.state


def group_line(group: Group, now: float, wide: bool) -> Line:
    done, total = group.progress
    filled = 8 * done // total if total else 0
    unfinished = group.count > 1 and done < total
    cells = [
        state_cell(group_state(group)),
        Cell(group.label),
        *([Cell(group.error or "", 0, "dim")] if wide else []),
        *([Cell("━" * filled + "─" * (8 - filled) if unfinished else "", 8, "$primary")] if wide else []),
        Cell(f"{done:,}/{total:,}" if unfinished else "", 15 if total > 999 else 7, "", right=True),
        Cell(ago(group.created_at, now), 10, "dim", right=True),
    ]
    return Line(f"g{group.id}", cells)


def group_summary(group: Group) -> str:
    counts = ", ".join(f"{count:,} {state.replace('-', ' ')}" for state, count in sorted(group.states.items()))
    source = {"app": "the app", "terminal": "the command line", "script": "a script"}.get(group.origin, "a sync")
    return " · ".join(filter(None, (f"g{group.id}", f"from {source}", counts)))


def row_line(row: QueueRow, group: Group, wide: bool) -> Line:
    """The group's own error is on show already, so a row gives only one that differs."""
    sender = [Cell(row.from_name or row.from_address, 24)] if wide else []
    subject = row.subject or (row.folder or "" if row.kind.startswith("folder-") else "(no subject)")
    own_error = row.error if row.error != group.error and row.state in (*states.OPEN, states.WAITING) else None
    detail = " · ".join(filter(None, (_deed(row.action, row), own_error)))
    return Line(f"q{row.id}", [state_cell(row.state), *sender, Cell(subject), Cell(detail, 0, "dim")])


def error_line(number: int, moment: float, text: str) -> Line:
    return Line(f"e{number}", [Cell(f"{datetime.fromtimestamp(moment):%H:%M:%S}", 8, "dim"), Cell(text)])


def _deed(action: Action, row: QueueRow) -> str:
    match action:
        case SetFlags(add=add, remove=remove):
            changes = [*(f"+{flag}" for flag in add), *(f"-{flag}" for flag in remove)]
            return " ".join(changes).replace("\\", "")
        case Move():
            return f"{row.folder} → {row.target}"
        case Send(recipients=recipients):
            return f"To {', '.join(recipients)}"
    return f"{_VERBS.get(row.kind, row.kind)}: {' → '.join(filter(None, (row.folder, row.target)))}".rstrip(": ")
