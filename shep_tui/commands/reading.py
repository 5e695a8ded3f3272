"""Ways to look at the open message, and to take things out of it."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from shep_tui.commands.moving import start_reading
from shep_tui.commands.staging import subject
from shep_tui.dialogs.picker import Choice, Picker, ask
from shep_tui.draw.cells import counted, file_size
from shep_tui.model.bodies import Body, Form
from shep_tui.model.conversation import Conversation
from shep_tui.model.listing import NotYet
from shep_tui.registry import command
from store.reader.listing import Entry

if TYPE_CHECKING:
    from shep_tui.session import Session

MAX_LINKS = 2000


def focused(session: "Session") -> Entry | None:
    """The message in focus in the reader, else the one that the row under the cursor shows."""
    if session.focus != "reader":
        return session.listing.require()
    if not session.conversation.loaded:
        raise NotYet
    return session.conversation.focused


def _opened(session: "Session") -> Conversation | None:
    if session.focus != "reader" and (row := session.listing.require()):
        start_reading(session, row)
    return session.conversation if session.focus == "reader" and focused(session) else None


def _body(session: "Session") -> tuple[Entry, Body] | None:
    entry = focused(session)
    if entry is None:
        return None
    if body := session.conversation.body(entry):
        return entry, body
    raise NotYet


def _from_the_top(conversation: Conversation) -> None:
    conversation.position = min(conversation.position, (conversation.focus, 0, 0))
    if conversation.position[0] < conversation.focus and conversation.position[1:] != (0, 0):
        conversation.position = (conversation.focus, 0, 0)


@command("expand", "Fold or unfold this message", "o")
def expand(session: "Session") -> None:
    if (conversation := _opened(session)) and conversation.focused and len(conversation.entries) > 1:
        conversation.expanded ^= {conversation.focused.id}
        _from_the_top(conversation)


@command("expand-all", "Fold or unfold the whole conversation", "E")
def expand_all(session: "Session") -> None:
    if (conversation := _opened(session)) and conversation.focused:
        every = {entry.id for entry in conversation.entries}
        conversation.expanded = {conversation.focused.id} if every <= conversation.expanded else every
        conversation.position = (conversation.focus, 0, 0)


@command("quotes", "Show or fold long quotes", '"')
def quotes(session: "Session") -> None:
    if conversation := _opened(session):
        conversation.all_quotes = not conversation.all_quotes


@command("headers", "Show all headers", "H")
def headers(session: "Session") -> None:
    if conversation := _opened(session):
        conversation.all_headers = not conversation.all_headers
        conversation.position = (conversation.focus, 0, 0)


def _switch(session: "Session", form: Form) -> None:
    if conversation := _opened(session):
        conversation.form = "text" if conversation.form == form else form
        conversation.position = (conversation.focus, 0, 0)


@command("source", "Show the raw source", "\\")
def source(session: "Session") -> None:
    _switch(session, "source")


@command("html", "Prefer the HTML part", "h")
def html(session: "Session") -> None:
    _switch(session, "html")


@command("links", "Open or copy a link", "L")
def links(session: "Session") -> None:
    def open_(url: str) -> None:
        from store.attachments import open_link

        if url.lower().startswith("mailto:"):
            session.app.compose_with(lambda start: start.mailto(session.app, url))
        else:
            session.app.read(lambda: open_link(url), lambda _: session.tell(f"Opened {url}"))

    def copy(url: str) -> None:
        session.app.copy_to_clipboard(url)
        session.tell(f"Copied {url}")

    if found := _body(session):
        choices = [
            Choice(f"[{number}] {url}", partial(open_, url), "", str(number), {"tab": partial(copy, url)}, detail=url)
            for number, url in enumerate(found[1].links[:MAX_LINKS], 1)
        ]
        if not choices:
            return session.tell("This message has no links.")
        verbs = [("Enter", "Open"), ("Tab", "Copy")]
        session.dialog = Picker(session, "Links", choices, verbs=verbs, placeholder="Type a number or a part of it")
        session.dialog.width = 100


@command("attachments", "Open or save an attachment", "@")
def attachments(session: "Session") -> None:
    from store.attachments import open_attachment, save_attachment
    from store.mail.parse import Attachment, parse

    found = _body(session)
    if found is None:
        return
    entry, body = found

    def parts(indexes: range) -> list[Attachment]:
        return parse(session.reader.raw(entry.id)).attachments[indexes.start : indexes.stop]

    def open_(indexes: range) -> None:
        session.app.read(lambda: open_attachment(parts(indexes)[0]), lambda path: session.tell(f"Opened {path.name}"))

    def save_in(indexes: range, folder: str) -> None:
        def saved(paths: list[Path]) -> None:
            session.tell(f"Saved {paths[0]}" if len(paths) == 1 else f"Saved {len(paths)} files in {paths[0].parent}")

        session.app.read(lambda: [save_attachment(part, Path(folder).expanduser()) for part in parts(indexes)], saved)

    def save(indexes: range) -> None:
        import platformdirs

        ask(session, "Save in which folder?", "Save in", partial(save_in, indexes), platformdirs.user_downloads_dir())

    choices = []
    for index, file in enumerate(body.files):
        one = range(index, index + 1)
        note = f"{file.type[:24]}  {file_size(file.size)}"
        choices.append(Choice(file.name, partial(save, one), note, others={"tab": partial(open_, one)}))
    if len(choices) > 1:
        choices.append(Choice(f"All {len(choices):,} files", partial(save, range(len(choices)))))
    if not choices:
        return session.tell("This message has no attachments.")
    session.dialog = Picker(session, "Attachments", choices, verbs=[("Enter", "Save"), ("Tab", "Open")])


def _messages(session: "Session") -> list[int]:
    """Oldest first."""
    if session.focus == "reader":
        return [entry.id for entry in [focused(session)] if entry]
    about = subject(session)
    return [each.message for each in sorted(about.chosen.members.values(), key=lambda m: m.key)] if about else []


@command("pipe", "Pipe the mail to a command", "|", argument="COMMAND")
def pipe(session: "Session", line: str = "") -> None:
    from shep_tui import shell

    if not (ids := _messages(session)):
        return
    if line:
        shell.pipe(session, ids, line)
    else:
        ask(session, f"Pipe {counted(len(ids))} to", "Run", partial(shell.pipe, session, ids), example="less, git am…")


@command("shell", "Run a command on the mail's ids", argument="COMMAND")
def shell_(session: "Session", line: str = "") -> None:
    from shep_tui import shell

    ids = _messages(session)
    if line:
        shell.run_quietly(session, ids, line)
    else:
        ask(session, "Run, with the ids on its input", "Run", partial(shell.run_quietly, session, ids))
