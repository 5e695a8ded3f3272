"""Writing a letter in $VISUAL or $EDITOR, and asking what to do with it."""

import typer
from msgspec.structs import replace

from shep_cli import output, shapes, terminal
from shep_cli.protecting import send_writing
from shep_cli.sending import Outgoing
from store.errors import ShepError, UsageError
from store.mail.compose.editing import from_text, to_text
from store.mail.compose.letter import Letter
from store.mail.text import counted
from store.producer.editor import EditorFile
from store.producer.senders import following_sender
from store.producer.writing import Saved, Writing
from store.reader.drafts import Draft


def tell_saved(draft: Draft) -> None:
    output.result(
        {"draft": shapes.named("d", draft.id), "revision": draft.revision},
        f"Saved as draft d{draft.id}. Go on with `shep draft edit d{draft.id}` or `shep draft send d{draft.id}`.",
    )


def tell_effects(saved: Saved) -> None:
    if saved.forked:
        output.note("The draft has changed elsewhere, or was sent or discarded. Your text is kept as a new draft.")
    if saved.moved:
        output.note(f"The draft is now in the account {saved.draft.account}, and will be sent through its server.")
    if saved.lost:
        output.note(saved.lost)


def write(writing: Writing, outgoing: Outgoing, *, only_draft: bool = False, typed: bool = False) -> None:
    """Until the letter is sent, kept or discarded. `typed` says that it holds the person's own text already."""
    if not terminal.is_interactive():
        raise UsageError("An editor needs a terminal. In a script, give the text on stdin or with --body.")
    if typed:
        tell_effects(writing.save(writing.letter))
    _edit(writing)
    while writing.draft is not None:
        choice = "k" if only_draft else _choose(writing)
        if choice == "k":
            return tell_saved(writing.draft)
        if choice == "d" and terminal.ask("Discard this text for good? [y/N]").lower() in ("y", "yes"):
            writing.discard()
            return output.result({"discarded": [f"d{writing.draft.id}"]}, "Discarded.")
        if choice == "s" and _send(writing, outgoing):
            return None
        if choice == "e":
            _edit(writing)
    raise ShepError("Nothing was written, so nothing was saved or sent.")


def _choose(writing: Writing) -> str:
    letter = writing.letter
    recipients = ", ".join(filter(None, (letter.to, letter.cc, letter.bcc)))
    files = f", with {counted(len(letter.enclosures), 'attachment')}" if letter.enclosures else ""
    files += f", {protected}" if (protected := writing.protection(letter)) else ""
    output.note(f"“{letter.subject or '(no subject)'}” from {letter.sender} to {recipients or 'nobody yet'}{files}")
    try:
        return terminal.ask("[s]end, [e]dit, [k]eep as a draft or [d]iscard?", "k")[:1].lower()
    except (KeyboardInterrupt, typer.Abort):
        return "k"


def _send(writing: Writing, outgoing: Outgoing) -> bool:
    try:
        staged = send_writing(writing, outgoing.when, outgoing)
    except ShepError as error:
        output.error(str(error))
        return False
    outgoing.dispatch(writing.store, staged)
    return True


def _edit(writing: Writing) -> None:
    """The file outlives any failure until its text is in a draft."""
    file = EditorFile.create(writing, writing.letter, to_text(writing.letter))
    try:
        if letter := _edit_until_readable(file, writing.letter):
            tell_effects(writing.save(following_sender(writing.store, writing.account, writing.letter.sender, letter)))
    except BaseException:
        output.note(
            "What you wrote is kept as an encrypted draft." if file.is_private else f"Your text is in {file.path}"
        )
        raise
    file.forget()


def _edit_until_readable(file: EditorFile, before: Letter) -> Letter | None:
    while True:
        file.edit()
        if file.problem:
            output.error(file.problem)
        text = terminal.read_text(file.path)
        if not text.strip() or text.rstrip("\n") == to_text(before).rstrip("\n"):
            return None
        try:
            return from_text(text, before)
        except UsageError as mistake:
            output.error(str(mistake))
        if terminal.ask("Edit it again? [Y/n]").lower() in ("n", "no"):
            # With no recipients, so that the headers now in its text, Bcc included, cannot go out by accident.
            return replace(before, to="", cc="", bcc="", body=text)
