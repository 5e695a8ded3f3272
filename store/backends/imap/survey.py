"""Reads the server's list of folders, and decides each one's path, its role and whether it is synced."""

import re
from collections.abc import Mapping, Set
from typing import NamedTuple

import msgspec

from store.accounts import settings
from store.actions.folders import comparable
from store.actions.layout import Layout
from store.actions.roles import NAMED_ROLES, VIRTUAL_ATTRIBUTES, assign_roles
from store.backends.imap import names
from store.backends.imap.client import Listing
from store.backends.imap.responses import Listed
from store.backends.imap.server import ImapServer
from store.disk.folders import layout_of, queued_paths
from store.errors import Refusal, TryLater
from store.terms import Role, Status

SHARED = "Shared Folders"  # Goes before the path of a shared folder that could be taken for one of the person's own.


class Entry(NamedTuple):
    path: str
    role: Role | None
    virtual: bool
    synced: bool


class Survey(NamedTuple):
    layout: Layout
    folders: dict[str, Entry]  # By wire name.
    statuses: dict[str, Status]


def survey(server: ImapServer, with_status: bool = False) -> Survey:
    """Changes nothing."""
    account, provider = server.account.settings, server.client.provider
    try:
        listing = server.client_for(None).folders(with_status)
    except Refusal as refusal:
        raise TryLater(f"The server would not list its folders: {refusal}") from None
    if not any(folder.wire == "INBOX" for folder in listing.folders):
        # Every account has one, so this listing is no evidence that any folder has gone.
        raise TryLater("The server's list of folders is incomplete: it has no INBOX.")
    layout = _layout(server, listing)
    paths = _paths(server, listing.folders, layout)
    shared = {path for wire, path in paths.items() if not layout.is_own(wire)}
    roles = assign_roles({paths[each.wire]: each.attributes for each in listing.folders}, account, layout, shared)
    stubs = provider.stubs_among(set(paths.values()))
    folders = {}
    for folder in listing.folders:
        path, role = paths[folder.wire], roles.get(paths[folder.wire])
        virtual = not folder.attributes.isdisjoint(VIRTUAL_ATTRIBUTES)
        folders[folder.wire] = Entry(path, role, virtual, is_synced(account, layout, path, role, stubs))
    return Survey(layout, folders, listing.statuses)


def is_synced(
    account: settings.Account, layout: Layout, path: str, role: Role | None, stubs: Set[str] = frozenset()
) -> bool:
    """A folder of `stubs` holds no mail, so it is synced only if the settings name it in full."""

    def named(patterns: tuple[str, ...]) -> bool:
        spellings = {*patterns, *map(layout.without_inbox, patterns)}
        spellings |= {layout.path_for_new(pattern) for pattern in patterns if "*" not in pattern}
        return any(
            pattern.lower() == role or re.fullmatch(".*".join(map(re.escape, re.split(r"\*+", pattern))), path, re.I)
            for pattern in spellings
        )

    wanted = tuple(pattern for pattern in account.folders if "*" not in pattern or path not in stubs)
    return named(wanted) and not named(account.exclude_folders)


def _layout(server: ImapServer, listing: Listing) -> Layout:
    # A server that fails to tell its namespaces this once has not thereby made public folders private.
    layout = listing.layout or layout_of(server.db, server.account.id)
    # Mailutils lists INBOX without a delimiter, although the other folders have one.
    ordered = sorted(listing.folders, key=lambda folder: folder.wire != "INBOX")
    listed = next((folder.delimiter for folder in ordered if folder.delimiter and layout.is_own(folder.wire)), None)
    namespaces = msgspec.structs.replace(layout.namespaces, parents=server.client.provider.parents)
    return Layout((listing.layout and layout.delimiter) or listed, layout.prefix, namespaces)


def _paths(server: ImapServer, listed: list[Listed], layout: Layout) -> dict[str, str]:
    """Wire name to path. The person's own folders have first choice of names."""
    plain = {folder.wire: names.path_of(folder.wire, folder.delimiter, layout.prefix) for folder in listed}
    shared = {wire for wire in plain if not layout.is_own(wire)}
    reserved = _reserved_names(server, plain, shared) if shared else set()
    paths: dict[str, str] = {}
    for wire in sorted(plain, key=lambda wire: (wire != "INBOX", wire in shared, wire)):
        path = f"{SHARED}/{plain[wire]}" if wire in shared and _top(plain[wire]) in reserved else plain[wire]
        while path in paths:  # Names that differ only in what cannot be shown.
            path += "′"
        paths[path] = wire
    return {wire: path for path, wire in paths.items()}


def _reserved_names(server: ImapServer, plain: Mapping[str, str], shared: Set[str]) -> set[str]:
    """The top-level names under which a person expects a folder of their own, and so must not find a shared one."""
    known = {folder.wire: folder.path for folder in server.folders() if folder.wire in shared}
    queued = set(map(_top, queued_paths(server.db, server.account.id))) - set(map(_top, known.values()))
    own = {_top(path) for wire, path in plain.items() if wire not in shared}
    # A name stays reserved when the folder that had it is deleted, or scripts would start filing mail in public.
    earlier = {_top(plain[wire]) for wire, path in known.items() if path.startswith(f"{SHARED}/{plain[wire]}")}
    return {*NAMED_ROLES, *own, *queued, *earlier}


def _top(path: str) -> str:
    return comparable(path.partition("/")[0])
