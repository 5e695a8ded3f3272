"""folder-create: makes a folder."""

from store.actions.action import NewRow, Row, Shown, Skipped, View
from store.actions.folders import Tree, within
from store.actions.kinds.folder import FolderAction
from store.actions.kinds.folder_delete import FolderDelete


class FolderCreate(FolderAction, frozen=True, tag="folder-create"):
    is_relied_on = True

    path: str

    def shown(self) -> Shown:
        return Shown(folder=self.path)

    def predict_tree(self, tree: Tree) -> Tree:
        return {self.folder: self.path, **tree}

    def undo_objection(self, row: Row, view: View) -> Skipped | None:
        if (folder := view.folders.by_id.get(self.folder)) is None:
            return None
        left = {each: path for each, path in view.folders.tree(row.account).items() if each not in view.deleted}
        has_child = any(each != folder.id and within(path, folder.path) for each, path in left.items())
        return Skipped.NOT_EMPTY if has_child or folder.total > view.emptied.get(folder.id, 0) else None

    def undo(self, row: Row, view: View) -> list[NewRow] | Skipped:
        is_there = self.folder in view.folders.by_id
        return [NewRow(row.account, FolderDelete(self.folder))] if is_there else Skipped.NO_LONGER_SO

    def can_redo(self, row: Row, view: View) -> bool:
        tree = view.folders.tree(row.account)
        return self.folder not in tree and self.path not in tree.values()
