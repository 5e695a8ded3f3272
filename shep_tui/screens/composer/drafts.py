"""The composer's calls into the store: opening, saving, sending and discarding a draft, bouncing and unsubscribing."""

import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from shep_tui.app import ShepApp, open_browser
from shep_tui.lanes import Failed
from shep_tui.model.session import OpenDraft, Session, Start
from shep_tui.widgets.dialog import confirm
from shep_tui.words import NO_SUBJECT
from store.crypto.letters import answer
from store.disk.store import Store
from store.errors import ShepError
from store.mail.compose import start as letters
from store.mail.compose.addresses import address_text, read_mailboxes
from store.mail.compose.letter import Letter
from store.mail.compose.mailto import from_mailto
from store.mail.compose.templates import Template
from store.producer.drafts import Drafts, StaleDraft
from store.producer.senders import following_sender, sending_account
from store.producer.sending import Sealed, Sending
from store.producer.writing import Saved, Writing
from store.reader.drafts import Draft, DraftReader
from store.reader.listing import Entry
from store.terms import DraftId, MessageId, Origin

FORKED = "This draft was changed, sent or discarded elsewhere, so your text is now a draft of its own."


def prepare(app: ShepApp, start: Start, then: Callable[[OpenDraft], None], failed: Failed) -> None:
    """Reads or makes the letter off the UI thread. Later keys wait for it."""
    session, store = app.session, app.store

    def decrypt() -> None:
        """Ahead of the writer, which must wait for neither a download nor a passphrase."""
        reader, draft = DraftReader(store), DraftId(start.id) if start.how == "draft" else None
        if start.how == "message":
            session.originals.download([MessageId(start.id)])
            draft = reader.behind(MessageId(start.id))
        reader.preview(MessageId(start.id)) if draft is None else reader.get(draft)

    def reopen() -> Draft:
        drafts = Drafts(store, Origin.APP)
        return drafts.reopen(DraftId(start.id)) if start.how == "draft" else drafts.open_message(MessageId(start.id))

    def reopened(draft: Draft) -> None:
        then(session.take_aside(draft.id) or OpenDraft(Writing.of(store, Origin.APP, draft)))

    if start.how == "aside":
        then(session.aside.pop())
    elif start.how in ("draft", "message"):
        app.unlocking(decrypt, lambda _: session.write(reopen, *app.router.expect(reopened, failed)), failed)
    else:
        app.unlocking(lambda: OpenDraft(_begin(session, start)), then, failed)


def _begin(session: Session, start: Start) -> Writing:
    store, message, answers = session.store, MessageId(start.id), None
    account, read = (
        sending_account(store, usual=start.account),
        start.original or partial(session.originals.raw, message),
    )
    match start.how:
        case "mailto":
            letter = from_mailto(start.url, letters.new_letter(account.settings))
        case "sender" | "all" | "list":
            begin = partial(letters.reply, account=account.settings, whom=start.how, config=store.config)
            letter, answers = answer(read(), account.settings, begin), message or None
        case "forward" | "attach":
            begin = partial(
                letters.forward, account=account.settings, attached=start.how == "attach", config=store.config
            )
            letter, answers = answer(read(), account.settings, begin), message or None
        case _:
            letter = letters.new_letter(account.settings)
    account = sending_account(store, letter.sender, usual=account.name)
    return Writing(store, Origin.APP, account.name, replace(letter, markdown=store.config.compose.markdown), answers)


def rehome(session: Session, draft: OpenDraft, sender: str) -> str | None:
    """Gives a draft whose account is gone to another account, and returns its new From. None if there is no need."""
    store = session.store
    if draft.writing.store is store and draft.account in store.config.accounts:
        return None
    account = sending_account(store, sender, usual=sending_account(store).name)
    draft.account, draft.touched = account.name, True
    was_secret = draft.is_secret or draft.letter.encrypt  # Its former identity may have been what made it so.
    draft.letter = replace(draft.letter, encrypt=was_secret, sender=letters.new_letter(account.settings).sender)
    draft.writing = Writing(store, Origin.APP, account.name, draft.letter)
    return draft.letter.sender


def unsubscribe(app: ShepApp, entry: Entry) -> None:
    """Shows what the list asks for, a message or a visit to a page, and does it if the person agrees."""
    session, account = app.session, app.store.accounts[entry.folder.account_id]

    def send(letter: Letter) -> None:
        at = time.time() + app.store.config.compose.undo_seconds
        writing = Writing(app.store, Origin.APP, account.name, letter)
        told = "The request to unsubscribe is in the Outbox."
        session.write(lambda: writing.send(at), lambda _: app.tell(told, undoable=True))

    def visit(url: str) -> None:
        if not open_browser(url):
            app.copy_to_clipboard(url)
            app.tell("There is no browser here, so the address was handed to the terminal's clipboard.")

    def ask(way: Letter | str | None) -> None:
        if way is None:
            app.tell("This message names no way to unsubscribe.")
        elif isinstance(way, str):
            confirm(app, "Unsubscribe?", f"The list asks you to visit:\n\n{way[:600]}", "Open", lambda: visit(way))
        else:
            text = f"This message will be sent:\n\nFrom     {way.sender}\nTo       {way.to}\nSubject  {way.subject}"
            confirm(app, "Unsubscribe?", f"{text}\n\n{way.body[:300]}".rstrip(), "Send", lambda: send(way))

    app.fetch(lambda: letters.unsubscribe(session.originals.raw(entry.id), account.settings), ask)


def bounce(app: ShepApp, entry: Entry, to: str) -> None:
    """Passes a message on unchanged, once the person has seen to whom."""
    session, people = app.session, address_text(read_mailboxes(to, "To"))

    def send() -> None:
        at = time.time() + app.store.config.compose.undo_seconds
        told = partial(app.tell, "The bounce is in the Outbox.", undoable=True)
        session.write(lambda: Sending(app.store, Origin.APP).bounce(entry.id, [to], at=at), lambda _: told())

    text = f"{entry.subject or NO_SUBJECT}\n\nIt goes to {people} unchanged, with its author as the sender."
    ask = partial(confirm, app, "Bounce this message?", text, "Send", send)
    app.fetch(lambda: session.originals.download([entry.id]), lambda _: ask())


def with_template(store: Store, account: str, letter: Letter, name: str) -> tuple[Letter, str]:
    """The letter with a template's headers, and the text to put in at the cursor. It may read files."""
    template = Template(store.config, name)
    return template.with_text(following_sender(store, account, letter.sender, template.with_headers(letter)))


def save(session: Session, draft: OpenDraft, then: Callable[[], object], failed: Failed, *, typing: bool) -> None:
    letter = draft.letter

    def saved(result: Saved) -> None:
        draft.lost = result.lost or ""
        if result.forked:
            session.toasts.tell(FORKED, error=True)
        then()

    session.write(lambda: draft.writing.save(letter, typing=typing), saved, failed)


def send(app: ShepApp, draft: OpenDraft, at: float | None, then: Callable[[None], object], failed: Failed) -> None:
    """It leaves `at` that time, or once it can no longer be undone. Later keys wait for the result.

    Saves in a job of its own first, so that a letter which cannot be sent is still saved.
    """
    session, letter, writing = app.session, draft.letter, draft.writing
    obstacle = "The draft could not be saved, so it was not sent." if draft.touched else None

    def leaves() -> float:
        return at or time.time() + app.store.config.compose.undo_seconds

    def save_first() -> None:
        nonlocal obstacle
        forked = writing.save(letter, typing=True).forked
        obstacle = f"{FORKED} Look in the Outbox before you send it." if forked else None

    def take_letter() -> None:
        if obstacle:
            raise ShepError(obstacle)
        writing.letter = letter

    def queue(sealed: Sealed | None) -> None:
        def job() -> None:
            take_letter()
            writing.send(leaves(), sealed=sealed)

        session.write(job, *app.router.expect(then, refused))

    def seal(_: None) -> None:
        app.unlocking(lambda: writing.seal(leaves()), queue, refused)

    def refused(error: Exception) -> None:
        draft.touched |= isinstance(error, StaleDraft)  # The next save keeps this text apart.
        failed(error)

    if draft.touched:
        session.write(save_first)
    if writing.protection(letter):  # Between two jobs of the writer, which must not wait for a passphrase.
        session.write(take_letter, *app.router.expect(seal, refused))
    else:
        queue(None)


def discard(session: Session, draft: OpenDraft) -> None:
    def job() -> None:
        try:
            draft.writing.discard()
        except StaleDraft:
            raise ShepError("The draft was changed, sent or discarded elsewhere, so it was left as it is.") from None

    session.write(job)
