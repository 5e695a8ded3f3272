"""Matches the accounts in the config to those in the index, and keeps what syncs have found out about each."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TypedDict, Unpack

import msgspec

from store.accounts import settings
from store.disk import collections, mirror, queue
from store.disk.database import Database
from store.disk.models import Account, Alert, Draft, Folder
from store.errors import BadConfig, Health
from store.terms import AccountId, KnownAccount, Role


class Removed(IntEnum):
    NO = 0
    YES = 1
    PURGING = 2  # Its mail goes with it, and a scrub has yet to see to that.
    PURGED = 3


class Notes(TypedDict, total=False):
    """See `models.Account`."""

    removed: Removed
    provider: str | None
    delimiter: str | None
    prefix: str
    namespaces: str
    expunge_ignored_by: str | None
    swept: bool
    audited: int
    last_sync: float
    problem: str | None
    problem_code: Health
    retry_at: float | None
    listed: int
    to_list: int
    downloaded: int
    to_download: int
    seconds_left: float | None
    estimated_at: float
    writing: bool
    body_limits: str | None
    trimmed_at: float | None
    rules: bytes | None
    gone_clock: float
    gone_clock_at: float


def record(db: Database, account: AccountId) -> Account:
    return db.first(Account, Account.id == account)


def note(db: Database, account: AccountId, **notes: Unpack[Notes]) -> None:
    db.change(Account.update(**notes).where(Account.id == account))


def note_progress(db: Database, account: AccountId, **notes: Unpack[Notes]) -> None:
    """For a download, which shows that the server is within reach again."""
    notes["estimated_at"] = time.time()
    if record(db, account).problem_code == Health.OFFLINE:
        notes.update({"problem": None, "problem_code": Health.FINE})
    note(db, account, **notes)


@contextmanager
def writing_originals(db: Database, account: AccountId) -> Iterator[None]:
    """If this is cut off, the next pass looks for originals that the index does not know. See `owner.orphans`."""
    with db.write(durable=False):
        before = bool(record(db, account).writing)
        note(db, account, writing=True)
    yield
    with db.write(durable=False):
        note(db, account, writing=before)


def register(db: Database, config: settings.Config) -> dict[AccountId, KnownAccount]:
    """Accounts that only the index knows are left alone, and out of sight."""
    with db.read():
        known = _known(db, config)
    if known is None:
        with db.write():
            # Renamed accounts first: another may be taking over the old name.
            for name, account in sorted(config.accounts.items(), key=lambda item: _match(_stored(db), *item) is None):
                _add_or_rename(db, config, name, account)
            known = _known(db, config)
    assert known is not None
    return known


def _stored(db: Database) -> list[Account]:
    columns = Account.id, Account.name, Account.config_id, Account.directory
    return db.fetch(Account.select(*columns).where(Account.removed == Removed.NO).order_by(Account.id.desc()))


def _match(stored: list[Account], name: str, account: settings.Account) -> Account | None:
    by_id = [each for each in stored if account.id and each.config_id == account.id]
    by_name = [each for each in stored if each.name == name and not (each.config_id and account.id)]
    return next(iter(by_id + by_name), None)


def _known(db: Database, config: settings.Config) -> dict[AccountId, KnownAccount] | None:
    """None if the index is out of date about any of them."""
    stored, gone = _stored(db), dict(db.rows("SELECT account, id FROM folder WHERE role = ?", Role.GONE))
    known = {}
    for name, account in config.accounts.items():
        found = _match(stored, name, account)
        if found is None or found.name != name or account.id not in (None, found.config_id):
            return None
        known[AccountId(found.id)] = KnownAccount(AccountId(found.id), name, found.directory, gone[found.id], account)
    return known


def _add_or_rename(db: Database, config: settings.Config, name: str, account: settings.Account) -> None:
    if found := _match(_stored(db), name, account):
        db.change(Account.update(name=name, config_id=account.id or found.config_id).where(Account.id == found.id))
        return
    number, directory = AccountId(db.next_id("account")), name
    for other in db.fetch(Account.select()):
        if other.directory.lower() != name.lower():
            continue
        if not other.removed and other.name != name and other.name in config.accounts:
            directory = f"{name}.{number}"
        else:
            set_aside(db, other.id, other.directory)
    servers = msgspec.json.encode(_servers_of(account)).decode()
    db.change(Account.insert(id=number, name=name, config_id=account.id, directory=directory, servers=servers))
    db.change(Folder.insert(account=number, path="(gone)", role=Role.GONE))
    mirror.write(db, config, number)


def set_aside(db: Database, account: AccountId, directory: str) -> None:
    """Renames a former account's folders, so that a new one does not take its files for its own."""
    aside = f"{directory}.removed-{account}"
    for area in (db.data_dir / "mail", db.data_dir / "originals"):
        if (area / directory).exists():
            os.rename(area / directory, area / aside)
    db.change(Account.update(directory=aside, removed=Removed.YES).where(Account.id == account))


def being_purged(db: Database) -> list[Account]:
    return db.fetch(Account.select().where(Account.removed == Removed.PURGING))


def end_purge(db: Database, account: AccountId) -> None:
    """Once its messages have been destroyed."""
    db.run("DELETE FROM body WHERE row IN (SELECT id FROM queue WHERE account = ?)", account)
    db.run("DELETE FROM draft_bulk WHERE draft IN (SELECT id FROM draft WHERE account = ?)", account)
    for table in ("file_job", "opened", "traffic"):
        db.run(f"DELETE FROM {table} WHERE account = ?", account)
    collections.purge(db, account)
    db.change(Draft.delete().where(Draft.account == account))
    db.change(Alert.delete().where(Alert.account == account))
    db.change(Account.update(removed=Removed.PURGED, servers="{}", problem=None).where(Account.id == account))


def _servers_of(account: settings.Account) -> dict[str, str]:
    values = msgspec.structs.asdict(account).items()
    return {name: f"{each.login} at {each.host.lower()}" for name, each in values if isinstance(each, settings.Server)}


def _is_in_use(db: Database, account: KnownAccount) -> bool:
    sql = "SELECT 1 FROM folder WHERE account = ?1 AND wire NOTNULL UNION ALL SELECT 1 FROM queue WHERE account = ?1"
    return bool(db.value(f"{sql} LIMIT 1", account.id))


def _require_same_home(db: Database, account: KnownAccount, confirmed: Collection[str]) -> None:
    """A server would take a local account's mail for deleted, and a local account has none of a server's bodies."""
    if ("imap" in confirmed) == account.settings.local and _is_in_use(db, account):
        name = account.name
        raise BadConfig(
            f"The mail of {name} is on an IMAP server, but its settings name none. Put `imap` back. To keep that mail "
            "without the server, move it to an account made with `shep account add NAME --local`."
            if account.settings.local
            else f"The mail of {name} is on this device alone, so it cannot have `imap`. Delete that setting, add the "
            "server as another account, and move the mail there."
        )


def unconfirmed_change(db: Database, account: KnownAccount) -> str | None:
    """How the account's servers differ from those that its mail and rows belong to."""
    confirmed = msgspec.json.decode(record(db, account.id).servers)
    for name, server in _servers_of(account.settings).items():
        if confirmed.get(name, server) != server and _is_in_use(db, account):
            return f"its {name.upper()} login was {confirmed[name]} and is now {server}"
    return None


def require_confirmed(db: Database, account: KnownAccount) -> None:
    """Comes before any connection, since even the password must not go to a server that nobody vouched for."""
    if (stored := record(db, account.id)).removed:
        raise BadConfig(f"The account {account.name} has been removed.")
    _require_same_home(db, account, msgspec.json.decode(stored.servers))
    if change := unconfirmed_change(db, account):
        raise BadConfig(
            f"Nothing was synced for {account.name}, because {change}. If that is the same mailbox, "
            f"run `shep account confirm {account.name}`; if not, add it as a new account."
        )


def confirm_servers(db: Database, account: KnownAccount) -> None:
    stored = record(db, account.id).servers
    _require_same_home(db, account, known := msgspec.json.decode(stored))
    if account.settings.local:
        known.pop("imap", None)
    servers = msgspec.json.encode(known | _servers_of(account.settings)).decode()
    if servers != stored:
        with db.write():
            db.change(Account.update(servers=servers).where(Account.id == account.id))
            queue.announce(db)
