"""Commands that move the cursor and select with it. Mail that arrives after a selection is made never joins it."""

from functools import partial

from shep_tui.app import ShepApp
from shep_tui.lanes import NotYet
from shep_tui.model.overlay import arrivals, patch_members
from shep_tui.model.selection import Selection
from shep_tui.model.views import narrowed
from shep_tui.screens.mail.acting import start_reading
from shep_tui.widgets.reader import Pager
from store.terms import LAST_KEY, Role, Scope


def _pager(app: ShepApp) -> Pager:
    if not app.browser.conversation.loaded:
        raise NotYet
    return Pager(app.browser)


def _scroll(app: ShepApp, rows: int) -> None:
    if app.browser.pane == "reader":
        _pager(app).scroll(rows)
    elif app.browser.pane == "sidebar":
        app.browser.move_in_sidebar(rows)
    else:
        app.browser.listing.move(rows)


def do_page_down(app: ShepApp, direction: int = 1) -> None:
    _scroll(app, direction * max(1, app.browser.listing.height - 1))


do_down, do_up = partial(_scroll, rows=1), partial(_scroll, rows=-1)
do_page_up = partial(do_page_down, direction=-1)


def do_first(app: ShepApp) -> None:
    browser = app.browser
    if browser.pane == "reader":
        browser.conversation.position = (0, 0, 0)
        _pager(app).scroll(0)
    elif browser.pane == "sidebar":
        browser.move_in_sidebar(-len(browser.views()))
    else:
        browser.listing.seek(LAST_KEY)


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
    else:
        do_cancel(app)


def do_cancel(app: ShepApp) -> None:
    browser, listing = app.browser, app.browser.listing
    if browser.pane != "list":
        browser.move_to("list")
    elif listing.selection:
        listing.selection = Selection()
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
    elif listing.view.threads and 0 <= (index := conversation.focus + direction) < len(conversation.entries):
        conversation.focus, conversation.position = index, (index, 0, 0)
        conversation.expanded.add(conversation.entries[index].id)
    else:
        before = listing.require()
        listing.move(direction)
        if listing.current and listing.current is not before:
            start_reading(app, listing.current)


do_next_message, do_previous_message = partial(_to_message, direction=1), partial(_to_message, direction=-1)


def do_select_here(app: ShepApp) -> None:
    selection = app.browser.listing.selection
    if row := app.browser.listing.require():
        app.browser.close_reader()
        app.browser.range_start = row.key
        if selection.touches(row):
            for member in row.members:
                selection.discard(member.message)
        else:
            selection.add(row.members)


def do_select(app: ShepApp) -> None:
    do_select_here(app)
    app.run_next("next-message")


def do_select_range(app: ShepApp) -> None:
    browser, listing = app.browser, app.browser.listing
    row = listing.require()
    if row is None or listing.snapshot is None:
        return
    if browser.range_start is None or not listing.selection:
        do_select_here(app)
        return app.tell(f"Move to the other end of the range and press {app.keymap.key_for('select-range')} again.")
    low, high = sorted((browser.range_start, row.key))
    browser.range_start = row.key
    app.toasts.clear()
    if listing.rows[-1].key <= low and high <= listing.rows[0].key:
        listing.selection.add(member for each in listing.rows if low <= each.key <= high for member in each.members)
    else:
        _freeze(app, listing.snapshot.scope, low, high)


def do_select_thread(app: ShepApp) -> None:
    listing = app.browser.listing
    if (row := listing.require()) and listing.snapshot:
        _freeze(app, narrowed(listing.snapshot.scope, f"thread:{row.thread}"))


def do_select_all(app: ShepApp) -> None:
    listing = app.browser.listing
    if not (listing.loaded or listing.error):
        raise NotYet
    if listing.snapshot and not listing.error:
        app.browser.selecting_all = True
        _freeze(app, listing.snapshot.scope)


def _freeze(app: ShepApp, scope: Scope, low: int = 0, high: int = LAST_KEY) -> None:
    """Adds the scope's messages with keys from `low` to `high`, as one snapshot has them under the overlay."""
    browser, reader = app.browser, app.session.reader
    unsaved, selection = browser.listing.effects, browser.listing.selection.copy()

    def read() -> Selection:
        with reader.snapshot() as revision:
            members, covered = reader.select(scope, low, high), reader.covered(scope)
        effects = [each for each in unsaved if not each.within(revision)]
        members += [member for member in arrivals(members, effects, scope) if low <= member.key <= high]
        selection.add(patch_members(members, effects, covered))
        return selection

    def keep(selection: Selection) -> None:
        browser.listing.selection, browser.selecting_all = selection, False

    def failed(error: Exception) -> None:
        browser.selecting_all = False
        app.toasts.fail(error)

    browser.close_reader()
    app.fetch(read, keep, failed)
