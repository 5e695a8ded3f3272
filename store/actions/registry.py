"""Every kind of action, and its stored form."""

from functools import lru_cache

import msgspec

from store.actions.action import Action, Row, kind_named
from store.actions.kinds.copy import Copy
from store.actions.kinds.copy_across import CopyAcross
from store.actions.kinds.file_sent import FileSent
from store.actions.kinds.folder_create import FolderCreate
from store.actions.kinds.folder_delete import FolderDelete
from store.actions.kinds.folder_rename import FolderRename
from store.actions.kinds.import_mail import ImportMail
from store.actions.kinds.move import Move
from store.actions.kinds.remove import Remove
from store.actions.kinds.restore import Restore
from store.actions.kinds.save import Save
from store.actions.kinds.save_draft import SaveDraft
from store.actions.kinds.send import Send
from store.actions.kinds.set_flags import SetFlags

_ON_MAIL = (SetFlags, Move, Copy, Remove, Save, SaveDraft, FileSent, CopyAcross, Restore, ImportMail, Send)
_ON_FOLDERS = (FolderCreate, FolderRename, FolderDelete)
MAIL_KINDS: dict[str, type[Action]] = {str(kind.__struct_config__.tag): kind for kind in (*_ON_MAIL, *_ON_FOLDERS)}
EVENT_KINDS = ("event-create", "event-edit", "event-delete")  # Loaded by name, so that mail commands are spared them.

PAYLOAD_VERSION = 1


class Unknown(Action, frozen=True, tag="unknown"):
    """A row that a newer Shep staged. It has no effect here, and is left for a program that knows it."""

    reversible = False

    name: str

    @property
    def public_kind(self) -> str:
        return self.name

    def keeps_its_turn(self, row: Row, due: bool) -> bool:
        return False


@lru_cache(maxsize=256)
def encode(action: Action) -> str:
    return msgspec.json.encode({"v": PAYLOAD_VERSION, **msgspec.to_builtins(action)}).decode()


@lru_cache(maxsize=256)
def decode(payload: str) -> Action:
    values = msgspec.json.decode(payload)
    kind = kind_named(values["kind"]) if values["kind"] in EVENT_KINDS else MAIL_KINDS.get(values["kind"])
    return Unknown(values["kind"]) if kind is None or values["v"] > PAYLOAD_VERSION else msgspec.convert(values, kind)
