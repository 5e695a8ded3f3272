"""A changed config, checked and made ready for the running app to take over."""

from typing import NamedTuple

from shep_tui.keys.keymap import Keymap
from shep_tui.themes import check_theme
from store.accounts.settings import Config
from store.disk.store import Store


class Settings(NamedTuple):
    store: Store  # Opened with the new config, so it knows the new accounts.
    keymap: Keymap

    @classmethod
    def of(cls, config: Config) -> "Settings":
        """Raises ShepError if the app could not start with this config. It blocks, so it runs off the UI thread."""
        check_theme(config.app.theme)
        keymap = Keymap(config)
        with Store(config) as store:
            return cls(store, keymap)

    def start_afresh(self, old: Store) -> bool:
        """Whether nothing that is on screen can stay: the mail is elsewhere, or there was or will be none."""
        new = self.store
        moved = (old.config.data_dir, old.config.state_dir) != (new.config.data_dir, new.config.state_dir)
        return moved or bool(old.accounts) != bool(new.accounts)
