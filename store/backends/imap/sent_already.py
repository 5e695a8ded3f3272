"""Whether a send has been made already, by another device or by the store that this one is a backup of."""

import time

from store.actions.action import Row
from store.actions.kinds.send import Send
from store.backends.handler import Later, Uncertain
from store.backends.imap import copies
from store.backends.imap.server import ImapServer
from store.backends.removing import DRAFT_LEFT
from store.backends.sought import by_ids, stored
from store.disk import find_rows, groups
from store.disk.database import DiskError
from store.errors import Refusal, ShepError
from store.terms import Role, ServerFolder, State

MOMENTS = 120  # Seconds. A send that is no older leaves even while IMAP is out of reach.


def objection(server: ImapServer, row: Row) -> Uncertain | Later | None:
    db, send = server.db, row.action
    if not isinstance(send, Send) or find_rows.is_insisted_on(db, row) or find_rows.body(db, row.id) is None:
        return None
    if any(isinstance(first.action, Send) and first.attempts for first in find_rows.by_id(db, [row.after])):
        return None  # A blind copy of a message that has just left from here, and may well be in Sent.
    # The copy in Drafts that this send has yet to clear away. Other devices can send that too.
    removals = [each for each in find_rows.of_group(db, row.group, [State.QUEUED]) if each.action.is_purge]
    drafts = stored(db, {each.id: each.message for each in removals})
    if not drafts and row.group == server.session.just_staged:
        return None
    try:
        if server.failure:
            raise server.failure
        if drafts and not copies.find(server, drafts, server.folders(Role.DRAFTS), one_will_do=True):
            return Uncertain(DRAFT_LEFT)
        if folder := _filed_since(server, row, send):
            return Uncertain(f"{folder.path} has this message already, so it has probably been sent")
    except DiskError:
        raise
    except ShepError as error:
        if not isinstance(error, Refusal):
            server.fail(error)
        if not 0 <= time.time() - groups.get(db, row.group).created_at < MOMENTS:
            # A refusal that may last must not hold up the outbox.
            lasting = isinstance(error, Refusal) and not error.will_pass
            return (Uncertain if lasting else Later)(f"Shep cannot check that it has not been sent already: {error}")
    return None


def _filed_since(server: ImapServer, row: Row, send: Send) -> ServerFolder | None:
    """The folder with a copy that is newer than the row, and that no other row of this store accounts for."""
    # A deliberate resend must not be held back by the first one's delivery to oneself.
    is_resend = find_rows.has_send(server.db, send.message_id, [State.COMPLETE])
    every = [] if is_resend else copies.every_folder(server)
    others = [folder for folder in every if folder.role not in (Role.SENT, Role.DRAFTS) and not folder.virtual]
    sought = {row.id: by_ids(send.message_id, find_rows.raw_body(server.db, row.id) or b"")}
    elsewhere = copies.find(server, sought, others, thorough=False).get(row.id, [])
    sent = [folder for folder in copies.every_folder(server) if folder.role == Role.SENT]
    found = copies.find(server, sought, sent).get(row.id, []) + elsewhere
    return next((server.folder(copy.folder) for copy in found if copies.is_new(server, row, copy)), None)
