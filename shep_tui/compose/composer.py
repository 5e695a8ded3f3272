"""The composer."""

import time
from collections.abc import Callable
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Center
from textual.content import Content
from textual.timer import Timer
from textual.widgets import Input, TextArea

from shep_tui.compose import aside, editor
from shep_tui.compose.attachments import Attachments, read_file
from shep_tui.compose.completion import Completions
from shep_tui.compose.form import LABELS, LetterForm
from shep_tui.compose.senders import account_for, with_signature
from shep_tui.compose.writing import Writing
from shep_tui.draw.cells import long_date
from shep_tui.host import Host
from shep_tui.screens.dialogs import Choice, When, confirm
from shep_tui.screens.ordered import OrderedScreen, explain
from shep_tui.widgets.inputs import Field, Typed
from shep_tui.widgets.keybar import KeyBar
from store.errors import ShepError
from store.mail.compose.editing import from_text, to_text
from store.mail.compose.letter import Enclosure, Letter
from store.mail.text import clean, clean_line

SAVE_SECONDS = 0.3
HINTS = {
    "send": "Send",
    "close-draft": "Close",
    "attach": "Attach",
    "send-later": "Later",
    "discard": "Discard",
    "editor": "Editor",
    "set-aside": "Aside",
    "markdown": "Markdown",
}


class ComposerScreen(OrderedScreen[None]):
    """It opens empty and at once, so that keys typed while the letter is being made wait here for `begin`."""

    PLACE = "composer"
    TITLES: ClassVar[dict[str, str]] = {"quit": "Save and quit"}
    AUTO_FOCUS = ""
    DEFAULT_CSS = """
    ComposerScreen {
        layers: base popup;
        & > Center { height: 1fr; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "step(1)"), Binding("up", "step(-1)")]
    writing: Writing

    def __init__(self, host: Host) -> None:
        super().__init__()
        self.form = LetterForm(host, self.go_on)
        self._started = False
        self._busy = True  # Keys wait.
        self._sending = False
        self._save_timer: Timer | None = None
        self._last_focused: object = None

    def compose(self) -> ComposeResult:
        yield Center(self.form)
        yield KeyBar((self.hint(*each) for each in HINTS.items()), self.hint("help", "Help"))
        yield self.form.completions

    def begin(self, writing: Writing) -> None:
        self.call_later(self._begin, writing)

    def _begin(self, writing: Writing) -> None:
        self.writing, self._started, form = writing, True, self.form
        form.fill(writing.letter)
        writing.letter = letter = form.letter()
        first = "to" if not (letter.to or letter.cc or letter.bcc) else "body" if letter.subject else "subject"
        focus, cursor = writing.place or (first, (0, 0))
        form.body.move_cursor(cursor)
        self.set_focus(form.fields.get(focus, form.body))
        self._show_title("")
        self._free()
        if writing.place is None and self.host.store.config.compose.editor == "external":
            self.action_editor()

    # Keys

    def must_wait(self, event: Typed) -> bool:
        if not self._busy and isinstance(event, events.Key) and event.key in ("tab", "enter", "down"):
            self.form.suggest()
            return self.form.completions.searching
        return self._busy

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self._busy and not self.left

    def intercept(self, key: str) -> bool:
        form, completions = self.form, self.form.completions
        self._follow_focus()
        on_path = self.focused is form.path
        if completions.display and key in ("up", "down"):
            (completions.action_cursor_up if key == "up" else completions.action_cursor_down)()
        elif key == "escape" and on_path:
            form.ask_for_path(False)
        elif key == "escape" and completions.display and isinstance(self.focused, Field):
            completions.close(self.focused)
        elif key in ("tab", "enter") and completions.accept():
            self._accepted(attach=key == "enter")
        elif key == "enter" and on_path:
            self._read_file()
        elif key == "tab" and on_path:
            pass
        elif key == "enter" and isinstance(self.focused, Field):
            self.set_focus(form.body) if self.focused.id == "subject" else self.action_step(1)
        else:
            return False
        return True

    def action_step(self, direction: int) -> None:
        super().action_step(direction)
        self._follow_focus()

    @on(events.DescendantFocus)
    def _follow_focus(self) -> None:
        if self.focused is self._last_focused:
            return
        self._last_focused = self.focused
        self.form.completions.close(self.focused if isinstance(self.focused, Field) and self.focused.value else None)
        if self.focused is self.form.fields["sender"]:
            self.form.suggest_senders()

    @on(Completions.OptionSelected)
    def _clicked_suggestion(self, event: Completions.OptionSelected) -> None:
        if event.option_list is self.form.completions and self.form.completions.accept():
            self._accepted(attach=True)

    def _accepted(self, attach: bool) -> None:
        form = self.form
        if self.focused is form.fields["sender"]:
            self.action_step(1)
        elif self.focused is form.path and form.path.value.endswith("/"):
            form.completions.close()
        elif self.focused is form.path and attach:
            self._read_file()

    # Saving

    @on(Input.Changed)
    @on(TextArea.Changed)
    @on(Attachments.Removed)
    def _changed(self, event: object = None) -> None:
        if not self._started or self.left:
            return
        if isinstance(event, Input.Changed):
            self.form.suggest()
        self.form.show_files()
        # Not put off by later keys, so that steady typing is saved too.
        self._save_timer = self._save_timer or self.set_timer(SAVE_SECONDS, self._autosave)

    def _take(self) -> bool:
        """Copies the form into the writing. Returns whether that changed it."""
        writing, form, config = self.writing, self.form, self.host.store.config
        account = account_for(config, form.fields["sender"].value, writing.account)
        if account != writing.account:
            body = with_signature(form.body.text, config.accounts[writing.account], config.accounts[account])
            cursor = form.body.cursor_location
            form.body.text = body
            form.body.move_cursor(cursor)
        letter = form.letter()
        changed = (account, letter) != (writing.account, writing.letter)
        writing.account, writing.letter = account, letter
        writing.touched |= changed
        return changed

    def _autosave(self) -> None:
        self._save_timer = None
        if not self.left and not self._sending and self._take():
            self.form.complain(self.writing.lost)
            self._save()

    def _save(self, then: Callable[[], object] = lambda: None) -> None:
        told = self.writing.lost

        def saved() -> None:
            self._show_title("Draft saved")
            if self.writing.lost != told:
                self.form.complain(self.writing.lost)
            then()

        def failed(reason: str) -> None:
            self._show_title("Not saved")
            self.form.complain(f"Not saved: {reason}")

        self._show_title("Saving")
        self.writing.save(typing=True, then=saved, failed=failed)

    def _show_title(self, state: str) -> None:
        if not self.form.is_attached:
            return
        letter = self.writing.letter
        title = "Reply" if letter.in_reply_to else "Write"
        self.form.border_title = Content(f"{title} · {clean_line(self.writing.account)}")
        self.form.border_subtitle = Content(" · ".join(filter(None, ("Markdown" * letter.markdown, state))))

    def _put_away(self, saved: Callable[[], None] = lambda: None) -> None:
        """The last save. If it fails, the text stays in memory, set aside."""
        writing, host = self.writing, self.host
        self._take()
        writing.place = ((self.focused and self.focused.id) or "body", self.form.body.cursor_location)

        def failed(reason: str) -> None:
            aside.keep(host, writing)
            host.tell(f"The draft is not saved: {reason} It is set aside, and will be lost if you quit.", error=True)

        if writing.touched:
            writing.save(typing=False, then=saved, failed=failed)

    def on_unmount(self) -> None:
        if self._started and not self.left and not self._sending:
            self._put_away()

    def _free(self) -> None:
        self._busy = self._sending = False
        self.go_on()

    # Actions

    def action_close_draft(self) -> None:
        self._put_away(lambda: self.host.tell("Draft saved."))
        self.leave()

    def action_set_aside(self) -> None:
        self._put_away()
        aside.keep(self.host, self.writing)
        self.leave()
        self.host.tell(f"Set aside. Press {self.host.key_for('resume-draft')} to go on writing.")

    def action_discard(self) -> None:
        def discard() -> None:
            self.writing.discard()
            self.leave()

        self._autosave()
        if self.writing.touched or self.writing.draft_id:
            text = "Its text and attachments go for good, from the server too."
            confirm(self.app, "Discard this draft?", text, "Discard", discard, "Keep writing")
        else:
            self.leave()

    def action_send(self, at: float | None = None) -> None:
        host, seconds = self.host, self.host.store.config.compose.undo_seconds
        if self.form.path.value:
            self.set_focus(self.form.path)
            self.form.complain("This file is not attached yet. Press Enter to attach it, or Esc to go without.")
            return

        def queued() -> None:
            self.leave()
            leaves = f"on {long_date(at)}" if at else f"in {seconds:g} seconds" if seconds else "now"
            text = f"In the Outbox. It leaves {leaves}."
            (host.offer_undo if at or seconds else host.tell)(text)

        def refused(reason: str) -> None:
            self.drop_typed()
            self._free()
            self._show_title("Not sent")
            self.form.complain(reason[:1].upper() + reason[1:])
            named = next((name for name, label in LABELS.items() if reason.startswith(f"{label}:")), None)
            if name := named or ("to" if "no recipient" in reason else None):
                self.set_focus(self.form.fields[name])

        self._take()
        self._busy = self._sending = True
        self.form.completions.close()
        self._show_title("Queueing")
        self.writing.send(at or time.time() + seconds, queued, refused)

    def action_send_later(self) -> None:
        self.app.push_screen(When(), lambda at: self.action_send(at) if at else None)

    def action_markdown(self) -> None:
        self.form.set_markdown(not self.form.letter().markdown)
        self._autosave()

    def action_attach(self) -> None:
        self.form.ask_for_path(True)
        self._last_focused = self.focused

    def _read_file(self) -> None:
        form, path = self.form, self.form.path.value

        def read(enclosure: Enclosure) -> None:
            form.files.show((*form.files.enclosures, enclosure))
            form.ask_for_path(False)
            self._free()
            self._changed()

        def failed(error: Exception) -> None:
            self.drop_typed()
            self._free()
            form.complain(explain(error))

        if not path.strip():
            form.ask_for_path(False)
            return
        self._busy = True
        self.in_thread(lambda: read_file(path), read, failed)

    def action_editor(self, text: str | None = None) -> None:
        self._autosave()
        self.form.completions.close()
        writing, store = self.writing, self.host.store
        base = writing.letter
        note = editor.Note(str(store.db.path), writing.account, writing.answers, base, writing.touched)
        try:
            edited = editor.edit(self.app, text or to_text(base), note, store.config.state_dir / "editing")
        except ShepError as error:
            self.form.complain(explain(error))
            return

        def take(letter: Letter) -> None:
            self.form.fill(letter)
            self._free()
            self.form.complain(edited.problem)
            self._save(edited.forget) if self._take() else edited.forget()

        def mend(key: str | None) -> None:
            if key == "e":
                self._free()
                self.action_editor(edited.text)
                edited.forget()
            else:
                self.form.body.load_text(clean(edited.text) if edited.text.strip() else base.body)
                take(self.form.letter())

        def unreadable(error: Exception) -> None:
            choices = [("e", "Edit again"), ("n", "Keep all of it as the text")]
            self.app.push_screen(Choice("The headers cannot be read", explain(error), choices), mend)

        self._busy = True
        self.in_thread(lambda: from_text(edited.text, base), take, unreadable)
