"""save: APPEND of the row's body."""

from store.backends.imap.upload import UploadHandler

HANDLER = UploadHandler()
