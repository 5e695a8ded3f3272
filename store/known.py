"""An account as the store knows it."""

from typing import NamedTuple

from store.accounts import settings
from store.ids import AccountId, FolderId


class KnownAccount(NamedTuple):
    id: AccountId
    name: str
    directory: str  # Under `mail/` and `originals/`.
    gone_folder: FolderId
    settings: settings.Account
