"""What a config must satisfy beyond the types in `settings`."""

import difflib
import ipaddress
import re
import unicodedata
from typing import Any
from urllib.parse import urlsplit

from store.accounts import placeholders
from store.accounts.colours import STYLE_ADVICE, STYLE_NAMES, is_style
from store.accounts.settings import SECRET_SOURCES, Account, CalDav, Config, OAuth, Rule, Server
from store.errors import UsageError

Key = tuple[str, ...]

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")  # Surrogates stand for undecodable bytes.
_MULTILINE_KEYS = {"signature", "password_command", "token_command", "new_mail_hook", "contacts_command", "attribution"}
_ADDRESS = re.compile(r'(?:[^\s@<>,;:"]+|"[^"]+")@[^\s@<>,;"]+')
_LABEL = re.compile(r"(?:[\w-]|[^\x00-\x7f]){1,63}")
# Of the commands in `store.actions.intents.words`, all that can be undone and have a use on new mail.
RULE_COMMANDS = ["move", "copy", "archive", "trash", "junk", "snooze", "mute", "unmute", "tag", "flag", "mark"]
RULE_COMMANDS += ["mark-read", "mark-unread"]
_SENDING = re.compile(r"send|reply|forward|bounce|compose|unsubscribe|redirect")
_DAY_SECONDS = 86400
_CENTURY_DAYS = 36500


class Mistake(UsageError):
    """What is wrong with one key. When the key is in a file, the loader makes it a BadConfig with the file's name."""

    def __init__(self, key: Key, problem: str) -> None:
        super().__init__(f"{dotted(key)} {problem}".lstrip())


def dotted(key: Key) -> str:
    """A key as TOML and `shep config` spell it."""
    return ".".join(part if re.fullmatch(r"[A-Za-z0-9_-]+", part) else f'"{printable(part)}"' for part in key)


def printable(text: str) -> str:
    """Text from a server or another program, fit for one line of a message."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)[:300]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_host(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        labels = host.removesuffix(".").split(".")
        return len(host) <= 254 and host.isprintable() and all(_LABEL.fullmatch(label) for label in labels)
    return True


def is_port(text: str) -> bool:
    return text.isdecimal() and len(text) <= 5 and 0 < int(text) <= 65535


def is_address(address: str) -> bool:
    return bool(_ADDRESS.fullmatch(address)) and address.isprintable()


def is_safe_url(url: str) -> bool:
    """Whether what is sent to `url` is encrypted or stays on this machine."""
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname or "", parts.port
    except ValueError:
        return False
    if not host or "@" in parts.netloc or not re.fullmatch(r"[!-~]+", url):
        return False
    return parts.scheme == "https" or (parts.scheme == "http" and is_loopback(host))


def fold_name(name: str) -> str:
    """A name without case, as macOS compares file names. Two that fold alike would share a folder."""
    return unicodedata.normalize("NFD", name).casefold()


def check_texts(value: object, key: Key = ()) -> None:
    """Refuses control characters in settings, which end up in headers, protocol commands and the terminal."""
    if isinstance(value, dict):
        for name, item in value.items():
            if _CONTROL.search(name):
                raise Mistake((*key, name), "has a control character in its name. Retype it.")
            check_texts(item, (*key, name))
    elif isinstance(value, list):
        for item in value:
            check_texts(item, key)
    elif isinstance(value, str):
        allowed = "\n\t" if key[-1] in _MULTILINE_KEYS or key[0] in ("searches", "templates") else ""
        for character in _CONTROL.findall(value):
            if character not in allowed:
                raise Mistake(key, f"holds the control character {character!r}. Remove it, or write \\\\ for a \\.")


def check_config(config: Config, table: dict[str, Any]) -> None:
    """Raises Mistake for the first bad value. `table` is the file as written, which tells a port of 0 from none."""
    names: dict[str, str] = {}
    ids: dict[str, str] = {}
    for name, account in config.accounts.items():
        key = ("accounts", name)
        check_name(name)
        if (other := names.setdefault(fold_name(name), name)) != name:
            raise Mistake(key, f"would share a folder with the account {other!r}. Rename one of them.")
        if account.id and (other := ids.setdefault(account.id.lower(), name)) != name:
            raise Mistake((*key, "id"), f"is also the id of the account {other!r}. Delete it from the copy.")
        _check_account(account, key, table["accounts"][name])

    for section in ("searches", "templates", "keys"):
        for stray in {"data_dir", "state_dir"} & set(table.get(section, ())):
            raise Mistake((section, stray), "is in the wrong place. Move it above the first [section].")
    for setting in ("poll_seconds", "timeout_seconds", "secret_timeout_seconds"):
        _check_range(getattr(config.sync, setting), 0.01, _DAY_SECONDS, ("sync", setting))
    if isinstance(config.sync.keep_gone_days, int):
        _check_range(config.sync.keep_gone_days, 0, _CENTURY_DAYS, ("sync", "keep_gone_days"))
    _check_range(config.compose.undo_seconds, 0, _DAY_SECONDS, ("compose", "undo_seconds"))
    if isinstance(config.calendar.remind_minutes, int):
        _check_range(config.calendar.remind_minutes, 0, 7 * 24 * 60, ("calendar", "remind_minutes"))
    for name in placeholders.named_in(config.compose.attribution):
        if name not in placeholders.NAMES:
            known = ", ".join(f"{{{each}}}" for each in placeholders.NAMES)
            raise Mistake(("compose", "attribution"), f"has {{{name}}}, which is not one of {known}.")
    if "subject" not in config.app.columns or len(set(config.app.columns)) < len(config.app.columns):
        raise Mistake(("app", "columns"), 'must have "subject", and no column twice.')
    if config.app.date_format != "auto" and not re.fullmatch(r"(?=.*%)(?!.*%\D?\d\d).{2,60}", config.app.date_format):
        raise Mistake(("app", "date_format"), 'must be "auto", or a short pattern such as "%Y-%m-%d %H:%M".')
    for name, style in config.app.colours.items():
        _check_colour(name, style)
    _check_rules(config.rules)


def in_rule(number: int, mistake: object) -> Mistake:
    return Mistake((), f"in rule {number}, {mistake}")


def _check_rules(rules: tuple[Rule, ...]) -> None:
    """Queries and folders are left to the sync: every command reads the config, and must not wait for those."""
    names: dict[str, int] = {}
    for number, rule in enumerate(rules, 1):
        if not rule.query.strip():
            raise in_rule(number, 'query is empty. For all new mail, write "folder:inbox".')
        if not (rule.commands or rule.stop):
            raise in_rule(number, 'do is empty. Give a command such as "archive", or set stop = true.')
        if rule.name.isdecimal():
            raise in_rule(number, "name is a number, which would be taken for a rule's position. Use a word.")
        if rule.name and (other := names.setdefault(rule.name.casefold(), number)) != number:
            raise in_rule(number, f"name is also that of rule {other}. Rename one of them.")
        for command in rule.commands:
            if (verb := command.strip().partition(" ")[0]) not in RULE_COMMANDS:
                raise in_rule(number, f"do has {command!r}. {_why_not_in_a_rule(verb)}")


def _why_not_in_a_rule(verb: str) -> str:
    if verb in ("purge", "delete", "folder-delete"):
        return 'A rule cannot purge mail. Use "trash".'
    if _SENDING.match(verb):
        return "A rule cannot send mail. A script in sync.new_mail_hook can."
    if verb.startswith(("|", "!", "pipe", "shell")):
        return "A rule cannot run a program. Use sync.new_mail_hook."
    close = difflib.get_close_matches(verb.lower(), RULE_COMMANDS, n=1, cutoff=0.8)
    return f"Did you mean {close[0]}?" if close else f"A rule can do: {', '.join(RULE_COMMANDS)}."


def _check_colour(name: str, style: str) -> None:
    key = ("app", "colours", name)
    if name not in STYLE_NAMES:
        close = difflib.get_close_matches(name.lower(), STYLE_NAMES, n=1)
        advice = f"Did you mean {close[0]}?" if close else f"The names are: {', '.join(STYLE_NAMES)}."
        raise Mistake(key, f"is not one of the app's colours. {advice}")
    if not is_style(style):
        raise Mistake(key, f"cannot be {style!r}. {STYLE_ADVICE}")


def check_name(name: str) -> None:
    if not name or name[0] in ".-" or name != name.strip() or re.search(r"[/\\]", name) or len(name.encode()) > 128:
        raise Mistake(
            ("accounts", name),
            "cannot name a folder. Choose a short name with no slash, that starts with a letter or a digit.",
        )


def _check_range(number: float, lowest: float, highest: float, key: Key) -> None:
    if not lowest <= number <= highest:
        raise Mistake(key, f"must be from {lowest} to {highest}, not {number}.")


def _check_identities(account: Account, key: Key) -> None:
    if account.logs_in and not account.address:
        raise Mistake(key, 'needs address, such as address = "ana@example.org".')
    addresses = [("address", account.address)] if account.address else []
    addresses += [("aliases", alias) for alias in account.aliases]
    for setting, address in [*addresses, *(("identities", each.address) for each in account.identities)]:
        if not is_address(address):
            raise Mistake((*key, setting), f'must be a bare address such as "ana@example.org", not {address!r}.')
        if "*" in "".join(address.rpartition("@")[2].split(".")[-2:]):
            raise Mistake((*key, setting), f"has {address!r}, which would make other people's addresses yours.")
    seen = {(account.address.lower(), account.name)}
    for each in account.identities:
        if (sender := (each.address.lower(), each.name or account.name)) in seen:
            raise Mistake((*key, "identities"), f"repeats {each.address}. Give it another name, or remove it.")
        seen.add(sender)
    for place, text in [((), account.reply_to), *((("identities",), each.reply_to) for each in account.identities)]:
        entries = re.sub(r'"[^"]*"', "", text).split(",") if text else []
        if not all(is_address(entry.rpartition("<")[2].strip().removesuffix(">")) for entry in entries):
            raise Mistake((*key, *place, "reply_to"), f'must be an address such as "ana@example.org", not {text!r}.')


def _check_account(account: Account, key: Key, table: dict[str, Any]) -> None:
    _check_identities(account, key)
    if account.id is not None and not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", account.id):
        raise Mistake((*key, "id"), "must be up to 64 letters, digits, - and _. `shep account add` makes one.")

    sources = [source for source in SECRET_SOURCES if source in table]
    if len(sources) > 1:
        raise Mistake(key, f"has both {sources[0]} and {sources[1]}. Keep one of them.")
    if sources and not (account.logs_in or account.caldav):
        raise Mistake(key, f"has {sources[0]}, but no server to log in to. Add imap or smtp, or delete it.")
    if account.oauth:
        check_oauth(account.oauth, (*key, "oauth"))
    elif sources and not table[sources[0]].strip():
        raise Mistake((*key, sources[0]), "is empty. Give a command, or delete the line.")

    for protocol, server in (("imap", account.imap), ("smtp", account.smtp)):
        if server:
            _check_server(server, (*key, protocol), table[protocol])

    if account.caldav:
        _check_caldav(account, account.caldav, (*key, "caldav"))

    if not account.folders:
        raise Mistake((*key, "folders"), 'is empty. Write ["*"] for all folders, or set enabled = false.')
    for setting in ("folders", "exclude_folders"):
        if not all(pattern.strip() for pattern in getattr(account, setting)):
            raise Mistake((*key, setting), "has an empty pattern. Remove it.")
    for role, folder in account.roles.items():
        if not folder.strip():
            raise Mistake((*key, "roles", role), "is empty. Name a folder, or delete the key.")
    for setting, lowest, highest in (
        ("download_days", 1, _CENTURY_DAYS),
        ("body_days", 0, _CENTURY_DAYS),
        ("body_max_kb", 0, 10**9),
        ("daily_download_mb", 1, 10**9),
    ):
        if isinstance(number := getattr(account, setting), int):
            _check_range(number, lowest, highest, (*key, setting))


def _check_server(server: Server, key: Key, table: dict[str, Any]) -> None:
    if not is_host(server.host):
        raise Mistake(
            (*key, "host"),
            f'must be a bare host name such as "{key[-1]}.example.org", not {server.host!r}. A port goes in port.',
        )
    if "port" in table:
        _check_range(server.port, 1, 65535, (*key, "port"))
    if server.login != server.login.strip() or not server.login.isprintable():
        raise Mistake((*key, "login"), f"has spaces around it or an invisible character: {server.login!r}. Retype it.")
    if server.security == "none" and not is_loopback(server.host):
        raise Mistake(
            (*key, "security"),
            f'is "none", which would send the password to {server.host} in the clear. Use "tls" or "starttls".',
        )


def _check_caldav(account: Account, dav: CalDav, key: Key) -> None:
    for setting, url in (("url", dav.url or None), ("contacts", dav.contacts)):
        if isinstance(url, str) and not is_safe_url(url):
            advice = "must be an https:// address (http:// only on loopback), with no login or space in it"
            raise Mistake((*key, setting), f"{advice}, not {re.sub('//.*@', '//…@', url)!r}.")
    if not (account.address or (dav.url and dav.login)):
        raise Mistake(key, "needs url and login, since the account has no address.")
    if ":" in dav.login or dav.login != dav.login.strip():
        raise Mistake((*key, "login"), f"cannot have a colon, or spaces around it: {dav.login!r}.")
    if dav.password_command is not None and not dav.password_command.strip():
        raise Mistake((*key, "password_command"), "is empty. Give a command, or delete it.")
    if not (dav.password_command or account.logs_in or account.has_secret_command):
        raise Mistake(key, "needs password_command, since the account has no mail server whose password it could use.")


def check_oauth(oauth: OAuth, key: Key) -> None:
    if not oauth.client_id.strip():
        raise Mistake((*key, "client_id"), "is empty. Give the id of the client that you registered.")
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.-]*", oauth.tenant):
        raise Mistake((*key, "tenant"), 'must be "common", "organizations", "consumers", a domain or a tenant id.')
    for setting in ("auth_url", "token_url", "device_url"):
        url = getattr(oauth, setting)
        if url is not None and not is_safe_url(url):
            raise Mistake((*key, setting), f"must be an https:// address (http:// only on loopback), not {url!r}.")
    if oauth.provider == "custom" and not (oauth.token_url and (oauth.auth_url or oauth.device_url)):
        raise Mistake(key, 'with provider = "custom" needs token_url, and auth_url or device_url.')
