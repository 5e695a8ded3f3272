"""folder-rename: RENAME."""

from store.actions.action import Row
from store.actions.folders import within
from store.actions.kinds.folder_rename import FolderRename
from store.backends.handler import Done, Outcome, Ready, Refused, Stale
from store.backends.imap.folder_changes import FolderHandler, Names, listed_now
from store.backends.imap.server import ImapServer
from store.backends.imap.tree import distrust_uids, wire_name_for
from store.disk import folders, tree


class RenameHandler(FolderHandler[FolderRename]):
    verb = "RENAME"

    def bind(self, server: ImapServer, row: Row, action: FolderRename) -> Outcome:
        folder = server.folder(action.folder)
        if folder.path == action.path:
            return Done()
        wire, present = wire_name_for(server, action.path), listed_now(server)
        if folder.wire not in present:
            return Stale("Another device has deleted the folder")
        if wire in present:
            return Refused(f"There is already a folder {action.path}")
        inside = present[folder.wire]
        subscribed = (each for each in server.client.subscriptions() if each == folder.wire or each.startswith(inside))
        return Ready(Names(folder.wire, wire, tuple(subscribed), server.client.provider.rename_renumbers))

    def follow_subscriptions(self, server: ImapServer, names: Names) -> None:
        assert names.old and names.new
        server.client.subscribe([names.new + each[len(names.old) :] for each in names.subscribed], names.subscribed)

    def record(self, server: ImapServer, action: FolderRename, names: Names) -> None:
        assert names.old and names.new
        old_path, layout = server.folder(action.folder).path, folders.layout_of(server.db, server.account.id)
        for folder in server.folders():  # Subfolders go along (RFC 3501 §6.3.5).
            if within(folder.path, old_path) and folder.wire.startswith(names.old):
                wire, path = names.new + folder.wire[len(names.old) :], action.path + folder.path[len(old_path) :]
                tree.locate(server.db, server.account, folder.id, wire, path)
                if names.renumbers:
                    distrust_uids(server, folder.id)
                if not layout.is_own(wire):
                    folders.note(server.db, folder.id, role=None)


HANDLER = RenameHandler()
