"""move: MOVE where the server has it, else COPY and then the removal from the source."""

from store.backends.imap.transfer import TransferHandler

HANDLER = TransferHandler()
