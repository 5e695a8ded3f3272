"""A screen that applies keys in the order they were typed.

Textual hands a key to the widget that has the focus when it arrives, and runs bindings only once the key has bubbled
up. In a burst, letters would overtake Tab, Backspace and Send. So keys here all go through one queue.
"""

from collections import deque
from collections.abc import Callable
from threading import Thread
from typing import ClassVar, Generic, TypeVar, cast

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import ModalScreen
from textual.widget import Widget

from shep_tui.host import Host
from shep_tui.keyboard import key_name
from shep_tui.keymap import Chord, Steps
from shep_tui.widgets.inputs import Body, Field, Typed
from shep_tui.widgets.keybar import Hint
from store.errors import ShepError
from store.mail.text import clean_line

R = TypeVar("R")
T = TypeVar("T")


class OrderedScreen(ModalScreen[R], Generic[R]):
    """No key reaches the screens beneath, until this one has closed."""

    DEFAULT_CSS = """
    OrderedScreen, OrderedScreen:ansi { background: $background; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "step(1)"), Binding("shift+tab", "step(-1)")]
    PLACE = "question"  # Whose keys apply, of the registry's places.
    TITLES: ClassVar[dict[str, str]] = {}  # What the mail screen's commands do here, where that differs.

    def __init__(self) -> None:
        super().__init__()
        self._typed: deque[Typed] = deque()
        self._chord: Chord = ()
        self.left = False
        self._leave_with: tuple[R | None] | None = None

    @property
    def host(self) -> Host:
        return cast(Host, self.app)

    def post_message(self, message: Message) -> bool:
        if not isinstance(message, Typed):
            return super().post_message(message)
        self._typed.append(message)
        self.go_on()
        return True

    def go_on(self) -> None:
        """Call it when `must_wait` may have changed."""
        self.call_later(self._apply_typed)

    def must_wait(self, event: Typed) -> bool:
        return False

    def intercept(self, key: str) -> bool:
        """Whether the key was used up, before any field or binding sees it."""
        return False

    def offers(self, name: str) -> bool:
        """Whether this command applies just now."""
        return True

    def hint(self, name: str, label: str) -> Hint:
        return Hint(self.host.keymap.key_for(name, self.PLACE), label, f"command({name!r})")

    def bound_to(self, event: Typed) -> Steps:
        key = key_name(event.key, event.character) if isinstance(event, events.Key) else ""
        return self.host.keymap.places[self.PLACE].get((*self._chord, key), ())

    def awaits(self, *names: str) -> bool:
        """Whether a key that is still waiting runs one of these commands."""
        return any(name in self.bound_to(event) for event in self._typed for name in names)

    async def action_command(self, name: str | None) -> None:
        if name and self.offers(name) and self.is_active:
            await self.app.run_action(name.replace("-", "_"), self)

    def action_quit(self) -> None:
        self.app.exit()

    def action_suspend(self) -> None:
        self.app.action_suspend_process()

    def action_help(self, everything: bool = True) -> None:
        from shep_tui.screens.palette import CommandList

        keymap = self.host.keymap
        listed = [
            (each.name, self.TITLES.get(each.name, each.title), " ".join(keymap.keys_for(each.name, self.PLACE)[:2]))
            for each in sorted(keymap.commands.values(), key=lambda each: (bool(each.run), each.group == "moving"))
            if self.PLACE in each.places and each.name not in ("help", "palette")
            if everything or self.offers(each.name)
        ]
        self.app.push_screen(CommandList("Keys" if everything else "Commands", listed), self._chosen)

    def action_palette(self) -> None:
        self.action_help(everything=False)

    def _chosen(self, name: str | None) -> None:
        if name and not self.offers(name):
            self.host.tell("That does not apply just now.")
        self.call_later(self.action_command, name)

    def has_typed(self, key: str) -> bool:
        return any(isinstance(event, events.Key) and event.key == key for event in self._typed)

    def drop_typed(self) -> None:
        self._typed.clear()

    def leave(self, result: R | None = None) -> None:
        """Closes this screen once. If another has opened over it, that one goes first."""
        if self.left:
            return
        self.left = True
        if self.is_active:
            self._hand_over(result)
        else:
            self._leave_with = (result,)

    def on_screen_resume(self) -> None:
        if self._leave_with and self.is_active:
            (result,), self._leave_with = self._leave_with, None
            self._hand_over(result)

    def _hand_over(self, result: R | None) -> None:
        self.dismiss(result)
        while self._typed:
            self._pass_on(self._typed.popleft())

    def in_thread(self, job: Callable[[], T], then: Callable[[T], None], failed: Callable[[Exception], None]) -> None:
        """For work that waits on a server or a lock. The thread is a daemon, so that it never delays quitting."""

        def run() -> None:
            try:
                self.call_later(then, job())
            except Exception as error:
                self.call_later(failed, error)

        Thread(target=run, daemon=True).start()

    def on_descendant_focus(self) -> None:
        for row in self.query(".row"):
            row.set_class(self.focused in row.children, "current")

    def action_step(self, direction: int) -> None:
        """In document order. Textual's own goes by position, which a field that has just appeared does not have."""
        chain = [
            widget
            for widget in self.walk_children(Widget)
            if widget.focusable and all(node.styles.display != "none" for node in widget.ancestors_with_self)
        ]
        if chain:
            self.set_focus(chain[(chain.index(self.focused) + direction) % len(chain) if self.focused in chain else 0])

    async def _apply_typed(self) -> None:
        while self._typed and not self.must_wait(self._typed[0]):
            event = self._typed.popleft()
            if self.is_active or not self.app.is_running:
                await self._apply(event)
            else:
                self._pass_on(event)

    def _pass_on(self, event: Typed) -> None:
        if isinstance(event, events.Key):
            self.app.post_message(events.Key(event.key, event.character))
        else:
            self.app.post_message(events.Paste(event.text))

    async def _apply(self, event: Typed) -> None:
        field = self.focused if isinstance(self.focused, Field | Body) else None
        if isinstance(event, events.Paste):
            if field:
                field.enter(event.text.replace("\r\n", "\n").replace("\r", "\n"))
            return
        steps, begun = self.bound_to(event), self._chord
        chord, self._chord = (*begun, key_name(event.key, event.character)), ()
        if not begun and self.intercept(event.key):
            return
        if event.key == "ctrl+c" and (selected := (field and field.selected_text) or self.get_selected_text()):
            self.app.copy_to_clipboard(selected)
        elif steps:
            for step in steps:
                await self.action_command(step)
        elif any(self.host.keymap.continuations(chord, self.PLACE)):
            self._chord = chord
        elif field and event.character and event.is_printable:
            field.enter(event.character)
        elif isinstance(field, Body) and event.key == "enter":
            field.enter("\n")
        elif (active := self.active_bindings.get(event.key)) and active.enabled:
            await self.app.run_action(active.binding.action, active.node)


def explain(error: Exception) -> str:
    """Anything but a ShepError is a fault in Shep, and its type is part of the story."""
    return clean_line(str(error) if isinstance(error, ShepError) else f"{type(error).__name__}: {error}")
