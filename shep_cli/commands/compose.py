"""`shep compose`, `reply`, `forward`, `bounce` and `unsubscribe`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace
from typer import Argument, Option

from shep_cli import editor, output, sending, session, targets, terminal
from shep_cli.options import Account, Bundle, Yes
from shep_cli.protecting import Encrypt, Sign, send_writing
from shep_cli.sending import Outgoing, QueueOnly
from shep_cli.targets import One, Staging
from shep_cli.unlocking import unlocking
from store.accounts.settings import Wrap
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.mail.compose import fields, start
from store.mail.compose.letter import Letter, attach_file
from store.mail.compose.mailto import from_mailto
from store.mail.compose.templates import Template
from store.producer.senders import following_sender, sending_account
from store.producer.sending import Choice, Sending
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
    sender: Annotated[str | None, Option("--from", metavar="ADDRESS", help="The identity or alias to write from.")] = (
        None
    )
    reply_to: Annotated[Addresses, Option(metavar="ADDRESS", help="Where answers should go.")] = None
    header: Annotated[
        list[str] | None, Option("--header", "-H", metavar="'NAME: VALUE'", help="A further header; may be repeated.")
    ] = None
    template: Annotated[str | None, Option(metavar="NAME", help="Start from this template in the config.")] = None
    subject: Annotated[str | None, Option("--subject", "-s", metavar="TEXT", help="The subject.")] = None
    body: Annotated[str | None, Option(metavar="TEXT", help="The text; by default stdin, or an editor.")] = None
    body_file: Annotated[Path | None, Option(metavar="FILE", help="The text, from a UTF-8 file.")] = None
    attach: Annotated[list[Path] | None, Option(metavar="FILE", help="A file to attach; may be repeated.")] = None
    markdown: Annotated[bool | None, Option(help="Also send the text as HTML, from Markdown.")] = None
    wrap: Annotated[Wrap | None, Option(help="How to send long lines. Text from a pipe or a file has none.")] = None
    sign: Sign = None
    encrypt: Encrypt = None
    edit: Annotated[bool, Option("--edit", help="Open the editor even though the text was given.")] = False
    draft: Annotated[bool, Option("--draft", help="Save it as a draft, and do not send it.")] = False


def compose(
    typed: Typed,
    outgoing: Outgoing,
    recipients: Annotated[Addresses, Argument(metavar="[TO]", help="Addresses, or one mailto: link.")] = None,
    account: Account = None,
) -> None:
    """Write a new message."""
    store = session.open_store(account if typed.sender else None)  # A From that is chosen later may be any account's.
    sender = typed.sender or (typed.template and Template(store.config, typed.template).sender)
    owner, recipients = (
        sending_account(store, sender, usual=account and store.only(account).name, guess=False),
        recipients or [],
    )
    letter = start.new_letter(owner.settings)
    if len(recipients) == 1 and recipients[0].lower().startswith("mailto:"):
        letter = from_mailto(recipients.pop(), letter)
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
    whom: start.Whom = "all" if everyone else "list" if mailing_list else "sender"
    letter = _answer(raw, owner, lambda clear: start.reply(clear, owner.settings, whom, store.config, quote))
    _write(store, owner, letter, typed, outgoing, number)


def forward(
    named: One,
    typed: Typed,
    outgoing: Outgoing,
    attached: Annotated[bool, Option("--attached", help="Attach the whole message, in place of quoting it.")] = False,
) -> None:
    """Forward a message, with its attachments. It gets the tag $Forwarded once that has gone out."""
    store, number, owner, raw = _original(named)
    letter = _answer(raw, owner, lambda clear: start.forward(clear, owner.settings, attached, store.config))
    _write(store, owner, letter, typed, outgoing, number)


def bounce(
    named: One,
    outgoing: Outgoing,
    to: Annotated[list[str], Option(metavar="ADDRESS", help="A new recipient; may be repeated.")],
    sender: Annotated[str, Option("--from", metavar="ADDRESS", help="The identity or alias that passes it on.")] = "",
) -> None:
    """Pass a message on unchanged, so that it still comes from its author."""
    when, store = outgoing.when, session.open_store()
    number = targets.one_whole(store, named).id
    outgoing.dispatch(store, Sending(store, terminal.origin()).bounce(number, to, sender, when, outgoing.options))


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
    return store, entry.id, sending_account(store, usual=entry.folder.account), Reader(store).raw(entry.id)


def _answer(raw: Raw, owner: KnownAccount, begin: Callable[[Raw], Letter]) -> Letter:
    from store.crypto.letters import answer  # A new message is written without loading it.

    return unlocking(lambda: answer(raw, owner.settings, begin))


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
    letter = Choice(typed.sign, typed.encrypt).made(_filled(store, owner, letter, typed, text or ""))
    writing = Writing(store, terminal.origin(), owner.name, letter, answers)
    if text is None or typed.edit:
        editor.write(writing, outgoing, only_draft=typed.draft, typed=bool(text or typed.template or letter.forwards))
    elif typed.draft:
        editor.tell_saved(writing.save(letter).draft)
    elif answers is not None and not (letter.forwards or (text or "").strip() or typed.attach or typed.template):
        raise UsageError("The reply has no text. Give it on stdin, or with --body or --body-file.")
    else:
        outgoing.dispatch(store, send_writing(writing, when, outgoing))


def _text(typed: Typed) -> str | None:
    """None if it is still to be written."""
    if typed.body is not None and typed.body_file is not None:
        raise UsageError("Give the text with --body or with --body-file, not both.")
    if typed.body is not None:
        return typed.body
    return terminal.read_text(typed.body_file) if typed.body_file or not sys.stdin.isatty() else None


def _filled(store: Store, owner: KnownAccount, blank: Letter, typed: Typed, text: str) -> Letter:
    def joined(given: str, more: list[str] | None) -> str:
        return ", ".join(filter(None, (given, *(more or ()))))

    is_piped = bool(text) and typed.body is None and not typed.edit
    letter = replace(
        blank,
        to=joined(blank.to, typed.to),
        cc=joined(blank.cc, typed.cc),
        bcc=joined(blank.bcc, typed.bcc),
        enclosures=(*blank.enclosures, *map(attach_file, typed.attach or ())),
        markdown=store.config.compose.markdown if typed.markdown is None else typed.markdown,
        wrap=typed.wrap or ("none" if is_piped else None),
    )
    template = Template(store.config, typed.template) if typed.template is not None else None
    if template:
        letter = template.with_headers(letter)
    letter = following_sender(store, owner.name, blank.sender, replace(letter, sender=typed.sender or letter.sender))
    letter = fields.with_lines(letter, [*(f"Reply-To: {each}" for each in typed.reply_to or ()), *(typed.header or ())])
    if typed.subject is not None:
        letter = replace(letter, subject=typed.subject)
    if template:
        letter, text = template.with_text(letter, text, keep_subject=typed.subject is not None)
    if text:
        text = text.rstrip("\n") + ("" if letter.body.startswith("\n") else "\n")
    return replace(letter, body=text + letter.body)
