"""Saving attachments, and finding the viewer for an attachment, a message's HTML or a link."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from store.disk import viewing
from store.disk.store import Store
from store.errors import ShepError
from store.files import failing_as, make_directory, write_new
from store.mail.filenames import safe_name
from store.mail.parse import Attachment, Mail
from store.mail.text import clean_line
from store.private import PrivateFolder
from store.terms import MessageId
from store.viewers import choosing
from store.viewers.mailcap import inert
from store.viewers.running import Viewer

_WEB_LINK = re.compile(r"https?://\S+", re.IGNORECASE | re.ASCII)
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_HTML_SUFFIXES = (".html", ".htm", ".xhtml", ".shtml")


class NoViewer(ShepError):
    """No program here can show it."""

    def __init__(self, what: str, advice: str) -> None:
        lack = f"{choosing.desktop_opener()} is not installed" if choosing.has_display() else "there is no display"
        super().__init__(f"Cannot open {what}: {lack}, and {advice}")


def save_attachment(attachment: Attachment, folder: Path) -> Path:
    """Writes a new file in `folder`, numbering its name if that is taken."""
    name = Path(safe_name(attachment.name) or "attachment")
    with failing_as(ShepError, f"Cannot save {name} in {clean_line(str(folder))}"):
        make_directory(folder)
        return _write_numbered(folder, name, attachment)


def attachment_viewer(
    store: Store, message: MessageId, mail: Mail, attachment: Attachment, has_terminal: bool
) -> Viewer:
    """The viewer for a private copy of it. HTML is made safe first, like a message's own."""
    media_type = attachment.likely_type
    if media_type in _HTML_TYPES or attachment.name.lower().endswith(_HTML_SUFFIXES):  # A desktop goes by the name.
        return page_viewer(store, message, mail, has_terminal, attachment)
    parameters = {"charset": "utf-8"} | attachment.part.parameters
    with _copy_folder(store, message, mail) as (folder, private):
        if viewer := choosing.for_file(save_attachment(attachment, folder), media_type, parameters, has_terminal):
            return viewer._replace(folder=private)
        raise NoViewer(
            attachment.name,
            f"no mailcap entry for {media_type[:100]} can run here. "
            f"Save it, or add a line to ~/.mailcap: {media_type[:100]}; PROGRAM %s; needsterminal",
        )


def page_viewer(
    store: Store, message: MessageId, mail: Mail, has_terminal: bool, attachment: Attachment | None = None
) -> Viewer:
    """The browser for a private copy of the message's HTML, or of an attached page, that runs and loads nothing."""
    from store.mail.web_page import web_page  # The sanitisers would slow `shep show`.

    page = web_page(mail, attachment.part if attachment else None)
    with _copy_folder(store, message, mail) as (folder, private):
        path = folder / f"{inert(Path(attachment.name).stem) if attachment else 'message'}.html"
        write_new(str(path), page, None)
        if viewer := choosing.for_page(path, has_terminal):
            return viewer._replace(folder=private)
        raise NoViewer(
            "the HTML", "no browser can run here. Install w3m, set $BROWSER, or add text/html to ~/.mailcap."
        )


def link_viewer(url: str, has_terminal: bool) -> Viewer:
    if not _WEB_LINK.fullmatch(url) or clean_line(url) != url:
        raise ShepError(f"Only http and https links are opened, and this is not one: {clean_line(url)[:200]}")
    if viewer := choosing.for_link(url, has_terminal):
        return viewer
    raise NoViewer("the link", f"no browser can run here. Install w3m, set $BROWSER, or open it yourself: {url}")


def open_link(url: str) -> None:
    """Opens it in a browser that leaves the terminal to Shep."""
    link_viewer(url, has_terminal=False).start()


@contextmanager
def _copy_folder(store: Store, message: MessageId, mail: Mail) -> Iterator[tuple[Path, PrivateFolder | None]]:
    """A folder for a viewer's file, which goes again if the block fails."""
    with failing_as(ShepError, "Cannot write a copy for the viewer"):
        private = PrivateFolder() if mail.is_secret else None
        folder = private.path if private else viewing.new_folder(store.db, message)
        try:
            yield folder, private
        except BaseException:
            private.remove() if private else shutil.rmtree(folder, ignore_errors=True)
            raise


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
