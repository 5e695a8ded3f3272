"""`shep compose`, `reply`, `forward` and `unsubscribe`."""

import sys
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from msgspec.structs import replace
from typer import Argument, Option

from shep_cli import editor, output, sending, session, targets, terminal
from shep_cli.options import Account, At, DryRun, Folder, Hold, Key, MessageId, QueueOnly, Yes
from store import ids
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.known import KnownAccount
from store.mail.compose import start
from store.mail.compose.letter import Letter, attach_file
from store.producer.senders import sending_account
from store.producer.staging import Options
from store.producer.writing import Writing
from store.reader.reader import Reader

To = Annotated[list[str] | None, Option("--to", metavar="ADDRESS", help="A recipient; may be repeated.")]
Cc = Annotated[list[str] | None, Option("--cc", metavar="ADDRESS", help="A recipient of a copy.")]
Bcc = Annotated[list[str] | None, Option("--bcc", metavar="ADDRESS", help="A recipient that the others do not see.")]
Sender = Annotated[str | None, Option("--from", metavar="ADDRESS", help="The address or alias to write from.")]
Subject = Annotated[str | None, Option("--subject", "-s", metavar="TEXT", help="The subject.")]
Body = Annotated[str | None, Option("--body", metavar="TEXT", help="The text; by default stdin, or an editor.")]
BodyFile = Annotated[Path | None, Option("--body-file", metavar="FILE", help="The text, from a UTF-8 file.")]
Attach = Annotated[list[Path] | None, Option("--attach", metavar="FILE", help="A file to attach; may be repeated.")]
Markdown = Annotated[bool | None, Option("--markdown/--no-markdown", help="Also send the text as HTML, from Markdown.")]
AsDraft = Annotated[bool, Option("--draft", help="Save it as a draft, and do not send it.")]
Edit = Annotated[bool, Option("--edit", help="Open the editor even though the text was given.")]


class _Typed(NamedTuple):
    """What the options say about the letter."""

    to: list[str] | None
    cc: list[str] | None
    bcc: list[str] | None
    sender: str | None
    subject: str | None
    body: str | None
    body_file: Path | None
    attach: list[Path] | None
    markdown: bool | None


class _Route(NamedTuple):
    """What the options say should happen to it."""

    edit: bool
    draft: bool
    queue: bool
    options: Options


def compose(
    recipients: Annotated[list[str] | None, Argument(metavar="[TO]", help="Addresses, or one mailto: link.")] = None,
    to: To = None,
    cc: Cc = None,
    bcc: Bcc = None,
    sender: Sender = None,
    subject: Subject = None,
    body: Body = None,
    body_file: BodyFile = None,
    attach: Attach = None,
    markdown: Markdown = None,
    edit: Edit = False,
    draft: AsDraft = False,
    at: At = None,
    queue: QueueOnly = False,
    account: Account = None,
    key: Key = None,
    hold: Hold = False,
    dry_run: DryRun = False,
) -> None:
    """Write a new message."""
    store = session.open_store(account)
    owner = sending_account(store, sender, guess=False)
    recipients = recipients or []
    if len(recipients) == 1 and recipients[0].lower().startswith("mailto:"):
        letter = start.from_mailto(recipients.pop(), owner.settings)
    else:
        letter = start.new_letter(owner.settings)
    typed = _Typed([*recipients, *(to or ())], cc, bcc, sender, subject, body, body_file, attach, markdown)
    _write(store, owner, letter, typed, _Route(edit, draft, queue, Options(key, hold, dry_run, typed_time=at)))


def reply(
    message: MessageId,
    everyone: Annotated[bool, Option("--all", help="Reply to every recipient too.")] = False,
    mailing_list: Annotated[bool, Option("--list", help="Reply to the mailing list.")] = False,
    quote: Annotated[bool, Option("--quote/--no-quote", help="Quote the message below your text.")] = True,
    to: To = None,
    cc: Cc = None,
    bcc: Bcc = None,
    sender: Sender = None,
    subject: Subject = None,
    body: Body = None,
    body_file: BodyFile = None,
    attach: Attach = None,
    markdown: Markdown = None,
    edit: Edit = False,
    draft: AsDraft = False,
    at: At = None,
    queue: QueueOnly = False,
    account: Account = None,
    folder: Folder = None,
    key: Key = None,
    hold: Hold = False,
    dry_run: DryRun = False,
) -> None:
    """Reply to a message. It gets the answered flag once the reply has gone out."""
    if everyone and mailing_list:
        raise UsageError("Choose one of --all and --list.")
    store = session.open_store()
    number, owner, raw = _original(store, message, account, folder)
    mode: Literal["sender", "all", "list"] = "all" if everyone else "list" if mailing_list else "sender"
    letter = start.reply(raw, owner.settings, mode)
    if not quote:
        letter = replace(letter, body=start.new_letter(owner.settings).body)
    typed = _Typed(to, cc, bcc, sender, subject, body, body_file, attach, markdown)
    _write(store, owner, letter, typed, _Route(edit, draft, queue, Options(key, hold, dry_run, typed_time=at)), number)


def forward(
    message: MessageId,
    attached: Annotated[bool, Option("--attached", help="Attach the whole message, in place of quoting it.")] = False,
    to: To = None,
    cc: Cc = None,
    bcc: Bcc = None,
    sender: Sender = None,
    subject: Subject = None,
    body: Body = None,
    body_file: BodyFile = None,
    attach: Attach = None,
    markdown: Markdown = None,
    edit: Edit = False,
    draft: AsDraft = False,
    at: At = None,
    queue: QueueOnly = False,
    account: Account = None,
    folder: Folder = None,
    key: Key = None,
    hold: Hold = False,
    dry_run: DryRun = False,
) -> None:
    """Forward a message, with its attachments."""
    store = session.open_store()
    _, owner, raw = _original(store, message, account, folder)
    letter = start.forward(raw, owner.settings, attached)
    typed = _Typed(to, cc, bcc, sender, subject, body, body_file, attach, markdown)
    _write(store, owner, letter, typed, _Route(edit, draft, queue, Options(key, hold, dry_run, typed_time=at)))


def unsubscribe(
    message: MessageId,
    yes: Yes = False,
    queue: QueueOnly = False,
    account: Account = None,
    folder: Folder = None,
    key: Key = None,
    hold: Hold = False,
    dry_run: DryRun = False,
) -> None:
    """Leave the list that a message came from: by mail if it offers that, else by printing its web address."""
    store, options = session.open_store(), Options(key, hold, dry_run)
    number, owner, raw = _original(store, message, account, folder)
    way = start.unsubscribe(raw, owner.settings)
    if way is None:
        raise ShepError(f"Message {number} names no way to unsubscribe.")
    if isinstance(way, str):
        output.result({"url": way}, f"This list is left on the web, so nothing was sent: {way}")
        return
    terminal.confirm(f"Send “{way.subject}” to {way.to}, from {way.sender}?", yes or dry_run)
    staged = Writing(store, terminal.origin(), owner.name, way).send(options=options)
    sending.dispatch(store, staged, options, wait=queue)


def _original(
    store: Store, typed: str, account: str | None, folder: str | None
) -> tuple[ids.MessageId, KnownAccount, bytes]:
    entry = targets.one(store, typed, account, folder)
    return entry.id, store.accounts[entry.folder.account_id], Reader(store).raw(entry.id)


def _write(
    store: Store,
    owner: KnownAccount,
    letter: Letter,
    typed: _Typed,
    route: _Route,
    answers: ids.MessageId | None = None,
) -> None:
    options = route.options
    if route.draft and (route.queue or options != Options()):
        raise UsageError("--draft sends nothing, so --at, --queue, --key, --hold and --dry-run do not go with it.")
    when = sending.send_time(options.typed_time)
    text = _text(typed)
    letter = _filled(letter, typed, text or "", store.config.compose.markdown)
    writing = Writing(store, terminal.origin(), owner.name, letter, answers)
    if text is None or route.edit:
        editor.write(writing, options, only_draft=route.draft, queue=route.queue, typed=bool(text))
    elif route.draft:
        editor.tell_saved(writing.save(letter).draft)
    elif answers is not None and not text.strip() and not typed.attach:
        raise UsageError("The reply has no text. Give it on stdin, or with --body or --body-file.")
    else:
        sending.dispatch(store, writing.send(when, options), options, wait=route.queue or when is not None)


def _text(typed: _Typed) -> str | None:
    """None if it is still to be written."""
    if typed.body is not None and typed.body_file is not None:
        raise UsageError("Give the text with --body or with --body-file, not both.")
    if typed.body is not None:
        return typed.body
    return terminal.read_text(typed.body_file) if typed.body_file or not sys.stdin.isatty() else None


def _filled(letter: Letter, typed: _Typed, text: str, markdown_by_default: bool) -> Letter:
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
