"""The settings `body_days` and `body_max_kb`, which list all mail but keep only some of its bodies on this device."""

import time
from contextlib import suppress

from store.actions import states
from store.backends.sought import stored
from store.chunks import chunks
from store.disk import accounts, find_rows, intake, journal, opened, partial
from store.errors import Refusal
from store.owner.owner import Owner

OPENED_DAYS = 7  # For which a body that someone has opened stays, whatever the limits.
_DAY = 86_400


def _limits(owner: Owner) -> partial.Limits | None:
    days, size = owner.account.settings.body_days, owner.account.settings.body_max_kb
    if days is None and size is None:
        return None
    return partial.Limits(-1 if days is None else time.time() - days * _DAY, 1 << 62 if size is None else size * 1000)


def apply(owner: Owner) -> None:
    """Before a download: takes the bodies that are outside the limits off its list, and puts the others on it."""
    db, account, settings = owner.db, owner.account.id, owner.account.settings
    limits = _limits(owner)
    noted = limits and f"{settings.body_days} days, {settings.body_max_kb} kB"
    if noted != accounts.record(db, account).body_limits:
        with db.write():
            partial.want_all(db, account)
            accounts.note(db, account, body_limits=noted, trimmed_at=None)
    if limits and partial.awaited_counts(db, account):
        with db.write(durable=False):
            partial.leave_on_server(db, account, limits)


def trim(owner: Owner) -> None:
    """Once a day, lets go of the stored bodies that are outside the limits, if the server is seen to have them."""
    db, account, now = owner.db, owner.account, time.time()
    opened.forget_before(db, now - OPENED_DAYS * _DAY)
    limits = _limits(owner)
    if not (limits and owner.mail) or 0 <= now - (accounts.record(db, account.id).trimmed_at or 0) < _DAY:
        return
    for part in chunks(partial.whole_outside(db, account.id, limits), 500):
        if owner.stop.is_set():
            return
        safe = set()
        with suppress(Refusal):
            unneeded = partial.unneeded(db, part, now - OPENED_DAYS * _DAY)
            safe = owner.mail.holds(stored(db, {message: message for message in unneeded}), None)
        heads = intake.read_without_bodies(db, account, safe)
        with db.write():
            rows = find_rows.copies_across(db, states.OPEN) + find_rows.on_messages(db, safe, states.OPEN)
            named = {message for row in rows for message in (row.message, row.action.copied())}
            intake.make_partial(db, account, {message: head for message, head in heads.items() if message not in named})
        journal.flush(db, account.id)
    with db.write(durable=False):
        accounts.note(db, account.id, trimmed_at=now)
