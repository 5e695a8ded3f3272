"""Commands that open the calendar, and that act on the invitation in the open message."""

from datetime import date
from functools import partial

from shep_tui.app import ShepApp
from shep_tui.lanes import NotYet
from shep_tui.model.invitations import InMessage
from shep_tui.screens.calendar.loading import run_loaded


def _invitation(app: ShepApp) -> InMessage | None:
    """Only one that the reader shows, since that says whom an answer mails."""
    browser, conversation = app.browser, app.browser.conversation
    entry = browser.message() if browser.pane == "reader" else None
    if entry is None or not conversation.is_expanded(conversation.focus) or conversation.form == "source":
        return None
    if (body := conversation.body(entry)) is None:
        raise NotYet
    if not body.has_event:
        return None
    invited = browser.invitations.of(entry, browser.revision)
    if not browser.invitations.has_read(entry):
        raise NotYet
    return InMessage(entry.id, invited) if invited else None


def do_calendar(app: ShepApp) -> None:
    """On the day of the open invitation, if there is one."""
    entry = app.browser.conversation.focused
    found = None if entry and entry.is_partial else _invitation(app)  # The calendar waits for no download.
    if found is None:
        return app.open("calendar")
    invited = found.invited
    app.open("calendar", invited.day, invited.event or next((each.event for each in invited.clashes), None))


def _open_view(app: ShepApp, view: str) -> None:
    do_calendar(app)
    app.router.run_next([partial(app.run_next, view)])  # Once the calendar is in front.


do_agenda, do_week, do_month = (partial(_open_view, view=each) for each in ("agenda", "week", "month"))


def do_event_add(app: ShepApp, title: str = "") -> None:
    run_loaded(app, "event-add", date.today(), title)


def _act(app: ShepApp, *arguments: str, command: str) -> None:
    if found := _invitation(app):
        run_loaded(app, command, found, *arguments)
    else:
        app.tell("This message has no invitation." if app.browser.pane == "reader" else "Open the invitation first.")


do_rsvp, do_rsvp_yes, do_rsvp_maybe, do_rsvp_no, do_event_apply = (
    partial(_act, command=each) for each in ("rsvp", "rsvp-yes", "rsvp-maybe", "rsvp-no", "event-apply")
)
