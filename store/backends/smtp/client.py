"""One SMTP session, which tells "not sent" from "perhaps sent".

Nothing is delivered until `data` is called, so the caller records its dispatch between `envelope` and `data`.
"""

import asyncio
import re
import threading
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from typing import Any, Self

import aiosmtplib
from aiosmtplib import SMTPException, SMTPResponseException

from store.accounts import tls
from store.accounts.settings import Secret, Server
from store.backends.wording import without_noise
from store.errors import BadConfig, LoginRefused, ShepError, TryLater
from store.mail.compose.addresses import read_mailbox
from store.mail.text import clean

DATA_TIMEOUT = 600.0  # RFC 5321 §4.5.3.2.6
_QUIT_TIMEOUT = 2.0


class Rejected(ShepError):
    """Refused for good. Nothing was sent."""


class Deferred(TryLater):
    """This message was refused for now. Nothing was sent."""


class UnknownResult(ShepError):
    """The server may have taken the message."""


class Smtp:
    """Entering connects and logs in. The session has its own event loop, so any thread can use it."""

    def __init__(self, server: Server, secret: Secret, timeout: float) -> None:
        self._server, self._secret, self._timeout = server, secret, timeout
        self._thread: threading.Thread | None = None

    def __enter__(self) -> Self:
        self._client = aiosmtplib.SMTP(
            hostname=self._server.host,
            port=self._server.port,
            use_tls=self._server.security == "tls",
            start_tls=False,
            tls_context=tls.server_context(self._server, "smtp"),
            # The machine's name would end up in every recipient's Received header.
            local_hostname="[127.0.0.1]",
            timeout=self._timeout,
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="smtp", daemon=True)
        self._thread.start()
        try:
            self._run(self._open())
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the session. It never raises: a failed goodbye says nothing about the mail."""
        thread, self._thread = self._thread, None
        if thread is None:
            return
        with suppress(Exception):
            self._run(self._quit())
        self._loop.call_soon_threadsafe(self._loop.stop)
        thread.join()
        self._loop.close()

    def envelope(self, sender: str, recipients: Sequence[str], wire: bytes) -> None:
        """Names the sender and every recipient. Whatever this raises, nothing was sent."""
        self._run(self._envelope(sender, recipients, wire))

    def data(self, wire: bytes) -> None:
        """Sends the message. Raises Rejected or Deferred if the server said no, and UnknownResult if it was silent."""
        self._run(self._data(wire))

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _open(self) -> None:
        host = self._server.host
        try:
            await self._client.connect()
            await self._greet()
            if self._server.security == "starttls":
                if not self._client.supports_extension("starttls"):
                    raise tls.no_starttls(self._server, "smtp")
                await self._client.starttls()
                await self._greet()
            await self._login()
        except SMTPResponseException as reply:
            raise TryLater(f"{host} turned the connection away: {_told(reply)}") from None
        except (SMTPException, OSError) as problem:
            raise tls.connection_error(self._server, "smtp", problem.__cause__ or problem, self._timeout) from None
        except UnicodeError:
            raise BadConfig(f"the smtp host {host!r}, its login or its password is not valid text") from None

    async def _greet(self) -> None:
        try:
            await self._client.ehlo()
        except aiosmtplib.SMTPHeloError as reply:
            if reply.code < 500:
                raise
            await self._client.helo()  # RFC 5321 §3.2

    async def _login(self) -> None:
        client, host = self._client, self._server.host
        if self._server.security == "none" and not client.server_auth_methods:
            return
        by_password = {"plain": client.auth_plain, "login": client.auth_login, "cram-md5": client.auth_crammd5}
        methods: dict[str, Any] = {"xoauth2": client.auth_xoauth2} if self._secret.bearer else by_password
        # One try: repeating a wrong password in each mechanism gets accounts locked.
        method = next((methods[name] for name in methods if name in client.server_auth_methods), None)
        if method is None:
            kind = "OAuth2" if self._secret.bearer else "password"
            offered = clean(", ".join(client.server_auth_methods).upper()) or "none"
            raise LoginRefused(f"{host} takes no {kind} login on this port (it offers: {offered})")
        try:
            await method(self._server.login, self._secret.value)
        except aiosmtplib.SMTPAuthenticationError as reply:
            if reply.code < 500:
                raise TryLater(f"{host} cannot check the login now: {_told(reply)}") from None
            raise LoginRefused(f"{host} refused the login of {self._server.login}: {_told(reply)}") from None

    async def _envelope(self, sender: str, recipients: Sequence[str], wire: bytes) -> None:
        host = self._server.host
        if not recipients:
            raise Rejected("the message has no recipients")
        if not self._client.is_connected:
            raise TryLater(f"{host} closed the connection")
        addresses = [_checked(each) for each in (sender, *recipients)]
        refusals: list[tuple[str, SMTPResponseException]] = []
        try:
            await self._client.mail(addresses[0], options=self._options(addresses, wire), encoding="utf-8")
            for address in addresses[1:]:
                try:
                    await self._client.rcpt(address, encoding="utf-8")
                except aiosmtplib.SMTPRecipientRefused as reply:
                    refusals.append((address, reply))
                    if not self._client.is_connected:
                        break
        except SMTPResponseException as reply:
            refusals.append((f"mail from {sender}", reply))
        except (SMTPException, OSError) as problem:
            raise TryLater(f"lost the connection to {host} before sending: {clean(str(problem))}") from None
        except ValueError as problem:
            await self._reset()
            raise Rejected(f"cannot send from or to this address: {problem}") from None
        if refusals:
            await self._reset()
            final = [(what, reply) for what, reply in refusals if reply.code >= 500]
            reasons = "; ".join(f"{what}: {_told(reply)}" for what, reply in final or refusals)
            raise Rejected(f"{host} refused {reasons}") if final else Deferred(f"{host} put off {reasons}")

    def _options(self, addresses: list[str], wire: bytes) -> list[str]:
        client, host, options = self._client, self._server.host, []
        if client.supports_extension("size"):
            limit = client.esmtp_extensions["size"].strip()
            if limit.isdecimal() and 0 < int(limit) < len(wire):  # Zero means no limit (RFC 1870 §4).
                raise Rejected(
                    f"the message is too large: {len(wire):,} bytes, and {host} takes at most {int(limit):,}; "
                    "remove an attachment"
                )
            options.append(f"SIZE={len(wire)}")
        if not wire.isascii() and client.supports_extension("8bitmime"):
            options.append("BODY=8BITMIME")
        foreign = [address for address in addresses if not address.isascii()]
        if client.supports_extension("smtputf8"):
            if foreign or not wire.partition(b"\r\n\r\n")[0].isascii():
                options.append("SMTPUTF8")
        elif foreign:
            raise Rejected(f"{host} cannot carry the non-ASCII address {foreign[0]} (it lacks SMTPUTF8)")
        return options

    async def _data(self, wire: bytes) -> None:
        host = self._server.host
        if not self._client.is_connected:
            raise Deferred(f"{host} closed the connection before the message was sent")
        try:
            await self._client.data(wire, timeout=DATA_TIMEOUT)
        except Exception as problem:
            if not (isinstance(problem, aiosmtplib.SMTPDataError) and 400 <= problem.code < 600):
                self._client.close()
                reason = clean(str(problem))
                raise UnknownResult(f"{host} did not confirm the message, but may have sent it: {reason}") from None
            await self._reset()
            if problem.code < 500:
                raise Deferred(f"{host} put off the message: {_told(problem)}") from None
            raise Rejected(f"{host} refused the message: {_told(problem)}") from None

    async def _reset(self) -> None:
        """Forgets the recipients so far. If that fails the session ends, so that no later message inherits them."""
        try:
            await self._client.rset()
        except (SMTPException, OSError):
            self._client.close()

    async def _quit(self) -> None:
        transport = self._client.transport
        try:
            await asyncio.wait_for(self._client.quit(), _QUIT_TIMEOUT)
        finally:
            self._client.close()
            if isinstance(transport, asyncio.Transport):
                transport.abort()  # A TLS goodbye would wait for the server.
            await asyncio.sleep(0)


def _checked(address: str) -> str:
    """Refuses a malformed address, which aiosmtplib would quietly cut down to the part that it understands."""
    mailbox = read_mailbox(address)
    if mailbox is None:
        raise Rejected(f"{address!r} is not an address")
    return mailbox.address


def _told(reply: SMTPResponseException) -> str:
    text = reply.message.encode(errors="replace").decode()
    if status := re.match(r"\d\.\d+\.\d+ ", text):  # Each line of a long reply repeats it (RFC 2034 §4).
        text = text.replace(f"\n{status[0]}", " ")
    return f"{reply.code} {without_noise(text)}".strip()
