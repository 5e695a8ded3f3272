"""save: uploads the row's body into a folder."""

from store.actions.kinds.upload import Upload


class Save(Upload, frozen=True, tag="save"):
    has_body = True
