"""The line above the key bar, on the mail screen and in the calendar."""

from shep_tui.widgets.cells import Piece, Row, fit, target
from shep_tui.widgets.key_bar import ToastLine
from store.mail.text import counted


class StatusLine(ToastLine):
    """While there is no toast, it says whether the mail is synced, and counts what is waiting or has failed."""

    UNDOES = True
    IS_ON_MAIL = True

    def draw_quiet(self, width: int) -> Row:
        status, key = self.app.session.status, self.app.keymap.key_for
        left: list[Piece] = []
        widths = self.app.browser.widths()
        if self.IS_ON_MAIL and not (widths.sidebar or widths.messages) and (folder := self._folder(width // 3)):
            left += target("command", "go"), *folder
        notices = status.notice(), status.calendar_notice()
        if notice := next(filter(None, notices if self.IS_ON_MAIL else notices[::-1]), None):
            left += target("command", notice.command or "activity"), (f" ● {notice.brief}", notice.tone)
            if notice.command:
                advice = {"reconnect": "Reconnect", "sync": "Try now", "activity": "Details"}[notice.command]
                left += (f"  {key(notice.command)}", "key"), (f" {advice}  ", ""), (notice.detail, "muted")
        elif when := status.last_sync():
            left += target("command", "sync"), (" ● ", "success"), (f"Synced {when}", "muted")

        see, drafts = f"({key('activity')})", len(self.app.session.aside) * self.IS_ON_MAIL
        alerts = sum(len(account.alerts) + len(account.left_out) for account in status.accounts)
        notes = [
            (drafts, "resume-draft", f"{counted(drafts, 'draft')} open ({key('resume-draft')})", "accent"),
            (count := status.total("outbox"), "outbox", f"{count:,} in outbox", "accent"),
            (count := 0 if status.fixed else status.total("pending"), "activity", f"↑ {count:,} to sync", "muted"),
            (count := status.total("held"), "activity", f"{count:,} held", "warning"),
            (count := status.total("failed"), "activity", f"{count:,} failed {see}", "error"),
            (count := status.total("needs_review"), "activity", f"{count:,} to review {see}", "error"),
            (alerts, "activity", f"{counted(alerts, 'alert')} {see}", "warning"),
            (count := self.app.toasts.unseen_errors, "activity", f"{counted(count, 'error')} {see}", "error"),
        ]
        right = [(target("command", name), (f" {text} ", tone)) for count, name, text, tone in notes if count]
        return fit(tuple(left), width, "surface", sum(right, ()))

    def _folder(self, most: int) -> Row:
        """The name of what is listed, which the sidebar would show. A long path loses its start."""
        browser = self.app.browser
        name = "Everywhere" if browser.listing.view.everywhere else browser.title()
        return ((f" {name if len(name) <= most else '…' + name[1 - most :]} ", "panel bold"),) if name else ()
