"""The help and the palette of a screen that opens over the mail: its commands, with their keys."""

from collections.abc import Sequence

from textual import on
from textual.app import ComposeResult
from textual.widgets import Input

from shep_tui.dialogs.picker import closeness
from shep_tui.screens.dialogs import Dialog
from shep_tui.widgets.inputs import Field
from shep_tui.widgets.keybar import Hint, KeyBar
from shep_tui.widgets.rows import Cell, Line, Rows, remark
from store.query.folding import fold


class CommandList(Dialog[str]):
    """Its result is the name of the command to run."""

    DEFAULT_CSS = """
    CommandList {
        & Field { margin: 0 0 1 0; }
        & Rows, & Rows:focus { border: none; background: transparent; max-height: 14; }
    }
    """

    def __init__(self, title: str, listed: Sequence[tuple[str, str, str]]) -> None:
        """Each of `listed` is a name, a title and keys."""
        super().__init__()
        self._heading, self._listed = title, listed
        self._field, self._rows = Field(placeholder="Type to filter", id="filter"), Rows("commands")
        self._rows.can_focus = False
        self._rows.styles.height = len(listed)
        self._filtered: str | None = None

    def compose(self) -> ComposeResult:
        with self.box(self._heading):
            yield self._field
            yield self._rows
            yield KeyBar([Hint("Enter", "Run", "run"), Hint("↑↓", "Move", ""), Hint("Esc", "Close", "back")])

    def on_mount(self) -> None:
        self.set_focus(self._field)
        self._filter()

    @on(Input.Changed)
    def _filter(self) -> None:
        typed = fold(self._field.value.strip())
        if typed == self._filtered:
            return
        self._filtered = typed
        ranked = [
            (rank, Line(name, [Cell(title), Cell(keys, 18, "bold $primary", right=True)]))
            for name, title, keys in self._listed
            if (rank := closeness(typed, title, name) if typed else (0, 0))
        ]
        lines = [line for _, line in sorted(ranked, key=lambda each: each[0])]
        self._rows.show(lines or [remark("Nothing matches")], afresh=True)

    def intercept(self, key: str) -> bool:
        work = {"enter": self.action_run, "up": self._rows.action_cursor_up, "down": self._rows.action_cursor_down}
        if key in work:
            self._filter()  # In a burst of keys, the field's own message comes too late.
            work[key]()
        return key in work

    @on(Rows.OptionSelected)
    def action_run(self) -> None:
        if name := self._rows.current:
            self.leave(name)
