"""The keys that apply just now, as many as fit. Each can be clicked."""

from collections.abc import Iterable
from typing import NamedTuple

from textual import events
from textual.content import Content
from textual.style import Style
from textual.widget import Widget


class Hint(NamedTuple):
    key: str
    label: str
    action: str  # Of the screen.


class KeyBar(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    KeyBar { height: auto; width: 1fr; padding: 0 1; background: $surface; color: $foreground; }
    """

    def __init__(self, hints: Iterable[Hint] = (), help: Hint | None = None) -> None:
        """With `help` it is one line, which ends in that hint. Without, it wraps."""
        super().__init__()
        self.hints, self.help = list(hints), help

    def show(self, hints: Iterable[Hint]) -> None:
        if (shown := list(hints)) != self.hints:
            self.hints = shown
            self.refresh(layout=True)

    def render(self) -> Content:
        parts, gap = [_draw(hint) for hint in self.hints], Content("  ")
        if self.help is None:
            return gap.join(parts)
        last = _draw(self.help)
        room = self.size.width - last.cell_length
        while parts and gap.join(parts).cell_length >= room:
            parts.pop()
        line = gap.join(parts)
        return Content.assemble(line, " " * (room - line.cell_length), last)

    async def on_click(self, event: events.Click) -> None:
        if action := event.style.meta.get("hint"):
            self.screen.call_later(self.app.run_action, action, self.screen)


def _draw(hint: Hint) -> Content:
    text = Content.assemble((hint.key, "bold $primary"), f" {hint.label}")
    return text.stylize(Style.from_meta({"hint": hint.action}))
