"""The demo's SMTP server. Mail to the demo's own address reaches its inbox; all other mail is dropped."""

import asyncio
import secrets
from datetime import UTC, datetime
from typing import Any

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session

from shep_cli.demo import ADDRESS, HOST
from shep_cli.demo.imap_server import ImapServer

# Recipients, at any domain, with which to try out failures.
REFUSALS = {"refuse": "550 5.1.1 No such mailbox", "later": "451 4.3.0 Mailbox busy, try again later"}


class _Handler:
    def __init__(self, imap: ImapServer) -> None:
        self._imap = imap

    async def handle_RCPT(
        self, server: SMTP, session: Session, envelope: Envelope, address: str, options: list[str]
    ) -> str:
        if refusal := REFUSALS.get(address.partition("@")[0].lower()):
            return refusal
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        if envelope.original_content and ADDRESS in map(str.lower, envelope.rcpt_tos):
            await self._imap.deliver(ADDRESS, "INBOX", envelope.original_content, datetime.now(UTC))
        return "250 OK"


async def listen(imap: ImapServer, password: str) -> asyncio.Server:
    """Start serving on a free loopback port."""

    def check(server: SMTP, session: Session, envelope: Envelope, mechanism: str, given: LoginPassword) -> AuthResult:
        right = given.login == ADDRESS.encode() and secrets.compare_digest(given.password, password.encode())
        return AuthResult(success=right, handled=False)

    def connection() -> SMTP:
        logins: dict[str, Any] = {"authenticator": check, "auth_required": True, "auth_require_tls": False}
        return SMTP(_Handler(imap), hostname="localhost", enable_SMTPUTF8=True, **logins)

    return await asyncio.get_running_loop().create_server(connection, HOST, 0)
