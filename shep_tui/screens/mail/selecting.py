"""Commands that select mail. Mail that arrives after a selection is made never joins it."""

from collections.abc import Callable
from functools import partial

from shep_tui.app import ShepApp
from shep_tui.lanes import NotYet
from shep_tui.model.overlay import frozen
from shep_tui.model.selection import Selection
from shep_tui.model.views import narrowed
from store.reader.listing import Member
from store.terms import Role, Scope


def _in_reader(app: ShepApp) -> bool:
    """Whether to select among the messages of the open thread. Otherwise the reader closes, and rows are selected."""
    browser = app.browser
    if (
        browser.pane == "reader"
        and browser.message()
        and len(browser.conversation) > 1
        and browser.listing.view.threads
    ):
        return True
    browser.close_reader()
    return False


def do_select_here(app: ShepApp) -> None:
    browser = app.browser
    in_reader = _in_reader(app)
    if row := browser.message():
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
    if app.browser.pane != "reader" or conversation.focus + 1 < len(conversation):
        app.run_next("next-message")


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
        _add(app, snapshot.scope, partial(app.session.reader.select, snapshot.scope, low, high, listing.layout))


def _scope(app: ShepApp, in_reader: bool) -> Scope:
    """The list's. The reader shows messages that a search does not match, so there it is the list's folders."""
    snapshot = app.browser.listing.snapshot
    assert snapshot
    if not in_reader:
        return snapshot.scope
    own = [each for each in snapshot.covered if snapshot.folders.by_id[each].role not in (Role.SENT, Role.DRAFTS)]
    return Scope(folders=tuple(own or snapshot.covered))


def do_select_thread(app: ShepApp) -> None:
    in_reader = _in_reader(app)
    if row := app.browser.listing.require():
        scope = narrowed(_scope(app, in_reader), f"thread:{row.thread}")
        _add(app, scope, partial(app.session.reader.select, scope))


def do_select_subthread(app: ShepApp) -> None:
    in_reader = _in_reader(app)
    if (row := app.browser.message()) and app.browser.listing.view.threads and row.branch is None:
        do_select_thread(app)
    elif row:
        scope = _scope(app, in_reader)
        _add(app, scope, partial(app.session.reader.subthread, scope, row.id))


def do_select_all(app: ShepApp) -> None:
    listing = app.browser.listing
    if not (listing.loaded or listing.error):
        raise NotYet
    if listing.snapshot and not listing.error:
        app.browser.close_reader()
        app.browser.selecting_all = True
        _add(app, listing.snapshot.scope, partial(app.session.reader.select, listing.snapshot.scope), whole=True)


def _add(app: ShepApp, scope: Scope, read: Callable[[], list[Member]], whole: bool = False) -> None:
    browser, reader = app.browser, app.session.reader
    unsaved, selection = browser.listing.effects, browser.selection.copy()
    holder = browser.conversation if browser.pane == "reader" else browser.listing

    def grown() -> Selection:
        selection.add(frozen(reader, scope, unsaved, read, whole))
        return selection

    def keep(selection: Selection) -> None:
        holder.selection, browser.selecting_all = selection, False

    def failed(error: Exception) -> None:
        browser.selecting_all = False
        app.toasts.fail(error)

    app.fetch(grown, keep, failed)
