"""The composer."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, get_args

from msgspec.structs import replace
from textual.app import ComposeResult

from shep_tui.keys.router import Typed
from shep_tui.model.session import OpenDraft, Start
from shep_tui.screens.attached_keys import import_attached
from shep_tui.screens.base import FullScreen
from shep_tui.screens.composer import drafts, keys
from shep_tui.screens.composer.form import LABELS, LetterForm, Removables, read_file
from shep_tui.screens.composer.recipients import Recipients
from shep_tui.widgets.dialog import Question, confirm
from shep_tui.widgets.fields import Field
from shep_tui.widgets.key_bar import Hint
from shep_tui.widgets.pane import Heading, Pane
from shep_tui.widgets.picker import Choice, Menu, ask, ask_template, ask_when
from shep_tui.widgets.screen import HEIGHTS
from shep_tui.words import explain, long_date
from store.accounts.settings import Account, Wrap
from store.crypto.protection import MissingKeys, look_up
from store.errors import ShepError
from store.mail.compose import fields
from store.mail.compose.editing import from_text, to_text
from store.mail.compose.letter import Enclosure, Letter
from store.mail.text import clean
from store.producer.editor import EditorFile
from store.producer.senders import following_sender, sending_account

SAVE_SECONDS = 0.3
SEALED_BYTES_A_SECOND = 3_000_000
_WRAPS: dict[Wrap | None, str] = {"flowed": "Flowed lines", "hard": "Hard wrap", "none": "Exact lines"}
_ROWS = {"up": -1, "down": 1, "pageup": -10, "pagedown": 10}  # How far each key moves in a field of addresses.


class ComposerScreen(FullScreen):
    """It opens empty and at once, so that keys typed while the letter is being made wait for it."""

    KEYS = "composer"
    TITLES: ClassVar[dict[str, str]] = {"quit": "Save and quit"}
    VERTICAL_BREAKPOINTS = HEIGHTS
    draft: OpenDraft

    def __init__(self, start: Start) -> None:
        super().__init__()
        self.form = LetterForm()
        self._start, self._session = start, self.app.session
        self._editing = False  # From when the letter has arrived, except while it is being queued.
        self._save_due = False
        self._state = ""  # How saving is going.

    def compose(self) -> ComposeResult:
        yield Heading(self._heading)
        yield self.form
        yield self.form.completions
        yield from self.footer()

    def _heading(self) -> tuple[str, str]:
        if not hasattr(self, "draft"):
            return "Write", ""
        letter = self.draft.letter
        title = f"{'Reply' if letter.in_reply_to else 'Forward' if letter.forwards else 'Write'} · {self.draft.account}"
        return title, " · ".join(filter(None, ("Markdown" * letter.markdown, _WRAPS.get(letter.wrap), self._state)))

    def hints(self) -> list[Hint]:
        first = "send:Send close-draft:Close attach:Attach send-later:Later discard:Discard"
        return self.hints_for(f"{first} editor:Editor set-aside:Aside markdown:Markdown encrypt:Encrypt")

    def on_mount(self) -> None:
        drafts.prepare(self.app, self._start, self._begin, self._give_up)

    def _begin(self, draft: OpenDraft) -> None:
        self.draft, self._editing, form = draft, True, self.form
        form.fill(draft.letter)
        draft.letter = letter = form.letter()
        self._follow_protection()
        first = "to" if not (letter.to or letter.cc or letter.bcc) else "body" if letter.subject else "subject"
        focus, cursor = draft.cursor or (first, (0, 0))
        form.body.move_cursor(cursor)
        self.set_focus(form.fields.get(focus, form.body))
        is_external = draft.cursor is None and self.app.store.config.compose.editor == "external"
        go_on: Callable[[], None] = self.do_editor if is_external else lambda: None
        self._put_in(self._start.template, go_on) if self._start.template else go_on()

    def _give_up(self, error: Exception) -> None:
        """Shows a dialog rather than a toast, since keys that are meant as text must not run as commands."""
        self.app.router.typed.clear()
        self.leave()
        Question.ask(self.app, "Cannot open the composer", explain(error))

    def _complain(self, error: Exception) -> None:
        """Says what went wrong, and drops the keys that were typed on the assumption that it had worked."""
        reason = explain(error)
        self.app.router.typed.clear()
        self.form.problem = reason[:1].upper() + reason[1:]

    # Keys and clicks

    def must_wait(self, typed: Typed) -> bool:
        return typed.key in ("tab", "enter", "down") and self.form.completions.searching

    def intercept(self, key: str) -> bool:
        form, completions, focused = self.form, self.form.completions, self.focused
        self.form.follow_focus()
        if completions.display and key in ("up", "down"):
            completions.turn(1 if key == "down" else -1)
        elif key == "escape" and focused is form.path:
            form.ask_for_path(False)
        elif key == "escape" and completions.display and isinstance(focused, Field):
            completions.close(focused)
        elif key in ("tab", "enter") and completions.accept():
            self._accepted(attach=key == "enter")
        elif key in ("tab", "enter") and focused is form.path:
            self._read_file() if key == "enter" else form.suggest()
        elif key == "enter" and focused is form.fields["subject"]:
            self.set_focus(form.body)
        elif key in _ROWS and isinstance(focused, Recipients) and focused.move_by_rows(_ROWS[key]):
            completions.close(focused)
        elif key in ("enter", "down", "up") and isinstance(focused, Field):
            self.move_focus(-1 if key == "up" else 1)
        else:
            return super().intercept(key)
        return True

    async def edit(self, typed: Typed) -> None:
        await super().edit(typed)
        self._changed()

    def redraw(self) -> None:
        self._follow_accounts()
        self.form.redraw()
        super().redraw()

    def _follow_accounts(self) -> None:
        """Hands the letter to another account if its own has left the settings, so that it can still be saved."""
        if self._editing and (sender := drafts.rehome(self._session, self.draft, self.form.fields["sender"].value)):
            self.form.fields["sender"].fill(sender)
            self.form.given = replace(self.form.given, encrypt=self.draft.letter.encrypt)
            self.app.tell(f"Its account is gone, so this is now a draft of {self.draft.account}.", seconds=30)
            self._save()

    def _accepted(self, attach: bool) -> None:
        form = self.form
        if self.focused is form.fields["sender"]:
            self.move_focus(1)
        elif self.focused is form.path and form.path.value.endswith("/"):
            form.completions.close()
        elif self.focused is form.path and attach:
            self._read_file()
        self._changed()

    def click_line(self, click: Pane.Clicked) -> None:
        self.form.completions.point_at(click.value)
        if self.form.completions.accept():
            self._accepted(attach=True)

    def click_item(self, click: Pane.Clicked) -> None:
        if isinstance(click.event.widget, Removables):
            click.event.widget.point_at(click.value)

    def click_remove(self, click: Pane.Clicked) -> None:
        if isinstance(click.event.widget, Removables):
            click.event.widget.point_at(click.value)
            click.event.widget.action_remove()
        self._changed()

    # Saving

    def _changed(self) -> None:
        self.form.suggest()
        if not self._save_due:  # Not put off by later keys, so that steady typing is saved too.
            self._save_due = True
            # An encrypted draft is written whole each time, with its files.
            size = (
                sum(len(each.data) for each in self.form.files.items) if self._editing and self.draft.is_secret else 0
            )
            self._session.lanes.after(SAVE_SECONDS + size / SEALED_BYTES_A_SECOND, self._autosave)

    def _take(self) -> bool:
        """Copies the form into the draft. Returns whether that changed it."""
        self._follow_accounts()
        draft, form, store = self.draft, self.form, self._session.store
        account = sending_account(store, form.fields["sender"].value, usual=draft.account)
        if (typed := form.letter()).sender != draft.letter.sender:  # The field stays as typed, since typing may go on.
            form.update(
                replace(following_sender(store, draft.account, draft.letter.sender, typed), sender=typed.sender)
            )
        changed = (account.name, letter := form.letter()) != (draft.account, draft.letter)
        draft.account, draft.letter = account.name, letter
        draft.touched |= changed
        self._follow_protection()
        return changed

    def _follow_protection(self) -> None:
        draft = self.draft
        draft.is_secret = draft.writing.is_secret(draft.letter)
        self.form.keys.follow(self._account, draft.letter, draft.writing.protection(draft.letter))

    @property
    def _account(self) -> Account:
        return self._session.store.only(self.draft.account).settings

    def _autosave(self) -> None:
        self._save_due = False
        if self._editing and not self.left and self._take():
            self.form.problem = self.draft.lost
            self._save()

    def _save(self, then: Callable[[], object] = lambda: None) -> None:
        told, self._state = self.draft.lost, "Saving"

        def saved() -> None:
            self._state = "Draft saved"
            if self.draft.lost != told:
                self.form.problem = self.draft.lost
            then()

        def failed(error: Exception) -> None:
            self._state, self.form.problem = "Not saved", f"Not saved: {explain(error)}"

        drafts.save(self._session, self.draft, saved, failed, typing=True)

    def _put_away(self, saved: Callable[[], None] = lambda: None) -> None:
        """Saves for the last time. If that fails, the text stays in memory, set aside."""
        draft, session = self.draft, self._session
        self._take()
        draft.cursor = ((self.focused and self.focused.id) or "body", self.form.body.cursor_location)

        def failed(error: Exception) -> None:
            session.set_aside(draft)
            text = f"The draft is not saved: {explain(error)} It is set aside, and will be lost if you quit."
            session.toasts.tell(text, error=True)

        if draft.touched:
            drafts.save(session, draft, saved, failed, typing=False)

    def on_unmount(self) -> None:
        if self._editing and not self.left:
            self._put_away()

    # Commands

    def do_close_draft(self) -> None:
        self._put_away(partial(self.app.tell, "Draft saved."))
        self.leave()

    def do_set_aside(self) -> None:
        self._put_away()
        self._session.set_aside(self.draft)
        self.leave()
        self.app.tell(f"Set aside. Press {self.app.keymap.key_for('resume-draft')} to go on writing.")

    def do_discard(self) -> None:
        def discard() -> None:
            drafts.discard(self._session, self.draft)
            self.leave()

        self._autosave()
        if self.draft.touched or self.draft.id:
            text = "Its text and attachments go for good, from the server too."
            confirm(self.app, "Discard this draft?", text, "Discard", discard, "Keep writing", danger=True)
        else:
            self.leave()

    def do_send(self, at: float | None = None) -> None:
        app, form, seconds = self.app, self.form, self.app.store.config.compose.undo_seconds
        if form.path.value:
            self.set_focus(form.path)
            form.problem = "This file is not attached yet. Press Enter to attach it, or Esc to go without."
            return

        def queued(_: None) -> None:
            self._session.sends += 1
            self.leave()
            leaves = f"on {long_date(at)}" if at else f"in {seconds:g} seconds" if seconds else "now"
            app.tell(f"In the Outbox. It leaves {leaves}.", undoable=bool(at or seconds))

        def send_as(letter: Letter) -> None:
            form.given = letter
            self.do_send(at)

        def refused(error: Exception) -> None:
            self._editing, self._state = True, "Not sent"
            if isinstance(error, MissingKeys):
                app.router.typed.clear()
                return keys.ask_about(app, error, form.letter(), send_as, self.do_find_keys)
            self._complain(error)
            named = next((name for name, label in LABELS.items() if form.problem.startswith(f"{label}:")), None)
            if name := named or ("to" if "no recipient" in str(error) else None):
                self.set_focus(form.fields[name])

        self._take()
        self._editing, self._state = False, "Queueing"
        form.completions.close()
        drafts.send(app, self.draft, at, queued, refused)

    def do_send_later(self) -> None:
        note = "It leaves with the first sync after this time, so Shep must be running by then."
        ask_when(self.app, "Send later", self.do_send, note=note)

    def _choose(self, **protection: bool) -> None:
        self.form.given = replace(self.form.given, **protection)
        self._autosave()

    def do_encrypt(self) -> None:
        def turn_on(found: keys.Found) -> None:
            # With no key of one's own, the draft could no longer be saved.
            self._complain(ShepError(found.problem)) if found.problem else self._choose(encrypt=True)

        if self.draft.writing.is_secret(letter := self.form.letter()):
            text = "Its text, with all that it quotes, is then saved and sent in clear. The servers can read it."
            confirm(self.app, "Stop encrypting?", text, "Stop", partial(self._choose, encrypt=False), danger=True)
        else:
            self.app.fetch(partial(keys.look, self._account, replace(letter, encrypt=True, sign=False)), turn_on)

    def do_sign(self) -> None:
        self._choose(sign=not self.draft.writing.is_signed(self.form.letter()))

    def _follow_keyring(self) -> None:
        self.form.keys.forget()
        self._autosave()

    def do_import_key(self) -> None:
        if (answered := self.draft.writing.answers) is None:
            raise ShepError("This letter answers no message that could have a key attached.")
        import_attached(self.app, answered, self._follow_keyring)

    def do_find_keys(self) -> None:
        def take(result: tuple[tuple[str, ...], list[str]]) -> None:
            published, problems = result
            self.app.tell(" ".join(problems) or "Their domains have published keys, which are imported.", seconds=10)
            self.form.given = replace(self.form.given, accepted=(*self.form.given.accepted, *published))
            self._follow_keyring()

        def ask_domains(found: keys.Found) -> None:
            if not (lacking := [each for each in found.recipients if each.lack]):
                return self.app.tell(found.problem or "No recipient lacks a key.")
            self.app.tell("Asking their domains for keys…", seconds=60)
            self._session.lanes.run_apart(partial(look_up, lacking), take, self.app.toasts.fail)

        wanted = replace(self.form.letter(), encrypt=True, sign=False, scheme="openpgp")
        self.app.fetch(partial(keys.look, self._account, wanted), ask_domains)

    def do_markdown(self) -> None:
        self.form.given = replace(self.form.given, markdown=not self.form.given.markdown)
        self._autosave()

    def do_wrap(self, how: str = "") -> None:
        if how in _WRAPS:
            self.form.given = replace(self.form.given, wrap=how)
            return self._autosave()
        usual = self.app.store.config.compose.wrap
        choices = [
            Choice(_WRAPS[each], partial(self.do_wrap, each), "usual" * (each == usual), each)
            for each in get_args(Wrap)
        ]
        Menu("How to send long lines", choices).open(self.app, how)

    def do_header(self, line: str = "") -> None:
        if not line:
            return ask(self.app, "Add a header", "Set", self.do_header, example="Reply-To: desk@example.org")
        self.form.update(fields.with_lines(self.form.letter(), [line]))
        self._autosave()

    def do_template(self, name: str = "") -> None:
        ask_template(self.app, name, self._put_in)

    def _put_in(self, name: str, then: Callable[[], None] = lambda: None) -> None:
        self._autosave()
        form, draft, before = self.form, self.draft, self.form.letter()

        def put_in(result: tuple[Letter, str]) -> None:
            letter, text = result
            form.update(letter)
            draft.letter = replace(draft.letter, sender=letter.sender)  # Its signature has followed already.
            form.body.enter(text)
            self.set_focus(form.body if letter.to or before.cc or before.bcc else form.fields["to"])
            self._changed()
            then()

        job = partial(drafts.with_template, self.app.store, draft.account, before, name)
        self._session.lanes.run_apart(job, *self.app.router.expect(put_in, self._complain))

    def do_attach(self) -> None:
        self.form.ask_for_path(True)

    def _read_file(self) -> None:
        form, path = self.form, self.form.path.value

        def attach(enclosure: Enclosure) -> None:
            form.files.fill((*form.files.items, enclosure))
            form.ask_for_path(False)
            self._changed()

        if not path.strip():
            return form.ask_for_path(False)
        self._session.lanes.run_apart(lambda: read_file(path), *self.app.router.expect(attach, self._complain))

    def do_editor(self, text: str | None = None) -> None:
        self._autosave()
        form, base = self.form, self.draft.letter
        form.completions.close()
        try:
            file = EditorFile.create(self.draft.writing, base, text or to_text(base), self.draft.touched)
            self.app.on_terminal(file.edit)
            edited = file.read()
        except (OSError, ShepError) as error:
            return self._complain(error)

        def take(letter: Letter) -> None:
            form.fill(letter)
            form.problem = file.problem
            self._save(file.forget) if self._take() else file.forget()

        def edit_again() -> None:
            self.do_editor(edited)
            file.forget()

        def unreadable(error: Exception) -> None:
            keep_whole = partial(take, replace(base, body=clean(edited) if edited.strip() else base.body))
            answers = ("e", "Edit again", edit_again), ("n escape", "Keep all of it as the text", keep_whole)
            Question.ask(self.app, "The headers cannot be read", explain(error), *answers)

        self.app.fetch(lambda: from_text(edited, base), take, unreadable)
