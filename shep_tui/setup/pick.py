"""One of a few choices, side by side."""

from collections.abc import Mapping
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widget import Widget


class Pick(Widget, can_focus=True):
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    Pick { width: auto; height: 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("right,space", "turn(1)"), Binding("left", "turn(-1)")]

    class Changed(Message):
        pass

    def __init__(self, labels: Mapping[str, str], *, id: str) -> None:
        super().__init__(id=id)
        self.labels = labels
        self.value = next(iter(labels))

    def post_message(self, message: Message) -> bool:
        return self.screen.post_message(message) if isinstance(message, events.Key) else super().post_message(message)

    def choose(self, value: str) -> None:
        self.value = value
        self.refresh()
        self.post_message(self.Changed())

    def render(self) -> Content:
        chosen = "bold reverse $accent" if self.has_focus else "bold"
        return Content("  ").join(
            Content.styled(
                f"{'●' if value == self.value else '○'} {label}", chosen if value == self.value else "dim"
            ).stylize(Style.from_meta({"pick": value}))
            for value, label in self.labels.items()
        )

    def action_turn(self, step: int) -> None:
        values = list(self.labels)
        self.choose(values[(values.index(self.value) + step) % len(values)])

    def on_click(self, event: events.Click) -> None:
        if value := event.style.meta.get("pick"):
            self.choose(value)
