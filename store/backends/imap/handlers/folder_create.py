"""folder-create: CREATE."""

from store.actions.action import Row
from store.actions.kinds.folder_create import FolderCreate
from store.actions.roles import role_by_name
from store.backends.handler import Done, Outcome, Ready, Refused
from store.backends.imap.folder_changes import FolderHandler, Names
from store.backends.imap.server import ImapServer
from store.backends.imap.survey import is_synced
from store.backends.imap.tree import wire_name_for
from store.disk import folders, tree


class CreateHandler(FolderHandler[FolderCreate]):
    verb = "CREATE"

    def bind(self, server: ImapServer, row: Row, action: FolderCreate) -> Outcome:
        if server.has_folder(action.folder):
            return Done()
        if any(folder.path == action.path for folder in server.folders()):
            return Refused(f"There is already a folder {action.path}")
        wire = wire_name_for(server, action.path)
        if "/" not in action.path and not folders.layout_of(server.db, server.account.id).is_own(wire):
            return Refused(f"This server keeps the name {action.path} for shared folders")
        server.client.ping()  # Nothing counts as dispatched while the server is out of reach.
        return Ready(Names(None, wire))

    def record(self, server: ImapServer, action: FolderCreate, names: Names) -> None:
        assert names.new
        db, settings, layout = server.db, server.account.settings, folders.layout_of(server.db, server.account.id)
        tree.locate(db, server.account, action.folder, names.new, action.path)
        role = role_by_name(action.path, settings, layout, shared=not layout.is_own(names.new))
        role = None if role and any(other.id != action.folder for other in server.folders(role)) else role
        folders.note(db, action.folder, role=role, synced=is_synced(settings, layout, action.path, role), filled=True)


HANDLER = CreateHandler()
