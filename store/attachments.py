"""Saving and opening attachments and links."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from itertools import count
from pathlib import Path

from store.errors import ShepError
from store.mail.filenames import safe_name
from store.mail.parse import Attachment
from store.mail.text import clean_line

_WEB_LINK = re.compile(r"https?://\S+", re.IGNORECASE | re.ASCII)


def save_attachment(attachment: Attachment, folder: Path) -> Path:
    """Write a new file in `folder`, numbering its name if that is taken."""
    name = Path(safe_name(attachment.name) or "attachment")
    data = attachment.data()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path, descriptor = _create(folder, name)
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
        except OSError:
            path.unlink()  # Half a file would pass for the attachment.
            raise
    except OSError as error:
        raise ShepError(f"Cannot save {name} in {clean_line(str(folder))}: {error.strerror}.") from error
    return path


def open_attachment(attachment: Attachment) -> Path:
    """Hand a private copy to the desktop. It stays, because the viewer may outlive Shep."""
    try:
        folder = Path(tempfile.mkdtemp(prefix="shep-"))
    except OSError as error:
        raise ShepError(f"Cannot create a temporary folder: {error.strerror}.") from error
    path = save_attachment(attachment, folder)
    _launch(str(path))
    return path


def open_link(url: str) -> None:
    if not _WEB_LINK.fullmatch(url) or clean_line(url) != url:
        raise ShepError(f"Only http and https links are opened, and this is not one: {clean_line(url)[:200]}")
    _launch(url)


def _create(folder: Path, name: Path) -> tuple[Path, int]:
    suffix = ".tar" + name.suffix if name.stem.endswith(".tar") else name.suffix
    numbers = count(2)
    path = folder / name
    while True:
        try:
            return path, os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)  # O_EXCL follows no symlink.
        except FileExistsError:
            path = folder / f"{name.name.removesuffix(suffix)} ({next(numbers)}){suffix}"


def _launch(target: str) -> None:
    opener = "open" if sys.platform == "darwin" else "xdg-open"
    nowhere = subprocess.DEVNULL
    try:
        process = subprocess.Popen(
            [opener, target], stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True
        )
    except OSError as error:
        raise ShepError(
            f"Cannot run {opener} ({error.strerror}). Install it, or open this yourself: {target}"
        ) from error
    threading.Thread(target=process.wait, daemon=True).start()  # Leaves no zombie while the app runs.
