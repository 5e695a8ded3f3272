"""Notices changes to the config file, for the programs that keep running."""

import os
from pathlib import Path

from store.accounts.config import parse, read_text
from store.accounts.settings import Config
from store.errors import BadConfig

_Stamp = tuple[int, ...]


class ConfigFollower:
    """Ask `changed` a few times a second. While the file stays as it is, that costs one `stat`."""

    def __init__(self, config: Config) -> None:
        self._path = config.path
        self._config: Config | None = config  # None while the file is broken.
        self._seen = _stamp(config.path)
        self._read: _Stamp | None = None  # Unknown, since the file may have changed after `config` was loaded.

    def changed(self) -> Config | None:
        """The file's settings, if they are news. Raises BadConfig once for each broken version of the file."""
        before, self._seen = self._seen, _stamp(self._path)
        # An editor may empty or remove the file on the way to saving it, so it has to look the same twice.
        if self._seen != before or self._seen == self._read:
            return None
        self._read, known, self._config = self._seen, self._config, None
        text = read_text(self._path)
        if text is None and (known is None or known.accounts):
            raise BadConfig(f"{self._path}: the config file is gone.")
        self._config = parse(text or "", self._path)
        return None if self._config == known else self._config


def _stamp(path: Path) -> _Stamp:
    try:
        found = os.stat(path)
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_ctime_ns
