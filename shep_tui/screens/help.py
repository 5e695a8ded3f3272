"""The help: the keys of the screen beneath, at a glance or in full."""

from collections.abc import Iterable, Mapping
from functools import lru_cache, partial

from textual.geometry import Size
from textual.widget import Widget

from shep_tui.keys.keymap import Keymap
from shep_tui.keys.registry import COMMANDS, SECTIONS
from shep_tui.widgets.cells import Row, paragraph
from shep_tui.widgets.dialog import BOX_COLUMNS, BOX_ROWS, Dialog
from shep_tui.widgets.key_bar import Hint, fixed
from shep_tui.widgets.key_sheet import KeyLine, KeySheet, Sections, lay_out
from shep_tui.widgets.pane import Pane, Text

ROOMY = Size(100, 30)
GIVING_WAY = ("Sequences", "Marks", "Moving around")  # What a person is most likely to know already.
MARKS = [
    KeyLine("●", "Unread"),
    KeyLine("★", "Flagged"),
    KeyLine("↩", "Answered"),
    KeyLine("⊕", "Has an attachment", "Attachment"),
    KeyLine("○", "Not downloaded"),
    KeyLine("↑", "Changed here, and not yet on the server", "To sync"),
    KeyLine("≠", "Kept on this device only", "Kept here"),
    KeyLine("?", "Result unknown, see Activity"),
]
CALENDAR_MARKS = [
    KeyLine("●", "Not answered"),
    KeyLine("~", "Maybe"),
    KeyLine("✗", "Declined"),
    KeyLine("↻", "Repeats"),
    *(each for each in MARKS if each.keys in ("↑", "?")),
]
_TURNS = {"down": 1, "up": -1, "page-down": 1, "page-up": -1, "open": 1, "left": -1, "first": -99, "last": 99}


class Help(Dialog):
    """It shows everything if that fits on one page. If not it starts brief, and Tab gives the rest."""

    def __init__(self, screen: str, titles: Mapping[str, str]) -> None:
        """`titles` has what each command does on that screen."""
        super().__init__("Keys")
        self._screen_name, self._titles = screen, titles
        self._page, self._in_full = 0, False
        self._laid_out = lru_cache(maxsize=4)(self._lay_out)

    def contents(self) -> Iterable[Widget]:
        self._arrange()
        yield Text(lambda width: self._sheet.pages[self._page], base="surface")

    def redraw(self) -> None:
        self._arrange()
        super().redraw()

    @property
    def _sheet(self) -> KeySheet:
        return self._laid_out(self.app.keymap, self.app.size, self._needs_pages and not self._in_full, self._bare)

    @property
    def _bare(self) -> bool:
        """Whether it takes the whole terminal, since a box would leave it too little."""
        size = self.app.size
        is_small = size.width < ROOMY.width or size.height < ROOMY.height
        return is_small and len(self._laid_out(self.app.keymap, size, False, False).pages) > 1

    @property
    def _needs_pages(self) -> bool:
        return len(self._laid_out(self.app.keymap, self.app.size, False, self._bare).pages) > 1

    def _arrange(self) -> None:
        self._page = max(0, min(self._page, len(self._sheet.pages) - 1))
        self.set_class(self._bare, "bare")
        self.box.styles.width = self.app.size.width if self._bare else self._sheet.width + BOX_COLUMNS

    def _lay_out(self, keymap: Keymap, size: Size, brief: bool, bare: bool) -> KeySheet:
        width, height = size - ((2, 1) if bare else (BOX_COLUMNS, BOX_ROWS))
        sections = _sections(keymap, self._screen_name, self._titles, brief)
        sheet = lay_out(sections, width, height, brief=brief)
        if brief and sheet.pages[1:]:
            sheet = _giving_way(sections, width, height) or sheet
        if notice := paragraph(self.app.notice, sheet.width, "accent"):
            below: list[Row] = [*sheet.pages[-1], (), *notice]
            sheet.pages[-1:] = [below] if len(below) <= height else [sheet.pages[-1], notice]
        return sheet

    def hints(self) -> list[Hint]:
        pages = len(self._sheet.pages)
        return [
            *[Hint("Keys", f"{self._page + 1}/{pages}"), fixed("space", "Next page", self._next_page)] * (pages > 1),
            *[fixed("tab", "At a glance" if self._in_full else "In full", self._switch)] * self._needs_pages,
            fixed("/", "Find a command", partial(self.answer, partial(self.app.run_next, "palette"))),
            fixed("escape", "Close", self.leave),
        ]

    def _next_page(self) -> None:
        self._page = (self._page + 1) % len(self._sheet.pages)

    def _switch(self) -> None:
        self._page, self._in_full = 0, not self._in_full

    def _turn(self, pages: int) -> None:
        self._page += pages
        self._arrange()

    def intercept(self, key: str) -> bool:
        name = self.app.keymap.mail_command(key)
        if super().intercept("escape" if key == "enter" or name in ("back", "help") else key):
            return True
        self._turn(_TURNS.get(name, 0))
        return name in _TURNS

    def wheel(self, pane: Pane, rows: int) -> None:
        self._turn(1 if rows > 0 else -1)


def _giving_way(sections: Sections, width: int, height: int) -> KeySheet | None:
    """Moves sections to a second page, until the others fit on the first. None if that is not enough."""
    for count in range(1, len(GIVING_WAY) + 1):
        later = {heading: entries for heading, entries in sections.items() if heading in GIVING_WAY[:count]}
        first = lay_out({each: sections[each] for each in sections if each not in later}, width, height, brief=True)
        if len(first.pages) == 1:
            return KeySheet(first.pages + lay_out(later, first.width, height, brief=True).pages, first.width)
    return None


def _sections(keymap: Keymap, screen: str, titles: Mapping[str, str], brief: bool) -> Sections:
    """The commands that work on this screen. Those with no key are left out if `brief`."""
    usable = [each for each in COMMANDS.values() if screen in each.screens]
    if screen == "mail":
        grouped = {heading: [each for each in commands if each in usable] for heading, commands in SECTIONS.items()}
    else:
        own = [each for each in usable if screen in each.on]
        own += [each for each in usable if each not in own and titles[each.name] != each.title]
        grouped = {"Here": own, "Also": [each for each in usable if each not in own]}

    def entry(name: str) -> KeyLine:
        keys = keymap.keys_for(name, screen) or [keymap.key_for(name, screen)]
        words = " ".join(word.upper() if word.upper() in titles[name] else word for word in name.split("-"))
        return KeyLine(keys, titles[name], words[0].upper() + words[1:])

    sections = {
        heading: [entry(each.name) for each in commands if keymap.keys_for(each.name, screen) or not brief]
        for heading, commands in grouped.items()
    }
    sections["Sequences"] = [KeyLine([key], ", ".join(lines)) for key, lines in keymap.macros(screen)]
    sections["Marks"] = {"mail": MARKS, "calendar": CALENDAR_MARKS}.get(screen, [])
    return {heading: entries for heading, entries in sections.items() if entries}
