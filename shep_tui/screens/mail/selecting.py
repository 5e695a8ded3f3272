"""Commands that select mail. Mail that arrives after a selection is made never joins it."""

from collections.abc import Callable
from functools import partial

from shep_tui.app import ShepApp
from shep_tui.lanes import NotYet
from shep_tui.model.overlay import frozen
from shep_tui.model.selection import Selection
from shep_tui.screens.mail.staging import thread_reader
from store.reader.listing import Member


def _in_reader(app: ShepApp) -> bool:
    """Whether to select among the messages of the open thread. Otherwise the reader closes, and rows are selected."""
    browser = app.browser
    if browser.pane == "reader" and (focused := browser.message()) and len(browser.conversation) > 1:
        is_the_row = Selection(focused.members).touches(browser.listing.require() or focused)
        if browser.listing.view.threads or browser.selection or not is_the_row:
            return True
    browser.close_reader()
    return False


def do_select_here(app: ShepApp) -> None:
    browser = app.browser
    in_reader = _in_reader(app)
    if row := browser.message() if in_reader else browser.listing.require():
        if not in_reader:
            browser.range_start = row.place
        if browser.selection.touches(row):
            for member in row.members:
                browser.selection.discard(member.message)
        else:
            browser.selection.add(browser.copies_here(row))


def do_select(app: ShepApp) -> None:
    do_select_here(app)
    conversation = app.browser.conversation
    if app.browser.pane != "reader":
        app.run_next("next-message")
    elif conversation.focus + 1 < len(conversation):
        conversation.go_to(conversation.focus + 1)


def do_select_range(app: ShepApp) -> None:
    browser, listing = app.browser, app.browser.listing
    browser.close_reader()
    row, snapshot = listing.require(), listing.snapshot
    if row is None or snapshot is None:
        return
    if browser.range_start is None or not listing.selection:
        do_select_here(app)
        return app.tell(f"Move to the other end of the range and press {app.keymap.key_for('select-range')} again.")
    low, high = sorted((browser.range_start, row.place))
    browser.range_start = row.place
    app.toasts.clear()
    # The rows on hand include those that only the overlay has brought here.
    listing.selection.add(member for each in listing.rows if low <= each.place <= high for member in each.members)
    if low < listing.rows[-1].place or listing.rows[0].place < high:
        reader, scope = app.session.reader, snapshot.scope
        _add(
            app,
            partial(frozen, reader, scope, listing.effects, partial(reader.select, scope, low, high, listing.layout)),
        )


def do_select_thread(app: ShepApp) -> None:
    in_reader = _in_reader(app)
    if row := app.browser.listing.require():
        _add(app, thread_reader(app, row, whole=in_reader))


def do_select_subthread(app: ShepApp) -> None:
    in_reader = _in_reader(app)
    if row := app.browser.message() if in_reader else app.browser.listing.require():
        is_folded = app.browser.listing.view.threads and row.branch is None
        _add(app, thread_reader(app, row, in_reader, None if is_folded else row.id))


def do_select_all(app: ShepApp) -> None:
    listing = app.browser.listing
    if not (listing.loaded or listing.error):
        raise NotYet
    if listing.snapshot and not listing.error:
        app.browser.close_reader()
        app.browser.selecting_all = True
        reader, scope = app.session.reader, listing.snapshot.scope
        _add(app, partial(frozen, reader, scope, listing.effects, partial(reader.select, scope), whole=True))


def _add(app: ShepApp, read: Callable[[], list[Member]]) -> None:
    browser, selection = app.browser, app.browser.selection.copy()
    holder = browser.conversation if browser.pane == "reader" else browser.listing

    def grown() -> Selection:
        selection.add(read())
        return selection

    def keep(selection: Selection) -> None:
        holder.selection, browser.selecting_all = selection, False

    def failed(error: Exception) -> None:
        browser.selecting_all = False
        app.toasts.fail(error)

    app.fetch(grown, keep, failed)
