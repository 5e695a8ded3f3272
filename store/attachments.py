"""Saving and opening attachments and links."""

import re
import subprocess
import sys
import tempfile
import threading
from itertools import count
from pathlib import Path

from store.errors import ShepError
from store.files import failing_as, make_directory, write_new
from store.mail.filenames import safe_name
from store.mail.parse import Attachment
from store.mail.text import clean_line

_WEB_LINK = re.compile(r"https?://\S+", re.IGNORECASE | re.ASCII)


def save_attachment(attachment: Attachment, folder: Path) -> Path:
    """Writes a new file in `folder`, numbering its name if that is taken."""
    name = Path(safe_name(attachment.name) or "attachment")
    with failing_as(ShepError, f"Cannot save {name} in {clean_line(str(folder))}"):
        make_directory(folder)
        return _write_numbered(folder, name, attachment)


def open_attachment(attachment: Attachment) -> Path:
    """Opens a private copy with the desktop's viewer. The copy stays, because the viewer may outlive Shep."""
    with failing_as(ShepError, "Cannot create a temporary folder"):
        folder = Path(tempfile.mkdtemp(prefix="shep-"))
    path = save_attachment(attachment, folder)
    _launch(str(path))
    return path


def open_link(url: str) -> None:
    if not _WEB_LINK.fullmatch(url) or clean_line(url) != url:
        raise ShepError(f"Only http and https links are opened, and this is not one: {clean_line(url)[:200]}")
    _launch(url)


def _write_numbered(folder: Path, name: Path, attachment: Attachment) -> Path:
    suffix = ".tar" + name.suffix if name.stem.endswith(".tar") else name.suffix
    numbers = count(2)
    path = folder / name
    while True:
        try:
            write_new(str(path), attachment.pieces(), None)
            return path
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
