"""Finds and reads the config file."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from store.accounts.checks import Mistake, check_config, check_texts
from store.accounts.places import DEFAULT_FOLDERS, default_config_path, new_folders
from store.accounts.schema import check_types
from store.accounts.settings import Account, Config, Server
from store.errors import BadConfig, UsageError

MAX_BYTES = 1024 * 1024

# RFC 8314 §3.
DEFAULT_PORTS = {"imap": {"tls": 993, "starttls": 143, "none": 143}, "smtp": {"tls": 465, "starttls": 587, "none": 587}}


def config_path(given: Path | None = None) -> Path:
    """The file given, else $SHEP_CONFIG, else the one in the platform's config folder."""
    if named := given or os.environ.get("SHEP_CONFIG"):
        return Path(os.path.expanduser(named)).absolute()
    return default_config_path()


def load(path: Path | None = None, *, missing_ok: bool = False) -> Config:
    """The checked settings. A missing file means "no accounts" if it is the default one or `missing_ok` is set."""
    path = config_path(path)
    text = read_text(path)
    if text is not None:
        return parse(text, path)
    if not missing_ok and path != default_config_path():
        raise BadConfig(f"{path}: no such config file. Check --config and $SHEP_CONFIG, or run `shep account add`.")
    return _convert(new_folders(), path)


def read_text(path: Path) -> str | None:
    """The text of a config file, or None if there is no such file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BadConfig(f"{path}: cannot read the config file: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise BadConfig(f"{path}: larger than 1 MB, so it is unlikely to be a config file.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadConfig(f"{path}: line {line} is not UTF-8. Save the file as UTF-8.") from None


def parse(text: str, path: Path) -> Config:
    """The checked settings that `text` would give as the content of the file at `path`."""
    try:
        table = tomllib.loads(text)
        check_texts(table)
        config = _convert(table, path)
        check_config(config, table)
        return replace(config, accounts={name: _complete(config, name) for name in config.accounts})
    except Mistake as mistake:
        raise BadConfig(f"{path}: {mistake}") from None
    except RecursionError:
        raise BadConfig(f"{path}: nested too deeply to be a config file.") from None
    except ValueError as error:
        raise BadConfig(f"{path}: not valid TOML: {error}. {_syntax_advice(text, str(error))}") from None


def find_account(config: Config, name: str) -> Account:
    if name not in config.accounts:
        known = f"The accounts are: {', '.join(config.accounts)}." if config.accounts else "Run `shep account add`."
        raise UsageError(f"There is no account named {name!r}. {known}")
    return config.accounts[name]


def _syntax_advice(text: str, error: str) -> str:
    if "\0" in text:
        return "Save the file as UTF-8."
    if re.search("\r(?!\n)", text):
        return "Save the file with Unix or Windows line ends."
    if re.search("twice|overwrite|Duplicate|immutable", error):
        return "Each key and each [section] may appear only once."
    return 'Write key = "text" with straight quotes and plain spaces, and true and false in lower case.'


def _convert(table: dict[str, Any], path: Path) -> Config:
    if "path" in table:
        raise Mistake(("path",), "is not a setting. The folder for mail is data_dir.")
    folders = {key: _locate(table.get(key, default), path, (key,)) for key, default in DEFAULT_FOLDERS.items()}
    try:
        return msgspec.convert({**table, **folders, "path": path}, Config)
    except msgspec.ValidationError as error:
        check_types(table)  # Its messages are clearer.
        raise Mistake((), str(error)) from None


def _locate(written: object, config_file: Path, key: tuple[str, ...]) -> Path:
    if not isinstance(written, str) or not written.strip():
        raise Mistake(key, "must be a path in quotes.")
    expanded = os.path.expanduser(written)
    if expanded.startswith(("~", "$")) or written != written.strip():
        raise Mistake(key, f"{written!r} cannot be used. Start it with ~/ or /, and leave no spaces around it.")
    return config_file.parent / expanded


def _complete(config: Config, name: str) -> Account:
    account = config.accounts[name]

    def complete(server: Server, protocol: str) -> Server:
        key = ("accounts", name, protocol, "ca_file")
        port, login = server.port or DEFAULT_PORTS[protocol][server.security], server.login or account.address
        ca_file = None if server.ca_file is None else str(_locate(server.ca_file, config.path, key))
        return replace(server, port=port, login=login, ca_file=ca_file)

    if dav := account.caldav:
        key = ("accounts", name, "caldav", "ca_file")
        ca_file = None if dav.ca_file is None else str(_locate(dav.ca_file, config.path, key))
        account = replace(account, caldav=replace(dav, login=dav.login or account.address, ca_file=ca_file))
    servers = {"imap": account.imap, "smtp": account.smtp}
    return replace(account, **{protocol: complete(each, protocol) for protocol, each in servers.items() if each})
