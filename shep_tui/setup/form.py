"""The servers and the way to sign in, as fields."""

import os
from typing import Any, cast

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget
from textual.widgets import Label, Static

from shep_tui.setup.pick import Pick
from shep_tui.widgets.inputs import Field
from store.accounts.config import DEFAULT_PORTS
from store.accounts.settings import Account, OAuth, Security, Server
from store.errors import UsageError

_SECURITY = {"tls": "TLS", "starttls": "STARTTLS", "none": "None"}
_METHODS = {"password": "Password", "command": "Command", "token": "Token command", "oauth": "OAuth2"}
_OAUTH_URLS = {"auth_url": "Auth URL", "token_url": "Token URL", "device_url": "Device URL"}
NO_KEYRING = "There is no system keyring here, so the secret is kept in a private file beside the config."


def row(label: str, *widgets: Widget, id: str | None = None, classes: str = "") -> Horizontal:
    return Horizontal(Label(label), *widgets, id=id, classes=f"row {classes}")


class AccountForm(Vertical):
    DEFAULT_CSS = """
    AccountForm {
        height: auto;
        & .port { width: 6; margin: 0 1; }
        & #note { color: $text-muted; padding-left: 11; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self.has_keyring = True
        self._base: Account | None = None

    def compose(self) -> ComposeResult:
        for protocol, empty in (("imap", "imap.example.org"), ("smtp", "Empty: receive only")):
            host, port = Field(placeholder=empty, id=f"{protocol}-host"), Field(id=f"{protocol}-port")
            port.add_class("port")
            yield row(protocol.upper(), host, port, Pick(_SECURITY, id=f"{protocol}-security"))
            yield row("  Login", Field(id=f"{protocol}-login"))
        yield row("CA file", Field(placeholder="Only for a server with a certificate of its own", id="ca-file"))
        yield row("Sign in", Pick(_METHODS, id="method"), classes="apart")
        yield row("Password", Field(id="password", password=True), classes="password")
        yield row("Command", Field(placeholder="pass show mail/work", id="command"), classes="command token")
        providers = {"google": "Google", "microsoft": "Microsoft", "custom": "Other"}
        yield row("Provider", Pick(providers, id="provider"), classes="oauth")
        yield row("Client id", Field(placeholder="Of the app that you registered", id="client_id"), classes="oauth")
        yield row("Secret", Field(placeholder="The client's, if any", id="client_secret"), classes="google custom")
        yield row("Tenant", Field(placeholder="common", id="tenant"), classes="microsoft")
        for name, label in _OAUTH_URLS.items():
            yield row(label, Field(id=name), classes="custom")
        yield row("Scopes", Field(id="scopes"), classes="custom")
        flows = {"browser": "A browser here", "device": "A code on another device"}
        yield row("Using", Pick(flows, id="flow"), classes="microsoft custom")
        yield Static(id="note", markup=False)

    def field(self, name: str) -> Field:
        return self.query_one(f"#{name}", Field)

    def pick(self, name: str) -> Pick:
        return self.query_one(f"#{name}", Pick)

    @property
    def method(self) -> str:
        return self.pick("method").value

    @property
    def on_device(self) -> bool:
        return self.pick("flow").value == "device" and self.pick("provider").value != "google"

    def fill(self, account: Account, password: str = "", oauth: str | None = None) -> None:
        """What the form does not show, such as imported folder patterns, carries over."""
        self._base = account
        for protocol, server in (("imap", account.imap), ("smtp", account.smtp or Server(host=""))):
            self.field(f"{protocol}-host").fill(server.host)
            usual = server.port in (0, DEFAULT_PORTS[protocol][server.security])
            self.field(f"{protocol}-port").fill("" if usual else str(server.port))
            self.field(f"{protocol}-login").fill(server.login or account.address)
            self.pick(f"{protocol}-security").choose(server.security)
        self.field("ca-file").fill(account.imap.ca_file or "")
        self.field("password").value = password
        self.field("command").fill(account.password_command or account.token_command or "")
        self.pick("provider").choose(oauth or "google")
        method = "command" if account.password_command else "token" if account.token_command else "password"
        self.pick("method").choose("oauth" if oauth == "microsoft" else method)
        self.show_rows()

    def first_gap(self) -> Field:
        secret = {"password": "password", "oauth": "client_id"}.get(self.method, "command")
        return self.field(secret if self.field("imap-host").value else "imap-host")

    def on_pick_changed(self) -> None:
        self.show_rows()

    def show_rows(self) -> None:
        """Shows the rows that the choices call for."""
        wanted = {self.method, self.pick("provider").value if self.method == "oauth" else ""}
        for line in self.query(".password, .command, .oauth, .microsoft, .custom"):
            line.display = not wanted.isdisjoint(line.classes)
        for protocol in ("imap", "smtp"):
            security = self.pick(f"{protocol}-security").value
            self.field(f"{protocol}-port").placeholder = str(DEFAULT_PORTS[protocol][security])
        if self.method in ("command", "token"):
            note = f"It must print the {'access token' if self.method == 'token' else 'password'} on its first line."
        elif self.has_keyring:
            note = "The secret is kept in the system keyring."
        else:
            note = f"{NO_KEYRING} To store none, choose Command."
        self.query_one("#note", Static).update(note)

    def account(self) -> Account:
        assert self._base
        imap, command = self._server("imap"), self._text("command")
        if imap is None:
            raise UsageError("Give the IMAP server's host name. Your provider's help pages list it.")
        if self.method in ("command", "token") and not command:
            raise UsageError("Give the command that prints the secret.")
        stored = self.method in ("password", "oauth")
        return replace(
            self._base,
            imap=imap,
            smtp=self._server("smtp"),
            password_command=command if self.method == "command" else None,
            token_command=command if self.method == "token" else None,
            oauth=self._oauth() if self.method == "oauth" else None,
            secret_store="file" if stored and not self.has_keyring else "keyring",
        )

    def _text(self, name: str) -> str:
        return self.field(name).value.strip()

    def _server(self, protocol: str) -> Server | None:
        host, port, ca_file = self._text(f"{protocol}-host"), self._text(f"{protocol}-port"), self._text("ca-file")
        if not host:
            return None
        if port and not (port.isdecimal() and len(port) <= 5 and 0 < int(port) <= 65535):
            raise UsageError(f"The {protocol.upper()} port must be a number from 1 to 65535.")
        return Server(
            host=host,
            port=int(port or 0),
            login=self._text(f"{protocol}-login"),
            security=cast(Security, self.pick(f"{protocol}-security").value),
            ca_file=os.path.abspath(os.path.expanduser(ca_file)) if ca_file else None,
        )

    def _oauth(self) -> OAuth:
        provider = self.pick("provider").value
        shown = {"google": ["client_secret"], "microsoft": ["tenant"]}.get(provider, ["client_secret", *_OAUTH_URLS])
        given: dict[str, Any] = {name: self._text(name) for name in shown if self._text(name)}
        scopes = tuple(self._text("scopes").split()) if provider == "custom" else ()
        return OAuth(provider=cast(Any, provider), client_id=self._text("client_id"), scopes=scopes, **given)
