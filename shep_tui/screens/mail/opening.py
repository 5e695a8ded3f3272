"""Commands that open or save a message's links, files, pictures and HTML.

The mail parser and the viewers would slow the launch, so each command imports them.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from shep_tui.app import ShepApp
from shep_tui.lanes import NotYet
from shep_tui.model.bodies import Body
from shep_tui.model.session import Start
from shep_tui.widgets.picker import Choice, Menu, ask
from store.errors import ShepError
from store.mail.text import file_size
from store.reader.listing import Entry

if TYPE_CHECKING:
    from store.mail.parse import Attachment, Mail

MAX_LINKS = 2000


def _body(app: ShepApp, entry: Entry) -> Body:
    conversation = app.browser.conversation
    if conversation.rendering.is_locked(entry, conversation.form):
        raise ShepError(f"It is encrypted, and locked. {app.keymap.key_for('decrypt')} unlocks it.")
    if body := conversation.body(entry):
        return body
    raise NotYet


def _mail(app: ShepApp, entry: Entry) -> "Mail":
    """It may download the message, so it runs on a lane."""
    return app.session.originals.opened(entry.id, app.browser.conversation.form == "apart").mail()


def do_links(app: ShepApp) -> None:
    def copy(url: str) -> None:
        app.copy_to_clipboard(url)
        app.tell(f"Copied {url}")

    if entry := app.browser.message():
        choices = [
            Choice(f"[{number}] {url}", partial(_open_link, app, url), "", str(number), partial(copy, url), detail=url)
            for number, url in enumerate(_body(app, entry).links[:MAX_LINKS], 1)
        ]
        menu = Menu("Links", choices, "Open", "Copy", hint="Type a number or a part of it", width=100)
        menu.open(app) if choices else app.tell("This message has no links.")


def do_attachments(app: ShepApp) -> None:
    entry = app.browser.message()
    if entry is None:
        return

    def save(which: slice) -> None:
        _save(app, lambda: _mail(app, entry).attachments[which])

    choices = []
    for index, file in enumerate(_body(app, entry).files):
        one, note = slice(index, index + 1), f"{file.type[:24]}  {file_size(file.size)}"
        choices.append(Choice(file.name, partial(save, one), note, on_tab=partial(_open_file, app, entry, index)))
    if len(choices) > 1:
        choices.append(Choice(f"All {len(choices):,} files", partial(save, slice(None))))
    if any(file.type == "application/pgp-keys" for file in _body(app, entry).files):
        choices.append(Choice("Import the key", partial(app.run_next, "import-key")))
    Menu("Attachments", choices, "Save", "Open").open(app) if choices else app.tell("This message has no attachments.")


def do_pictures(app: ShepApp) -> None:
    if entry := app.browser.message():
        app.unlocking(partial(_mail, app, entry), partial(_show_pictures, app))


def do_web_browser(app: ShepApp) -> None:
    from shep_tui.screens.mail.viewing import view  # Not at launch.
    from store.attachments import page_viewer

    if entry := app.browser.message():
        app.unlocking(
            lambda: page_viewer(app.store, entry.id, _mail(app, entry), not app.is_headless),
            lambda viewer: view(app, viewer, "the HTML, without its remote content"),
        )


def _open_link(app: ShepApp, url: str) -> None:
    from shep_tui.screens.mail.viewing import view  # Not at launch.
    from store.attachments import NoViewer, link_viewer

    def failed(error: Exception) -> None:
        if isinstance(error, NoViewer):  # Over SSH, the clipboard is that of the person's own machine.
            app.copy_to_clipboard(url)
            app.tell(f"No browser can run here, so the link was copied: {url}", seconds=15)
        else:
            app.toasts.fail(error)

    if url.lower().startswith("mailto:"):
        app.open("composer", Start("mailto", url=url))
    else:
        app.fetch(partial(link_viewer, url, not app.is_headless), lambda viewer: view(app, viewer, url), failed)


def _open_file(app: ShepApp, entry: Entry, index: int) -> None:
    from shep_tui.screens.mail.viewing import view  # Not at launch.
    from store.attachments import NoViewer, attachment_viewer

    def open_in(mail: "Mail") -> None:
        file = mail.attachments[index]

        def failed(error: Exception) -> None:
            if isinstance(error, NoViewer) and file.is_picture:
                _show_pictures(app, mail, file)
            else:
                app.toasts.fail(error)

        find = partial(attachment_viewer, app.store, entry.id, mail, file, not app.is_headless)
        app.fetch(find, lambda viewer: view(app, viewer, file.name), failed)

    app.unlocking(partial(_mail, app, entry), open_in)


def _show_pictures(app: ShepApp, mail: "Mail", first: "Attachment | None" = None) -> None:
    from shep_tui.screens.mail.viewing import show_pictures  # Not at launch.

    if pictures := [each for each in mail.attachments if each.is_picture]:
        show_pictures(app, pictures, pictures.index(first) if first else 0, lambda file: _save(app, lambda: [file]))
    else:
        app.tell("This message holds no pictures. Remote ones are never loaded.")


def _save(app: ShepApp, files: Callable[[], Sequence["Attachment"]]) -> None:
    from store.attachments import save_attachment  # Not at launch.

    def saved(paths: list[Path]) -> None:
        app.tell(f"Saved {paths[0]}" if len(paths) == 1 else f"Saved {len(paths)} files in {paths[0].parent}")

    def save_in(folder: str) -> None:
        app.session.read(lambda: [save_attachment(file, Path(folder).expanduser()) for file in files()], saved)

    ask(app, "Save in which folder?", "Save in", save_in, platformdirs.user_downloads_dir())
