"""file-sent: uploads the Sent copy of a message, unless the provider has filed one."""

from store.actions.kinds.upload import Upload
from store.terms import Role


class FileSent(Upload, frozen=True, tag="file-sent"):
    has_body = True
    role = Role.SENT

    @property
    def noun(self) -> str:
        return "the Sent copy"
