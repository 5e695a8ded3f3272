"""The dialog that shows a patch series, and asks where it is to go."""

import os
from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import platformdirs
from textual.widget import Widget

from shep_tui.app import ShepApp
from shep_tui.screens.mail.series_choice import SeriesChoice, choose, pipe_choice, save_choice
from shep_tui.widgets.cells import Row, fit, paragraph, rule, target
from shep_tui.widgets.dialog import BOX_COLUMNS, BOX_ROWS, Dialog
from shep_tui.widgets.key_bar import Hint, fixed
from shep_tui.widgets.pane import Pane, Text
from shep_tui.widgets.picker import ask
from shep_tui.widgets.row_list import Cell, Line, RowList
from store.errors import ShepError
from store.mail.patches.series import Series, Version

_WIDTH = 100
_PAGE = 10
_MOVES = {"down": 1, "j": 1, "up": -1, "k": -1, "pagedown": _PAGE, "pageup": -_PAGE}
_HEADING_ROWS = 3
_MAX_TRAILER_ROWS = 4
_MAX_WARNING_ROWS = 4


class SeriesDialog(Dialog):
    """It is kept between uses, and so remembers the folder, the command and whether trailers were wanted."""

    def __init__(self) -> None:
        super().__init__("Patches", _WIDTH)
        self.wants_trailers = False
        self._folder, self._command = "", "git am -3"
        self._list = RowList(base="surface")
        self._choice: SeriesChoice
        self._room = 0

    def offer(self, app: ShepApp, choice: SeriesChoice) -> None:
        self._show(choice, afresh=True)
        self.open(app)

    def contents(self) -> Iterable[Widget]:
        yield Text(self._heading, base="surface")
        yield self._list
        yield Text(self._notes, base="surface")

    # What it shows

    def _show(self, choice: SeriesChoice, afresh: bool = False) -> None:
        self._choice, self.wants_trailers = choice, choice.with_trailers
        numbers = range(1, choice.version.size + 1)
        remarks = {number: self._remark(number) for number in numbers}
        remark_width = min(max(map(len, remarks.values())), 32)
        lines = []
        for number in numbers:
            patch, size = choice.version.patches.get(number), choice.version.size
            cells = [Cell(f"{number}/{size}", 2 * len(str(size)) + 1, "muted", right=True)]
            cells.append(Cell(patch.post.subject.title) if patch else Cell("Missing", style="error"))
            cells += [Cell(remarks[number], remark_width, "muted", right=True)] if remark_width else []
            lines.append(Line(str(number), cells))
        self._list.show(lines, afresh=afresh)

    def _remark(self, number: int) -> str:
        """Such as "from v1 · 2 reviewed · 1 tested"."""
        version = self._choice.version
        patch = version.patches.get(number)
        origin = [f"from v{patch.version}"] if patch and patch.version != version.number else []
        kinds = Counter(each.name.removesuffix("-by").lower() for each in self._choice.trailers.get(number, []))
        return " · ".join(origin + [f"{count} {kind}" for kind, count in kinds.items()])

    def _heading(self, width: int) -> list[Row]:
        choice = self._choice
        name, address = choice.series.first.author
        title = fit(((choice.version.title, "bold"),), width, "", ((f"  {(name or address)[:30]}", "muted"),))
        versions: Row = ()
        current = choice.series.versions.index(choice.version)
        for index, each in list(enumerate(choice.series.versions))[max(current - 3, 0) :]:
            text = (f"● {each.name}", "accent") if index == current else (f"○ {each.name}", "muted")
            versions += target("version", index), text, ("  ", "")
        tick = target("key", "t"), ("[✓]" if choice.with_trailers else "[ ]", "accent"), (" Add trailers", "")
        below = len(self._list.lines) - max(self._list.top + self._room, (self._list.index or 0) + 1)
        more: Row = ((f" ↓ {below:,} more", "muted"),) if below > 0 else ()
        divider = fit(rule(width - sum(len(text) for text, _ in more)), width, "", more)
        return [title, fit((*versions, target("")), width, "", tick), divider]

    def _notes(self, width: int) -> list[Row]:
        """The trailers of the patch under the cursor, at a steady height, and the warnings."""
        choice = self._choice
        height = min(max(map(len, choice.trailers.values()), default=0), _MAX_TRAILER_ROWS)
        texts = [str(each) for each in choice.trailers.get(int(self._list.current or 0), [])]
        if len(texts) > height:
            texts[height - 1 :] = [f"and {len(texts) - height + 1} more"]
        rows = [fit(((text, "soft"),), width) for text in texts] + [()] * (height - len(texts))
        if choice.with_trailers and not height:
            rows.append((("The replies add no trailers.", "muted"),))
        rows += paragraph("\n".join(choice.warnings), width, "error")[:_MAX_WARNING_ROWS]
        if len(found := choice.patches.series) > 1:
            rows.append(((f"Series {found.index(choice.series) + 1} of {len(found)} in this thread.", "muted"),))
        return [rule(width), *rows] if rows else []

    def redraw(self) -> None:
        width, height = self.app.size
        free = height - BOX_ROWS - _HEADING_ROWS - len(self._notes(min(width, _WIDTH) - BOX_COLUMNS))
        if (room := max(1, min(free, len(self._list.lines)))) != self._room:
            self._room = self._list.styles.height = room
        super().redraw()

    # Keys and the mouse

    def hints(self) -> list[Hint]:
        choice = self._choice
        handing_over = [
            fixed("enter", "git am", partial(self.answer, partial(self._ask_folder, "git am"))),
            fixed("|", "Pipe", partial(self.answer, self._ask_command)),
            fixed("s", "Save", partial(self.answer, self._ask_path)),
        ]
        return [
            *(handing_over if choice.version.patches else []),
            *([fixed("v", "Version", partial(self._turn_version, -1))] if len(choice.series.versions) > 1 else []),
            fixed("t", "Trailers", partial(self._change, choice.series, choice.version, not choice.with_trailers)),
            *([fixed("n", "Next series", self._next_series)] if len(choice.patches.series) > 1 else []),
            fixed("escape", "Back", self.leave),
        ]

    def intercept(self, key: str) -> bool:
        if key in _MOVES:
            self._list.move(_MOVES[key])
        elif key in ("left", "right"):
            self._turn_version(1 if key == "right" else -1)
        else:
            return super().intercept("escape" if key == "q" else key)
        return True

    def _change(self, series: Series, version: Version, with_trailers: bool) -> None:
        self.app.fetch(partial(choose, self._choice.patches, series, version, with_trailers), self._show)

    def _turn_version(self, direction: int) -> None:
        series, versions = self._choice.series, self._choice.series.versions
        following = versions[(versions.index(self._choice.version) + direction) % len(versions)]
        self._change(series, following, self.wants_trailers)

    def _next_series(self) -> None:
        found = self._choice.patches.series
        series = found[(found.index(self._choice.series) + 1) % len(found)]
        self._change(series, series.versions[-1], self.wants_trailers)

    def click_version(self, click: Pane.Clicked) -> None:
        series = self._choice.series
        self._change(series, series.versions[int(click.value)], self.wants_trailers)

    def click_line(self, click: Pane.Clicked) -> None:
        self._list.point_at(click.value)

    def wheel(self, pane: Pane, rows: int) -> None:
        self._list.move(rows)

    # Where it is to go

    def _ask_command(self) -> None:
        def remember(command: str) -> None:
            self._command = command
            self._ask_folder(command)

        ask(self.app, "Pipe the patch series to", "Run", remember, self._command)

    def _ask_folder(self, command: str) -> None:
        def run(typed: str) -> None:
            if not os.path.isdir(folder := os.path.expanduser(typed)):
                raise ShepError(f"There is no folder {typed}.")
            self._folder = typed
            pipe_choice(self.app, self._choice, command, Path(folder))

        ask(self.app, f"Run {command} in which folder?", "Run in", run, self._folder or os.getcwd())

    def _ask_path(self) -> None:
        def save(typed: str) -> None:
            path = Path(os.path.expanduser(typed))
            if os.path.isdir(path) or typed.endswith("/"):
                path /= self._choice.file_name
            if os.path.lexists(path):
                raise ShepError(f"{path} exists already. Choose another name.")
            save_choice(self.app, self._choice, path)

        usual = os.path.join(platformdirs.user_downloads_dir(), self._choice.file_name)
        ask(self.app, "Save the patch series as", "Save as", save, usual)
