"""Files that other programs are given to show: attachments, and messages as web pages.

A viewer may outlive Shep, so its file stays for a day, or until the message is purged. Each has a private folder,
`viewing/MESSAGE-RANDOM`.
"""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from store.disk import messages
from store.disk.database import Database
from store.files import make_directory
from store.terms import MessageId

KEPT_SECONDS = 24 * 3600


def new_folder(db: Database, message: MessageId) -> Path:
    sweep(db)
    make_directory(_root(db))
    return Path(tempfile.mkdtemp(prefix=f"{message}-", dir=_root(db)))


def sweep(db: Database) -> None:
    """Deletes the files that are old, and those of messages that the store no longer has."""
    folders = {
        folder: MessageId(int(number))
        for folder in _root(db).glob("*-*")
        if (number := folder.name.partition("-")[0]).isdecimal()
    }
    stored = messages.by_id(db, folders.values()) if folders else {}
    for folder, message in folders.items():
        with suppress(FileNotFoundError):  # Another process is sweeping too.
            if message not in stored or os.lstat(folder).st_mtime < time.time() - KEPT_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


def _root(db: Database) -> Path:
    return db.data_dir.absolute() / "viewing"
