"""Keeps the confirmed folders the same as the server's."""

import re

from store.accounts import settings
from store.disk import files, journal
from store.disk.confirmed import changing
from store.disk.projection import project_folders
from store.disk.roles import VIRTUAL_ATTRIBUTES, assign_roles
from store.disk.sql import GONE, chunks
from store.errors import TryLater
from store.owner.session import RemoteFolder, Session
from store.remote import names
from store.remote.imap import WHOLE
from store.remote.responses import Listed, Status
from store.remote.wire import Refusal


def refresh(session: Session) -> dict[str, Status]:
    """Returns the folders' statuses, where the server can tell from them that nothing changed."""
    db, account, imap = session.db, session.account, session.imap
    try:
        listed, prefix, statuses = imap.folders(with_status=True)
    except Refusal as refusal:
        raise TryLater(f"The server would not list its folders: {refusal}") from None
    inbox = next((folder for folder in listed if folder.wire == "INBOX"), None)
    if inbox is None:  # Every account has one, so this listing is no evidence that any folder has gone.
        raise TryLater("The server's list of folders is incomplete: it has no INBOX.")
    paths = _paths(listed, prefix)
    roles = assign_roles({paths[folder.wire]: folder.attributes for folder in listed}, account.settings)
    wanted = {}
    for folder in listed:
        path = paths[folder.wire]
        role = roles.get(path)
        virtual = not folder.attributes.isdisjoint(VIRTUAL_ATTRIBUTES)
        wanted[folder.wire] = (path, role, virtual, is_synced(account.settings, path, role))

    known = {folder.wire: folder for folder in session.folders()}
    server = (imap.provider.name, inbox.delimiter, prefix)
    if wanted == {f.wire: (f.path, f.role, f.virtual, f.synced) for f in known.values()} and [server] == db.rows(
        "SELECT provider, delimiter, prefix FROM account WHERE id = ?", account.id
    ):
        return statuses

    vanished = [folder for wire, folder in known.items() if wire not in wanted]
    renamed = _renames(session, vanished, [wire for wire in wanted if wire not in known])
    for former in vanished:
        if former not in renamed.values():
            forget(session, former)
    with db.write():
        db.run("UPDATE account SET (provider, delimiter, prefix) = (?, ?, ?) WHERE id = ?", *server, account.id)
        for wire, (path, role, virtual, synced) in wanted.items():
            existing = known.get(wire) or renamed.get(wire)
            number = existing.id if existing else _row_for(session, path)
            if existing is None or (existing.wire, existing.path) != (wire, path):
                locate(session, number, wire, path)
            db.run("UPDATE folder SET (role, virtual, synced) = (?, ?, ?) WHERE id = ?", role, virtual, synced, number)
        project_folders(db, account.id)
    journal.flush(db, account.id)
    return statuses


def is_synced(account: settings.Account, path: str, role: str | None) -> bool:
    def named(patterns: tuple[str, ...]) -> bool:
        return any(
            pattern.lower() == role or re.fullmatch(".*".join(map(re.escape, re.split(r"\*+", pattern))), path, re.I)
            for pattern in patterns
        )

    return named(account.folders) and not named(account.exclude_folders)


def _paths(listed: list[Listed], prefix: str) -> dict[str, str]:
    paths: dict[str, str] = {}
    for folder in sorted(listed, key=lambda folder: (folder.wire != "INBOX", folder.wire)):
        path = names.path_of(folder.wire, folder.delimiter, prefix)
        while path in paths:  # Names that differ only in what cannot be shown.
            path += "′"
        paths[path] = folder.wire
    return {wire: path for path, wire in paths.items()}


def _row_for(session: Session, path: str) -> int:
    """A folder that was queued for creation, or was here before, keeps its id."""
    number = session.db.value(
        "SELECT id FROM folder WHERE account = ? AND path = ? AND wire IS NULL AND role IS NOT ? "
        "ORDER BY shown_path IS NULL, id DESC",
        session.account.id,
        path,
        GONE,
    )
    sql = "INSERT INTO folder (account, path) VALUES (?, ?) RETURNING id"
    return int(number or session.db.value(sql, session.account.id, path))


def locate(session: Session, folder: int, wire: str, path: str) -> None:
    """Records where a folder is, and gives it a maildir to match. Needs a write transaction."""
    db, account = session.db, session.account
    directories = dict(db.rows("SELECT id, directory FROM folder WHERE account = ? AND wire IS NOT NULL", account.id))
    old = directories.pop(folder, None)
    directory = files.directory_for(path, directories.values())
    db.run("UPDATE folder SET wire = ?, path = ?, directory = ? WHERE id = ?", wire, path, directory, folder)
    maildir = files.maildir_path(account.directory, directory)
    if old is None:
        files.make_maildir(db.data_dir / maildir)
    elif old != directory:
        former = files.maildir_path(account.directory, old)
        journal.add(db, account.id, [(f"{former}/{part}", f"{maildir}/{part}", None) for part in files.MAILDIR_PARTS])


def forget(session: Session, folder: RemoteFolder, purge: bool = False) -> None:
    """The server no longer has the folder. Unless `purge`, mail that was only there is kept as gone."""
    db, account = session.db, session.account
    for part in chunks(db.rows("SELECT uid, message FROM placement WHERE folder = ?", folder.id), 5000):
        with changing(db, account, (message for _, message in part)) as change:
            change.drop((folder.id, uid) for uid, _ in part)
            change.purge(change.messages if purge else ())
    with db.write():
        db.run(
            "UPDATE folder SET (wire, directory, role, disk_stamp, uidvalidity, uidnext, modseq, exists_count, filled) "
            "= (NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0) WHERE id = ?",
            folder.id,
        )
        maildir = files.maildir_path(account.directory, folder.directory)
        journal.add(db, account.id, [(f"{maildir}/{part}", None, None) for part in files.MAILDIR_PARTS])
        project_folders(db, account.id)


def wire_name_for(session: Session, path: str) -> str:
    delimiter, prefix = session.db.rows("SELECT delimiter, prefix FROM account WHERE id = ?", session.account.id)[0]
    return names.new_wire_name(path, {folder.path: folder.wire for folder in session.folders()}, delimiter, prefix)


def role_folder(session: Session, role: str) -> RemoteFolder:
    """Made if the account has none: a draft or a Sent copy has to go somewhere."""
    if not session.folders("role = ?", role):
        refresh(session)
    if not session.folders("role = ?", role):
        named = {str(name): path for name, path in session.account.settings.roles.items()}
        wire = wire_name_for(session, named.get(role, role.capitalize()))
        session.imap.change_folder("CREATE", wire)
        session.imap.subscribe(wire)
        refresh(session)
    for folder in session.folders("role = ?", role):
        return folder
    raise Refusal(f"the account has no {role} folder")


def _renames(session: Session, vanished: list[RemoteFolder], appeared: list[str]) -> dict[str, RemoteFolder]:
    """Another device's renames: the same UIDVALIDITY and, since some servers use one for all, the same mail."""
    if not vanished or not appeared:
        return {}
    renamed: dict[str, RemoteFolder] = {}
    statuses = session.imap.statuses(appeared)
    for folder in vanished:
        alike = [
            wire
            for wire, status in statuses.items()
            if wire not in renamed
            and status.uidvalidity == folder.status.uidvalidity
            and status.uidnext >= folder.status.uidnext
        ]
        sample = dict(
            session.db.rows(
                "SELECT uid, digest FROM placement p JOIN message m ON m.id = p.message "
                "WHERE folder = ? AND uid > 0 ORDER BY uid DESC LIMIT 3",
                folder.id,
            )
        )
        shared = len(session.folders("uidvalidity = ?", folder.status.uidvalidity)) > 1
        for wire in alike:
            if _holds(session, wire, sample) if sample else len(alike) == 1 and not shared:
                renamed[wire] = folder
                break
    return renamed


def _holds(session: Session, wire: str, digests: dict[int, bytes]) -> bool:
    try:
        session.imap.select(wire)
        found = session.imap.fetch(digests, WHOLE)
    except Refusal:
        return False
    return bool(found) and all(files.digest_of(each.body or b"") == digests[uid] for uid, each in found.items())
