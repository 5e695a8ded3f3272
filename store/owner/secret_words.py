"""Brings the search index in line with `crypto.index`: it adds the words of encrypted mail, or takes them back."""

import random
import time
from contextlib import suppress

from store.disk import content, decrypted, messages, reindex
from store.errors import Locked, ShepError
from store.owner import scrub
from store.owner.drain import drain
from store.owner.owner import Owner

SECONDS_A_PASS = 20  # Then the next pass looks for new mail.
MOST_LOCKED = 3  # Then a pass gives up.


def carry_on(owner: Owner) -> bool:
    """Returns whether there is more to do."""
    db, is_wanted = owner.db, owner.store.config.crypto.index
    with db.explained():
        if not (is_wanted or decrypted.has_any(db)) or reindex.is_due(db):
            return False
        with scrub.index_lock(owner.store) as held:
            return held and (_add(owner) if is_wanted else _take_back(owner))


def _add(owner: Owner) -> bool:
    from store.crypto import engine  # Few syncs need these.
    from store.crypto.opening import open_message

    deadline, locked = time.monotonic() + SECONDS_A_PASS, 0
    untried = decrypted.untried(owner.db, owner.account.id)
    random.shuffle(untried)  # Or mail for a key that is never unlocked could keep all the rest waiting.
    for message in untried:
        if owner.stop.is_set() or time.monotonic() > deadline:
            return not owner.stop.is_set()
        try:
            raw = messages.raw(owner.db, message.id)
        except ShepError:
            continue
        try:
            opened = open_message(raw)
        except Locked:  # A sync never asks. One that runs once the agent has the passphrase goes on.
            if (locked := locked + 1) == MOST_LOCKED:
                break
            continue
        if opened.is_decrypted:
            decrypted.put(owner.db, message, decrypted.with_secrets(message, raw, opened.raw))
        elif not opened.status or engine.is_installed(opened.status.scheme):
            decrypted.put(owner.db, message, None)
        drain(owner)
    return False


def _take_back(owner: Owner) -> bool:
    for message in decrypted.tried(owner.db):
        if owner.stop.is_set():
            return False
        outside = None
        with suppress(ShepError):
            outside = content.read_content(message.account, messages.raw(owner.db, message.id), message.arrived)
        decrypted.take_back(owner.db, message, outside)
    decrypted.erase(owner.db)
    return False
