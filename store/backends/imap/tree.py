"""Keeps the folders in the index the same as the server's."""

from store.actions.action import as_json
from store.backends.imap import names, public_roles, renames
from store.backends.imap.server import ImapServer
from store.backends.imap.survey import Survey, survey
from store.disk import accounts, folders, journal, tree
from store.disk.folders import ServerFolder, Status
from store.disk.projection import project_folders
from store.errors import Refusal
from store.terms import FolderId, Role


def refresh(server: ImapServer) -> dict[str, Status]:
    """Returns the folders' statuses, where the server can tell from them that nothing changed."""
    db, account = server.db, server.account
    layout, wanted, statuses = found = survey(server, with_status=True)
    known, record = {folder.wire: folder for folder in server.folders()}, accounts.record(db, account.id)
    provider, namespaces = server.client.provider, as_json(layout.namespaces)
    noted = record.provider, record.delimiter, record.prefix, record.namespaces
    is_same_server = noted == (provider.name, layout.delimiter, layout.prefix, namespaces)
    if is_same_server and wanted == {f.wire: (f.path, f.role, f.virtual, f.synced) for f in known.values()}:
        return statuses

    vanished = [folder for wire, folder in known.items() if wire not in wanted]
    renamed = renames.find(server, vanished, [wire for wire in wanted if wire not in known])
    for former in vanished:
        if former not in renamed.values():
            tree.forget(db, account, former)
    _move_shared_aside(server, found)
    with db.write():
        accounts.note(
            db,
            account.id,
            provider=provider.name,
            delimiter=layout.delimiter,
            prefix=layout.prefix,
            namespaces=namespaces,
        )
        known = {folder.wire: folder for folder in server.folders()}
        for wire, (path, role, virtual, synced) in wanted.items():
            existing = known.get(wire) or renamed.get(wire)
            number = existing.id if existing else tree.id_for(db, account, path, layout.is_own(wire))
            if existing is None or (existing.wire, existing.path) != (wire, path):
                tree.locate(db, account, number, wire, path)
            if wire in renamed and provider.rename_renumbers:
                distrust_uids(server, number)
            if existing is None or (existing.role, existing.virtual, existing.synced) != (role, virtual, synced):
                folders.note(db, number, role=role, virtual=virtual, synced=synced)
        project_folders(db, account.id)
    journal.flush(db, account.id)
    return statuses


def is_from_format_1(server: ImapServer) -> bool:
    """Whether the folders were last listed by a Shep that did not note the namespaces, or never."""
    return accounts.record(server.db, server.account.id).namespaces is None


def _move_shared_aside(server: ImapServer, found: Survey) -> None:
    """In a transaction of its own, so that their maildirs have moved before the person's own take those names."""
    shared = [each for each in server.folders() if each.wire in found.folders and not found.layout.is_own(each.wire)]
    if not shared:
        return
    with server.db.write():
        for folder in shared:
            entry = found.folders[folder.wire]
            if folder.role and not entry.role and is_from_format_1(server):
                public_roles.withdraw(server, folder, entry.path)
            if folder.role != entry.role:
                folders.note(server.db, folder.id, role=None)
            if entry.path != folder.path:
                tree.locate(server.db, server.account, folder.id, folder.wire, entry.path)
        project_folders(server.db, server.account.id)
    journal.flush(server.db, server.account.id)


def distrust_uids(server: ImapServer, folder: FolderId) -> None:
    """Whatever UIDVALIDITY the folder shows next will count as a new one. Needs a write transaction."""
    folders.note(server.db, folder, uidvalidity=0)


def wire_name_for(server: ImapServer, path: str) -> str:
    layout, existing = folders.layout_of(server.db, server.account.id), {f.path: f.wire for f in server.folders()}
    return names.new_wire_name(path, existing, layout.delimiter, layout.prefix)


def role_folder(server: ImapServer, role: Role) -> ServerFolder:
    """Made if the account has none: a draft or a Sent copy has to go somewhere."""
    if not server.folders(role):
        refresh(server)
    if not server.folders(role):
        named = {str(name): path for name, path in server.account.settings.roles.items()}
        path = folders.layout_of(server.db, server.account.id).path_for_new(named.get(role, role.capitalize()))
        wire = wire_name_for(server, path)
        server.client.change_folder("CREATE", wire)
        server.client.subscribe([wire])
        refresh(server)
    for folder in server.folders(role):
        return folder
    raise Refusal(f"the account has no {role} folder")
