"""Commands that change how a message is shown, and hand its links, its files or itself to other programs.

Mail reaches a command on standard input only, never in the command line.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from subprocess import PIPE, STDOUT

import platformdirs

from shep_tui.app import ShepApp
from shep_tui.lanes import NotYet
from shep_tui.model.bodies import Body, Form
from shep_tui.model.conversation import Conversation
from shep_tui.model.session import Start
from shep_tui.screens.mail.acting import start_reading
from shep_tui.screens.mail.staging import meant
from shep_tui.widgets.picker import Choice, Menu, ask
from store.errors import ShepError
from store.mail.text import clean_line, counted, file_size
from store.raw import pieces
from store.reader.listing import Entry
from store.reader.reader import Reader
from store.terms import MessageId

MAX_LINKS = 2000


def _opened(app: ShepApp) -> Conversation | None:
    """The conversation in the reader, which is opened first if it is not open."""
    browser = app.browser
    if browser.pane != "reader" and (row := browser.listing.require()):
        start_reading(app, row)
    return browser.conversation if browser.pane == "reader" and browser.message() else None


def _body(app: ShepApp, entry: Entry) -> Body:
    if body := app.browser.conversation.body(entry):
        return body
    raise NotYet


def do_expand(app: ShepApp) -> None:
    if (conversation := _opened(app)) and conversation.focused and len(conversation.entries) > 1:
        conversation.expanded ^= {conversation.focused.id}
        if conversation.position[0] >= conversation.focus or conversation.position[1:] != (0, 0):
            conversation.position = (conversation.focus, 0, 0)


def do_expand_all(app: ShepApp) -> None:
    if (conversation := _opened(app)) and conversation.focused:
        every = {entry.id for entry in conversation.entries}
        conversation.expanded = {conversation.focused.id} if every <= conversation.expanded else every
        conversation.position = (conversation.focus, 0, 0)


def do_quotes(app: ShepApp) -> None:
    if conversation := _opened(app):
        conversation.all_quotes = not conversation.all_quotes


def do_headers(app: ShepApp) -> None:
    if conversation := _opened(app):
        conversation.all_headers = not conversation.all_headers
        conversation.position = (conversation.focus, 0, 0)


def _switch(app: ShepApp, form: Form) -> None:
    if conversation := _opened(app):
        conversation.form = "text" if conversation.form == form else form
        conversation.position = (conversation.focus, 0, 0)


do_source, do_html = partial(_switch, form="source"), partial(_switch, form="html")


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


def _messages(app: ShepApp) -> list[MessageId]:
    """The open message, or else those that an action would apply to, oldest first."""
    if app.browser.pane == "reader":
        return [entry.id for entry in [app.browser.message()] if entry]
    about = meant(app)
    return [each.message for each in sorted(about.chosen.members.values(), key=lambda m: m.key)] if about else []


def do_pipe(app: ShepApp, line: str = "") -> None:
    if ids := _messages(app):

        def run(command: str) -> None:
            app.fetch(lambda: app.session.originals.download(ids), lambda _: _pipe(app, ids, command))

        run(line) if line else ask(app, f"Pipe {counted(len(ids))} to", "Run", run, example="less, git am…")


def do_shell(app: ShepApp, line: str = "") -> None:
    run = partial(_run_quietly, app, _messages(app))
    run(line) if line else ask(app, "Run, with the ids on its input", "Run", run)


def _pipe(app: ShepApp, ids: list[MessageId], line: str) -> None:
    """Runs the line on the terminal, so that pagers and prompts work."""

    def run() -> None:
        with subprocess.Popen(line, shell=True, stdin=subprocess.PIPE, env=_environment(app)) as process:
            assert process.stdin
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.writelines(_mail(app.session.reader, ids))
        outcome = f"The command ended with status {process.returncode}" if process.returncode else "Done"
        print(f"\n{outcome}. Press Enter to return to Shep.", end="", file=sys.__stdout__, flush=True)
        os.read(0, 4096)

    try:
        app.on_terminal(run)
    except (OSError, ShepError) as error:
        raise ShepError(f"Could not pipe to {line}: {error}") from None


def _mail(reader: Reader, ids: list[MessageId]) -> Iterator[bytes]:
    """One message as it is, or several as an mbox."""
    from store.mail.export import mbox_entry  # It loads the mail parser, which would slow the launch.

    for message in ids:
        raw = reader.raw(message)
        yield from pieces(raw) if len(ids) == 1 else mbox_entry(raw, reader.arrived(message))


def _run_quietly(app: ShepApp, ids: list[MessageId], line: str) -> None:
    def run() -> str:
        given, environment = "".join(f"{message}\n" for message in ids).encode(), _environment(app)
        # In a session of its own it has no terminal, and so cannot draw over the app.
        done = subprocess.run(
            line, shell=True, input=given, stdout=PIPE, stderr=STDOUT, env=environment, start_new_session=True
        )
        said = clean_line(done.stdout[-2000:].decode(errors="replace").strip().rpartition("\n")[2])
        if done.returncode:
            raise ShepError(f"{line} ended with status {done.returncode}. {said}".strip())
        return said or f"Ran {line}"

    app.session.lanes.run("shell", run, app.tell, app.toasts.fail)


def _environment(app: ShepApp) -> dict[str, str]:
    return {**os.environ, "SHEP_CONFIG": str(app.store.config.path)}
