"""copy: COPY."""

from store.backends.imap.transfer import TransferHandler

HANDLER = TransferHandler()
