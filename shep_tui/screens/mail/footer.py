"""The mail screen's last two lines: the state of sync, and which keys are worth naming."""

from shep_tui.model.browser import Browser
from shep_tui.widgets.cells import Piece, Row, fit, target
from shep_tui.widgets.key_bar import ToastLine
from store.actions.roles import Role
from store.mail.text import counted

_HINTS = {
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


def hinted(browser: Browser) -> list[tuple[str, str]]:
    """The name and label of each command that the key bar offers, the most useful first."""
    situation: str = browser.pane
    if situation == "list":
        roles = [folder.role for folder in browser.viewed_folders() if folder.role in (Role.GONE, Role.SNOOZED)]
        situation = str(roles[0]) if roles else "selection" if browser.listing.selection else "list"
    pairs = (hint.partition(":") for hint in _HINTS[situation].split())
    return [(name, label.replace("-", " ")) for name, _, label in pairs]


class StatusLine(ToastLine):
    """While there is no toast, it says whether the mail is synced, and counts what is waiting or has failed."""

    UNDOES = True

    def draw_quiet(self, width: int) -> Row:
        status, key = self.app.session.status, self.app.keymap.key_for
        left: list[Piece] = []
        if notice := status.notice():
            left += target("command", notice.command or "activity"), (f" ● {notice.brief}", notice.tone)
            if notice.command:
                advice = {"reconnect": "Reconnect", "sync": "Try now", "activity": "Details"}[notice.command]
                left += (f"  {key(notice.command)}", "key"), (f" {advice}  ", ""), (notice.detail, "muted")
        elif when := status.last_sync():
            left += target("command", "sync"), (" ● ", "success"), (f"Synced {when}", "muted")

        see, drafts = f"({key('activity')})", len(self.app.session.aside)
        notes = [
            (drafts, "resume-draft", f"{counted(drafts, 'draft')} open ({key('resume-draft')})", "accent"),
            (count := status.total("outbox"), "outbox", f"{count:,} in outbox", "accent"),
            (count := status.total("pending"), "activity", f"↑ {count:,} to sync", "muted"),
            (count := status.total("held"), "activity", f"{count:,} held", "warning"),
            (count := status.total("failed"), "activity", f"{count:,} failed {see}", "error"),
            (count := status.total("needs_review"), "activity", f"{count:,} to review {see}", "error"),
            (count := status.alert_count(), "activity", f"{counted(count, 'alert')} {see}", "warning"),
            (count := self.app.toasts.unseen_errors, "activity", f"{counted(count, 'error')} {see}", "error"),
        ]
        right = [(target("command", name), (f" {text} ", tone)) for count, name, text, tone in notes if count]
        return fit(tuple(left), width, "surface", sum(right, ()))
