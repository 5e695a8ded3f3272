"""An account's IMAP server: the login, the connection, and what this sync has learned."""

import base64
import time
from collections.abc import Iterable

from store.accounts.settings import Secret, Server
from store.actions.action import Row
from store.backends.base import Backend
from store.backends.imap import providers
from store.backends.imap.client import Imap
from store.backends.imap.wire import Reply, Wire, quoted
from store.backends.session import Session
from store.disk import accounts, folders, placements
from store.errors import LoginRefused, Refusal, TryLater
from store.terms import FolderId, MessageId, Role, ServerFolder, Uid


class ImapServer(Backend):
    def __init__(self, session: Session) -> None:
        self._client: Imap | None = None
        self._spare: Imap | None = None  # A second connection. The two change places; see `client_for`.
        super().__init__(session)

    def begin(self) -> None:
        super().begin()
        self.retries_left = 200  # Commands to spend on finding the unreadable messages in a fetch.
        self.checked: set[FolderId] = set()  # Folders whose UIDs have been found to hold, over this connection.
        self.written: set[FolderId] = set()  # Folders that were opened for changes.
        self.has_listed = False  # Whether the folders have been brought up to date.
        self.unreadable: set[tuple[FolderId, Uid]] = set()  # The server gave no body for these.
        self.bad_folders: set[FolderId] = set()
        self._spare_refused = False

    @property
    def client(self) -> Imap:
        if self._client is None:
            session, record = self.session, accounts.record(self.db, self.account.id)
            if (left := (record.retry_at or 0) - time.time()) > 0:
                raise TryLater(f"The server asked for a pause, of which {left:.0f} seconds are left.", left)
            settings, timeout = self.account.settings.imap, session.config.sync.timeout_seconds
            wire = session.with_secret(lambda secret: logged_in(settings, secret, timeout))
            self._client = Imap(wire, record.expunge_ignored_by, self._remember)
        return self._client

    def client_for(self, folder: str | None) -> Imap:
        """Makes `client` the connection on which to open this folder, or with None to list or change folders.

        An inbox that is slow to open stays open on its connection, while the rest is done over a second one.
        """
        client = self.client
        is_other = self._spare and self._spare.keeps_inbox if folder == "INBOX" else client.keeps_inbox
        if is_other and (spare := self._spare or self._log_in_again()):
            self._client, self._spare = spare, client
        return self.client

    def _log_in_again(self) -> Imap | None:
        """A server may allow no more connections, and one will do."""
        secret, timeout = self.session.secret, self.session.config.sync.timeout_seconds
        if secret and not self._spare_refused:
            try:
                return Imap(logged_in(self.account.settings.imap, secret, timeout))
            except (TryLater, LoginRefused):
                self._spare_refused = True
        return None

    def let_go(self) -> None:
        """Goes back to one connection, which opens the inbox afresh at its next use."""
        if self._client:
            self._client.let_go()
        if self._spare:
            self._spare.wire.close()
            self._spare = None

    def _remember(self, capabilities: str) -> None:
        with self.db.write():
            accounts.note(self.db, self.account.id, expunge_ignored_by=capabilities)

    def close(self) -> None:
        self.let_go()
        if self._client is not None:
            self._client.wire.close()
            self._client = None
            self.checked.clear()

    def folders(self, role: Role | None = None) -> list[ServerFolder]:
        """All, or the one with a role if there is one."""
        return [each for each in folders.on_server(self.db, self.account.id) if role in (None, each.role)]

    def has_folder(self, folder: FolderId) -> bool:
        return folders.one_on_server(self.db, self.account.id, folder) is not None

    def folder(self, folder: FolderId | None) -> ServerFolder:
        if found := folders.one_on_server(self.db, self.account.id, folder):
            return found
        path = folders.paths(self.db).get(folder)
        raise Refusal(f"the folder {path} is not on the server: it was deleted, or could not be created")

    def placements(self, rows: Iterable[Row]) -> dict[MessageId | None, dict[FolderId, placements.Held]]:
        """Where the server is known to have each row's message."""
        found = placements.of_messages(self.db, (row.message for row in rows))
        for each in found.values():
            each.pop(self.account.gone_folder, None)
        return found

    def leave_out_folder(self, folder: ServerFolder, refusal: Refusal) -> None:
        self.bad_folders.add(folder.id)
        text = f"The folder {folder.path} could not be read: {refusal}"
        self.report.leave_out(f"folder {folder.id}", text, refusal.passing)


def logged_in(server: Server, secret: Secret, timeout: float, buffered: bool = True) -> Wire:
    wire = Wire(server, timeout, buffered)
    try:
        reply = _authenticate(wire, server, secret)
        if not reply.ok:
            if providers.is_passing(reply.text) and "AUTHENTICATIONFAILED" not in reply.text:
                raise TryLater(f"{server.host} cannot check the login now: {reply.text}")
            raise LoginRefused(f"{server.host} refused the login of {server.login}: {reply.text}")
        # Capabilities change with the login (RFC 3501 §6.2.2).
        wire.capabilities = _capabilities(reply) or _capabilities(wire.run("CAPABILITY")) or wire.capabilities
    except BaseException:
        wire.close()
        raise
    return wire


def _capabilities(reply: Reply) -> set[str]:
    listed = reply.codes(b"CAPABILITY") + [
        each.line.split()[2:] for each in reply.untagged if each.name == b"CAPABILITY"
    ]
    return {name.decode("latin-1").upper() for name in listed[0]} if listed else set()


def _authenticate(wire: Wire, server: Server, secret: Secret) -> Reply:
    credentials = server.login + secret.value
    quotable = credentials.isascii() and credentials.isprintable() and "LOGINDISABLED" not in wire.capabilities
    if secret.bearer:
        mechanism, message = "XOAUTH2", f"user={server.login}\1auth=Bearer {secret.value}\1\1"
    elif quotable:
        return wire.run(f"LOGIN {quoted(server.login)} {quoted(secret.value)}")
    else:
        mechanism, message = "PLAIN", f"\0{server.login}\0{secret.value}"
    encoded = base64.b64encode(message.encode(errors="surrogateescape"))
    if "SASL-IR" in wire.capabilities:
        return wire.run(f"AUTHENTICATE {mechanism} {encoded.decode()}")
    return wire.run_with(f"AUTHENTICATE {mechanism}", encoded)
