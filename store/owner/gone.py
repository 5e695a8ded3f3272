"""Gone mail: what the server no longer has, kept on this device until it is restored, purged or expires.

Its age is read from the account's *gone clock*, which counts the time between whole syncs but only so much of each
gap. So a jump of the system's clock expires nothing.
"""

import time
from contextlib import suppress

from store.actions import states
from store.actions.kinds import Create
from store.disk import alerts, journal, queue
from store.disk.confirmed import changing
from store.disk.sql import DISPOSABLE, EACH, PRECIOUS, chunks, each, state_in
from store.errors import Refusal
from store.owner import uids
from store.owner.session import Session

DEFAULT_DAYS = 30
BULK = 100  # Messages that vanish in one sync, or
BULK_PRECIOUS = 10  # this many from outside trash, junk and drafts.

_DAY = 86_400
_FEWEST_GAPS = 10  # That it takes to use up the time for which mail is kept.
_VANISHED = "vanished"  # The subject of the alert.
_GONE = "account = ? AND gone_at IS NOT NULL"
_ANNOUNCED = f"{_GONE} AND gone_as IN ('{DISPOSABLE}', '{PRECIOUS}') AND gone_clock IS NULL"
_DISPOSABLE_FOLDERS = "SELECT id FROM folder WHERE role IN ('trash', 'junk', 'drafts')"
_NEWLY_GONE = f"FROM message WHERE {_GONE} AND gone_as IS NULL"


def look_in_unread_places(session: Session) -> None:
    """After a whole pull. Mail that seems gone may have been filed where Shep does not download."""
    db, account = session.db, session.account
    if not (messages := db.column(f"SELECT id {_NEWLY_GONE}", account.id)):
        return
    if len(messages) > BULK:  # An emptied trash is not worth a search for each message.
        messages = db.column(f"SELECT id {_NEWLY_GONE} AND gone_from NOT IN ({_DISPOSABLE_FOLDERS})", account.id)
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


def revise_alert(session: Session) -> None:
    """Once other accounts have been pulled too, which may show where the mail went. It needs no lock."""
    if alerts.stands(session.db, session.account.id, _VANISHED):
        with session.db.write(durable=False):
            _announce(session)


def take_stock(session: Session) -> None:
    """After a whole pull: advances the gone clock, sorts and announces what has newly gone, and lets mail expire."""
    db, account = session.db, session.account.id
    any_work = f"SELECT 1 FROM message WHERE {_GONE} UNION ALL SELECT 1 FROM departure WHERE account = ?1 LIMIT 1"
    if not db.value(any_work, account) and not alerts.stands(db, account, _VANISHED):
        return
    setting = session.config.sync.keep_gone_days
    seconds = (setting if isinstance(setting, int) else DEFAULT_DAYS) * _DAY
    with db.write(durable=False):
        announced = alerts.stands(db, account, _VANISHED)
        clock = db.value(
            "UPDATE account SET gone_clock = gone_clock + max(0, min(?1 - coalesce(gone_clock_at, ?1), ?2)), "
            "gone_clock_at = ?1 WHERE id = ?3 RETURNING gone_clock",
            time.time(),
            0 if announced else seconds / _FEWEST_GAPS,
            account,
        )
        if not announced:  # A person has seen what was, so its time starts to count.
            db.run(f"UPDATE message SET gone_clock = ? WHERE {_ANNOUNCED}", clock, account)
        announced = _sort_newly_gone(session, clock, announced) and _announce(session)
    if setting != "forever" and not announced:
        _expire(session, [DISPOSABLE] if setting == "auto" else [DISPOSABLE, PRECIOUS], seconds)


def _sort_newly_gone(session: Session, clock: float, announced: bool) -> bool:
    """Records where each is from. Returns whether an alert is due, or stands already."""
    db, account = session.db, session.account.id
    origins: dict[int, list[int]] = {message: [] for message in db.column(f"SELECT id {_NEWLY_GONE}", account)}
    for message, folder in db.rows(
        "SELECT message, folder FROM departure d JOIN folder f ON f.id = d.folder WHERE d.account = ? "
        f"ORDER BY f.id IN ({_DISPOSABLE_FOLDERS}), virtual, role IS NOT 'inbox', f.id",
        account,
    ):
        origins.get(message, []).append(folder)
    db.run("DELETE FROM departure WHERE account = ?", account)
    if not origins:
        return announced
    disposable = set(db.column(_DISPOSABLE_FOLDERS))
    precious = {message for message, folders in origins.items() if not folders or folders[0] not in disposable}
    left = db.value("SELECT coalesce(sum(total), 0) FROM folder WHERE account = ? AND wire IS NOT NULL", account)
    most_of_it = len(origins) >= max(left, 3) or len(precious) >= max(left, 2)
    bulk = len(origins) >= BULK or len(precious) >= BULK_PRECIOUS or most_of_it or bool(session.rollbacks)
    db.run_many(
        "UPDATE message SET (gone_from, gone_also, gone_as, gone_clock) = (coalesce(?, gone_from), ?, ?, ?) "
        "WHERE id = ?",
        [
            (
                folders[0] if folders else None,
                each(folders[1:]) if folders[1:] else None,
                PRECIOUS if message in precious else DISPOSABLE,
                None if bulk or (announced and message in precious) else clock,
                message,
            )
            for message, folders in origins.items()
        ],
    )
    return bulk or announced


def _announce(session: Session) -> bool:
    """Brings the alert up to date. Returns False, and ends it, once that mail has all been restored or purged."""
    db, account = session.db, session.account.id
    elsewhere = "SELECT 1 FROM message o WHERE o.digest = m.digest AND o.account != m.account AND o.gone_at IS NULL"
    count, moved = db.rows(f"SELECT count(*), sum(EXISTS ({elsewhere})) FROM message m WHERE {_ANNOUNCED}", account)[0]
    if not count:
        alerts.withdraw(db, account, _VANISHED)
        return False
    hint = f" {moved:,} of them are in your other accounts, so another device may have moved those." if moved else ""
    session.alert(
        _VANISHED,
        f"{count:,} message{'s' * (count > 1)} vanished from the server.{hint} `shep list is:gone` shows what Shep has "
        "kept, and `shep restore` puts it back. No gone mail expires until you run `shep status --dismiss`.",
    )
    return True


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
