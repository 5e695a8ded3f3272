"""What clicks and the wheel do."""

from typing import TYPE_CHECKING

from shep_tui.commands import finding, moving, selecting
from shep_tui.draw.reader import Pager

if TYPE_CHECKING:
    from shep_tui.session import Session

WHEEL_ROWS = 3


def click(session: "Session", name: str, value: str, clicks: int, extending: bool) -> None:
    listing, conversation, run = session.listing, session.conversation, session.keyboard.run_next
    if session.dialog and not session.searching:
        if name == "choice":
            session.dialog.click(int(value))
        elif name != "dialog":
            session.dismiss()
        return
    session.dialog = None
    if name == "command":
        run(value)
    elif name == "toast":
        session.clear_toast()
    elif name == "place":
        session.focus = "list"
        finding.enter(session, session.places()[int(value)])
    elif name in ("row", "tick") and listing.loaded:
        for index in [index for index, row in enumerate(listing.rows) if row.id == int(value)]:
            again = index == listing.index and session.focus == "list"
            session.close_reader()
            session.focus = "list"
            listing.point_at(index)
            if name == "tick" or extending:
                selecting.toggle(session)
            elif again or clicks > 1:
                run("open")
    elif name in ("message", "files", "text") and listing.current and conversation.row == listing.current:
        if session.focus != "reader":
            moving.start_reading(session, listing.current)
        if name != "text":
            conversation.focus = int(value)
            run("attachments" if name == "files" else "expand")


def wheel(session: "Session", x: int, direction: int) -> None:
    panes = session.layout
    if session.dialog and not session.searching:
        session.dialog.scroll(direction * WHEEL_ROWS)
    elif x < panes.sidebar:
        finding.step_place(session, direction)
    elif x < panes.sidebar + panes.messages:
        session.close_reader()
        session.listing.move(direction * WHEEL_ROWS)
    else:
        Pager(session.conversation, panes).scroll(direction * WHEEL_ROWS)
