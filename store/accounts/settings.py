"""The shape of the config file. `store.accounts.config` reads and checks it."""

from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

Security = Literal["tls", "starttls", "none"]
SecretStore = Literal["keyring", "file"]
OAuthProvider = Literal["google", "microsoft", "custom"]
RoleName = Literal["inbox", "archive", "sent", "drafts", "trash", "junk", "snoozed", "all"]
Sort = Literal["date", "from", "subject", "size"]
Wrap = Literal["flowed", "hard", "none"]
Scheme = Literal["openpgp", "smime"]
Column = Literal["from", "to", "subject", "attachment", "folder", "size", "date"]

ATTRIBUTION = "On {date}, {name} wrote:"
SECRET_SOURCES = ("password_command", "token_command", "oauth")  # An account has at most one of these settings.


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Server(Section, frozen=True, kw_only=True):
    host: str
    port: int = 0  # Loading fills in the default for the protocol and security.
    login: str = ""  # Loading fills in the account's address.
    security: Security = "tls"
    ca_file: str | None = None


class CalDav(Section, frozen=True, kw_only=True):
    """The server of an account's calendars and contacts."""

    url: str = ""  # If empty, it is found from the account's address.
    login: str = ""  # Loading fills in the account's address.
    password_command: str | None = None  # Without it, the account's own secret is used.
    ca_file: str | None = None
    contacts: bool | str = True  # Whether to read its address books, or the URL of another server that has them.
    server_mails: bool = True  # False for a server that claims to mail guests, and does not.


class OAuth(Section, frozen=True, kw_only=True):
    provider: OAuthProvider
    client_id: str
    client_secret: str | None = None
    tenant: str = "common"
    auth_url: str | None = None
    token_url: str | None = None
    device_url: str | None = None
    scopes: tuple[str, ...] = ()


class Identity(Section, frozen=True, kw_only=True):
    """An address to write from, with what goes with it."""

    address: str
    name: str = ""  # If empty, the account's.
    signature: str = ""
    reply_to: str = ""
    sign: bool | None = None  # These three are the account's if they are not set.
    encrypt: bool | None = None
    scheme: Scheme | None = None
    key: str = ""  # A fingerprint. Without it, the key is found by the address.


class Account(Section, frozen=True, kw_only=True):
    address: str = ""  # Only an account with no server at all may have none.
    imap: Server | None = None
    smtp: Server | None = None
    caldav: CalDav | None = None
    name: str = ""
    id: str | None = None  # Random and never reused; stored secrets are filed under it.
    enabled: bool = True
    password_command: str | None = None
    token_command: str | None = None
    oauth: OAuth | None = None
    secret_store: SecretStore = "keyring"  # Where a typed password or OAuth2 tokens are kept.
    aliases: tuple[str, ...] = ()
    signature: str = ""
    reply_to: str = ""
    sign: bool = False
    encrypt: bool = False
    scheme: Scheme | None = None  # Without it, OpenPGP, unless the address has only an S/MIME key.
    key: str = ""
    identities: tuple[Identity, ...] = ()
    folders: tuple[str, ...] = ("*",)
    exclude_folders: tuple[str, ...] = ()
    download_days: int | None = None
    body_days: int | None = None
    body_max_kb: int | None = None
    daily_download_mb: int | Literal["auto", "unlimited"] = "auto"
    roles: dict[RoleName, str] = {}
    sent_copy: Literal["auto", "always", "never"] = "auto"

    @property
    def local(self) -> bool:
        """Whether its mail is on this device alone."""
        return self.imap is None

    @property
    def logs_in(self) -> bool:
        return bool(self.imap or self.smtp)

    @property
    def main_server(self) -> Server:
        """Of an account that logs in: the server that its secret is first for."""
        server = self.imap or self.smtp
        assert server is not None
        return server

    @property
    def has_secret_command(self) -> bool:
        """Whether a command prints the secret, so that Shep stores none."""
        return bool(self.password_command or self.token_command)


class Sync(Section, frozen=True, kw_only=True):
    poll_seconds: float = 60
    timeout_seconds: float = 60
    secret_timeout_seconds: float = 10  # For a secret command or the keyring, when nobody is there to answer.
    keep_gone_days: int | Literal["auto", "forever"] = "auto"
    new_mail_hook: str | None = None
    notify: bool = True


class Compose(Section, frozen=True, kw_only=True):
    attribution: str = ATTRIBUTION
    wrap: Wrap = "flowed"
    editor: Literal["builtin", "external"] = "builtin"
    markdown: bool = False
    undo_seconds: float = 10
    contacts_command: str | None = None


class Calendar(Section, frozen=True, kw_only=True):
    default: str = ""  # The calendar for new events.
    reminders: bool = True
    remind_minutes: int | Literal["none"] = 10  # For an event with a time of day and no reminder of its own.
    week_starts: Literal["monday", "saturday", "sunday"] = "monday"


class Crypto(Section, frozen=True, kw_only=True):
    index: bool = False  # Whether syncs put the words of encrypted mail in the search index.


class App(Section, frozen=True, kw_only=True):
    theme: str = "dark"
    threads: bool = True
    unfold: bool = False
    sort: Sort = "date"
    reverse: bool = False
    columns: tuple[Column, ...] = ("from", "subject", "attachment", "folder", "date")
    date_format: str = "auto"  # Or a pattern for strftime.
    sidebar: bool | Literal["auto"] = "auto"
    preview: bool | Literal["auto"] = "auto"
    mark_read_on_open: bool = True
    keymap: Literal["default", "mutt", "gmail"] = "default"
    colours: dict[str, str] = {}  # Laid over the theme: a style's name, to the style.


class Rule(Section, frozen=True, kw_only=True):
    """What to do to new mail that matches a query."""

    query: str
    do: str | tuple[str, ...]
    name: str = ""
    stop: bool = False  # No later rule sees the mail that it matches.
    first_download: bool = False  # It also runs on the mail that a folder has when it is first downloaded.

    @property
    def commands(self) -> tuple[str, ...]:
        return (self.do,) if isinstance(self.do, str) else self.do


class Config(Section, frozen=True, kw_only=True):
    path: Path  # The file this was read from; not a key.
    data_dir: Path
    state_dir: Path  # The log and the dispatch mirror: what must not be restored with a backup of the mail.
    accounts: dict[str, Account] = {}
    searches: dict[str, str] = {}
    templates: dict[str, str] = {}
    keys: dict[str, str | list[str]] = {}
    rules: tuple[Rule, ...] = ()
    sync: Sync = Sync()
    compose: Compose = Compose()
    calendar: Calendar = Calendar()
    crypto: Crypto = Crypto()
    app: App = App()

    def own_addresses(self) -> list[str]:
        """Those of every account, with its aliases and identities. One may hold a `*`."""
        found: list[str] = []
        for account in self.accounts.values():
            found += account.address, *account.aliases, *(each.address for each in account.identities)
        return list(dict.fromkeys(filter(None, found)))


class Secret(NamedTuple):
    """What a login presents. It is no setting: `store.accounts.secrets` gets it."""

    value: str
    bearer: bool  # An OAuth2 access token rather than a password.

    def __repr__(self) -> str:
        return f"Secret(<hidden>, bearer={self.bearer})"
