"""The mail screen: the sidebar, the message list, the reader and the status line."""

from collections.abc import Callable
from functools import partial

from textual.app import ComposeResult

from shep_tui import themes
from shep_tui.keys.keymap import Bindings
from shep_tui.keys.router import Typed
from shep_tui.screens.base import FullScreen
from shep_tui.screens.mail import (
    acting,
    decrypting,
    filing,
    finding,
    meetings,
    moving,
    opening,
    patches,
    piping,
    reading,
    rules,
    seeing,
    selecting,
    writing,
)
from shep_tui.screens.mail.finding import SearchBar
from shep_tui.widgets.dialog import Question
from shep_tui.widgets.key_bar import Hint, fixed
from shep_tui.widgets.message_list import MessageList
from shep_tui.widgets.pager import Pager
from shep_tui.widgets.pane import Pane
from shep_tui.widgets.picker import Choice, Menu, Picker
from shep_tui.widgets.reader import Reader
from shep_tui.widgets.sidebar import Sidebar
from shep_tui.widgets.status_line import StatusLine

_HINTS = {
    "list": "open:Open archive:Archive trash:Trash select:Select search:Search compose:Write go:Folder reply:Reply "
    "move:Move snooze:Snooze flag:Flag toggle-read:Unread undo:Undo calendar:Calendar activity:Activity "
    "palette:Commands",
    "selection": "archive:Archive trash:Trash move:Move toggle-read:Read tag:Tag select-all:All cancel:Clear "
    "flag:Flag snooze:Snooze select-range:Range purge:Delete",
    "reader": "back:Back reply:Reply archive:Archive trash:Trash next-message:Next links:Links attachments:Files "
    "reply-all:Reply all forward:Forward move:Move snooze:Snooze quotes:Quotes headers:Headers palette:Commands",
    "thread": "back:Back next-message:Next reply:Reply archive:Archive archive-thread:Archive thread "
    "next-unread:Unread parent:Parent next-sibling:Sibling select-subthread:Subthread search:Find reply-all:Reply all "
    "trash:Trash trash-thread:Trash thread quotes:Quotes links:Links attachments:Files patches:Patches",
    "tree": "open:Open archive:Archive trash:Trash expand:Fold parent:Parent next-sibling:Sibling "
    "select-subthread:Subthread archive-thread:Archive thread next-unread:Unread reply:Reply patches:Patches",
    "sidebar": "open:Open folder-create:New folder-rename:Rename folder-delete:Delete go:Find palette:Commands",
    "gone": "open:Open restore:Restore purge:Delete select:Select select-all:All go:Folder",
    "snoozed": "open:Open unsnooze:Unsnooze snooze:Snooze select:Select search:Search go:Folder",
}

_COMMAND_MODULES = (
    acting,
    decrypting,
    filing,
    finding,
    meetings,
    moving,
    opening,
    patches,
    piping,
    reading,
    rules,
    selecting,
    writing,
)


class MailScreen(FullScreen):
    """Its commands are its own `do_` methods, and the `do_` functions in `_COMMAND_MODULES`."""

    KEYS = "mail"

    def __init__(self) -> None:
        super().__init__()
        self.sidebar, self.messages, self.reader = Sidebar(base="surface"), MessageList(), Reader()
        self.search_bar, self._widths = SearchBar(), (0, 0, 0)

    def compose(self) -> ComposeResult:
        self._arrange()
        yield from (self.sidebar, self.messages, self.reader)
        yield from self.footer(StatusLine())

    def on_mount(self) -> None:
        for dialog in (Question, Picker):  # Ahead of the first key that needs one, but not of the first rows.
            self.set_timer(0.1, partial(dialog.mount_ahead, self.app))

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        self._arrange()
        if self.app.browser.widths().reader:
            pager = Pager(self.app.browser)
            pager.settle()
            seeing.note_what_shows(self.app, pager)
            if self.app.screen is self:
                decrypting.unlock_on_opening(self.app)
        super().redraw()

    def _arrange(self) -> None:
        """Shows the panes that fit."""
        browser = self.app.browser
        browser.resize(*self.app.size)
        if (widths := browser.widths()) != self._widths:
            self._widths = widths
            for pane, width in zip((self.sidebar, self.messages, self.reader), widths, strict=True):
                pane.display, pane.styles.width = bool(width), width or pane.styles.width
        if browser.searching:
            self.search_bar.line_up()

    # Keys. While a search is being typed, they are those of a dialog.

    @property
    def key_bindings(self) -> Bindings:
        return self.app.keymap.bindings["dialog" if self.app.browser.searching else "mail"]

    def intercept(self, key: str) -> bool:
        return bool(self.app.browser.searching or self._find_hints()) and super().intercept(key)

    async def edit(self, typed: Typed) -> None:
        if self.app.browser.searching and typed.key in ("up", "down"):
            self.app.browser.listing.move(1 if typed.key == "down" else -1)
        elif self.app.browser.searching:
            before = self.search_bar.value
            await super().edit(typed)
            if self.search_bar.value != before:
                self.search_bar.search()

    def hints(self) -> list[Hint]:
        browser = self.app.browser
        if browser.searching:
            return self.search_bar.hints()
        if browser.pane == "sidebar" or browser.selection:
            return self._find_hints() + self.hints_for(_HINTS["sidebar" if browser.pane == "sidebar" else "selection"])
        row, by_thread = browser.listing.current, browser.listing.view.threads
        if browser.pane == "reader":
            kind = "thread" if by_thread and len(browser.conversation) > 1 else "reader"
            return self._find_hints() + self.hints_for(_HINTS[kind])
        roles = [folder.role for folder in browser.viewed_folders() if folder.role in _HINTS]
        hints = self.hints_for(_HINTS[str(roles[0]) if roles else "tree" if row and row.branch else "list"])
        can_unfold = by_thread and row and not row.branch and len(row.members) > 1
        return hints[:1] + self.hints_for("expand:Unfold" if can_unfold else "") + hints[1:]

    def hints_for(self, commands: str) -> list[Hint]:
        if not self.app.keymap.keys_for("archive"):  # As in the Gmail preset, whose key takes the thread.
            commands = commands.replace("archive-thread:Archive thread", "").replace("archive:", "archive-thread:")
        return super().hints_for(" ".join(commands.split()))

    def _find_hints(self) -> list[Hint]:
        """While text that was typed is being found, n and N work as in a pager."""
        find, run = self.app.browser.conversation.find, self.app.run_next
        if self.app.browser.pane != "reader" or not find or not find.typed:
            return []
        steps = [
            fixed("n", "Next match", partial(run, "next-match")),
            fixed("N", "Previous", partial(run, "previous-match")),
        ]
        return [*steps, self.hint("cancel", "Done")]

    def help_hint(self) -> Hint | None:
        return None if self.app.browser.searching else super().help_hint()

    # Commands

    def handler(self, name: str) -> Callable[..., object] | None:
        for module in _COMMAND_MODULES:
            if function := getattr(module, f"do_{name.replace('-', '_')}", None):
                return partial(function, self.app)
        return super().handler(name)

    def do_search(self, query: str = "") -> None:
        if self.app.browser.pane == "reader" and not query:
            return reading.do_find(self.app)
        self.search_bar.open(query, everywhere=self.app.browser.listing.view.everywhere and not query)

    def do_search_all(self, query: str = "") -> None:
        self.search_bar.open(query, everywhere=True)

    def do_add_account(self) -> None:
        self.app.set_up()

    def do_sidebar(self) -> None:
        self.app.browser.sidebar = not self.app.browser.widths().sidebar

    def do_preview(self) -> None:
        widths = self.app.browser.widths()
        self.app.browser.preview = not (widths.messages and widths.reader)

    def do_theme(self, name: str = "") -> None:
        from store.accounts.editing import patch  # It loads tomlkit, which would slow the launch.

        app = self.app
        if name:
            app.use_theme(themes.check_theme(name))
            app.session.read(lambda: patch(app.store.config.path, {"app.theme": name}), None)
        else:
            notes = {app.theme: "in use"}
            choices = [Choice(each, partial(self.do_theme, each), notes.get(each, "")) for each in themes.NAMES]
            Menu("Theme", choices).open(app)

    # The mouse

    def clicked(self, click: Pane.Clicked) -> None:
        if self.app.browser.searching and click.target != "key":
            self.search_bar.close()
        super().clicked(click)

    def click_view(self, click: Pane.Clicked) -> None:
        finding.enter(self.app, self.app.browser.views()[int(click.value)])

    def click_row(self, click: Pane.Clicked) -> None:
        browser, listing, event = self.app.browser, self.app.browser.listing, click.event
        for index in [index for index, row in enumerate(listing.rows) if listing.loaded and row.id == int(click.value)]:
            again = index == listing.index and browser.pane == "list"
            browser.move_to("list")
            listing.point_at(index)
            if click.target == "tick" or event.ctrl or event.shift:
                self.app.run_next("select-here")
            elif again or event.chain > 1:
                self.app.run_next("open")

    def click_message(self, click: Pane.Clicked) -> None:
        browser, row = self.app.browser, self.app.browser.listing.current
        if row and browser.conversation.row == row:
            if browser.pane != "reader":
                seeing.start_reading(self.app, row)
            if click.target == "branch":
                browser.conversation.go_to(int(click.value))
            elif click.target != "text" and (click.target != "message" or browser.conversation.is_one_page):
                browser.conversation.focus = int(click.value)
                self.app.run_next({"files": "attachments", "people": "recipients", "message": "expand"}[click.target])

    click_tick = click_row
    click_branch = click_files = click_people = click_text = click_message

    def wheel(self, pane: Pane, rows: int) -> None:
        browser = self.app.browser
        if pane is self.sidebar:
            browser.move_in_sidebar(1 if rows > 0 else -1)
        elif pane is self.messages:
            browser.close_reader()
            browser.listing.move(rows)
        elif pane is self.reader:
            Pager(browser).scroll(rows)
