"""folder-delete: deletes a folder and its mail for good."""

from collections.abc import Sequence

from store.actions.action import Row, View
from store.actions.folders import Tree
from store.actions.kinds.folder import FolderAction
from store.terms import MessageId


class FolderDelete(FolderAction, frozen=True, tag="folder-delete"):
    reversible = False

    reviewed: tuple[MessageId, ...] = ()  # The messages that the person agreed to lose. Any other parks the row.

    def destroys(self, message: MessageId | None) -> Sequence[MessageId]:
        return self.reviewed

    @property
    def is_purge(self) -> bool:
        return True

    def predict_tree(self, tree: Tree) -> Tree:
        return {folder: path for folder, path in tree.items() if folder != self.folder}

    def can_redo(self, row: Row, view: View) -> bool:
        return self.folder in view.folders.by_id
