"""`shep attachment`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shep_cli import output, session, shapes, targets, viewing
from shep_cli.targets import One
from shep_cli.unlocking import Decrypt, opened
from store.attachments import NoViewer, attachment_viewer, save_attachment
from store.errors import ShepError, UsageError
from store.mail.parse import Attachment
from store.mail.text import file_size
from store.reader.reader import Reader


def list_attachments(named: One, decrypt: Decrypt = False) -> None:
    """List a message's attachments."""
    found = read_attachments(named, decrypt)
    if output.wants_json():
        output.document({"attachments": [shapes.attachment(attached) for attached in found]})
    else:
        rows = [(str(number), file_size(each.size), each.type, each.name) for number, each in enumerate(found, 1)]
        output.table(rows, "> > < <", empty=f"Message {named.message} has no attachments.")


def save(
    named: One,
    which: Annotated[list[str] | None, Argument(metavar="[WHICH]", help="Numbers or names; by default, all.")] = None,
    to: Annotated[Path, Option("--to", "--dir", metavar="DIR", help="Where; - prints one to stdout.")] = Path(),
    decrypt: Decrypt = False,
) -> None:
    """Save attachments. No file is ever overwritten."""
    chosen = pick(read_attachments(named, decrypt), which or [], named.message)
    if str(to) == "-":
        if output.wants_json():
            raise UsageError("--to - prints the attachment itself, so it cannot be used with --json.")
        output.raw(single(chosen).pieces())
        return
    saved = [save_attachment(attached, to.expanduser()) for attached in chosen]
    output.result({"saved": [str(path.absolute()) for path in saved]}, "\n".join(map(str, saved)))


def open_one(
    named: One,
    which: Annotated[str | None, Argument(metavar="[WHICH]", help="Its number or name, if there are several.")] = None,
    decrypt: Decrypt = False,
) -> None:
    """Open a copy of an attachment with its viewer, from mailcap or the desktop."""
    store = session.open_store()
    message = targets.one_whole(store, named).id
    mail = opened(Reader(store).raw(message), decrypt).mail()
    chosen = single(pick(mail.attachments, [which] if which else [], named.message))
    try:
        viewing.view(attachment_viewer(store, message, mail, chosen, viewing.has_terminal()))
    except NoViewer:
        if not (chosen.is_picture and viewing.has_terminal()):
            raise
        viewing.draw_picture(chosen)


def read_attachments(named: One, decrypt: bool = False) -> list[Attachment]:
    store = session.open_store()
    return opened(Reader(store).raw(targets.one_whole(store, named).id), decrypt).mail().attachments


def pick(found: list[Attachment], wanted: list[str], message: str) -> list[Attachment]:
    if not found:
        raise ShepError(f"Message {message} has no attachments.")
    numbered = {str(number): [attached] for number, attached in enumerate(found, 1)}
    chosen = []
    for word in wanted:
        matching = numbered.get(word) or [attached for attached in found if attached.name == word]
        if not matching:
            raise ShepError(f"There is no attachment {word!r}. `shep attachment list {message}` shows them.")
        chosen += matching
    return chosen or found


def single(chosen: list[Attachment]) -> Attachment:
    if len(chosen) > 1:
        raise UsageError(f"That is {len(chosen)} attachments. Name one by its number in `shep attachment list`.")
    return chosen[0]
