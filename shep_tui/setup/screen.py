"""Adds an account: on the first run, when there is no store yet, and later."""

from collections.abc import Callable
from pathlib import Path
from threading import Event

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.containers import Center, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from shep_tui.screens.dialogs import confirm, pick
from shep_tui.screens.ordered import OrderedScreen, T, explain
from shep_tui.setup.form import AccountForm, row
from shep_tui.setup.signin import SignIn
from shep_tui.shell import on_terminal
from shep_tui.widgets.inputs import Field, Typed
from shep_tui.widgets.keybar import Hint, KeyBar
from store.accounts import manage
from store.accounts.config import load
from store.accounts.mbsync import ImportedAccount, default_mbsync_path, read_mbsync
from store.accounts.secrets import Credential, Secret, Tokens, keyring_available
from store.accounts.settings import Account, Config, OAuth, Server
from store.errors import LoginRefused, ShepError, UsageError
from store.mail.text import clean_line

_HINTS = {
    "who": {"next-step": "Continue", "import-mbsync": "Import from mbsync", "previous-step": "Leave"},
    "mbsync": {"next-step": "Import", "previous-step": "Back"},
    "servers": {"next-step": "Check and add", "previous-step": "Back"},
}
_ANY_TIME = ("previous-step", "quit")
_STYLES = {"✓": "bold $success", "✗": "bold $error", "·": "bold $primary"}


class SetupScreen(OrderedScreen[Config | None]):
    PLACE = "set-up"
    AUTO_FOCUS = ""
    DEFAULT_CSS = """
    SetupScreen {
        & > Center { height: 1fr; align: center middle; }
        & #card {
            width: 100%; max-width: 88; height: auto; max-height: 100%; padding: 1 2; background: $surface;
            border: round $primary; border-title-color: $foreground; border-title-style: bold;
            scrollbar-size-vertical: 1;
        }
        & #who, & #mbsync { height: auto; }
        & #intro { margin-bottom: 1; }
        & #progress { dock: bottom; padding-top: 1; }
        & .row { height: 1; }
        & .apart { margin-top: 1; }
        & .row > Label { width: 11; color: $text-muted; }
        & .row.current > Label { color: $accent; text-style: bold; }
        & Field { background: $foreground 8%; }
        & Field:ansi { text-style: underline; }
    }
    """

    def __init__(self, config_path: Path) -> None:
        super().__init__()
        self._path = config_path
        self.form = AccountForm()
        self.step = "who"
        self._address = Field(placeholder="ana@example.org", id="address")
        self._person = Field(placeholder="As recipients will see it", id="person")
        self._mbsync = Field(id="mbsync-path")
        self._intro, self._progress = Static(id="intro"), Static(id="progress")
        self._card = VerticalScroll(id="card", can_focus=False)
        self._keybar = KeyBar(help=self.hint("help", "Help"))
        self._results: dict[str, tuple[str, str]] = {}
        self._attempt: Event | None = None  # Set to abandon the work in progress.
        self._imported: ImportedAccount | None = None
        self._signed_in: tuple[OAuth, Tokens] | None = None

    def compose(self) -> ComposeResult:
        with Center(), self._card:
            yield self._intro
            yield Vertical(row("Address", self._address), row("Your name", self._person, classes="apart"), id="who")
            yield Vertical(row("File", self._mbsync), id="mbsync")
            yield self.form
            yield self._progress
        yield self._keybar

    def on_mount(self) -> None:
        self._show_who()

    def on_unmount(self) -> None:
        if self._attempt:
            self._attempt.set()

    def must_wait(self, event: Typed) -> bool:
        """Typing ahead waits for the next step, but going back and quitting do not."""
        return self._attempt is not None and not self.awaits(*_ANY_TIME)

    def intercept(self, key: str) -> bool:
        bound = self.host.keymap.places[self.PLACE].get((key,), ())
        if self._attempt:
            return not set(bound) & set(_ANY_TIME)
        if key in ("up", "down"):  # The card would take them for scrolling.
            self.action_step(1 if key == "down" else -1)
        return key in ("up", "down")

    def offers(self, name: str) -> bool:
        return name != "import-mbsync" or self.step == "who"

    # Steps

    def _show(self, step: str, title: str, intro: Content, focus: Field) -> None:
        self.step, self._card.border_title = step, Content(clean_line(title))
        self._intro.update(intro)
        self.query_one("#who").display = step == "who"
        self.query_one("#mbsync").display = step == "mbsync"
        self.form.display = step == "servers"
        hints = [self.hint(*each) for each in _HINTS[step].items()]
        self._keybar.show([*hints, Hint("Tab", "Next field", "step(1)")] if step == "servers" else hints)
        self._clear()
        self.set_focus(focus)

    def _show_who(self) -> None:
        intro = Content("Give your mail address, and Shep will look up its servers.")
        self._show("who", "Shep · Add an account", intro, self._address)

    def action_step(self, direction: int) -> None:
        self.form.show_rows()  # A choice made an instant ago decides which field is next.
        super().action_step(direction)

    def action_previous_step(self) -> None:
        if self._attempt:
            self._attempt.set()
            self._attempt = None
            self._clear()
        elif self.step == "who":
            self.leave(None)
        else:
            self._imported = None
            self._show_who()

    def action_import_mbsync(self) -> None:
        self._mbsync.fill(self._mbsync.value or str(default_mbsync_path()))
        intro = Content("Shep takes the server, the login and the choice of folders from your mbsync config.")
        self._show("mbsync", "Shep · Import from mbsync", intro, self._mbsync)

    def action_next_step(self) -> None:
        if self._attempt:
            return
        if self.step == "mbsync":
            path = Path(self._mbsync.value.strip())
            self._work(lambda _: read_mbsync(path), self._choose_imported)
        elif self.step == "servers":
            self._check()
        elif self.focused is self._address:
            self.set_focus(self._person)
        else:
            self._discover()

    def _choose_imported(self, accounts: dict[str, ImportedAccount]) -> None:
        def chosen(name: str) -> None:
            self._imported = accounts[name]
            self._address.fill(self._imported.account.address)
            self._show("who", "Shep · Import from mbsync", Content("Whose account is this?"), self._address)

        pick(self.app, "Import from mbsync", list(accounts), chosen)

    def _discover(self) -> None:
        from store.accounts.discovery import Found, discover

        address, person, imported = self._address.value.strip(), self._person.value.strip(), self._imported

        def show(result: tuple[Found | None, bool]) -> None:
            found, self.form.has_keyring = result
            account = Account(address=address, name=person, imap=Server(host=""))
            source, hint = "No servers were found. Your provider's help pages list them.", ""
            if found:
                account = replace(account, imap=found.imap, smtp=found.smtp)
                source, hint = f"Found in the {found.source}.", found.hint
            if imported:
                account = replace(imported.account, address=address, name=person, smtp=account.smtp)
                source, hint = "From mbsync, which knows nothing of SMTP.", " ".join(imported.notes)
            self.form.fill(
                account, (imported and imported.password) or "", found.oauth if found and not imported else None
            )
            intro = Content.assemble(clean_line(source), (f" {clean_line(hint)}", "$warning"))
            self._show("servers", f"Shep · {address}", intro, self.form.first_gap())

        self._work(lambda _: (discover(address), keyring_available()), show)
        self._report("", "·", "Looking up the servers…")

    def _check(self) -> None:
        self._clear()
        try:
            account = self.form.account()
        except UsageError as error:
            self._fail(error)
            return

        def signed_in(result: Tokens | Exception | None) -> None:
            if isinstance(result, Tokens) and account.oauth:
                self._signed_in = (account.oauth, result)
                self._add(account, result)
            elif isinstance(result, Exception):
                self._fail(result)

        if not account.oauth:
            self._add(account, self.form.field("password").value if self.form.method == "password" else None)
        elif self._signed_in and self._signed_in[0] == account.oauth:
            self._add(account, self._signed_in[1])
        else:
            self.app.push_screen(SignIn(account.oauth, account.address, self.form.on_device), signed_in)

    def _add(self, account: Account, credential: Credential | None) -> None:
        def add(abandoned: Event, interactive: bool = False) -> Config:
            name = manage.suggest_name(account.address, load(self._path, missing_ok=True).accounts)
            return manage.add_account(
                self._path, name, account, credential, self._checker(abandoned), interactive=interactive
            )

        def on_the_terminal() -> None:
            try:
                self.leave(on_terminal(self.app, lambda: add(Event(), interactive=True)))
            except ShepError as error:
                self.call_later(self._fail, error)  # After the results that the check has posted.

        def failed(error: Exception) -> None:
            unchecked = "IMAP" not in self._results
            self._fail(error)
            if isinstance(error, LoginRefused):
                self._signed_in = None
                if credential is None and unchecked:
                    text = f"{explain(error)}\n\nIf it needs to ask you something, run it on the terminal."
                    confirm(self.app, "The command gave no secret", text, "Run it on the terminal", on_the_terminal)

        self._work(add, self.leave, failed)
        self._report("", "·", "Checking…")

    def _checker(self, abandoned: Event) -> manage.Check:
        def report(protocol: str, mark: str, text: str) -> None:
            if not abandoned.is_set():
                self.call_later(self._report, protocol, mark, text)

        def check(account: Account, secret: Secret) -> None:
            from store.backends.imap.login import check_imap, check_smtp

            failures = []
            for protocol, server, log_in in (("IMAP", account.imap, check_imap), ("SMTP", account.smtp, check_smtp)):
                if server is None or abandoned.is_set():
                    continue
                report(protocol, "·", f"Signing in to {server.host}…")
                try:
                    log_in(account, secret)
                    report(protocol, "✓", f"Signed in to {server.host}.")
                except ShepError as error:
                    report(protocol, "✗", explain(error))
                    failures.append(error)
            if abandoned.is_set():
                raise ShepError("The check was abandoned.")
            if failures:
                raise failures[0]

        return check

    # Progress

    def _work(
        self, job: Callable[[Event], T], then: Callable[[T], None], failed: Callable[[Exception], None] | None = None
    ) -> None:
        attempt = self._attempt = Event()
        self._clear()

        def finish(callback: Callable[[], None], regardless: bool = False) -> None:
            if self._attempt is attempt or regardless:
                self._attempt = None
                callback()
                self.go_on()

        self.in_thread(
            lambda: job(attempt),
            # An account that was saved in the instant before Esc is still added.
            lambda result: finish(lambda: then(result), isinstance(result, Config)),
            lambda error: finish(lambda: (failed or self._fail)(error)),
        )

    def _clear(self) -> None:
        self._results.clear()
        self._progress.display = False

    def _fail(self, error: Exception) -> None:
        self.drop_typed()
        marks = {name: mark for name, (mark, _) in self._results.items()}
        if "✗" not in marks.values():
            self._report("", "✗", explain(error))
        elif marks.get("IMAP") == "✓":
            self._report("", "", "Nothing was saved. To receive only for now, empty the SMTP host.")
        else:
            self._report("", "", "Nothing was saved.")

    def _report(self, name: str, mark: str, text: str) -> None:
        self._results.pop("", None)
        self._results[name] = (mark, text)
        lines = [
            Content.assemble((f"{mark} {name}".strip() + " " if mark else "", _STYLES.get(mark, "")), text)
            for name, (mark, text) in self._results.items()
        ]
        self._progress.update(Content("\n").join(lines))
        self._progress.display = True
