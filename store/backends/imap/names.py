"""Folder names: the server's spelling, and the path with slashes that people see."""

from collections.abc import Mapping

from imapclient import imap_utf7

from store.mail.text import clean_line


def path_of(wire: str, delimiter: str | None, prefix: str) -> str:
    """The path that people see for a folder. It cannot be turned back into the wire name, which is stored too."""
    if wire != "INBOX":
        wire = wire.removeprefix(prefix)
    parts = []
    for part in wire.split(delimiter) if delimiter else [wire]:
        raw = part.encode("latin-1")
        try:
            name = imap_utf7.decode(raw) if raw.isascii() else raw.decode(errors="replace")
        except UnicodeError:
            name = part
        parts.append(clean_line(name).replace("/", "∕") or "_")
    return "/".join(parts)


def new_wire_name(path: str, existing: Mapping[str, str], delimiter: str | None, prefix: str) -> str:
    """The name to ask the server for. `existing` maps paths to wire names, for the parent's spelling."""
    parent, _, name = path.rpartition("/")
    encoded: str = imap_utf7.encode(name).decode()
    if not parent:
        return prefix + encoded
    above = existing.get(parent) or new_wire_name(parent, existing, delimiter, prefix)
    return above + (delimiter or "/") + encoded
