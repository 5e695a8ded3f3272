"""folder-rename: gives a folder another path. Its subfolders go along."""

from store.actions.action import NewRow, Row, Shown, Skipped, View
from store.actions.folders import Tree, within
from store.actions.kinds.folder import FolderAction


class FolderRename(FolderAction, frozen=True, tag="folder-rename"):
    path: str
    old_path: str

    def shown(self) -> Shown:
        return Shown(folder=self.old_path, target=self.path)

    def predict_tree(self, tree: Tree) -> Tree:
        if (old := tree.get(self.folder)) is None:
            return tree
        return {folder: self.path + path[len(old) :] if within(path, old) else path for folder, path in tree.items()}

    def undo(self, row: Row, view: View) -> list[NewRow] | Skipped:
        tree = view.folders.tree(row.account)
        if tree.get(self.folder) != self.path or self.old_path in tree.values():
            return Skipped.NO_LONGER_SO
        return [NewRow(row.account, FolderRename(self.folder, self.old_path, self.path))]

    def can_redo(self, row: Row, view: View) -> bool:
        tree = view.folders.tree(row.account)
        return self.folder in tree and self.path not in tree.values()
