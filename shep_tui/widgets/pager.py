"""Scrolls through a conversation. Its length is never measured: scrolling walks from the position on screen."""

from collections.abc import Iterator
from itertools import islice

from shep_tui.model.browser import Browser
from shep_tui.model.conversation import Position
from shep_tui.widgets.cells import Row
from shep_tui.widgets.sheet import Sheet

MAX_TREE_ROWS = 12


class Pager:
    """Lays out the messages that come on screen: all in turn on one page, else the one in focus below the tree."""

    def __init__(self, browser: Browser) -> None:
        widths, height = browser.widths(), browser.listing.height
        self._browser, self._conversation = browser, (conversation := browser.conversation)
        self._width = widths.reader - bool(widths.messages)  # Beside the list, a column divides the two.
        self._sheets: dict[int, Sheet] = {}
        in_the_list = bool(widths.messages and conversation.row and conversation.row.branch)
        has_tree = conversation.shows_tree and not conversation.is_one_page and not in_the_list and height >= 12
        self.tree_rows = min(height // 5, MAX_TREE_ROWS, len(conversation)) * has_tree
        self.height = height - self.tree_rows - has_tree

    @property
    def _ranks(self) -> range:
        conversation = self._conversation
        return (
            range(len(conversation)) if conversation.is_one_page else range(conversation.focus, conversation.focus + 1)
        )

    def onwards(self, start: Position) -> Iterator[tuple[Position, Row]]:
        """The rows from `start` on, each with its position."""
        ranks = self._ranks
        first, line, part = start if start[0] in ranks else (ranks.start, 0, 0)
        for rank in range(first, ranks.stop):
            sheet = self._sheet(rank)
            for number in range(min(line, sheet.count - 1), sheet.count):
                rows = sheet.rows(number)
                yield from (((rank, number, at), rows[at]) for at in range(min(part, len(rows) - 1), len(rows)))
                part = 0
            line = 0

    def backwards(self, start: Position) -> Iterator[Position]:
        """The positions before `start`, nearest first."""
        ranks = self._ranks
        for rank in range(min(start[0], ranks.stop - 1), ranks.start - 1, -1):
            sheet = self._sheet(rank)
            last = min(start[1], sheet.count - 1) if rank == start[0] else sheet.count - 1
            for number in range(last, -1, -1):
                positions = ((rank, number, at) for at in reversed(range(len(sheet.rows(number)))))
                yield from (position for position in positions if position < start)

    def on_screen(self) -> list[Position]:
        return [position for position, _ in islice(self.onwards(self._conversation.position), self.height)]

    def being_read(self) -> list[int]:
        """The ranks of the messages that have some of their text on the screen."""
        lines = {rank: line for rank, line, _ in self.on_screen()}  # The last of each.
        starts = {rank: self._sheet(rank).text_from for rank in lines}
        return [rank for rank, start in starts.items() if start is not None and lines[rank] >= start]

    def is_at_end(self) -> bool:
        """The last row is blank, and need not show."""
        return next(islice(self.onwards(self._conversation.position), self.height + 1, None), None) is None

    def scroll(self, rows: int) -> None:
        conversation = self._conversation
        if rows < 0:
            conversation.position = [conversation.position, *islice(self.backwards(conversation.position), -rows)][-1]
        elif ahead := [position for position, _ in islice(self.onwards(conversation.position), rows + self.height)]:
            conversation.position = ahead[max(0, len(ahead) - self.height)]
        self._follow()

    def to_start(self) -> None:
        self._conversation.focus = self._ranks.start
        self._conversation.position = (self._ranks.start, 0, 0)

    def to_end(self) -> None:
        self._conversation.focus = self._ranks.stop - 1
        self._conversation.position = (self._ranks.stop, 0, 0)
        self.scroll(-self.height)

    def settle(self) -> None:
        """Before a paint, scrolls to what has to show: the message in focus, and a match that was just gone to."""
        conversation = self._conversation
        if conversation.loaded and all(rank != conversation.focus for rank, _, _ in self.on_screen()):
            conversation.position = (conversation.focus, 0, 0)
        self._show_match()

    def _show_match(self) -> None:
        """One that is off the screen comes a third of the way down it."""
        conversation, find = self._conversation, self._conversation.find
        if not (find and find.is_off_screen and find.current is not None and (matches := conversation.matches())):
            return
        find.is_off_screen, sheet = False, self._sheet(conversation.focus)
        line = (sheet.text_from or 0) + matches[min(find.current, len(matches) - 1)].line
        marked = (at for at, row in enumerate(sheet.rows(line)) if any("current-find" in style for _, style in row))
        wanted = conversation.focus, line, next(marked, 0)
        if wanted not in self.on_screen():
            conversation.position = [wanted, *islice(self.backwards(wanted), self.height // 3)][-1]

    def _follow(self) -> None:
        """Keeps the focus, which keys act on, on a message that is on screen."""
        conversation = self._conversation
        shown = sorted({rank for rank, line, _ in self.on_screen() if not line or line < self._sheet(rank).count - 1})
        if shown and conversation.focus not in shown:
            opened = [rank for rank in shown if conversation.is_expanded(rank)] or shown
            conversation.focus = opened[0] if conversation.focus < shown[0] else opened[-1]

    def _sheet(self, rank: int) -> Sheet:
        if rank not in self._sheets:
            self._sheets[rank] = Sheet(self._browser, rank, self._width)
        return self._sheets[rank]
