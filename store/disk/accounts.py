"""Matches the accounts in the config to those in the index, and notices a store that was restored or copied."""

import os
from pathlib import Path
from typing import NamedTuple

import msgspec

from store.accounts import settings
from store.actions import states
from store.actions.kinds import Send
from store.disk import moments, queue
from store.disk.database import Database
from store.disk.sql import GONE
from store.errors import BadConfig
from store.files import make_directory, write_whole

RESTORED = "This store was restored or copied, so this may already have been done from the other copy"


class Account(NamedTuple):
    id: int
    name: str
    directory: str
    gone_folder: int
    settings: settings.Account


def servers_of(account: settings.Account) -> dict[str, str]:
    named = {"imap": account.imap, "smtp": account.smtp}
    return {protocol: f"{server.login} at {server.host.lower()}" for protocol, server in named.items() if server}


def register(db: Database, config: settings.Config) -> dict[int, Account]:
    """Accounts that only the index knows are left alone, and out of sight."""
    if any(_find(db, name, account)[1] for name, account in config.accounts.items()):
        with db.write():
            # Renamed accounts first: another may be taking over the old name.
            for name, account in sorted(config.accounts.items(), key=lambda item: _find(db, *item)[0] is None):
                _record(db, config, name, account)
    registered = {}
    for name, account in config.accounts.items():
        number, directory, gone = db.rows(
            "SELECT a.id, a.directory, f.id FROM account a JOIN folder f ON f.account = a.id AND f.role = ? "
            "WHERE a.id = ?",
            GONE,
            _find(db, name, account)[0],
        )[0]
        registered[number] = Account(number, name, directory, gone, account)
    return registered


def _find(db: Database, name: str, account: settings.Account) -> tuple[int | None, bool]:
    """The account's id, and whether the index is out of date about it."""
    for number, stored_name, config_id in db.rows(
        "SELECT id, name, config_id FROM account WHERE NOT removed AND "
        "(config_id = ?1 OR name = ?2 AND (config_id IS NULL OR ?1 IS NULL)) ORDER BY config_id = ?1 DESC, id DESC",
        account.id,
        name,
    ):
        return number, stored_name != name or config_id != (account.id or config_id)
    return None, True


def _record(db: Database, config: settings.Config, name: str, account: settings.Account) -> None:
    number, _ = _find(db, name, account)
    if number is not None:
        db.run("UPDATE account SET name = ?, config_id = coalesce(?, config_id) WHERE id = ?", name, account.id, number)
        return
    number = db.next_id("account")
    directory = name
    for other, other_name, old in db.rows(
        "SELECT id, iif(removed, NULL, name), directory FROM account WHERE lower(directory) = lower(?)", name
    ):
        if other_name != name and other_name in config.accounts:
            directory = f"{name}.{number}"
        else:
            set_aside(db, other, old)
    db.run(
        "INSERT INTO account (id, name, config_id, directory, servers) VALUES (?, ?, ?, ?, ?)",
        number,
        name,
        account.id,
        directory,
        msgspec.json.encode(servers_of(account)).decode(),
    )
    db.run("INSERT INTO folder (account, path, role) VALUES (?, '(gone)', ?)", number, GONE)
    write_mirror(db, config, number)


def set_aside(db: Database, account: int, directory: str) -> None:
    """A new account must not take a former one's files for its own."""
    aside = f"{directory}.removed-{account}"
    for area in (db.data_dir / "mail", db.data_dir / "originals"):
        if (area / directory).exists():
            os.rename(area / directory, area / aside)
    db.run("UPDATE account SET directory = ?, removed = 1 WHERE id = ?", aside, account)


def unconfirmed_change(db: Database, account: Account) -> str | None:
    """How the account's servers differ from those that its mail and rows belong to."""
    confirmed = msgspec.json.decode(db.value("SELECT servers FROM account WHERE id = ?", account.id))
    in_use = "SELECT EXISTS (SELECT 1 FROM folder WHERE account = ?1 AND wire IS NOT NULL) OR EXISTS "
    for protocol, server in servers_of(account.settings).items():
        if confirmed.get(protocol, server) != server and db.value(
            in_use + "(SELECT 1 FROM queue WHERE account = ?1)", account.id
        ):
            return f"its {protocol.upper()} login was {confirmed[protocol]} and is now {server}"
    return None


def require_confirmed(db: Database, account: Account) -> None:
    """Comes before any connection, since even the password must not go to a server that nobody vouched for."""
    if db.value("SELECT removed FROM account WHERE id = ?", account.id):
        raise BadConfig(f"The account {account.name} has been removed.")
    if change := unconfirmed_change(db, account):
        raise BadConfig(
            f"Nothing was synced for {account.name}, because {change}. If that is the same mailbox, "
            f"run `shep account confirm {account.name}`; if not, add it as a new account."
        )


def confirm_servers(db: Database, account: Account) -> None:
    stored = db.value("SELECT servers FROM account WHERE id = ?", account.id)
    servers = msgspec.json.encode(msgspec.json.decode(stored) | servers_of(account.settings)).decode()
    if servers != stored:
        with db.write():
            db.run("UPDATE account SET servers = ? WHERE id = ?", servers, account.id)
            queue.announce(db)


class _Mirror(msgspec.Struct):
    path: str
    inode: int
    dispatches: int


def _mirror_file(db: Database, config: settings.Config, account: int) -> Path:
    return config.state_dir / "dispatches" / f"{db.value('SELECT uuid FROM store_info')}-{account}"


def _current(db: Database, account: int) -> _Mirror:
    dispatches = db.value("SELECT dispatches FROM account WHERE id = ?", account)
    return _Mirror(str(db.path.resolve()), db.path.stat().st_ino, dispatches)


def write_mirror(db: Database, config: settings.Config, account: int) -> None:
    """Called after a dispatch is committed and before its command is sent."""
    path = _mirror_file(db, config, account)
    make_directory(path.parent)
    write_whole(path, msgspec.json.encode(_current(db, account)))


def _was_restored(db: Database, config: settings.Config, account: int) -> bool:
    try:
        mirror = msgspec.json.decode(_mirror_file(db, config, account).read_bytes(), type=_Mirror)
    except (FileNotFoundError, msgspec.DecodeError):
        return True
    current = _current(db, account)  # Read second: a live store is never behind its mirror.
    return (mirror.path, mirror.inode) != (current.path, current.inode) or mirror.dispatches > current.dispatches


def fence_if_restored(db: Database, config: settings.Config, account: int) -> int:
    """Returns how many rows it left for review."""
    with db.explained():
        if not _was_restored(db, config, account):
            return 0
        with db.write():
            if not _was_restored(db, config, account):
                return 0
            rows = queue.in_state(db, account, (states.QUEUED, states.RUNNING))
            # The other copy may have approved or retried these, and a second delivery cannot be taken back.
            parked = queue.in_state(db, account, (states.HELD, states.FAILED))
            rows += [row for row in parked if isinstance(row.action, Send) and row.undone_by is None]
            queue.transition(db, rows, states.NEEDS_REVIEW, RESTORED)
            moments.doubt_all(db, account)
            db.run("UPDATE account SET swept = 0 WHERE id = ?", account)  # The files may be newer than the index.
            # A new name for the mirror, so that the other copy is not fenced in turn.
            others = [n for n in db.column("SELECT id FROM account") if not _was_restored(db, config, n)]
            db.run("UPDATE store_info SET uuid = ?", os.urandom(8).hex())
            for number in (account, *others):
                write_mirror(db, config, number)
            return len(rows)
