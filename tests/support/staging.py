"""Short ways for a test to stage each intent."""

from store.actions.intents import flagging, saving
from store.actions.intents.filing import CopyTo, MoveTo, Purge, RestoreGone, SetFolders, Snooze, Unsnooze
from store.actions.intents.tree import CreateFolder, DeleteFolder, RenameFolder
from store.producer.producer import Producer
from store.producer.staging import PLAIN
from store.terms import Role


class Staging(Producer):
    def mark(self, targets, how, options=PLAIN):
        return self.stage(flagging.mark(how), targets, options)

    def tag(self, targets, add, remove, options=PLAIN):
        return self.stage(flagging.tag(add, remove), targets, options)

    def move(self, targets, to, options=PLAIN):
        return self.stage(MoveTo(to), targets, options)

    def file_as(self, targets, role, options=PLAIN):
        return self.stage(MoveTo(Role(role)), targets, options)

    def copy(self, targets, to, options=PLAIN):
        return self.stage(CopyTo(to), targets, options)

    def set_folders(self, targets, wanted, options=PLAIN):
        return self.stage(SetFolders(tuple(wanted)), targets, options)

    def snooze(self, targets, until, options=PLAIN):
        return self.stage(Snooze(until), targets, options)

    def unsnooze(self, targets, options=PLAIN):
        return self.stage(Unsnooze(), targets, options)

    def purge(self, targets, options=PLAIN):
        return self.stage(Purge(), targets, options)

    def restore(self, targets, to=None, options=PLAIN):
        return self.stage(RestoreGone(to), targets, options)

    def save(self, data, folder, flags="", options=PLAIN):
        return self.stage(saving.save(data, folder, flags), (), options)

    def create(self, account, path, options=PLAIN):
        return self.stage(CreateFolder(self._store.only(account).id, path), (), options)

    def rename(self, folder, path, options=PLAIN):
        return self.stage(RenameFolder(folder, path), (), options)

    def delete(self, folder, reviewed, options=PLAIN):
        return self.stage(DeleteFolder(folder, tuple(reviewed)), (), options)
