"""What one run of the program has open, and the options that every command takes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from store.accounts import config
from store.accounts.settings import Config
from store.errors import BadConfig

if TYPE_CHECKING:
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
    return config.config_path(current.config_path)


def load_config() -> Config:
    return config.load(current.config_path)


def open_store(only: str | None = None) -> "Store":
    """Opens the store until the command ends. With `only`, it shows no account but that one."""
    from store.disk.store import Store  # peewee is slow to load, and `--help` and `config` need none.

    loaded = load_config()
    if not loaded.accounts:
        raise BadConfig(f"There is no account in {loaded.path} yet. Run `shep account add`, or try `shep demo`.")
    store = current.opened.enter_context(Store(loaded))
    store.accounts = {account.id: account for account in store.named(only)}
    return store
