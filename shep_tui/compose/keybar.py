"""The keys that apply just now. It wraps on a narrow screen, and each key can be clicked."""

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

    def __init__(self, hints: Iterable[Hint] = ()) -> None:
        super().__init__()
        self.hints = list(hints)

    def show(self, hints: Iterable[Hint]) -> None:
        if (shown := list(hints)) != self.hints:
            self.hints = shown
            self.refresh(layout=True)

    def render(self) -> Content:
        needed = sum(len(hint.key) + len(hint.label) + 3 for hint in self.hints) - 2
        gap = " " if 0 < needed - self.size.width < len(self.hints) else "  "
        return Content(gap).join(
            Content.assemble((hint.key, "bold $primary"), f" {hint.label}").stylize(
                Style.from_meta({"hint": hint.action})
            )
            for hint in self.hints
        )

    async def on_click(self, event: events.Click) -> None:
        if action := event.style.meta.get("hint"):
            self.screen.call_later(self.app.run_action, action, self.screen)
