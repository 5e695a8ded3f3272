"""`shep config`."""

import json
from collections.abc import Iterator
from typing import Annotated

from typer import Argument

from shep_cli import output, session
from store.accounts import editing
from store.accounts.settings import Config
from store.errors import BadConfig, ShepError

KeyName = Annotated[str, Argument(metavar="KEY", help="Such as sync.poll_seconds or accounts.work.imap.host.")]
Value = Annotated[str, Argument(metavar="VALUE", help="The new value. Empty text removes the key.")]


def get(key: KeyName) -> None:
    """Print the value in force, its default included. A section is printed key by key."""
    value = editing.get_value(session.load_config(), key)
    if output.wants_json():
        output.document({"key": key, "value": value})
    elif value is None:
        raise ShepError(f"{key} is not set.")
    elif isinstance(value, dict):
        output.lines(_flattened(key, value))
    else:
        output.line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def set_value(key: KeyName, value: Value) -> None:
    """Change one setting. It is checked first, and the file keeps its comments."""
    parsed = editing.parse_value(key, value)
    parts = editing.split_key(key)
    if parts == ("app", "theme") and parsed:
        from shep_tui.themes import check_theme  # It loads Textual, which no other setting needs.

        check_theme(str(parsed))
    config = editing.patch(session.config_path(), {key: parsed})
    tell_changed(key, parsed)
    if parts[0] == "keys" or parts == ("app", "keymap"):
        _warn_of_bad_keys(config)


def _warn_of_bad_keys(config: Config) -> None:
    """It refuses nothing, since a clash may be gone after the next `config set`."""
    from shep_tui.keys.keymap import Keymap  # Only a change of keys needs the app's commands.

    try:
        Keymap(config)
    except BadConfig as error:
        output.note(f"The app will not take these settings yet. {error}")


def path() -> None:
    """Print where the config file is."""
    output.result({"path": str(session.config_path())}, str(session.config_path()))


def tell_changed(key: str, value: object) -> None:
    shown = f"Removed {key}." if value is None else f"{key} = {json.dumps(value, ensure_ascii=False, default=str)}"
    output.result({"key": key, "value": value}, shown)
    parts = editing.split_key(key)
    if parts[0] == "accounts" and len(parts) > 2 and parts[2] in ("imap", "smtp", "address"):
        warn_if_unconfirmed(parts[1])


def warn_if_unconfirmed(name: str) -> None:
    if change := session.open_store().unconfirmed_change(name):
        output.note(f"{name} will not sync: {change}. If it is the same mailbox, run `shep account confirm {name}`.")


def _flattened(prefix: str, section: dict[str, object]) -> Iterator[str]:
    for name, value in section.items():
        key = f'{prefix}."{name}"' if "." in name else f"{prefix}.{name}"
        if isinstance(value, dict):
            yield from _flattened(key, value)
        elif value is not None:
            yield f"{key} = {json.dumps(value, ensure_ascii=False)}"
