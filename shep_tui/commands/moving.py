"""Moving between rows, panes and messages."""

from typing import TYPE_CHECKING

from shep_tui.commands import acting
from shep_tui.commands.finding import step_place
from shep_tui.draw import frame
from shep_tui.draw.reader import Pager
from shep_tui.model.listing import NotYet
from shep_tui.model.selection import Selection
from shep_tui.registry import command
from store.actions.flags import SEEN
from store.reader.listing import Entry
from store.reader.search import LAST_KEY

if TYPE_CHECKING:
    from shep_tui.session import Session


def pager(session: "Session") -> Pager:
    if not session.conversation.loaded:
        raise NotYet
    return Pager(session.conversation, frame.layout(session, *session.app.size))


def _scroll(session: "Session", rows: int) -> None:
    if session.focus == "reader":
        pager(session).scroll(rows)
    elif session.focus == "sidebar":
        step_place(session, rows)
    else:
        session.listing.move(rows)


@command("down", "Down", "j", "down")
def down(session: "Session") -> None:
    _scroll(session, 1)


@command("up", "Up", "k", "up")
def up(session: "Session") -> None:
    _scroll(session, -1)


@command("page-down", "Page down", "space", "pagedown", "ctrl+f")
def page_down(session: "Session") -> None:
    _scroll(session, max(1, session.listing.height - 1))


@command("page-up", "Page up", "backspace", "pageup", "ctrl+b")
def page_up(session: "Session") -> None:
    _scroll(session, -max(1, session.listing.height - 1))


@command("first", "To the top", "home", "<")
def first(session: "Session") -> None:
    if session.focus == "reader":
        session.conversation.position = (0, 0, 0)
        pager(session).scroll(0)
    elif session.focus == "sidebar":
        step_place(session, -len(session.places()))
    else:
        session.listing.seek(LAST_KEY)


@command("last", "To the end", "G", "end", ">")
def last(session: "Session") -> None:
    if session.focus == "reader":
        pager(session).to_end()
    elif session.focus == "sidebar":
        step_place(session, len(session.places()))
    else:
        session.listing.seek(0)


@command("open", "Open", "enter", "right")
def open_(session: "Session") -> None:
    if session.focus == "sidebar":
        if session.on_outbox:
            session.keyboard.run_next("outbox")
        else:
            session.focus = "list"
    elif session.focus == "reader":
        session.keyboard.run_next("expand")
    elif row := session.listing.require():
        if row.folder.role == "drafts":
            session.keyboard.run_next("edit")
        else:
            start_reading(session, row)


def start_reading(session: "Session", row: Entry) -> None:
    session.conversation.show(row)
    session.focus, session.listing.pinned = "reader", True
    unread = [member for member in row.members if SEEN not in member.places[member.folder]]
    if unread and session.store.config.app.mark_read_on_open:
        acting.mark_opened(session, Selection(unread))


@command("back", "Back, or quit from the list", "q")
def back(session: "Session") -> None:
    if session.focus == "list" and not session.listing.view.query:
        session.app.exit()
    else:
        cancel(session)


@command("cancel", "Back, or clear the selection or search", "escape")
def cancel(session: "Session") -> None:
    listing = session.listing
    if session.focus != "list":
        session.close_reader()
        session.focus = "list"
    elif listing.selection:
        listing.selection = Selection()
    elif listing.view.query:
        session.show(listing.view.place)
    else:
        session.clear_toast()


@command("left", "To the pane on the left", "left")
def left(session: "Session") -> None:
    reading = session.focus == "reader"
    session.close_reader()
    session.focus = "list" if reading else "sidebar"


@command("next-pane", "Between the folders and the list", "tab")
def next_pane(session: "Session") -> None:
    listed = session.focus == "list"
    session.close_reader()
    session.focus = "sidebar" if listed else "list"


def _step_message(session: "Session", direction: int) -> None:
    conversation, listing = session.conversation, session.listing
    if session.focus != "reader":
        listing.move(direction)
    elif not conversation.loaded:
        raise NotYet
    elif listing.view.threads and 0 <= (index := conversation.focus + direction) < len(conversation.entries):
        conversation.focus, conversation.position = index, (index, 0, 0)
        conversation.expanded.add(conversation.entries[index].id)
    else:
        before = listing.require()
        listing.move(direction)
        if listing.current and listing.current is not before:
            start_reading(session, listing.current)


@command("next-message", "Next message, while reading too", "J")
def next_message(session: "Session") -> None:
    _step_message(session, 1)


@command("previous-message", "Previous message", "K")
def previous_message(session: "Session") -> None:
    _step_message(session, -1)
