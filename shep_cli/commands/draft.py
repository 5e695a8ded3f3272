"""`shep draft`."""

import re
from typing import Annotated

from typer import Argument, Option

from shep_cli import editor, output, session, shapes, targets, terminal
from shep_cli.options import Account, Yes
from shep_cli.protecting import Encrypt, Sign, with_keys
from shep_cli.sending import Outgoing
from shep_cli.unlocking import unlocking
from store.disk.store import Store
from store.errors import UsageError
from store.mail.compose.editing import from_text, to_text
from store.producer.drafts import Drafts
from store.producer.sending import Choice, Sending
from store.producer.staging import Staged
from store.producer.writing import Writing
from store.reader.drafts import Draft, DraftReader
from store.reader.editor_files import editor_files
from store.reader.reader import Reader
from store.terms import DraftId, MessageId

DraftName = Annotated[str, Argument(metavar="DRAFT", help="Such as d3, or the id of a message in the Drafts folder.")]
Revision = Annotated[
    int | None, Option(min=0, max=10**18, metavar="N", help="Refuse if the draft is no longer at this revision.")
]


def list_drafts(account: Account = None) -> None:
    """List the drafts on this device. `shep list --folder drafts` also has those written elsewhere."""
    store = session.open_store(account)
    drafts = DraftReader(store).list()
    if output.wants_json():
        keys = ("account", "revision", "subject", "recipients", "message", "synced")
        shown = [
            {"id": f"d{draft.id}", **{key: getattr(draft, key) for key in keys}}
            | {"updated_at": shapes.timestamp(draft.updated_at)}
            for draft in drafts
        ]
        output.document({"drafts": shown})
    else:
        rows = []
        for draft in drafts:
            owner, subject = draft.account if len(store.accounts) > 1 else "", draft.subject or "(no subject)"
            when = output.local_time(draft.updated_at)
            rows.append((f"d{draft.id}", f"revision {draft.revision}", when, owner, draft.recipients, subject))
        output.table(rows, "< < < < <32 <", fit=True, empty="There are no drafts.")
    for file in editor_files(store):
        output.note(f"An editor has, or had, text open in {file}")


def show(name: DraftName, account: Account = None) -> None:
    """Print a draft, in the form that `shep draft edit` takes."""
    store = session.open_store(account)
    draft = _look_up(store, name)
    letter = draft.letter
    writing = Writing.of(store, terminal.origin(), draft)
    shape = {
        "id": _name(draft, name),
        "account": draft.account,
        "revision": draft.revision,
        "from": letter.sender,
        **{key: getattr(letter, key) for key in ("to", "cc", "bcc", "subject", "markdown")},
        "sign": writing.is_signed(letter),
        "encrypt": writing.is_secret(letter),
        "in_reply_to": letter.in_reply_to or None,
        "headers": [{"name": header, "value": value} for header, value in letter.headers],
        "text": letter.body,
        "attachments": [{"name": each.name, "type": each.type, "size": len(each.data)} for each in letter.enclosures],
    }
    output.result(shape, to_text(letter).removesuffix("\n"))


def edit(name: DraftName, revision: Revision = None, account: Account = None) -> None:
    """Edit a draft in $VISUAL or $EDITOR, or replace it from stdin. A queued send of it is taken back."""
    store = session.open_store(account)
    drafts = Drafts(store, terminal.origin())
    if terminal.is_interactive():
        _look_up(store, name)  # A passphrase must not be waited for within the transaction.
        with store.db.write():
            draft = drafts.reopen(_stored(drafts, name), revision)
        editor.write(Writing.of(store, terminal.origin(), draft), Outgoing())
        return
    before = _look_up(store, name)
    letter = from_text(terminal.read_text(None), before.letter, shown=False)
    with store.db.write():
        draft = drafts.reopen(_stored(drafts, name), revision)
        saved = Writing.of(store, terminal.origin(), draft).save(letter)
    editor.tell_effects(saved)
    editor.tell_saved(saved.draft)


def send(
    name: DraftName,
    outgoing: Outgoing,
    revision: Revision = None,
    account: Account = None,
    sign: Sign = None,
    encrypt: Encrypt = None,
) -> None:
    """Send a draft."""
    when, options, store = outgoing.when, outgoing.options, session.open_store(account)
    outbox, (is_draft, number) = Sending(store, terminal.origin()), _parse(name)
    _download(store, name)

    def stage(choice: Choice) -> Staged:
        if is_draft:
            return outbox.send(DraftId(number), revision, when, options, choice)
        return outbox.send_message(MessageId(number), revision, when, options, choice)

    outgoing.dispatch(store, with_keys(stage, Choice(sign, encrypt)))


def discard(name: DraftName, yes: Yes = False, account: Account = None) -> None:
    """Delete a draft for good, with its copy on the server."""
    store = session.open_store(account)
    drafts, draft = Drafts(store, terminal.origin()), _look_up(store, name, decrypt=False)
    terminal.confirm(f"Discard {_name(draft, name)}, “{draft.letter.subject or '(no subject)'}”, for good?", yes)
    with store.db.write():
        number = _stored(drafts, name)
        drafts.discard(number, draft.revision)
    output.result({"discarded": [f"d{number}"]}, f"Discarded d{number}.")


def _parse(name: str) -> tuple[bool, int]:
    """Whether it names a draft rather than a message, and the number."""
    found = re.fullmatch(r"(d?)([0-9]{1,18})", name.strip().lower())
    if not found:
        raise UsageError(f"{name!r} is not a draft. They look like d3 in `shep draft list`.")
    return bool(found[1]), int(found[2])


def _download(store: Store, name: str) -> None:
    """A message in the Drafts folder may be partial."""
    is_draft, number = _parse(name)
    targets.downloaded(store, [] if is_draft else Reader(store).messages([MessageId(number)]))


def _look_up(store: Store, name: str, decrypt: bool = True) -> Draft:
    """Makes no draft."""
    _download(store, name)
    reader, (is_draft, number) = DraftReader(store), _parse(name)
    draft = DraftId(number) if is_draft else reader.behind(MessageId(number))
    return unlocking(
        lambda: reader.get(draft, decrypt) if draft is not None else reader.preview(MessageId(number), decrypt)
    )


def _stored(drafts: Drafts, name: str) -> DraftId:
    """Makes a draft of a message that has none."""
    is_draft, number = _parse(name)
    return DraftId(number) if is_draft else drafts.behind_message(MessageId(number))


def _name(draft: Draft, typed: str) -> str:
    return f"d{draft.id}" if draft.id else typed.strip()
