"""Gets an account syncing again when that takes a person."""

from typing import cast

from textual.app import App, ComposeResult
from textual.content import Content
from textual.widgets import Static

from shep_tui.host import Host
from shep_tui.screens.dialogs import Choice, Dialog, confirm
from shep_tui.screens.ordered import explain
from shep_tui.setup.form import NO_KEYRING
from shep_tui.setup.signin import SignIn
from shep_tui.shell import on_terminal
from shep_tui.widgets.inputs import Field
from shep_tui.widgets.keybar import Hint, KeyBar
from store.accounts.config import find_account, load
from store.accounts.manage import change_login
from store.accounts.secrets import Credential, Secret, Tokens, get_secret, keyring_available
from store.accounts.settings import Config
from store.errors import ShepError
from store.mail.text import clean_line


def reconnect(host: Host, account_name: str) -> None:
    from store.disk.store import Store
    from store.owner import accounts

    app = cast("App[object]", host)

    def look() -> tuple[Config, str | None]:
        config = load(host.store.config.path)  # The settings may have been edited since the app started.
        find_account(config, account_name)
        with Store(config) as store:
            return config, accounts.pending_change(store, account_name)

    def accept(config: Config) -> None:
        def job() -> None:
            with Store(config) as store:
                accounts.confirm(store, account_name)

        def confirmed(_: None) -> None:
            host.background.sync_now()
            host.tell(f"{account_name} syncs with its new settings.")

        host.read(job, confirmed)  # On the writer, this second connection would wait for the writer's own lock.

    def decide(found: tuple[Config, str | None]) -> None:
        config, change = found
        account = config.accounts[account_name]
        if change:
            text = (
                f"The settings of {account_name} changed: {change}\n\nIf it is the same mailbox, the queued changes "
                "and mail go there. If it is another one, put the settings back and add it as a new account."
            )
            confirm(app, "Is this the same mailbox?", text, "Same mailbox", lambda: accept(config), "Not now")
        elif account.password_command or account.token_command:
            _run_command(host, config, account_name)
        else:
            app.push_screen(Reconnect(host, config, account_name))

    host.read(look, decide)


def _run_command(host: Host, config: Config, name: str) -> None:
    def run() -> Secret:
        print(f"Running the command that gives the secret of {name}.", flush=True)
        return get_secret(config, name, interactive=True)

    try:
        secret = on_terminal(cast("App[object]", host), run)
    except ShepError as error:
        host.tell(explain(error), error=True)
        return
    host.background.provide_secret(name, secret)
    host.tell(f"Connecting {name}.")


class Reconnect(Dialog[None]):
    """Asks for a stored secret again. The old one stays until the servers have accepted the new."""

    DEFAULT_CSS = """
    Reconnect #result { margin-top: 1; }
    """

    def __init__(self, host: Host, config: Config, name: str) -> None:
        super().__init__()
        self._host, self._config, self._account_name = host, config, name
        self._account = config.accounts[name]
        self._password = Field(id="password", password=True)
        self._result = Static(" ", id="result")
        self._to_file: bool | None = None  # Unknown until the keyring has been tried.
        self._checking = False

    def compose(self) -> ComposeResult:
        account = self._account
        with self.box(f"Reconnect {self._account_name}"):
            asked = "Sign in again" if account.oauth else "Type the password"
            yield Static(Content(clean_line(f"{asked} for {account.imap.login} at {account.imap.host}.")))
            if not account.oauth:
                yield self._password
            yield self._result
            yield KeyBar([Hint("Enter", "Sign in", "go"), Hint("Esc", "Not now", "back")])

    def on_mount(self) -> None:
        def probed(to_file: bool) -> None:
            self._to_file = to_file
            if to_file:
                self._result.update(Content.styled(NO_KEYRING, "dim"))
            self.go_on()

        if not self._account.oauth:
            self.set_focus(self._password)
        self.in_thread(lambda: self._account.secret_store == "keyring" and not keyring_available(), probed, self._fail)

    def must_wait(self, event: object) -> bool:
        return self._to_file is None and self.has_typed("enter")

    def intercept(self, key: str) -> bool:
        if key == "enter":
            self.action_go()
        return key == "enter"

    def action_go(self) -> None:
        from store.accounts.oauth import endpoints

        oauth = self._account.oauth
        if self._checking or self._to_file is None:
            return
        if oauth is None:
            self._check(self._password.value)
            return

        def signed_in(result: Tokens | Exception | None) -> None:
            if isinstance(result, Tokens):
                self._check(result)
            elif result:
                self._fail(result)

        def sign_in(key: str | None) -> None:
            if key:
                self.app.push_screen(SignIn(oauth, self._account.address, on_device=key == "d"), signed_in)

        where = endpoints(oauth)
        if where.auth_url and where.device_url:
            choices = [("b", "A browser here"), ("d", "A code on another device")]
            self.app.push_screen(Choice("Sign in", "Over SSH, choose the code.", choices), sign_in)
        else:
            sign_in("b" if where.auth_url else "d")

    def _check(self, credential: Credential) -> None:
        from store.backends.imap.login import check_login

        name, changes = self._account_name, {"secret_store": "file"} if self._to_file else {}

        def done(secret: Secret) -> None:
            self._host.background.provide_secret(name, secret)
            self._host.tell(f"{name} is signed in.")
            self.leave()

        self._checking = True
        self._result.update(Content.styled("Checking…", "$primary"))
        self.in_thread(
            lambda: get_secret(change_login(self._config, name, changes, credential, check_login), name),
            done,
            self._fail,
        )

    def _fail(self, error: Exception) -> None:
        self._checking, self._to_file = False, bool(self._to_file)
        self._password.select_all()
        self._result.update(Content.styled(explain(error), "$error"))
