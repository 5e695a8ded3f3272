"""The module that runs each kind. It is imported only when a row needs it."""

from functools import cache
from importlib import import_module

from store.owner.kinds.base import Kind

_KINDS = {
    "set-flags": ("flags", "FlagsKind"),
    "move": ("transfer", "TransferKind"),
    "copy": ("transfer", "TransferKind"),
    "remove": ("remove", "RemoveKind"),
    "create": ("upload", "UploadKind"),
    "update": ("upload", "UploadKind"),
    "send": ("send", "SendKind"),
    "folder-create": ("folders", "FolderCreateKind"),
    "folder-rename": ("folders", "FolderRenameKind"),
    "folder-delete": ("folders", "FolderDeleteKind"),
}


@cache
def kind_named(name: str) -> Kind:
    module, attribute = _KINDS[name]
    kind: Kind = getattr(import_module(f"store.owner.kinds.{module}"), attribute)()
    return kind
