"""Commands that move the cursor."""

from functools import partial
from typing import Literal

from shep_tui.app import ShepApp
from shep_tui.lanes import NotYet
from shep_tui.screens.mail.seeing import start_reading
from shep_tui.widgets.pager import Pager
from store.terms import TOP, Role


def _pager(app: ShepApp) -> Pager:
    app.browser.message()
    return Pager(app.browser)


def _scroll(app: ShepApp, rows: int) -> None:
    if app.browser.pane == "reader":
        _pager(app).scroll(rows)
    elif app.browser.pane == "sidebar":
        app.browser.move_in_sidebar(rows)
    else:
        app.browser.listing.move(rows)


def do_page_down(app: ShepApp, direction: int = 1) -> None:
    conversation = app.browser.conversation
    if app.browser.pane != "reader":
        return _scroll(app, direction * max(1, app.browser.listing.height - 1))
    pager, has_next = _pager(app), not conversation.is_one_page and conversation.focus + 1 < len(conversation)
    if direction > 0 and has_next and pager.is_at_end():
        return conversation.go_to(conversation.focus + 1)
    return pager.scroll(direction * max(1, pager.height - 1))


do_down, do_up = partial(_scroll, rows=1), partial(_scroll, rows=-1)
do_page_up = partial(do_page_down, direction=-1)


def do_first(app: ShepApp) -> None:
    browser = app.browser
    if browser.pane == "reader":
        _pager(app).to_start()
    elif browser.pane == "sidebar":
        browser.move_in_sidebar(-len(browser.views()))
    else:
        browser.listing.seek(TOP)


def do_last(app: ShepApp) -> None:
    browser = app.browser
    if browser.pane == "reader":
        _pager(app).to_end()
    elif browser.pane == "sidebar":
        browser.move_in_sidebar(len(browser.views()))
    else:
        browser.listing.seek(0)


def do_open(app: ShepApp) -> None:
    browser = app.browser
    if browser.pane == "sidebar":
        app.open("outbox") if browser.on_outbox else browser.move_to("list")
    elif browser.pane == "reader":
        app.run_next("expand")
    elif row := browser.listing.require():
        app.run_next("edit") if row.folder.role == Role.DRAFTS else start_reading(app, row)


def do_back(app: ShepApp) -> None:
    if app.browser.pane == "list" and not app.browser.listing.view.query:
        app.quit()
    elif app.browser.pane == "reader":
        app.browser.close_reader()
    else:
        do_cancel(app)


def do_cancel(app: ShepApp) -> None:
    browser, listing = app.browser, app.browser.listing
    if browser.pane == "reader" and browser.conversation.find and browser.conversation.find.typed:
        browser.conversation.find = None
    elif browser.pane != "sidebar" and browser.selection:
        browser.clear_selection()
    elif browser.pane != "list":
        browser.move_to("list")
    elif listing.view.query:
        browser.show(listing.view.unsearched)
    else:
        app.toasts.clear()


def do_left(app: ShepApp) -> None:
    app.browser.move_to("list" if app.browser.pane == "reader" else "sidebar")


def do_next_pane(app: ShepApp) -> None:
    app.browser.move_to("sidebar" if app.browser.pane == "list" else "list")


def _to_message(app: ShepApp, direction: int) -> None:
    conversation, listing = app.browser.conversation, app.browser.listing
    if app.browser.pane != "reader":
        listing.move(direction)
    elif not conversation.loaded:
        raise NotYet
    elif listing.view.threads and 0 <= (index := conversation.focus + direction) < len(conversation):
        conversation.go_to(index)
    else:
        before = listing.require()
        listing.move(direction)
        if listing.current and listing.current is not before:
            start_reading(app, listing.current)


do_next_message, do_previous_message = partial(_to_message, direction=1), partial(_to_message, direction=-1)


def _in_tree(app: ShepApp, way: Literal["parent", "before", "after"]) -> None:
    """Goes to a relative of the message in focus, in the reader or in a list's tree."""
    browser, listing, entry = app.browser, app.browser.listing, app.browser.message()
    if entry is None:
        return
    rank = getattr(entry.branch, way) if entry.branch else -1
    if way == "parent" and rank < 0:
        is_whole = browser.pane == "reader" or entry.thread_size == 1
        app.tell("It answers no message here." if entry.branch or is_whole else "Unfold or open the thread first.")
    elif browser.pane == "reader":
        if 0 <= rank < len(browser.conversation):
            browser.conversation.go_to(rank)
        else:
            app.tell(f"The thread has nothing {'after this subthread' if way == 'after' else 'before this message'}.")
    elif entry.branch and rank >= 0:
        listing.seek(entry.place + entry.branch.rank - rank)
    else:
        listing.move(1 if way == "after" else -1)


do_parent = partial(_in_tree, way="parent")
do_next_sibling, do_previous_sibling = partial(_in_tree, way="after"), partial(_in_tree, way="before")
