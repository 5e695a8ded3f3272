"""folder-create, folder-rename and folder-delete. The server's list of folders always shows whether one ran."""

from collections.abc import Hashable, Sequence

import msgspec

from store.actions.flags import DELETED
from store.actions.kinds import FolderAction, FolderCreate, FolderDelete, FolderRename, within
from store.actions.row import Row
from store.disk.folders import layout_of
from store.disk.projection import project_folders
from store.disk.roles import role_by_name
from store.disk.sql import LEFT_BEHIND
from store.errors import Refusal
from store.owner import tree, uids
from store.owner.kinds.base import (
    Again,
    Done,
    Kind,
    Outcome,
    Outcomes,
    Ready,
    Refused,
    Stale,
    Uncertain,
    all_of,
    dispatch_of,
    receipts,
    refusal,
)
from store.owner.kinds.remove import behind_failures
from store.owner.session import Session
from store.owner.survey import is_synced


class Names(msgspec.Struct, array_like=True):
    """Both the dispatch and the receipt: wire names before and after."""

    old: str | None
    new: str | None
    subscribed: tuple[str, ...] = ()  # The subscriptions that a rename has to take along.
    renumbers: bool = False  # See `Provider.rename_renumbers`.


class FolderKind(Kind):
    batch_size = 1
    verb: str

    def batch_key(self, row: Row) -> Hashable:
        return row.id

    def prepare(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        return all_of(rows, self.bind(session, rows[0]))

    def bind(self, session: Session, row: Row) -> Outcome:
        raise NotImplementedError

    def send(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        names = dispatch_of(rows[0], Names)
        try:
            session.imap.change_folder(self.verb, *filter(None, (names.old, names.new)))
        except Refusal as refused:
            outcome = self.verify(session, rows)[rows[0].id]
            return all_of(rows, outcome if isinstance(outcome, Done) else refusal(str(refused)))
        self.follow_subscriptions(session, names)
        return all_of(rows, Done(names))

    def verify(self, session: Session, rows: Sequence[Row]) -> Outcomes:
        names = dispatch_of(rows[0], Names)
        present = {folder.wire for folder in session.imap.folders()[0]}
        if names.old not in present and (names.new is None or names.new in present):
            self.follow_subscriptions(session, names)
            return all_of(rows, Done(names))
        if names.new not in present and (names.old is None or names.old in present):
            return all_of(rows, Again())
        return all_of(rows, Uncertain("The reply was lost, and another device has changed these folders since"))

    def apply(self, session: Session, rows: Sequence[Row]) -> None:
        for row, names in receipts(rows, Names):
            assert isinstance(row.action, FolderAction)
            self.record(session, row.action, names)
        project_folders(session.db, session.account.id)

    def follow_subscriptions(self, session: Session, names: Names) -> None:
        """Servers leave them as they were (RFC 3501 §6.3.6)."""
        session.imap.subscribe(filter(None, [names.new]), filter(None, [names.old]))

    def record(self, session: Session, action: FolderAction, names: Names) -> None:
        raise NotImplementedError


class FolderCreateKind(FolderKind):
    verb = "CREATE"

    def bind(self, session: Session, row: Row) -> Outcome:
        assert isinstance(row.action, FolderCreate)
        if session.folders("id = ?", row.action.folder):
            return Done()
        if session.folders("path = ?", row.action.path):
            return Refused(f"There is already a folder {row.action.path}")
        wire = tree.wire_name_for(session, row.action.path)
        if "/" not in row.action.path and not layout_of(session.db, session.account.id).is_own(wire):
            return Refused(f"This server keeps the name {row.action.path} for shared folders")
        session.imap.ping()  # Nothing counts as dispatched while the server is out of reach.
        return Ready(Names(None, wire))

    def record(self, session: Session, action: FolderAction, names: Names) -> None:
        assert isinstance(action, FolderCreate) and names.new
        settings, layout = session.account.settings, layout_of(session.db, session.account.id)
        tree.locate(session, action.folder, names.new, action.path)
        role = role_by_name(action.path, settings, layout, shared=not layout.is_own(names.new))
        role = None if session.folders("role = ? AND id != ?", role, action.folder) else role
        synced = is_synced(settings, layout, action.path, role)
        session.db.run("UPDATE folder SET role = ?, synced = ?, filled = 1 WHERE id = ?", role, synced, action.folder)


class FolderRenameKind(FolderKind):
    verb = "RENAME"

    def bind(self, session: Session, row: Row) -> Outcome:
        assert isinstance(row.action, FolderRename)
        folder = session.folder(row.action.folder)
        if folder.path == row.action.path:
            return Done()
        wire = tree.wire_name_for(session, row.action.path)
        present = {listed.wire: listed.delimiter for listed in session.imap.folders().folders}
        if folder.wire not in present:
            return Stale("Another device has deleted the folder")
        if wire in present:
            return Refused(f"There is already a folder {row.action.path}")
        inside = folder.wire + (present[folder.wire] or "\0")
        subscribed = tuple(
            each for each in session.imap.subscriptions() if each == folder.wire or each.startswith(inside)
        )
        return Ready(Names(folder.wire, wire, subscribed, session.imap.provider.rename_renumbers))

    def follow_subscriptions(self, session: Session, names: Names) -> None:
        assert names.old and names.new
        session.imap.subscribe([names.new + each[len(names.old) :] for each in names.subscribed], names.subscribed)

    def record(self, session: Session, action: FolderAction, names: Names) -> None:
        assert isinstance(action, FolderRename) and names.old and names.new
        old_path, layout = session.folder(action.folder).path, layout_of(session.db, session.account.id)
        for folder in session.folders():  # Subfolders go along (RFC 3501 §6.3.5).
            if within(folder.path, old_path) and folder.wire.startswith(names.old):
                wire, path = names.new + folder.wire[len(names.old) :], action.path + folder.path[len(old_path) :]
                tree.locate(session, folder.id, wire, path)
                if names.renumbers:
                    tree.distrust_uids(session, folder.id)
                if not layout.is_own(wire):
                    session.db.run("UPDATE folder SET role = NULL WHERE id = ?", folder.id)


class FolderDeleteKind(FolderKind):
    verb = "DELETE"

    def bind(self, session: Session, row: Row) -> Outcome:
        assert isinstance(row.action, FolderDelete)
        if not session.folders("id = ?", row.action.folder):
            return Done()
        folder = session.folder(row.action.folder)
        listed = {each.wire: each.delimiter for each in session.imap.folders()[0]}
        if folder.wire not in listed:
            return Stale("The folder is no longer there on the server")
        if any(wire.startswith(folder.wire + (listed[folder.wire] or "\0")) for wire in listed):
            return Refused(f"{folder.path} has a subfolder on the server")
        for reason in behind_failures(session, [row]).values():
            return Refused(reason)
        sql = "SELECT uid FROM placement WHERE folder = ? AND message"
        opened = uids.open_folder(session, folder, session.db.column(sql, folder.id), write=False, sure=True)
        scan = session.imap.scan(folder.wire)
        if scan.flags and (opened.renumbered or scan.status.uidvalidity != opened.status.uidvalidity):
            return Stale("The folder was rebuilt on the server")
        window = session.imap.provider.window
        if not scan.whole or (window and scan.status.exists >= window):
            return Refused(f"The server does not show all of {folder.path}, so it was not deleted")
        reviewed = set(row.action.reviewed)
        for uid, message, skip in session.db.run(
            "SELECT uid, message, skip FROM placement WHERE folder = ?", folder.id
        ):
            if (message in reviewed and uid in opened.flags) or (
                skip == LEFT_BEHIND and DELETED in scan.flags.get(uid, "")
            ):
                scan.flags.pop(uid, None)
        if scan.flags:
            return Refused(
                f"{folder.path} holds mail that was not reviewed ({len(scan.flags):,}), so it was not deleted"
            )
        return Ready(Names(folder.wire, None))

    def record(self, session: Session, action: FolderAction, names: Names) -> None:
        # On Gmail only the label goes, and its mail is still in All Mail.
        labels = session.has_labels()
        tree.forget(session, session.folder(action.folder), purge=not labels)
