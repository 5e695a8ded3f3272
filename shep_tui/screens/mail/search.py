"""Search as you type, in a field that lies over the list's heading."""

import re

from textual import getters

from shep_tui.host import Host
from shep_tui.keys.router import Task
from shep_tui.model.lanes import NotYet
from shep_tui.model.views import View
from shep_tui.widgets.fields import Field
from shep_tui.widgets.key_bar import Hint
from shep_tui.widgets.picker import MAX_CHARACTERS

_UNFINISHED_WORD = re.compile(r"(?:^|[ (])(?!OR$|AND$|NOT$)[^\W_]{2,}$")


class SearchBar(Field):
    app = getters.app(Host)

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
        self.fill(self._before.query)
        self.screen.set_focus(self, scroll_visible=False)
        self.search()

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
        return [Hint.of_keys(["enter"], "Done"), Hint.of_keys(["tab"], other), Hint.of_keys(["escape"], "Cancel")]

    def intercept(self, key: str) -> bool:
        """Acts on a key that is not text. Returns whether it was one."""
        browser, listing = self.app.browser, self.app.browser.listing
        if key == "escape":
            self.close()
            browser.show(self._before.unsearched)
        elif key == "enter" and not listing.error:
            if not listing.loaded:
                raise NotYet
            self.close()
            self.app.router.run_next(self._rest)
        elif key in ("up", "down"):
            listing.move(1 if key == "down" else -1)
        elif key == "tab":
            browser.searching = "here" if browser.searching == "everywhere" else "everywhere"
            self.search()
        else:
            return False
        return True
