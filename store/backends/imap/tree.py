"""Keeps the folders in the index the same as the server's, and tells a renamed one from a deleted and a new one."""

import msgspec

from store.actions import states
from store.actions.action import as_json
from store.actions.kinds.upload import Upload
from store.backends.imap import names
from store.backends.imap.client import WHOLE
from store.backends.imap.server import ImapServer
from store.backends.imap.survey import Survey, survey
from store.disk import accounts, files, find_rows, folders, journal, messages, placements, queue, tree
from store.disk.projection import project_folders
from store.errors import Refusal
from store.mail.sameness import fingerprint
from store.raw import Raw
from store.terms import FolderId, Role, ServerFolder, State, Status, Uid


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
    renamed = _renamed(server, vanished, [wire for wire in wanted if wire not in known])
    for former in vanished:
        if former not in renamed.values():
            tree.forget(db, account, former)
    _move_shared_aside(server, found)
    with db.write():
        delimiter, prefix = layout.delimiter, layout.prefix
        accounts.note(db, account.id, provider=provider.name, delimiter=delimiter, prefix=prefix, namespaces=namespaces)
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
                _withdraw_role(server, folder, entry.path)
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
        server.client_for(None).change_folder("CREATE", wire)
        server.client.subscribe([wire])
        refresh(server)
    for folder in server.folders(role):
        return folder
    raise Refusal(f"the account has no {role} folder")


def _withdraw_role(server: ImapServer, folder: ServerFolder, path: str) -> None:
    """Format 1 could give a role to a public folder, called `path` from now on. Queued mail must not go there."""
    parked = []
    for row in find_rows.into_folder(server.db, server.account.id, folder.id):
        if isinstance(row.action, Upload) and row.action.role:
            if row.state not in (State.RUNNING, State.ACKNOWLEDGED):
                queue.rewrite(server.db, row, msgspec.structs.replace(row.action, folder=None))
        elif row.state in states.UNSTARTED:
            parked.append(row)
    reason = f"Other users can read {path}. Retry this only if the mail may go there"
    server.report.park(queue.abandon(server.db, parked, State.FAILED, reason), reason)
    server.session.alert(
        f"public {folder.role}",
        f"{path} was used as your {folder.role} folder, but other users can read it. It no longer is. "
        "Look there for mail of yours, and move that out.",
    )


def _renamed(server: ImapServer, vanished: list[ServerFolder], appeared: list[str]) -> dict[str, ServerFolder]:
    """From a new wire name to the folder that it was."""
    if not vanished or not appeared:
        return {}
    successor = _with_same_mail if server.client.provider.rename_renumbers else _with_same_uids
    statuses = server.client.statuses(appeared)
    renamed: dict[str, ServerFolder] = {}
    for folder in vanished:
        if wire := successor(server, folder, {wire: each for wire, each in statuses.items() if wire not in renamed}):
            renamed[wire] = folder
    return renamed


def _sample(server: ImapServer, folder: ServerFolder) -> dict[Uid, messages.Stored]:
    newest = placements.newest(server.db, folder.id, 3)
    stored = messages.by_id(server.db, newest.values())
    return {uid: stored[message] for uid, message in newest.items() if message in stored}


def _is_same(own: messages.Stored, raw: Raw) -> bool:
    return fingerprint(raw) == own.fingerprint if own.is_partial else files.digest_of(raw) == own.digest


def _with_same_uids(server: ImapServer, folder: ServerFolder, candidates: dict[str, Status]) -> str | None:
    """The same UIDVALIDITY and, since some servers use one for all folders, the same mail."""
    before = folder.status
    alike = [
        w for w, now in candidates.items() if now.uidvalidity == before.uidvalidity and now.uidnext >= before.uidnext
    ]
    sample = {uid: each for uid, each in _sample(server, folder).items() if uid > 0}
    if not sample:
        sharing = [each for each in server.folders() if each.status.uidvalidity == before.uidvalidity]
        return alike[0] if len(alike) == len(sharing) == 1 else None
    for wire in alike:
        try:
            server.client.select(wire)
            found = server.client.fetch(sample, WHOLE)
        except Refusal:
            continue
        if found and all(_is_same(sample[uid], each.body or b"") for uid, each in found.items()):
            return wire
    return None


def _with_same_mail(server: ImapServer, folder: ServerFolder, candidates: dict[str, Status]) -> str | None:
    """Where UIDs say nothing: no fewer messages than the folder had, and among them its newest."""
    sample = list(_sample(server, folder).values())
    count = placements.count(server.db, folder.id, (), low=-(1 << 62))
    for wire in (wire for wire, now in candidates.items() if sample and now.exists >= count):
        try:
            server.client.select(wire)
            uids = sorted(server.client.with_message_ids({each.message_id for each in sample}, 1))[-20:]
            found = server.client.fetch(uids, WHOLE)
        except Refusal:
            continue
        if all(any(_is_same(own, each.body or b"") for each in found.values()) for own in sample):
            return wire
    return None
