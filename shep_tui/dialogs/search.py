"""Search as you type. It is drawn in the list's heading."""

import re
from typing import TYPE_CHECKING

from shep_tui.dialogs.dialog import Dialog
from shep_tui.dialogs.field import Field
from shep_tui.model.listing import NotYet

if TYPE_CHECKING:
    from shep_tui.session import Session

_UNFINISHED_WORD = re.compile(r"(?:^|[ (])(?!OR$|AND$|NOT$)[^\W_]{2,}$")


class SearchBar(Dialog):
    def __init__(self, session: "Session", everywhere: bool) -> None:
        super().__init__(session, "Search")
        self._before = session.listing.view
        self.field = Field(self._before.query, "words, from:, is:unread, after:…")
        self.everywhere = everywhere
        self._search()

    def hints(self) -> list[tuple[str, str]]:
        return [("Enter", "Done"), ("Tab", "This view" if self.everywhere else "Everywhere"), ("Esc", "Cancel")]

    def press(self, key: str, text: str) -> None:
        session, listing = self.session, self.session.listing
        if key == "escape":
            session.dismiss()
            session.show(self._before.place)
        elif key == "enter":
            if not (listing.loaded or listing.error):
                raise NotYet
            if not listing.error:
                session.dialog = None
        elif key in ("up", "down"):
            listing.move(1 if key == "down" else -1)
        elif key == "tab":
            self.everywhere = not self.everywhere
            self._search()
        elif self.field.press(key, text):
            self._search()

    def _search(self) -> None:
        query = self.field.text
        if _UNFINISHED_WORD.search(query) and query.count('"') % 2 == 0:
            query += "*"
        query = query.strip()
        self.session.show(self._before._replace(query=query, everywhere=self.everywhere and bool(query)))
