"""A keyring backend in a folder, which a test can lock or hang by creating a file of that name there."""

import os
import time
from pathlib import Path

from keyring.backend import KeyringBackend
from keyring.errors import KeyringLocked


class FolderKeyring(KeyringBackend):
    priority = 1

    def _path(self, service, key):
        folder = Path(os.environ["HOME"], "keyring")
        if (folder / "locked").exists():
            raise KeyringLocked
        if (folder / "hung").exists():
            time.sleep(60)
        return folder / f"{service}.{key}"

    def get_password(self, service, username):
        path = self._path(service, username)
        return path.read_text() if path.exists() else None

    def set_password(self, service, username, password):
        self._path(service, username).write_text(password)

    def delete_password(self, service, username):
        self._path(service, username).unlink()
