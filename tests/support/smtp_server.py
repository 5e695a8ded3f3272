"""A real SMTP server on a free loopback port, with a login, TLS and faults to order."""

import asyncio
import base64
import logging
import ssl
import tempfile
import threading
import warnings
from pathlib import Path

import trustme
from aiosmtpd.smtp import SMTP, AuthResult

from store.accounts.settings import Server

logging.getLogger("mail.log").setLevel(logging.CRITICAL)


class SmtpServer:
    """Use it as a context manager. Its attributes may be changed while it runs.

    delivered     (sender, recipients, bytes) of each accepted message
    mail_options  the MAIL parameters of each accepted message
    logins        the user name of each login that worked
    attempts      how many times anyone sent credentials
    valid_tokens  what XOAUTH2 accepts
    refuse        address -> reply to MAIL or RCPT, such as "550 no such user"
    login_reply   a reply that replaces the check of a password, such as "454 try later"
    data_reply    a reply to the message; unless it is None or 2xx, nothing is delivered
    drop_at       "mail", "rcpt", "data" or "after-data": cut the connection there, once
    on_data       called in the server's thread after a delivery is recorded and before the reply

    With user=None the server offers no AUTH and wants none.
    """

    host = "127.0.0.1"

    def __init__(
        self, security="tls", user="ana@example.org", password="secret", size_limit=50_000_000, smtputf8=True, port=0
    ):
        self.security, self.user, self.password = security, user, password
        self.size_limit, self.smtputf8, self.port = size_limit, smtputf8, port
        self.delivered, self.mail_options, self.logins = [], [], []
        self.attempts = 0
        self.valid_tokens = set()
        self.refuse = {}
        self.login_reply = self.data_reply = self.drop_at = self.on_data = None
        self._sessions = []

    def settings(self, **changes):
        """The settings of an account that uses this server."""
        values = {"host": self.host, "port": self.port, "login": self.user or "", "security": self.security}
        return Server(**values | {"ca_file": self.ca_file} | changes)

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self.ca_file = str(Path(self._folder.name, "ca.pem"))
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(self.host, "localhost").configure_cert(self._tls)
        self._loop = asyncio.new_event_loop()
        tls = self._tls if self.security == "tls" else None
        self._listener = self._loop.run_until_complete(
            self._loop.create_server(self._session, self.host, self.port, ssl=tls)
        )
        self.port = self._listener.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._folder.cleanup()

    async def _stop(self):
        self._listener.close()
        for session in self._sessions:
            if session.transport:
                session.transport.abort()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _session(self):
        # aiosmtpd knows only of STARTTLS, and warns of a login in clear text on a port that is TLS throughout.
        with warnings.catch_warnings(action="ignore"):
            session = SMTP(
                self,
                hostname="smtp.test",
                loop=self._loop,
                data_size_limit=self.size_limit,
                enable_SMTPUTF8=self.smtputf8,
                tls_context=self._tls if self.security == "starttls" else None,
                require_starttls=self.security == "starttls",
                authenticator=self._check_password,
                auth_required=self.user is not None,
                auth_require_tls=self.security == "starttls" or self.user is None,
            )
        self._sessions.append(session)
        return session

    def _verdict(self, accepted):
        self.attempts += 1
        if accepted and not self.login_reply:
            self.logins.append(self.user)
            return AuthResult(success=True)
        return AuthResult(success=False, handled=False, message=self.login_reply)

    def _check_password(self, server, session, envelope, mechanism, given):
        return self._verdict((given.login.decode(), given.password.decode()) == (self.user, self.password))

    async def auth_XOAUTH2(self, server, arguments):
        fields = dict(field.split("=", 1) for field in base64.b64decode(arguments[1]).decode().split("\1") if field)
        accepted = fields["user"] == self.user and fields["auth"].removeprefix("Bearer ") in self.valid_tokens
        if not accepted:
            await server.challenge_auth('{"status":"401"}')
        return self._verdict(accepted)

    def _dropped(self, server, step):
        if self.drop_at != step:
            return False
        self.drop_at = None
        server.transport.abort()
        return True

    async def _hang_up(self):
        """Waits for the lost connection to cancel the session, so that no reply is written."""
        await asyncio.Future()

    async def handle_MAIL(self, server, session, envelope, address, options):
        if self._dropped(server, "mail"):
            await self._hang_up()
        if address in self.refuse:
            return self.refuse[address]
        envelope.mail_from = address
        envelope.mail_options.extend(options)
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self._dropped(server, "rcpt"):
            await self._hang_up()
        if address in self.refuse:
            return self.refuse[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self._dropped(server, "data"):
            await self._hang_up()
        reply = self.data_reply or "250 OK"
        if reply.startswith("2"):
            self.delivered.append((envelope.mail_from, list(envelope.rcpt_tos), envelope.original_content))
            self.mail_options.append(list(envelope.mail_options))
            if self.on_data:
                self.on_data()
        if self._dropped(server, "after-data"):
            await self._hang_up()
        return reply
