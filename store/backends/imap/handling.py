"""What the IMAP handlers share."""

from collections.abc import Iterable

from store.actions.action import Row
from store.backends.imap import providers
from store.backends.imap.server import ImapServer
from store.backends.outcomes import Later, Refused, turned_down
from store.disk import placements
from store.disk.placements import Held
from store.ids import FolderId, MessageId


def said_no(text: str, with_others: bool = False) -> Refused | Later:
    return turned_down(providers.refusal(text), with_others)


def placements_of(server: ImapServer, rows: Iterable[Row]) -> dict[MessageId | None, dict[FolderId, Held]]:
    """Where the server is known to have each row's message."""
    found = placements.of_messages(server.db, (row.message for row in rows))
    for each in found.values():
        each.pop(server.account.gone_folder, None)
    return found
