"""Commands that unlock a key, decrypt what is inside an ordinary message, and import an attached key."""

from typing import TYPE_CHECKING

from shep_tui.app import ShepApp
from shep_tui.lanes import NotYet
from shep_tui.screens.attached_keys import import_attached

if TYPE_CHECKING:
    from store.crypto.opening import Opened


def unlock_on_opening(app: ShepApp) -> None:
    """Asks for the passphrase of a message that the person has opened. One that is only previewed never asks."""
    conversation = app.browser.conversation
    if app.browser.pane != "reader" or conversation.asked_to_unlock or not (entry := conversation.focused):
        return
    if conversation.rendering.is_locked(entry, conversation.form) and not (app.router.waiting or app.is_headless):
        conversation.asked_to_unlock = True
        app.run_next("decrypt")
        app.wake()


def do_decrypt(app: ShepApp) -> None:
    conversation, originals = app.browser.conversation, app.session.originals
    if (entry := app.browser.message()) is None:
        return
    if conversation.body(entry) is None:
        raise NotYet
    # Several messages show on one page, and a locked one names this key although it is not in focus.
    shown = (conversation.entry(rank) for rank in range(len(conversation)) if conversation.is_expanded(rank))
    locked = (each for each in (entry, *shown) if each and conversation.rendering.is_locked(each, conversation.form))
    entry = next(locked, entry)
    is_locked = conversation.rendering.is_locked(entry, conversation.form)
    if conversation.form == "apart" and not is_locked:
        conversation.form = "text"
        return

    def show(opened: "Opened") -> None:
        conversation.rendering.follow_keys()
        if opened.status and opened.status.is_apart:
            conversation.form, conversation.position = "apart", (conversation.focus, 0, 0)
            app.tell(f"{app.keymap.key_for('decrypt')} goes back to the whole message.")
        elif not is_locked:
            app.tell(opened.status.problem if opened.status and opened.status.problem else "Nothing more is encrypted.")

    apart = not is_locked or conversation.form == "apart"
    app.unlocking(lambda: originals.opened(entry.id, apart), show, lambda error: app.tell(str(error)))


def do_import_key(app: ShepApp) -> None:
    if entry := app.browser.message():
        import_attached(app, entry.id, app.browser.conversation.rendering.follow_keys)
