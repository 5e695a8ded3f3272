"""The module that runs each kind. It is imported only when a row needs it."""

from collections.abc import Container
from functools import cache
from importlib import import_module

from store.owner.kinds.base import Kind

_KINDS = {
    "set-flags": ("flags", "FlagsKind", "imap"),
    "move": ("transfer", "TransferKind", "imap"),
    "copy": ("transfer", "TransferKind", "imap"),
    "remove": ("remove", "RemoveKind", "imap"),
    "create": ("upload", "UploadKind", "imap"),
    "update": ("upload", "UploadKind", "imap"),
    "send": ("send", "SendKind", "smtp"),
    "folder-create": ("folders", "FolderCreateKind", "imap"),
    "folder-rename": ("folders", "FolderRenameKind", "imap"),
    "folder-delete": ("folders", "FolderDeleteKind", "imap"),
}


@cache
def kind_named(name: str) -> Kind:
    module, attribute, protocol = _KINDS[name]
    kind: Kind = getattr(import_module(f"store.owner.kinds.{module}"), attribute)(protocol)
    return kind


def kinds_except(protocols: Container[str]) -> list[str]:
    return [name for name, (_, _, protocol) in _KINDS.items() if protocol not in protocols]
