"""Commands that select. A selection is a set of messages, frozen when made: mail that arrives later never joins it."""

from shep_tui.host import Host
from shep_tui.model.lanes import NotYet
from shep_tui.model.overlay import arrivals, patch_members
from shep_tui.model.selection import Selection
from shep_tui.model.views import narrowed
from store.query.scope import LAST_KEY, Scope


def do_select_here(app: Host) -> None:
    selection = app.browser.listing.selection
    if row := app.browser.listing.require():
        app.browser.close_reader()
        app.browser.range_start = row.key
        if selection.touches(row):
            for member in row.members:
                selection.discard(member.message)
        else:
            selection.add(row.members)


def do_select(app: Host) -> None:
    do_select_here(app)
    app.run_next("next-message")


def do_select_range(app: Host) -> None:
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


def do_select_thread(app: Host) -> None:
    listing = app.browser.listing
    if (row := listing.require()) and listing.snapshot:
        _freeze(app, narrowed(listing.snapshot.scope, f"thread:{row.thread}"))


def do_select_all(app: Host) -> None:
    listing = app.browser.listing
    if not (listing.loaded or listing.error):
        raise NotYet
    if listing.snapshot and not listing.error:
        app.browser.selecting_all = True
        _freeze(app, listing.snapshot.scope)


def _freeze(app: Host, scope: Scope, low: int = 0, high: int = LAST_KEY) -> None:
    """Adds the scope's messages with keys from `low` to `high`, as one snapshot has them under the overlay."""
    browser, reader = app.browser, app.session.reader
    unsaved, selection = list(browser.listing.unsaved), browser.listing.selection.copy()

    def read() -> Selection:
        with reader.snapshot() as revision:
            members, covered = reader.select(scope, low, high), reader.covered(scope)
        effects = [each.effect for each in unsaved if not each.within(revision)]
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
