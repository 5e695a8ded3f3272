"""Messages' bytes for the app, which are downloaded first if need be. Its methods block, so they run on a lane."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from store.accounts.settings import Secret
from store.disk.messages import NotDownloaded
from store.disk.store import Store
from store.raw import Raw
from store.reader.reader import Reader
from store.terms import MessageId

if TYPE_CHECKING:
    from store.owner.opening import Opener


class Originals:
    def __init__(self, store: Store) -> None:
        self._store, self._reader = store, Reader(store)
        self.secrets: dict[str, Secret] = {}  # By account: what a person typed.

    @cached_property
    def _opener(self) -> "Opener":
        from store.owner.opening import Opener  # It loads the backends, which would slow the launch.

        return Opener(self._store, self.secrets)

    def download(self, messages: Sequence[MessageId]) -> None:
        self._opener.download(messages)

    def raw(self, message: MessageId) -> Raw:
        try:
            return self._reader.raw(message)
        except NotDownloaded:
            self.download([message])
            return self._reader.raw(message)
