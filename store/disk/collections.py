"""Calendars and address books, and what syncs have found out about their servers. Runs in the caller's transaction."""

from collections.abc import Iterable

import msgspec

from store.accounts.settings import CalDav
from store.disk.database import Database
from store.disk.sql import EACH, each
from store.errors import Health
from store.terms import AccountId, CollectionId

LOCAL = CollectionId(1)


class Collection(msgspec.Struct):
    id: CollectionId
    account: AccountId | None
    url: str  # It ends in a slash. The local calendar's is empty.
    name: str
    contacts: bool  # It is an address book.
    writable: bool
    listed: bool  # The server still has it.
    token: str | None
    stamp: str | None


class Found(msgspec.Struct, omit_defaults=True):
    """About an account's calendar server."""

    settings: str = ""  # Those by which the next four were discovered,
    at: float = 0  # and when.
    calendar_homes: list[str] = []
    contact_homes: list[str] = []
    addresses: list[str] = []  # Those that the server knows the person by,
    schedules: bool = False  # and whether it mails people for them.
    unchanged: dict[str, str] = {}  # See `backends.calendars.homes`.
    last_sync: float | None = None
    problem: str | None = None
    health: Health = Health.FINE
    retry_at: float = 0  # The end of a delay that the server has named.

    def scheduled_addresses(self, settings: CalDav | None) -> list[str]:
        """The person's addresses for which the server mails people itself."""
        return self.addresses if settings and settings.server_mails and self.schedules else []


def _load(db: Database, where: str, *parameters: object) -> list[Collection]:
    sql = f"SELECT {', '.join(Collection.__struct_fields__)} FROM collection WHERE {where} ORDER BY account IS NULL, id"
    return [Collection(*row) for row in db.run(sql, *parameters)]


def get(db: Database, collection: CollectionId) -> Collection:
    return _load(db, "id = ?", collection)[0]


def of_account(db: Database, account: AccountId) -> list[Collection]:
    return _load(db, "account = ?", account)


def calendars(db: Database, accounts: Iterable[AccountId]) -> list[Collection]:
    """Of these accounts, and then the local one."""
    return _load(db, f"listed AND NOT contacts AND (account IS NULL OR account IN {EACH})", each(accounts))


def add(db: Database, account: AccountId, url: str, name: str, contacts: bool, writable: bool) -> Collection:
    sql = "INSERT INTO collection (account, url, name, contacts, writable, listed) VALUES (?, ?, ?, ?, ?, 1)"
    return get(db, db.value(f"{sql} RETURNING id", account, url, name, contacts, writable))


def save(db: Database, it: Collection) -> None:
    sql = "UPDATE collection SET (name, writable, listed, token, stamp) = (?, ?, ?, ?, ?) WHERE id = ?"
    db.run(sql, it.name, it.writable, it.listed, it.token, it.stamp, it.id)


def has_events(db: Database) -> bool:
    return bool(db.value("SELECT 1 FROM event LIMIT 1"))


def found(db: Database, account: AccountId) -> Found:
    return msgspec.json.decode(db.value("SELECT found FROM dav WHERE account = ?", account) or "{}", type=Found)


def note(db: Database, account: AccountId, news: Found) -> None:
    db.run("INSERT OR REPLACE INTO dav (account, found) VALUES (?, ?)", account, msgspec.json.encode(news).decode())


def purge(db: Database, account: AccountId) -> None:
    """Forgets an account's events and contacts, and the history of changes to them."""
    ours = "(SELECT id FROM collection WHERE account = ?1)"
    rows = f"queue WHERE subject IN (SELECT 'event:' || id FROM event WHERE calendar IN {ours})"
    db.run(f"UPDATE row_group SET label = 'Change an event' WHERE id IN (SELECT group_id FROM {rows})", account)
    db.run(f"DELETE FROM {rows}", account)
    db.run(f"DELETE FROM occurrence WHERE event IN (SELECT id FROM event WHERE calendar IN {ours})", account)
    db.run(f"DELETE FROM event WHERE calendar IN {ours}", account)
    db.run(f"DELETE FROM card WHERE book IN {ours}", account)
    for table in ("collection", "dav"):
        db.run(f"DELETE FROM {table} WHERE account = ?", account)
