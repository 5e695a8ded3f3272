"""save-draft: uploads the newest text of the row's draft, and removes the copy that the server had before."""

from store.actions.kinds.upload import Upload
from store.terms import Role


class SaveDraft(Upload, frozen=True, tag="save-draft"):
    has_body = True
    role = Role.DRAFTS

    replaces: bool = False  # The server has a copy, or is about to.

    @property
    def public_kind(self) -> str:
        return "update" if self.replaces else "create"
