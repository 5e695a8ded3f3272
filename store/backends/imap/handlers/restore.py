"""restore: APPEND of a gone message, unless it turns out to be anywhere on the server."""

from collections.abc import Sequence

from store.actions.action import Row
from store.backends.handler import Done
from store.backends.imap import copies, uploaded
from store.backends.imap.server import ImapServer
from store.backends.imap.upload import Findings, UploadHandler, Wanted
from store.disk import messages, queue
from store.disk.content import Content
from store.terms import MessageId, ServerFolder


class RestoreHandler(UploadHandler):
    def original(self, row: Row) -> MessageId | None:
        return row.message

    def is_needless(self, server: ImapServer, row: Row) -> bool:
        return messages.one(server.db, row.message) is None  # It has been purged.

    def look(self, server: ImapServer, rows: Sequence[Row], target: ServerFolder, sought: Wanted) -> Findings:
        found = copies.find(server, sought, copies.every_folder(server)) if rows else {}
        strangers = {row: [copy for copy in each if copy.message is None] for row, each in found.items()}
        findings: Findings = dict(copies.one_each(strangers))
        for row in rows:
            for copy in found.get(row.id, ()):
                if copy.message == row.message:
                    findings[row.id] = Done()
                # Twins that are restored together stay two.
                elif copy.message and all(maker.group != row.group for maker in copies.makers(server, row, copy)):
                    server.report.notice(f"Message {row.message} is on the server already, as message {copy.message}.")
                    findings[row.id] = Done()
        return findings

    def record(self, server: ImapServer, row: Row, got: uploaded.Receipt, content: Content) -> None:
        queue.name_message(
            server.db, row, (uploaded.add if got.changed else uploaded.replace)(server, row, got, content)
        )


HANDLER = RestoreHandler()
