"""The form for a new or a changed event."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import Vertical

from shep_tui.app import ShepApp
from shep_tui.keys.router import Task, Typed
from shep_tui.model.event_draft import EventDraft, Note, Reading, as_typed, overtaken, reading
from shep_tui.screens.base import FullScreen
from shep_tui.screens.calendar.staging import Change, ask_extent, events, quoted, review
from shep_tui.screens.composer.body import Body
from shep_tui.screens.composer.completion import Completions, Offer, Suggestion
from shep_tui.screens.composer.recipients import Recipients
from shep_tui.widgets.cells import Row, fit, lines_of, rule
from shep_tui.widgets.dialog import confirm
from shep_tui.widgets.fields import Field, FormRow
from shep_tui.widgets.key_bar import Hint
from shep_tui.widgets.pane import Heading, Pane, Text
from shep_tui.widgets.screen import HEIGHTS
from shep_tui.words import explain
from store.calendar.records import MASTER, Extent
from store.errors import UsageError
from store.mail.text import clean, one_line
from store.producer.event_staging import WHOLE, Changed, Which
from store.producer.staging import Options

_FIELDS = {  # The label, and what shows while it is empty.
    "summary": ("Title", ""),
    "start": ("Start", "such as tomorrow 9am, fri 2-3pm or 14 March"),
    "end": ("End", "such as 10:30, 90m or 16 March"),
    "repeat": ("Repeat", "such as daily, weekdays or every 2 weeks until 1 June"),
    "location": ("Location", ""),
    "guests": ("Guests", ""),
    "remind": ("Remind", "such as 10m, 1d"),
    "calendar": ("Calendar", ""),
}
_READ_BACK = ("end", "repeat", "remind")  # Those with a line below them. The start shares the end's.
_TYPED_OVER = ("start", "end", "calendar")  # Their text is selected on the way in, since it is mostly replaced.
_INDENT = " " * 9


class EventForm(FullScreen):
    KEYS = "event-form"
    VERTICAL_BREAKPOINTS = HEIGHTS

    def __init__(self, draft: EventDraft) -> None:
        super().__init__()
        self._draft, self._problem, self._reading = draft, "", Reading({})
        self._guests, self._notes, self._completions = Recipients(id="guests"), Body(), Completions()
        self._notes.placeholder = "Notes"
        self._fields = {name: self._guests if name == "guests" else Field(hint) for name, (_, hint) in _FIELDS.items()}
        self._unchanged: dict[str, str] = {}  # What each field holds until the person changes it.
        self._asked: dict[str, str] | None = None  # The changes whose reading was last asked for.
        self._last_focused: object = None

    @classmethod
    def open(cls, app: ShepApp, draft: EventDraft) -> None:
        """One form stays mounted between uses, since mounting it takes nearly as long as a key may."""
        if not app.is_screen_installed(cls.KEYS):
            app.install_screen(cls(draft), cls.KEYS)
        form = app.get_screen(cls.KEYS, cls)
        form._draft, form.left = draft, False
        if draft.reason:
            app.toasts.clear()  # It would cover the reason.
        if form.is_mounted:
            form.on_mount()
        app.show(form)

    def compose(self) -> ComposeResult:
        yield Heading(self._heading)
        with Vertical(id="page"):
            for name, field in self._fields.items():
                yield FormRow(_FIELDS[name][0], field, note=self._guests.note if field is self._guests else str)
                if name in _READ_BACK:
                    yield Text(partial(self._read_back, name))
            yield Text(lambda width: [rule(width)], id="rule")
            yield self._notes
            yield Text(lambda width: lines_of(self._problem, "error bold"), id="problem")
        yield self._completions
        yield from self.footer()

    def on_mount(self) -> None:
        self._problem, self._reading, self._asked = self._draft.reason, Reading({}), None
        for name, field in self._fields.items():
            field.fill(self._draft.texts[name])
        self._notes.load_text(clean(self._draft.texts["notes"]))
        self._unchanged = self._texts()  # As the fields have cleaned them.
        self.set_focus(self._fields["summary"])

    def _heading(self) -> tuple[str, str]:
        item = self._draft.item
        if item is None:
            return "New event", ""
        return "Edit event", ("The whole series" if item.key == MASTER else "One of a series") * item.details.repeats

    def hints(self) -> list[Hint]:
        return [*self.hints_for("event-save:Save event-close:Close"), Hint("Tab", "Next field")]

    # What has been typed, and how it reads

    def _texts(self) -> dict[str, str]:
        return {name: field.value for name, field in self._fields.items()} | {"notes": self._notes.text}

    def _changed(self) -> dict[str, str]:
        return {name: text for name, text in self._texts().items() if text != self._unchanged.get(name, text)}

    def _read_back(self, name: str, width: int) -> list[Row]:
        notes = self._reading.notes
        text, is_problem = (notes.get("start") if name == "end" else None) or notes.get(name, Note())
        said = (text[:1].upper() + text[1:400], "warning") if is_problem else (f"→ {text}" * bool(text), "accent")
        return [fit(((_INDENT, ""), said), width)]  # One line, so that the fields never move.

    def _take_reading(self, asked: dict[str, str], found: Reading) -> None:
        if asked is not self._asked:
            return
        self._reading, end = found, self._fields["end"]
        # An end that the person has left alone keeps the event's length, so it follows the start.
        follows = self._draft.item and asked == self._changed() and "end" not in asked
        if follows and found.end is not None and found.end != end.value:
            end.fill(found.end)
            self._unchanged["end"] = end.value
            if self.focused is end:
                end.select_all()

    def redraw(self) -> None:
        self._follow_focus()
        if (changed := self._changed()) != self._asked:
            self._asked, read = changed, partial(reading, self._draft, changed)
            self.app.session.lanes.run_newest("form", read, partial(self._take_reading, changed), self._complain)
        self._notes.redraw()
        self._guests.take_room(self.app.size.height // (5 if self.focused is self._guests else 10))
        super().redraw()

    # Keys and clicks

    def _follow_focus(self) -> None:
        if (focused := self.focused) is not self._last_focused:
            self._last_focused = focused
            self._completions.close(focused if isinstance(focused, Field) else None)
            if focused is self._fields["calendar"]:
                self._offer_calendars("")

    def _offer_calendars(self, typed: str) -> None:
        names = [each for each in self._draft.calendars if typed.casefold() in each.casefold()]
        if typed or names[1:]:
            self._completions.offer(self._fields["calendar"], Offer([Suggestion(it, it) for it in names], bool(typed)))

    def move_focus(self, direction: int) -> None:
        super().move_focus(direction)
        for field in (self._fields[name] for name in _TYPED_OVER if self._fields[name] is self.focused):
            field.select_all()

    def must_wait(self, typed: Typed) -> bool:
        return typed.key in ("tab", "enter", "down") and self._completions.searching

    def intercept(self, key: str) -> bool:
        self._follow_focus()
        completions, focused = self._completions, self.focused
        if completions.display and key in ("up", "down"):
            completions.turn(1 if key == "down" else -1)
        elif key == "escape" and completions.display and isinstance(focused, Field):
            completions.close(focused)
        elif key in ("tab", "enter") and completions.accept():
            if focused is not self._guests:
                self.move_focus(1)
        elif (
            key in ("up", "down") and focused is self._guests and self._guests.move_by_rows(1 if key == "down" else -1)
        ):
            completions.close(self._guests)
        elif key in ("enter", "down", "up") and isinstance(focused, Field):
            self.move_focus(-1 if key == "up" else 1)
        else:
            return super().intercept(key)
        return True

    async def edit(self, typed: Typed) -> None:
        focused, before = self.focused, self._texts()
        await super().edit(typed)
        if self._texts() == before:
            return
        self._problem = self._draft.reason
        if focused is self._guests and self._guests.value and self._guests.cursor_at_end:
            self._completions.look_up_people(self._guests)
        elif focused is self._guests:
            self._completions.close(self._guests)
        elif focused is self._fields["calendar"]:
            self._offer_calendars(self._fields["calendar"].value.strip())

    def click_line(self, click: Pane.Clicked) -> None:
        self._completions.point_at(click.value)
        self._completions.accept()

    # Commands

    def _complain(self, error: Exception) -> None:
        """Says what went wrong, and drops the keys that were typed on the assumption that it had worked."""
        reason = explain(error)
        self.app.router.typed.clear()
        self.app.toasts.clear()  # It would cover the reason.
        self._problem = reason[:1].upper() + reason[1:]

    def do_event_save(self) -> None:
        draft, changed = self._draft, self._changed()
        self._completions.close()

        def go_on(found: Reading) -> None:
            save, self._reading = partial(self._save, changed, found), found
            if wrong := [name for name in _FIELDS if found.notes.get(name, Note()).is_problem]:
                self.set_focus(self._fields[wrong[0]])
                self._complain(UsageError(f"Not saved. {found.notes[wrong[0]].text}"))
            elif draft.item is None:
                save(WHOLE)
            elif draft.row is not None:  # It is for what the parked change was for.
                save(Which(draft.item.key, Extent.ONE))
            elif changed.keys() == {"calendar"}:
                save(Which(draft.item.key))
            elif "calendar" in changed:
                why = "Only a whole series can move to another calendar, so your other changes are for all of it too."
                ask_extent(self.app, "Change", draft.item, save, Extent.ALL, why)
            else:
                ask_extent(self.app, "Change", draft.item, save, Extent.LATER if "repeat" in changed else Extent.ONE)

        def read() -> None:
            self.app.fetch(partial(reading, draft, changed), go_on, self._complain)

        if changed or draft.item is None or draft.row is not None:
            ask = partial(self._unless_overtaken, read)
            self.app.fetch(partial(overtaken, self.app.store, draft, changed), ask, self._complain)
        else:
            self.leave()

    def _unless_overtaken(self, then: Task, theirs: dict[str, str]) -> None:
        if not theirs:
            then()
            return
        labels = {name: label for name, (label, _) in _FIELDS.items()} | {"notes": "Notes"}
        text = " ".join(f"{labels[name]} is now “{one_line(each)[:200]}”." for name, each in theirs.items())
        confirm(self.app, "It has changed meanwhile", text, "Save mine", then, "Keep editing", danger=True)

    def _save(self, changed: dict[str, str], found: Reading, which: Which) -> None:
        app, draft, texts = self.app, self._draft, self._texts()

        def make(options: Options) -> Changed:
            typed = as_typed(draft, changed)
            if draft.item is None:
                return events(app).add(typed, texts["calendar"].strip() or None, options)
            moved_to = changed.get("calendar", "").strip() or None
            return events(app).edit(draft.item.event, typed, which, options, calendar=moved_to, row=draft.row)

        def saved(result: Changed) -> None:
            if found.start:
                app.session.calendar.go_to_saved(found.start, result.event, app.browser.revision)
            self.leave()

        done = f"{'Saved' if draft.item else 'Added'} {quoted(texts['summary'].strip())}"
        review(app, "Save", Change(make, done, then=saved, failed=self._complain))

    def _unless_kept(self, then: Task) -> None:
        if self._changed():
            text = "What you have typed is not saved."
            confirm(self.app, "Discard the changes?", text, "Discard", then, "Keep editing", danger=True)
        else:
            then()

    def do_event_close(self) -> None:
        self._unless_kept(self.leave)

    def do_quit(self) -> None:
        self._unless_kept(self.app.quit)
