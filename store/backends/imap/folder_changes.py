"""What the handlers of folder kinds share. The server's list of folders always shows whether one of them ran."""

from collections.abc import Sequence
from typing import Generic, TypeVar, cast

import msgspec

from store.actions.action import Row
from store.actions.kinds.folder import FolderAction
from store.backends.handler import Again, Done, Handler, Outcome, Outcomes, Uncertain, all_of, receipts, turned_down
from store.backends.imap.server import ImapServer
from store.disk.projection import project_folders
from store.errors import Refusal

F = TypeVar("F", bound=FolderAction)


class Names(msgspec.Struct, array_like=True):
    """Both the dispatch and the receipt: wire names before and after."""

    old: str | None
    new: str | None
    subscribed: tuple[str, ...] = ()  # The subscriptions that a rename has to take along.
    renumbers: bool = False  # See `Provider.rename_renumbers`.


class FolderHandler(Handler[ImapServer], Generic[F]):
    batch_size = 1
    verb: str

    def bind(self, server: ImapServer, row: Row, action: F) -> Outcome:
        """`prepare`, for one row."""
        raise NotImplementedError

    def record(self, server: ImapServer, action: F, names: Names) -> None:
        """`apply`, for one row."""
        raise NotImplementedError

    def follow_subscriptions(self, server: ImapServer, names: Names) -> None:
        """Servers leave them as they were (RFC 3501 §6.3.6)."""
        server.client.subscribe(filter(None, [names.new]), filter(None, [names.old]))

    def prepare(self, server: ImapServer, rows: Sequence[Row]) -> Outcomes:
        return all_of(rows, self.bind(server, rows[0], cast(F, rows[0].action)))

    def send(self, server: ImapServer, rows: Sequence[Row]) -> Outcomes:
        names = rows[0].dispatch_as(Names)
        try:
            server.client_for(None).change_folder(self.verb, *filter(None, (names.old, names.new)))
        except Refusal as refused:
            outcome = self.verify(server, rows)[rows[0].id]
            return all_of(rows, outcome if isinstance(outcome, Done) else turned_down(refused))
        self.follow_subscriptions(server, names)
        return all_of(rows, Done(names))

    def verify(self, server: ImapServer, rows: Sequence[Row]) -> Outcomes:
        names, present = rows[0].dispatch_as(Names), listed_now(server)
        if names.old not in present and (names.new is None or names.new in present):
            self.follow_subscriptions(server, names)
            return all_of(rows, Done(names))
        if names.new not in present and (names.old is None or names.old in present):
            return all_of(rows, Again())
        return all_of(rows, Uncertain("The reply was lost, and another device has changed these folders since"))

    def apply(self, server: ImapServer, rows: Sequence[Row]) -> None:
        for row, names in receipts(rows, Names):
            self.record(server, cast(F, row.action), names)
        project_folders(server.db, server.account.id)


def listed_now(server: ImapServer) -> dict[str, str]:
    """Each folder's wire name, with what the names of its subfolders start with."""
    return {each.wire: each.wire + (each.delimiter or "\0") for each in server.client_for(None).folders().folders}
