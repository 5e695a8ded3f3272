"""Commands that move between rows, panes and messages."""

from shep_tui.host import Host
from shep_tui.model.lanes import NotYet
from shep_tui.model.selection import Selection
from shep_tui.screens.mail.acting import start_reading
from shep_tui.widgets.reader import Pager
from store.actions.roles import Role
from store.query.scope import LAST_KEY


def _pager(app: Host) -> Pager:
    if not app.browser.conversation.loaded:
        raise NotYet
    return Pager(app.browser)


def _scroll(app: Host, rows: int) -> None:
    if app.browser.pane == "reader":
        _pager(app).scroll(rows)
    elif app.browser.pane == "sidebar":
        app.browser.move_in_sidebar(rows)
    else:
        app.browser.listing.move(rows)


def do_down(app: Host) -> None:
    _scroll(app, 1)


def do_up(app: Host) -> None:
    _scroll(app, -1)


def do_page_down(app: Host) -> None:
    _scroll(app, max(1, app.browser.listing.height - 1))


def do_page_up(app: Host) -> None:
    _scroll(app, -max(1, app.browser.listing.height - 1))


def do_first(app: Host) -> None:
    browser = app.browser
    if browser.pane == "reader":
        browser.conversation.position = (0, 0, 0)
        _pager(app).scroll(0)
    elif browser.pane == "sidebar":
        browser.move_in_sidebar(-len(browser.views()))
    else:
        browser.listing.seek(LAST_KEY)


def do_last(app: Host) -> None:
    browser = app.browser
    if browser.pane == "reader":
        _pager(app).to_end()
    elif browser.pane == "sidebar":
        browser.move_in_sidebar(len(browser.views()))
    else:
        browser.listing.seek(0)


def do_open(app: Host) -> None:
    browser = app.browser
    if browser.pane == "sidebar":
        app.open("outbox") if browser.on_outbox else browser.move_to("list")
    elif browser.pane == "reader":
        app.run_next("expand")
    elif row := browser.listing.require():
        app.run_next("edit") if row.folder.role == Role.DRAFTS else start_reading(app, row)


def do_back(app: Host) -> None:
    if app.browser.pane == "list" and not app.browser.listing.view.query:
        app.quit()
    else:
        do_cancel(app)


def do_cancel(app: Host) -> None:
    browser, listing = app.browser, app.browser.listing
    if browser.pane != "list":
        browser.move_to("list")
    elif listing.selection:
        listing.selection = Selection()
    elif listing.view.query:
        browser.show(listing.view.unsearched)
    else:
        app.toasts.clear()


def do_left(app: Host) -> None:
    app.browser.move_to("list" if app.browser.pane == "reader" else "sidebar")


def do_next_pane(app: Host) -> None:
    app.browser.move_to("sidebar" if app.browser.pane == "list" else "list")


def _to_message(app: Host, direction: int) -> None:
    conversation, listing = app.browser.conversation, app.browser.listing
    if app.browser.pane != "reader":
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
            start_reading(app, listing.current)


def do_next_message(app: Host) -> None:
    _to_message(app, 1)


def do_previous_message(app: Host) -> None:
    _to_message(app, -1)
