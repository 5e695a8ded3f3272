"""What the kinds that change a folder have in common."""

from store.actions.action import Action
from store.terms import FolderId

TREE = "tree"
"""The subject of every such change, since one folder's name depends on its parents'."""


class FolderAction(Action, frozen=True):
    changes_folder = True

    folder: FolderId

    def own_subject(self) -> str:
        return TREE

    def folders(self) -> tuple[FolderId, None]:
        return self.folder, None
