"""The last two lines: the toast or the state of sync, and the keys that matter now."""

from typing import TYPE_CHECKING

from shep_tui.draw.cells import Piece, Row, counted, fit, paragraph, target, width_of
from store.disk.sql import GONE

if TYPE_CHECKING:
    from shep_tui.session import Session

MAX_TOAST_ROWS = 5
HINTS = {
    "list": "open:Open archive:Archive trash:Trash select:Select search:Search compose:Write go:Folder reply:Reply "
    "move:Move snooze:Snooze flag:Flag toggle-read:Unread undo:Undo activity:Activity palette:Commands",
    "selection": "archive:Archive trash:Trash move:Move toggle-read:Read tag:Tag select-all:All cancel:Clear "
    "flag:Flag snooze:Snooze select-range:Range purge:Delete",
    "reader": "back:Back reply:Reply archive:Archive trash:Trash next-message:Next links:Links attachments:Files "
    "reply-all:Reply-all forward:Forward move:Move snooze:Snooze quotes:Quotes headers:Headers palette:Commands",
    "sidebar": "open:Open folder-create:New folder-rename:Rename folder-delete:Delete go:Find palette:Commands",
    "gone": "open:Open restore:Restore purge:Delete select:Select select-all:All go:Folder",
    "snoozed": "open:Open unsnooze:Unsnooze snooze:Snooze select:Select search:Search go:Folder",
}


def draw(session: "Session", width: int) -> list[Row]:
    return [*(_toast(session, width) or [_status(session, width)]), _hints(session, width)]


def _toast(session: "Session", width: int) -> list[Row]:
    toast = session.toast
    if toast is None:
        return []
    undo: Row = ()
    if toast.undoable:
        undo = (target("command", "undo"), (f" {session.keymap.key_for('undo')}", "key"), (" Undo ", ""))
    lines = paragraph(toast.text, width - 4 - width_of(undo), "error" if toast.error else "")[:MAX_TOAST_ROWS]
    bar = ("▎ ", "error" if toast.error else "success" if toast.undoable else "accent")
    return [
        fit((target("toast"), bar, *line, ("  ", ""), *(undo if line is lines[-1] else ())), width, "panel")
        for line in lines
    ]


def _status(session: "Session", width: int) -> Row:
    status, key = session.status, session.keymap.key_for
    left: list[Piece] = []
    if notice := status.notice():
        left += target("command", notice.command or "activity"), (f" ● {notice.brief}", notice.tone)
        if notice.command:
            advice = {"reconnect": "Reconnect", "sync": "Try now", "activity": "Details"}[notice.command]
            left += (f"  {key(notice.command)}", "key"), (f" {advice}  ", ""), (notice.detail, "muted")
    elif when := status.last_sync():
        left += target("command", "sync"), (" ● ", "success"), (f"Synced {when}", "muted")

    notes = [
        (
            session.open_drafts(),
            "resume-draft",
            f"{counted(session.open_drafts(), 'draft')} open ({key('resume-draft')})",
            "accent",
        ),
        (count := status.total("outbox"), "outbox", f"{count:,} in outbox", "accent"),
        (count := status.total("pending"), "activity", f"↑ {count:,} to sync", "muted"),
        (count := status.total("held"), "activity", f"{count:,} held", "warning"),
        (count := status.total("failed"), "activity", f"{count:,} failed ({key('activity')})", "error"),
        (count := status.total("needs_review"), "activity", f"{count:,} to review ({key('activity')})", "error"),
        (count := status.alert_count(), "activity", f"{counted(count, 'alert')} ({key('activity')})", "warning"),
        (count := session.unseen_errors, "activity", f"{counted(count, 'error')} ({key('activity')})", "error"),
    ]
    right = [
        piece for count, name, text, tone in notes if count for piece in (target("command", name), (f" {text} ", tone))
    ]
    return fit(tuple(left), width, "surface", tuple(right))


def _hints(session: "Session", width: int) -> Row:
    keymap = session.keymap
    pieces: list[Piece] = []
    if session.keyboard.chord:
        hints = [(key, name, "") for key, name in keymap.continuations(session.keyboard.chord)]
    elif session.dialog:
        hints = [(key, label, "") for key, label in session.dialog.hints()]
    else:
        named = (hint.split(":") for hint in HINTS[_context(session)].split())
        hints = [(keymap.key_for(name), label.replace("-", " "), name) for name, label in named if keymap.binds(name)]
    right: Row = ()
    if not session.dialog:
        right = (target("command", "help"), (f" {keymap.key_for('help')}", "key"), (" Help ", "soft"))
    room = width - width_of(right)
    for key, label, name in hints:
        if (room := room - len(key) - len(label) - 3) < -1:
            break
        pieces += (
            target("command" if name else "none", name),
            (f" {key}", "key"),
            (f" {label}", "soft"),
            (" " * (room >= 0), ""),
        )
    return fit(tuple(pieces), width, "surface", right)


def _context(session: "Session") -> str:
    if session.focus != "list":
        return session.focus
    for folder in session.viewed_folders():
        if folder.role in (GONE, "snoozed"):
            return folder.role
    return "selection" if session.listing.selection else "list"
