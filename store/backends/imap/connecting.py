"""Opens and secures a connection, with imapclient."""

import imaplib
import socket
from typing import Any

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError
from imapclient.imap4 import IMAP4WithTimeout
from imapclient.tls import IMAP4_TLS

from store.accounts import tls
from store.accounts.settings import Server


class _Greeted(imaplib.IMAP4):
    """Takes the first capabilities from the greeting, if they are there, which saves a round trip (RFC 3501 §7.1)."""

    def capability(self) -> Any:
        if not hasattr(self, "capabilities") and (listed := self.untagged_responses.pop("CAPABILITY", None)):
            return "OK", listed
        return super().capability()


class _Plain(_Greeted, IMAP4WithTimeout):  # type: ignore[misc]
    pass


class _Secure(_Greeted, IMAP4_TLS):  # type: ignore[misc]
    pass


class _Client(IMAPClient):  # type: ignore[misc]
    def _create_IMAP4(self) -> imaplib.IMAP4:
        if self.ssl:
            return _Secure(self.host, self.port, self.ssl_context, self._timeout.connect)  # type: ignore[call-arg]
        return _Plain(self.host, self.port, self._timeout.connect)


def connect(server: Server, timeout: float) -> tuple[socket.socket, str, set[str]]:
    """The secured socket, the server's greeting and its capabilities."""
    context = tls.server_context(server, "imap")
    try:
        client = _Client(server.host, server.port, ssl=server.security == "tls", ssl_context=context, timeout=timeout)
        if server.security == "starttls":
            if not client.has_capability("STARTTLS"):
                client.shutdown()
                raise tls.no_starttls(server, "imap")
            client.starttls(context)
        capabilities = {name.decode("latin-1") for name in client.capabilities()}
    except (OSError, IMAPClientError, UnicodeError) as error:
        raise tls.connection_error(server, "imap", error, timeout) from None
    connection: socket.socket = client.socket()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection, client.welcome.decode(errors="replace"), capabilities
