"""`shep compose`, `reply`, `forward` and `unsubscribe`."""

import sys
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace
from typer import Argument, Option

from shep_cli import editor, output, sending, session, targets, terminal
from shep_cli.options import Account, Bundle, Yes
from shep_cli.sending import Outgoing, QueueOnly
from shep_cli.targets import One, Staging
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.mail.compose import start
from store.mail.compose.letter import Letter, attach_file
from store.producer.senders import sending_account
from store.producer.writing import Writing
from store.raw import Raw
from store.reader.reader import Reader
from store.terms import KnownAccount, MessageId

Addresses = list[str] | None


class Typed(Bundle):
    """What the options say about the letter."""

    to: Annotated[Addresses, Option(metavar="ADDRESS", help="A recipient; may be repeated.")] = None
    cc: Annotated[Addresses, Option(metavar="ADDRESS", help="A recipient of a copy.")] = None
    bcc: Annotated[Addresses, Option(metavar="ADDRESS", help="A recipient that the others do not see.")] = None
    sender: Annotated[str | None, Option("--from", metavar="ADDRESS", help="The address or alias to write from.")] = (
        None
    )
    subject: Annotated[str | None, Option("--subject", "-s", metavar="TEXT", help="The subject.")] = None
    body: Annotated[str | None, Option(metavar="TEXT", help="The text; by default stdin, or an editor.")] = None
    body_file: Annotated[Path | None, Option(metavar="FILE", help="The text, from a UTF-8 file.")] = None
    attach: Annotated[list[Path] | None, Option(metavar="FILE", help="A file to attach; may be repeated.")] = None
    markdown: Annotated[bool | None, Option(help="Also send the text as HTML, from Markdown.")] = None
    edit: Annotated[bool, Option("--edit", help="Open the editor even though the text was given.")] = False
    draft: Annotated[bool, Option("--draft", help="Save it as a draft, and do not send it.")] = False


def compose(
    typed: Typed,
    outgoing: Outgoing,
    recipients: Annotated[Addresses, Argument(metavar="[TO]", help="Addresses, or one mailto: link.")] = None,
    account: Account = None,
) -> None:
    """Write a new message."""
    store = session.open_store(account)
    owner, recipients = sending_account(store, typed.sender, guess=False), recipients or []
    if len(recipients) == 1 and recipients[0].lower().startswith("mailto:"):
        letter = start.from_mailto(recipients.pop(), owner.settings)
    else:
        letter = start.new_letter(owner.settings)
    typed.to = [*recipients, *(typed.to or ())]
    _write(store, owner, letter, typed, outgoing)


def reply(
    named: One,
    typed: Typed,
    outgoing: Outgoing,
    everyone: Annotated[bool, Option("--all", help="Reply to every recipient too.")] = False,
    mailing_list: Annotated[bool, Option("--list", help="Reply to the mailing list.")] = False,
    quote: Annotated[bool, Option("--quote/--no-quote", help="Quote the message below your text.")] = True,
) -> None:
    """Reply to a message. It gets the answered flag once the reply has gone out."""
    if everyone and mailing_list:
        raise UsageError("Choose one of --all and --list.")
    store, number, owner, raw = _original(named)
    letter = start.reply(raw, owner.settings, "all" if everyone else "list" if mailing_list else "sender")
    if not quote:
        letter = replace(letter, body=start.new_letter(owner.settings).body)
    _write(store, owner, letter, typed, outgoing, number)


def forward(
    named: One,
    typed: Typed,
    outgoing: Outgoing,
    attached: Annotated[bool, Option("--attached", help="Attach the whole message, in place of quoting it.")] = False,
) -> None:
    """Forward a message, with its attachments."""
    store, _, owner, raw = _original(named)
    _write(store, owner, start.forward(raw, owner.settings, attached), typed, outgoing)


def unsubscribe(named: One, staging: Staging, yes: Yes = False, queue: QueueOnly = False) -> None:
    """Leave the list that a message came from: by mail if it offers that, else by printing its web address."""
    store, number, owner, raw = _original(named)
    way = start.unsubscribe(raw, owner.settings)
    if way is None:
        raise ShepError(f"Message {number} names no way to unsubscribe.")
    if isinstance(way, str):
        output.result({"url": way}, f"This list is left on the web, so nothing was sent: {way}")
        return
    terminal.confirm(f"Send “{way.subject}” to {way.to}, from {way.sender}?", yes or staging.dry_run)
    staged = Writing(store, terminal.origin(), owner.name, way).send(options=staging.options)
    sending.dispatch(store, staged, staging.options, wait=queue)


def _original(named: One) -> tuple[Store, MessageId, KnownAccount, Raw]:
    store = session.open_store()
    entry = targets.one_whole(store, named)
    return store, entry.id, store.accounts[entry.folder.account_id], Reader(store).raw(entry.id)


def _write(
    store: Store,
    owner: KnownAccount,
    letter: Letter,
    typed: Typed,
    outgoing: Outgoing,
    answers: MessageId | None = None,
) -> None:
    if typed.draft and outgoing != Outgoing():
        raise UsageError("--draft sends nothing, so --at, --queue, --key, --hold and --dry-run do not go with it.")
    when, text = outgoing.when, _text(typed)
    letter = _filled(letter, typed, text or "", store.config.compose.markdown)
    writing = Writing(store, terminal.origin(), owner.name, letter, answers)
    if text is None or typed.edit:
        editor.write(writing, outgoing, only_draft=typed.draft, typed=bool(text))
    elif typed.draft:
        editor.tell_saved(writing.save(letter).draft)
    elif answers is not None and not text.strip() and not typed.attach:
        raise UsageError("The reply has no text. Give it on stdin, or with --body or --body-file.")
    else:
        outgoing.dispatch(store, writing.send(when, outgoing.options))


def _text(typed: Typed) -> str | None:
    """None if it is still to be written."""
    if typed.body is not None and typed.body_file is not None:
        raise UsageError("Give the text with --body or with --body-file, not both.")
    if typed.body is not None:
        return typed.body
    return terminal.read_text(typed.body_file) if typed.body_file or not sys.stdin.isatty() else None


def _filled(letter: Letter, typed: Typed, text: str, markdown_by_default: bool) -> Letter:
    def joined(given: str, more: list[str] | None) -> str:
        return ", ".join(filter(None, (given, *(more or ()))))

    if text:
        text = text.rstrip("\n") + ("" if letter.body.startswith("\n") else "\n")
    return replace(
        letter,
        sender=typed.sender or letter.sender,
        to=joined(letter.to, typed.to),
        cc=joined(letter.cc, typed.cc),
        bcc=joined(letter.bcc, typed.bcc),
        subject=letter.subject if typed.subject is None else typed.subject,
        body=text + letter.body,
        enclosures=(*letter.enclosures, *map(attach_file, typed.attach or ())),
        markdown=markdown_by_default if typed.markdown is None else typed.markdown,
    )
