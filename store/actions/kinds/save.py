"""save: uploads the row's body into a folder."""

from typing import ClassVar

from store.actions.kinds.upload import Upload


class Save(Upload, frozen=True, tag="save"):
    has_body: ClassVar[bool] = True
