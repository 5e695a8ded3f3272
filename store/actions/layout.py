"""How a server arranges its folders: which are the person's own, and where new ones go."""

import re

import msgspec


class Namespaces(msgspec.Struct, frozen=True):
    """Prefixes of wire names (RFC 2342). The defaults are for a server that does not tell them."""

    own: tuple[str, ...] = ("",)
    shared: tuple[str, ...] = ("#",)  # Other users' and public ones. RFC 3501 §5.1.2 reserves this character.
    parents: tuple[str, ...] = ()  # If there are any, folders can be made only inside these. The first is the default.


class Layout(msgspec.Struct, frozen=True):
    delimiter: str | None = None
    prefix: str = ""  # Of new folders, such as "INBOX.". Paths leave it out.
    namespaces: Namespaces = Namespaces()

    def is_own(self, wire: str) -> bool:
        """Whether the folder is in the person's own namespace. The longest prefix that fits decides."""
        name = wire + (self.delimiter or "")  # A namespace's root is listed without the last delimiter.
        if wire == "INBOX" or name.upper().startswith(f"INBOX{self.delimiter}"):
            return True
        own, shared = (
            max((len(prefix) for prefix in prefixes if name.startswith(prefix)), default=-1)
            for prefixes in (self.namespaces.own, self.namespaces.shared)
        )
        return own >= max(shared, 0)

    def without_inbox(self, path: str) -> str:
        """Where every folder is inside the inbox, as on Courier, INBOX/Sub is another name for Sub."""
        if self.prefix.upper() != f"INBOX{self.delimiter}":
            return path
        return re.sub(r"(?i)^(inbox/)+(?=[^*])", "", path)

    def path_for_new(self, path: str) -> str:
        """The path that a folder will have, if it is made under this name."""
        parents = self.namespaces.parents
        top, slash, rest = path.partition("/")
        for parent in parents:
            if slash and top.lower() == parent.lower():
                return f"{parent}/{rest}"
        return f"{parents[0]}/{path}" if parents else self.without_inbox(path)

    def short(self, path: str) -> str:
        """The path without a parent that says nothing about what the folder is for."""
        for parent in ("inbox", *self.namespaces.parents[:1]):
            if path.lower().startswith(f"{parent.lower()}/"):
                return path[len(parent) + 1 :]
        return path
