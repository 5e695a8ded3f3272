"""Imports the keys that are attached to a message, for the reader and the composer."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from shep_tui.app import ShepApp
from store.errors import ShepError
from store.terms import MessageId

if TYPE_CHECKING:
    from store.crypto.keyring import Key


def import_attached(app: ShepApp, message: MessageId, then: Callable[[], object]) -> None:
    from store.crypto import keyring  # Not at launch.

    def import_all() -> "list[Key]":
        files = [each for each in app.session.originals.opened(message).mail().attachments if each.may_be_key]
        if not files:
            raise ShepError("No key is attached to that message.")
        return [key for file in files for key in keyring.import_keys(file.pieces())]

    def tell(keys: "list[Key]") -> None:
        named = ", ".join(f"{address} ({key.standing_for(address)})" for key in keys for address in key.addresses)
        app.tell(f"Imported: {named[:300] or 'a key that names no address'}.", seconds=15)
        then()

    app.unlocking(import_all, tell)
