"""Selecting messages. A selection is a set of messages, frozen when made: mail that arrives later never joins it."""

from typing import TYPE_CHECKING

from shep_tui.model.listing import NotYet
from shep_tui.model.overlay import arrivals, patch_members
from shep_tui.model.pages import narrowed
from shep_tui.model.selection import Selection
from shep_tui.registry import command
from store.reader.search import LAST_KEY, Scope

if TYPE_CHECKING:
    from shep_tui.session import Session


@command("select-here", "Select or unselect")
def toggle(session: "Session") -> None:
    selection = session.listing.selection
    if row := session.listing.require():
        session.close_reader()
        session.range_start = row.key
        if selection.touches(row):
            for member in row.members:
                selection.discard(member.message)
        else:
            selection.add(row.members)


@command("select", "Select or unselect, and move down", "x", "shift+down")
def select(session: "Session") -> None:
    toggle(session)
    session.keyboard.run_next("next-message")


@command("select-range", "Select from the last selected to here", "v")
def select_range(session: "Session") -> None:
    listing = session.listing
    row = listing.require()
    if row is None or listing.snapshot is None:
        return
    if session.range_start is None or not listing.selection:
        toggle(session)
        session.tell(f"Move to the other end of the range and press {session.keymap.key_for('select-range')} again.")
        return
    low, high = sorted((session.range_start, row.key))
    session.range_start = row.key
    session.clear_toast()
    if listing.rows[-1].key <= low and high <= listing.rows[0].key:
        listing.selection.add(member for each in listing.rows if low <= each.key <= high for member in each.members)
    else:
        _freeze(session, listing.snapshot.scope, low, high)


@command("select-thread", "Select the thread", "X")
def select_thread(session: "Session") -> None:
    if (row := session.listing.require()) and session.listing.snapshot:
        _freeze(session, narrowed(session.listing.snapshot.scope, f"thread:{row.thread}"))


@command("select-all", "Select all", "*")
def select_all(session: "Session") -> None:
    listing = session.listing
    if not (listing.loaded or listing.error):
        raise NotYet
    if listing.snapshot and not listing.error:
        session.selecting_all = True
        _freeze(session, listing.snapshot.scope)


def _freeze(session: "Session", scope: Scope, low: int = 0, high: int = LAST_KEY) -> None:
    listing, reader = session.listing, session.reader
    intents, selection = list(listing.intents), listing.selection.copy()

    def read() -> Selection:
        with reader.snapshot() as revision:
            members, covered = reader.select(scope, low, high), reader.covered(scope)
        effects = [intent.effect for intent in intents if not intent.within(revision)]
        members += [member for member in arrivals(members, effects, scope) if low <= member.key <= high]
        selection.add(patch_members(members, effects, covered))
        return selection

    def keep(selection: Selection) -> None:
        listing.selection = selection

    session.close_reader()
    session.fetch(read, keep)
