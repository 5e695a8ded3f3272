"""What the kinds that put a message on a server have in common."""

from typing import ClassVar

from msgspec.structs import replace

from store.actions.action import Action, NewRow, Row, Shown, Skipped, View
from store.terms import FolderId, Role


class Upload(Action, frozen=True):
    reversible = False
    makes_message = True
    role: ClassVar[Role | None] = None

    folder: FolderId | None  # None: the folder with the kind's `role`, which a never-synced account does not know yet.
    flags: str = ""
    sender: str = ""
    subject: str = ""

    @property
    def public_kind(self) -> str:
        return "create"

    def shown(self) -> Shown:
        return Shown(self.sender, self.subject, None if self.folder else self.role)

    def blanked(self) -> Action:
        return replace(self, sender="", subject="")

    def folders(self) -> tuple[None, FolderId | None]:
        return None, self.folder

    def undo(self, row: Row, view: View) -> list[NewRow] | Skipped:
        return Skipped.LAST_COPY
