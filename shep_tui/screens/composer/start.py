"""Makes the letter that a composer opens on, and asks to leave a mailing list."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from shep_tui.host import Host
from shep_tui.model.drafts import OpenDraft, Start
from shep_tui.model.lanes import Failed
from shep_tui.model.session import Session
from shep_tui.web import open_browser
from shep_tui.widgets.dialog import confirm
from store.actions.states import Origin
from store.ids import DraftId, MessageId
from store.mail.compose import start as letters
from store.mail.compose.letter import Letter
from store.producer.drafts import Drafts
from store.producer.senders import sending_account
from store.producer.writing import Writing
from store.reader.drafts import Draft
from store.reader.listing import Entry


def prepare(session: Session, start: Start, then: Callable[[OpenDraft], None], failed: Failed) -> None:
    """Reads or makes the letter off the UI thread."""
    store = session.store

    def reopen() -> Draft:
        drafts = Drafts(store, Origin.APP)
        return drafts.reopen(DraftId(start.id)) if start.how == "draft" else drafts.open_message(MessageId(start.id))

    def reopened(draft: Draft) -> None:
        then(session.take_aside(draft.id) or OpenDraft(Writing.of(store, Origin.APP, draft)))

    if start.how == "aside":
        then(session.aside.pop())
    elif start.how in ("draft", "message"):
        session.write(reopen, reopened, failed)
    else:
        session.read(lambda: OpenDraft(_begin(session, start)), then, failed)


def _begin(session: Session, start: Start) -> Writing:
    store, message, answers = session.store, MessageId(start.id), None
    account = sending_account(store, usual=start.account)
    match start.how:
        case "mailto":
            letter = letters.from_mailto(start.url, account.settings)
        case "sender" | "all" | "list":
            letter, answers = letters.reply(session.reader.raw(message), account.settings, start.how), message
        case "forward" | "attach":
            letter = letters.forward(session.reader.raw(message), account.settings, start.how == "attach")
        case _:
            letter = letters.new_letter(account.settings)
    return Writing(store, Origin.APP, account.name, replace(letter, markdown=store.config.compose.markdown), answers)


def unsubscribe(app: Host, entry: Entry) -> None:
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

    app.fetch(lambda: letters.unsubscribe(session.reader.raw(entry.id), account.settings), ask)
