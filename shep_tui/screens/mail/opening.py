"""Commands that hand a message's links and files to other programs."""

from functools import partial
from pathlib import Path

import platformdirs

from shep_tui.app import ShepApp
from shep_tui.lanes import NotYet
from shep_tui.model.bodies import Body
from shep_tui.model.session import Start
from shep_tui.widgets.picker import Choice, Menu, ask
from store.mail.text import file_size
from store.reader.listing import Entry

MAX_LINKS = 2000


def _body(app: ShepApp, entry: Entry) -> Body:
    if body := app.browser.conversation.body(entry):
        return body
    raise NotYet


def do_links(app: ShepApp) -> None:
    from store.attachments import open_link  # It loads the mail parser, which would slow the launch.

    def open_(url: str) -> None:
        if url.lower().startswith("mailto:"):
            app.open("composer", Start("mailto", url=url))
        else:
            app.session.read(lambda: open_link(url), lambda _: app.tell(f"Opened {url}"))

    def copy(url: str) -> None:
        app.copy_to_clipboard(url)
        app.tell(f"Copied {url}")

    if entry := app.browser.message():
        choices = [
            Choice(f"[{number}] {url}", partial(open_, url), "", str(number), partial(copy, url), detail=url)
            for number, url in enumerate(_body(app, entry).links[:MAX_LINKS], 1)
        ]
        menu = Menu("Links", choices, "Open", "Copy", hint="Type a number or a part of it", width=100)
        menu.open(app) if choices else app.tell("This message has no links.")


def do_attachments(app: ShepApp) -> None:
    from store.attachments import open_attachment, save_attachment  # As in `do_links`.
    from store.mail.parse import Attachment, parse

    entry, session = app.browser.message(), app.session
    if entry is None:
        return

    def parts(which: slice) -> list[Attachment]:
        return parse(session.originals.raw(entry.id)).attachments[which]

    def open_(which: slice) -> None:
        session.read(lambda: open_attachment(parts(which)[0]), lambda path: app.tell(f"Opened {path.name}"))

    def saved(paths: list[Path]) -> None:
        app.tell(f"Saved {paths[0]}" if len(paths) == 1 else f"Saved {len(paths)} files in {paths[0].parent}")

    def save_in(which: slice, folder: str) -> None:
        session.read(lambda: [save_attachment(part, Path(folder).expanduser()) for part in parts(which)], saved)

    def save(which: slice) -> None:
        ask(app, "Save in which folder?", "Save in", partial(save_in, which), platformdirs.user_downloads_dir())

    choices = []
    for index, file in enumerate(_body(app, entry).files):
        one, note = slice(index, index + 1), f"{file.type[:24]}  {file_size(file.size)}"
        choices.append(Choice(file.name, partial(save, one), note, on_tab=partial(open_, one)))
    if len(choices) > 1:
        choices.append(Choice(f"All {len(choices):,} files", partial(save, slice(None))))
    Menu("Attachments", choices, "Save", "Open").open(app) if choices else app.tell("This message has no attachments.")
