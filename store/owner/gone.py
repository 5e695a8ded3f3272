"""Gone mail: what the server no longer has, kept on this device until it is restored, purged or expires.

Its age is read from the account's *gone clock*, which counts the time between whole syncs but only so much of each
gap. So a jump of the system's clock expires nothing.
"""

import time
from collections import Counter
from contextlib import suppress

from store.actions import states
from store.actions.kinds import Create
from store.disk import alerts, journal, queue
from store.disk.confirmed import changing, disposable_folders
from store.disk.sql import DISPOSABLE, EACH, PRECIOUS, chunks, each, state_in
from store.owner import uids
from store.owner.session import Session
from store.remote.wire import Refusal

DEFAULT_DAYS = 30
BULK = 100  # Messages that vanish in one sync, or
BULK_PRECIOUS = 10  # this many from outside trash, junk and drafts.

_DAY = 86_400
_FEWEST_GAPS = 10  # That it takes to use up the time for which mail is kept.
_VANISHED = "vanished"  # The subject of the alert.
_GONE = "account = ? AND gone_at IS NOT NULL"
_NEWLY_GONE = f"FROM message WHERE {_GONE} AND gone_as IS NULL"


def look_in_unread_places(session: Session) -> None:
    """After a whole pull. Mail that seems gone may have been filed where Shep does not download."""
    db, account = session.db, session.account
    if not (messages := db.column(f"SELECT id {_NEWLY_GONE}", account.id)):
        return
    if len(messages) > BULK:  # Such as an emptied trash, which is not worth a search for each message.
        messages = db.column(
            f"SELECT id {_NEWLY_GONE} AND gone_from NOT IN {EACH}",
            account.id,
            each(disposable_folders(db, session.account.id)),
        )
    windowed = account.settings.download_days is not None
    if not (folders := session.folders("1" if windowed else "NOT synced")):
        return
    from store.owner import copies
    from store.owner.sought import stored

    sought = stored(session.store, {message: message for message in messages})
    for folder in folders:
        with suppress(Refusal):
            status = uids.open_folder(session, folder, (), write=False).status
            found = copies.among_strangers(session, folder, status, sought, thorough=True)
            for message in copies.place(session, folder, sought, found).values():
                del sought[message]
                session.report.removed = max(0, session.report.removed - 1)
                session.report.updated += 1


def take_stock(session: Session) -> None:
    """After a whole pull: advances the gone clock, sorts and announces what has newly gone, and lets mail expire."""
    db, account = session.db, session.account.id
    if not db.value(f"SELECT 1 FROM message WHERE {_GONE} LIMIT 1", account) and not _is_announced(session):
        return
    setting = session.config.sync.keep_gone_days
    seconds = (setting if isinstance(setting, int) else DEFAULT_DAYS) * _DAY
    with db.write(durable=False):
        db.run(
            "UPDATE account SET gone_clock = gone_clock + max(0, min(?1 - coalesce(gone_clock_at, ?1), ?2)), "
            "gone_clock_at = ?1 WHERE id = ?3",
            time.time(),
            0 if _is_announced(session) else seconds / _FEWEST_GAPS,
            account,
        )
        _sort_newly_gone(session)
        if not db.value(f"SELECT 1 FROM message WHERE {_GONE} LIMIT 1", account):
            alerts.withdraw(db, account, _VANISHED)  # It has all been restored or purged.
    if setting != "forever" and not _is_announced(session):
        _expire(session, [DISPOSABLE] if setting == "auto" else [DISPOSABLE, PRECIOUS], seconds)


def _is_announced(session: Session) -> bool:
    return alerts.stands(session.db, session.account.id, _VANISHED)


def _sort_newly_gone(session: Session) -> None:
    db, account = session.db, session.account.id
    counts = Counter(dict(db.rows(f"SELECT gone_from, count(*) {_NEWLY_GONE} GROUP BY gone_from", account)))
    if not counts:
        return
    disposable = disposable_folders(db, session.account.id)
    db.run(
        f"UPDATE message SET gone_as = iif(gone_from IN {EACH}, ?, ?), gone_clock = "
        f"(SELECT gone_clock FROM account WHERE id = message.account) WHERE {_GONE} AND gone_as IS NULL",
        each(disposable),
        DISPOSABLE,
        PRECIOUS,
        account,
    )
    total = counts.total()
    precious = total - sum(counts[folder] for folder in disposable)
    left = db.value("SELECT coalesce(sum(total), 0) FROM folder WHERE account = ? AND wire IS NOT NULL", account)
    most_of_it = (total > 2 and total >= left) or (precious > 1 and precious >= left)
    if total >= BULK or precious >= BULK_PRECIOUS or most_of_it or session.rollbacks:
        session.alert(
            _VANISHED,
            f"{total:,} message{'s' * (total > 1)} vanished from the server at once, on {time.strftime('%Y-%m-%d')}. "
            "Shep still has them: `shep list is:gone` shows them, and `shep restore` puts them back. "
            "No gone mail expires until you run `shep status --dismiss`.",
        )


def _expire(session: Session, classes: list[str], seconds: float) -> None:
    db, account = session.db, session.account
    due = (
        f"SELECT id FROM message m WHERE {_GONE} AND gone_as IN {EACH} AND gone_clock <= "
        "(SELECT gone_clock FROM account WHERE id = ?1) - ? AND NOT EXISTS "
        f"(SELECT 1 FROM queue WHERE message = m.id AND +{state_in(states.OPEN)})"
    )
    for part in chunks(db.column(due, account.id, each(classes), seconds), 1000):
        with db.write():  # A row may have come to name one since.
            named = {row.action.original for row in queue.uploads(db, states.OPEN) if isinstance(row.action, Create)}
            expired = set(part) - named - queue.on_messages(db, part, states.OPEN).keys()
            with changing(db, account, expired) as change:
                change.purge(change.messages)
        journal.flush(db, account.id)
