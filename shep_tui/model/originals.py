"""Messages' bytes for the app, which are downloaded first if need be. Its methods block, so they run on a lane."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from store.accounts.settings import Secret
from store.disk.store import Store
from store.raw import Raw
from store.reader.reader import Reader
from store.terms import MessageId

if TYPE_CHECKING:
    from store.crypto.opening import Opened


class Originals:
    def __init__(self, store: Store) -> None:
        self._store, self._reader = store, Reader(store)
        self._lane = threading.local()  # Each has its own connection, so that a large message holds up no other.
        self.secrets: dict[str, Secret] = {}  # By account: what a person typed.

    def reconnect(self) -> None:
        """Has later downloads use new connections, made with the settings that are in force by then."""
        self._lane = threading.local()

    def download(self, messages: Sequence[MessageId]) -> None:
        if not self._reader.lacks_any(messages):
            return
        from store.owner.opening import Opener  # It loads the backends, which would slow the launch.

        lane = self._lane
        if not hasattr(lane, "opener"):
            lane.opener = Opener(self._store, self.secrets)
        lane.opener.download(messages)

    def raw(self, message: MessageId) -> Raw:
        self.download([message])
        return self._reader.raw(message)

    def opened(self, message: MessageId, apart: bool = False) -> "Opened":
        """Without its layers of signing and encryption. It may raise Locked."""
        if apart:
            from store.crypto.apart import open_apart  # The parser would slow the launch.

            return open_apart(self.raw(message))
        from store.crypto.opening import open_message  # Likewise.

        return open_message(self.raw(message))
