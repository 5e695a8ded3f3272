"""Keeps the confirmed folders the same as the server's."""

import msgspec

from store.backends.imap import names
from store.backends.imap.responses import Status
from store.disk import files, journal
from store.disk.confirmed import changing
from store.disk.folders import layout_of
from store.disk.projection import project_folders
from store.disk.sql import GONE, chunks
from store.errors import Refusal, ShepError
from store.owner import public_roles, renames
from store.owner.session import RemoteFolder, Session
from store.owner.survey import Survey, survey


def refresh(session: Session) -> dict[str, Status]:
    """Returns the folders' statuses, where the server can tell from them that nothing changed."""
    db, account = session.db, session.account
    layout, wanted, statuses = found = survey(session, with_status=True)
    known = {folder.wire: folder for folder in session.folders()}
    columns = "provider, delimiter, prefix, namespaces"
    server = (
        session.imap.provider.name,
        layout.delimiter,
        layout.prefix,
        msgspec.json.encode(layout.namespaces).decode(),
    )
    if wanted == {f.wire: (f.path, f.role, f.virtual, f.synced) for f in known.values()} and [server] == db.rows(
        f"SELECT {columns} FROM account WHERE id = ?", account.id
    ):
        return statuses

    vanished = [folder for wire, folder in known.items() if wire not in wanted]
    renamed = renames.find(session, vanished, [wire for wire in wanted if wire not in known])
    for former in vanished:
        if former not in renamed.values():
            forget(session, former)
    _move_shared_aside(session, found)
    with db.write():
        db.run(f"UPDATE account SET ({columns}) = (?, ?, ?, ?) WHERE id = ?", *server, account.id)
        known = {folder.wire: folder for folder in session.folders()}
        for wire, (path, role, virtual, synced) in wanted.items():
            existing = known.get(wire) or renamed.get(wire)
            number = existing.id if existing else _row_for(session, path, layout.is_own(wire))
            if existing is None or (existing.wire, existing.path) != (wire, path):
                locate(session, number, wire, path)
            if wire in renamed and session.imap.provider.rename_renumbers:
                distrust_uids(session, number)
            db.run("UPDATE folder SET (role, virtual, synced) = (?, ?, ?) WHERE id = ?", role, virtual, synced, number)
        project_folders(db, account.id)
    journal.flush(db, account.id)
    return statuses


def refresh_if_upgraded(session: Session) -> None:
    """Goes before a drain: the roles in a store of format 1 may belong to public folders."""
    if "imap" not in session.failures and _is_upgraded(session) and session.folders():
        try:
            refresh(session)
        except ShepError as error:
            session.fail("imap", error)


def _is_upgraded(session: Session) -> bool:
    return bool(session.db.value("SELECT namespaces IS NULL FROM account WHERE id = ?", session.account.id))


def _move_shared_aside(session: Session, found: Survey) -> None:
    """A step of its own, so that their maildirs have moved before the person's own folders take those names."""
    shared = [each for each in session.folders() if each.wire in found.folders and not found.layout.is_own(each.wire)]
    if not shared:
        return
    with session.db.write():
        for folder in shared:
            entry = found.folders[folder.wire]
            if folder.role and not entry.role and _is_upgraded(session):
                public_roles.withdraw(session, folder, entry.path)
            session.db.run("UPDATE folder SET role = NULL WHERE id = ? AND role IS NOT ?", folder.id, entry.role)
            if entry.path != folder.path:
                locate(session, folder.id, folder.wire, entry.path)
        project_folders(session.db, session.account.id)
    journal.flush(session.db, session.account.id)


def distrust_uids(session: Session, folder: int) -> None:
    """Whatever UIDVALIDITY the folder shows next will count as a new one. Needs a write transaction."""
    session.db.run("UPDATE folder SET uidvalidity = 0 WHERE id = ?", folder)


def _row_for(session: Session, path: str, own: bool) -> int:
    """A folder that was queued for creation, or was here before, keeps its id.

    A shared one does not inherit a deleted folder's, since undo would then put private mail in it.
    """
    number = session.db.value(
        "SELECT id FROM folder WHERE account = ? AND path = ? AND wire IS NULL AND role IS NOT ? "
        "AND (? OR shown_path IS NOT NULL) ORDER BY shown_path IS NULL, id DESC",
        session.account.id,
        path,
        GONE,
        own,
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
    layout, existing = layout_of(session.db, session.account.id), {each.path: each.wire for each in session.folders()}
    return names.new_wire_name(path, existing, layout.delimiter, layout.prefix)


def role_folder(session: Session, role: str) -> RemoteFolder:
    """Made if the account has none: a draft or a Sent copy has to go somewhere."""
    if not session.folders("role = ?", role):
        refresh(session)
    if not session.folders("role = ?", role):
        named = {str(name): path for name, path in session.account.settings.roles.items()}
        path = layout_of(session.db, session.account.id).placed(named.get(role, role.capitalize()))
        wire = wire_name_for(session, path)
        session.imap.change_folder("CREATE", wire)
        session.imap.subscribe([wire])
        refresh(session)
    for folder in session.folders("role = ?", role):
        return folder
    raise Refusal(f"the account has no {role} folder")
