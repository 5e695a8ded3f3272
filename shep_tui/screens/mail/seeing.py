"""Opening a row, and marking mail read once it has been on the screen."""

from collections.abc import Iterable
from contextlib import suppress

from shep_tui.app import ShepApp
from shep_tui.model.overlay import Effect
from shep_tui.model.selection import Selection
from shep_tui.widgets.pager import Pager
from store.actions.intents import flagging
from store.errors import ShepError
from store.reader.listing import Entry, distinct
from store.terms import Role


def start_reading(app: ShepApp, row: Entry) -> None:
    """Opens the row in the reader. One whole message is sure to be shown, and so is read at once."""
    app.browser.open_reader(row)
    if not row.is_partial and distinct(row.members) == 1:
        take_as_read(app, [row])


def note_what_shows(app: ShepApp, pager: Pager) -> None:
    """Marks read the messages whose text is about to be painted in the reader."""
    conversation = app.browser.conversation
    if app.browser.pane == "reader" and conversation.loaded and app.store.config.app.mark_read_on_open:
        shown = filter(None, map(conversation.entry, pager.being_read()))
        rendered = [entry for entry in shown if conversation.rendering.has_succeeded(entry, conversation.form)]
        with suppress(ShepError):  # Too many changes are waiting. The next paint tries again.
            take_as_read(app, rendered)


def take_as_read(app: ShepApp, entries: Iterable[Entry]) -> None:
    """Marks each read, once in a reading, with no toast and in a group that undo passes over."""
    conversation = app.browser.conversation
    fresh = [each for entry in entries if entry.folder.role != Role.GONE for each in entry.members]
    fresh = [member for member in fresh if member.message not in conversation.seen]
    if app.store.config.app.mark_read_on_open and (unread := Selection(each for each in fresh if each.unread)):
        app.session.staging.stage("", Effect(flagging.mark("read"), app.browser.folders(), unread), undoable=False)
        app.browser.listing.just_read |= frozenset(unread.members)
        app.browser.reconcile()
    conversation.seen.update(member.message for member in fresh)
