"""folder-delete: DELETE, once the folder has been seen to hold only the mail that was reviewed."""

from store.actions.action import Row
from store.actions.flags import DELETED
from store.actions.kinds.folder_delete import FolderDelete
from store.backends.handler import Done, Outcome, Ready, Refused, Stale
from store.backends.imap import bodies, uids
from store.backends.imap.folder_changes import FolderHandler, Names, listed_now
from store.backends.imap.server import ImapServer
from store.disk import partial, placements, tree
from store.disk.placements import Skip


class DeleteHandler(FolderHandler[FolderDelete]):
    verb = "DELETE"
    destroys_mail = True

    def bind(self, server: ImapServer, row: Row, action: FolderDelete) -> Outcome:
        if not server.has_folder(action.folder):
            return Done()
        folder, present = server.folder(action.folder), listed_now(server)
        if folder.wire not in present:
            return Stale("The folder is no longer there on the server")
        if any(wire.startswith(present[folder.wire]) for wire in present):
            return Refused(f"{folder.path} has a subfolder on the server")
        presumed = {each.message for each in partial.sources_of(server.db, action.reviewed) if each.is_whole}
        if bodies.check(server, presumed | bodies.presumed_alike(server, action.reviewed)):
            return Stale("Some of its mail has to be downloaded first, and the server does not give it")
        known = [uid for uid, message, _, _ in placements.in_folder(server.db, folder.id) if message]
        opened = uids.open_folder(server, folder, known, write=False, sure=True)
        scan = server.client.scan(folder.wire)
        if scan.flags and (opened.renumbered or scan.status.uidvalidity != opened.status.uidvalidity):
            return Stale("The folder was rebuilt on the server")
        if not scan.whole or server.client.provider.hides_mail(scan.status.exists):
            return Refused(f"The server does not show all of {folder.path}, so it was not deleted")
        reviewed, unreviewed = set(action.reviewed), scan.flags
        for uid, message, skip, _ in placements.in_folder(server.db, folder.id):
            is_left_behind = skip == Skip.LEFT_BEHIND and DELETED in unreviewed.get(uid, "")
            if is_left_behind or (message in reviewed and uid in opened.flags):
                unreviewed.pop(uid, None)
        if unreviewed:
            return Refused(
                f"{folder.path} holds mail that was not reviewed ({len(unreviewed):,}), so it was not deleted"
            )
        return Ready(Names(folder.wire, None))

    def record(self, server: ImapServer, action: FolderDelete, names: Names) -> None:
        tree.forget(server.db, server.account, server.folder(action.folder), purge=self.destroys_mail)


HANDLER = DeleteHandler()
