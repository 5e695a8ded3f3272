"""What one run of the program has open, and the options that every command takes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from store.accounts.settings import Config
    from store.disk.store import Store


class Run:
    def __init__(self) -> None:
        self.config_path: Path | None = None
        self.json = False
        self.read_stdin = False
        self.opened = ExitStack()


current = Run()


@contextmanager
def started() -> Iterator[None]:
    global current
    current = Run()
    with current.opened:
        yield


def config_path() -> Path:
    from store.accounts.config import config_path

    return config_path(current.config_path)


def load_config() -> "Config":
    from store.accounts.config import load

    return load(current.config_path)


def open_store(only: str | None = None) -> "Store":
    """Closed when the command ends. With `only`, the other accounts are out of sight."""
    from store.disk.store import Store
    from store.errors import BadConfig

    config = load_config()
    if not config.accounts:
        raise BadConfig(f"There is no account in {config.path} yet. Run `shep account add`, or try `shep demo`.")
    store = current.opened.enter_context(Store(config))
    store.accounts = {account.id: account for account in store.named(only)}
    return store
