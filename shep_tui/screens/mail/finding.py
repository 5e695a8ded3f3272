"""Finding mail: the commands that go to unread mail and to views, and the field for searching as you type."""

import re
from functools import partial

from rich.cells import cell_len
from textual import getters

from shep_tui.app import ShepApp
from shep_tui.keys.router import Task
from shep_tui.lanes import NotYet
from shep_tui.model.overlay import patch_members
from shep_tui.model.views import ListedView, View, folder_name, narrowed
from shep_tui.widgets.fields import Field
from shep_tui.widgets.key_bar import Hint, fixed
from shep_tui.widgets.message_list import search_label
from shep_tui.widgets.picker import MAX_CHARACTERS, Choice, Menu
from store.actions.flags import SEEN
from store.reader.listing import Member
from store.terms import LAST_KEY, MessageId

_UNFINISHED_WORD = re.compile(r"(?:^|[ (])(?!OR$|AND$|NOT$)[^\W_]{2,}$")


def do_next_unread(app: ShepApp) -> None:
    browser, listing, reader = app.browser, app.browser.listing, app.session.reader
    row, snapshot, effects = listing.require(), listing.snapshot, listing.effects
    if snapshot is None:
        return
    last_loaded = listing.rows[-1].key if listing.rows else LAST_KEY

    def arrive(key: int, message: MessageId) -> None:
        if browser.pane == "reader":
            browser.close_reader()
            app.run_next("open")
        listing.seek(key, message)

    def search() -> list[Member]:
        unread = narrowed(snapshot.scope._replace(threads=False), "is:unread")
        limit = 50 + min(5000, sum(len(effect.members) for effect in effects) + len(row.members if row else ()))
        pages = [reader.page(unread, limit, start) for start in (last_loaded - 1, None)]
        return [member for page in pages for each in page for member in each.members]

    def found(members: list[Member]) -> None:
        here = {member.message for member in row.members} if row else set()
        for member in patch_members(members, effects, snapshot.covered):
            if SEEN not in member.placements[member.folder] and member.message not in here:
                return arrive(member.key, member.message)
        views, at = browser.views(), browser.view_index()
        for view in views[at + 1 :] + views[:at]:
            if view.tally and view.urgent and view.folder not in (None, *snapshot.scope.folders):
                browser.visit(view.folder)
                listing.seek(LAST_KEY)
                return app.run_next("first-unread")
        return app.tell("No more unread mail.")

    for each in listing.rows[(listing.index or 0) + 1 :]:
        if each.unread:
            return arrive(each.key, each.id)
    app.fetch(search, found)


def do_first_unread(app: ShepApp) -> None:
    app.browser.close_reader()
    app.browser.listing.seek(LAST_KEY)
    if (row := app.browser.listing.require()) and not row.unread:
        do_next_unread(app)


def do_next_folder(app: ShepApp, direction: int = 1) -> None:
    app.browser.move_in_sidebar(direction)


do_previous_folder = partial(do_next_folder, direction=-1)


def enter(app: ShepApp, view: ListedView) -> None:
    """Goes to a line of the sidebar."""
    app.browser.move_to("list")
    app.open("outbox") if view.kind == "outbox" else app.browser.visit(view.folder, view.saved)


def do_go(app: ShepApp, name: str = "") -> None:
    browser, folders, several = app.browser, app.browser.folders(), len(app.store.accounts) > 1
    if name.lower() == "inbox":
        return browser.visit()
    if name in app.store.config.searches:
        return browser.visit(saved=name)
    if name:
        found, here = folders.find(name), browser.account_in_view()
        return browser.visit(next((each for each in found if each.account == here), found[0]).id)

    def choice(view: ListedView) -> Choice:
        folder = None if view.folder is None else folders.by_id.get(view.folder)
        account = folder.account if folder and several else ""
        note = " ".join(filter(None, (f"{view.tally:,}" * bool(view.tally), account, "search" * bool(view.saved))))
        return Choice(folder_name(folder) if folder else view.name, partial(enter, app, view), note, account)

    Menu("Go to", [choice(view) for view in browser.views() if view.goes_somewhere], "Go").open(app)


def do_threads(app: ShepApp) -> None:
    view = app.browser.listing.view
    app.browser.show(view._replace(threads=not view.threads))
    app.tell("Listing single messages." if view.threads else "Listing threads.")


class SearchBar(Field):
    app = getters.app(ShepApp)

    def __init__(self) -> None:
        super().__init__("words, from:, is:unread, after:…", most=MAX_CHARACTERS)
        self._before = View()
        self._rest: list[Task] = []  # Of a sequence of commands. They wait for Enter.

    def open(self, query: str, everywhere: bool) -> None:
        """Asks for a query, unless a binding gave one."""
        browser = self.app.browser
        browser.move_to("list")
        if query:
            return browser.show(browser.listing.view._replace(query=query, everywhere=everywhere))
        self._before, self._rest = browser.listing.view, self.app.router.take_tasks()
        browser.searching, self.display = "everywhere" if everywhere else "here", True
        self.line_up()
        if not self.is_attached:  # Not at launch, which reading Textual's styles for a field would slow.
            self.app.screen_stack[0].mount(self)
        self.fill(self._before.query)
        self.screen.set_focus(self, scroll_visible=False)
        self.search()

    def line_up(self) -> None:
        """Moves it between the heading's label and its count."""
        widths, label = self.app.browser.widths(), cell_len(search_label(self.app.browser))
        self.styles.offset, self.styles.width = (widths.sidebar + label, 0), max(widths.messages - label - 16, 8)

    def close(self) -> None:
        """Leaves the results as they are."""
        self.screen.set_focus(None)
        self.app.browser.searching, self.display = None, False

    def search(self) -> None:
        query, browser = self.value, self.app.browser
        if _UNFINISHED_WORD.search(query) and query.count('"') % 2 == 0:
            query += "*"
        query = query.strip()
        browser.show(self._before._replace(query=query, everywhere=browser.searching == "everywhere" and bool(query)))

    def hints(self) -> list[Hint]:
        other = "This view" if self.app.browser.searching == "everywhere" else "Everywhere"
        done, cancel = fixed("enter", "Done", self._done), fixed("escape", "Cancel", self._cancel)
        return [done, fixed("tab", other, self._widen_or_narrow), cancel]

    def _done(self) -> None:
        if not self.app.browser.listing.error:
            if not self.app.browser.listing.loaded:
                raise NotYet
            self.close()
            self.app.router.run_next(self._rest)

    def _cancel(self) -> None:
        self.close()
        self.app.browser.show(self._before.unsearched)

    def _widen_or_narrow(self) -> None:
        self.app.browser.searching = "here" if self.app.browser.searching == "everywhere" else "everywhere"
        self.search()
