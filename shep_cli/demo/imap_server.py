"""pymap, a real IMAP server, embedded in an event loop with its mail in memory."""

import asyncio
from argparse import Namespace
from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256

from proxyprotocol.sock import SocketInfoLocal
from pymap.backend.dict import Config, Login
from pymap.backend.dict.filter import FilterSet
from pymap.backend.dict.mailbox import MailboxSet, _ContentCache
from pymap.imap import IMAPServer
from pymap.mime import MessageContent
from pymap.parsing.message import AppendMessage
from pymap.parsing.specials import Flag, ObjectId
from pymap.user import UserMetadata
from pysasl.hashing import Cleartext

from shep_cli.demo import HOST


class _Config(Config):
    @property
    def greeting(self) -> bytes:
        return b"Ready"  # The default asks DNS for this machine's name on every connection.


class _EmailIds(_ContentCache):
    """Gives each message an EMAILID of its own (RFC 8474 §5.1). pymap's is an Adler-32, which similar mail shares.

    pymap has no public way to choose ids, so this replaces a private part, which test_program.py checks.
    """

    def add(self, content: MessageContent) -> ObjectId:
        return ObjectId(b"M" + sha256(bytes(content)).hexdigest()[:32].encode())


class ImapServer:
    def __init__(self) -> None:
        self._config = _Config(
            Namespace(proxy_protocol=None),
            host=HOST,
            port=0,
            tls_enabled=False,
            hash_context=Cleartext(),
            invalid_user_sleep=0,
            demo_data=False,
            demo_user="",
            demo_password="",
        )
        self._config.apply_context()
        self._login = Login(self._config)

    async def listen(self) -> asyncio.Server:
        """Start serving on a free loopback port."""
        serve = IMAPServer(self._login, self._config)
        return await asyncio.start_server(
            lambda reader, writer: serve(reader, writer, SocketInfoLocal(writer)), HOST, 0
        )

    async def add_user(self, user: str, password: str, folders: Iterable[str]) -> None:
        """Make an account with an inbox and these other folders."""
        mailboxes = MailboxSet()
        inbox = await mailboxes.get_mailbox("INBOX")
        mailboxes._content_cache = inbox._content_cache = _EmailIds()
        for folder in folders:
            await mailboxes.add_mailbox(folder)
        self._config.set_cache[user] = (mailboxes, FilterSet())
        self._login.users_dict[user] = UserMetadata(self._config, user, password=password)

    async def deliver(self, user: str, folder: str, raw: bytes, date: datetime, flags: Iterable[str] = ()) -> None:
        mailboxes, _ = self._config.set_cache[user]
        mailbox = await mailboxes.get_mailbox(folder)
        await mailbox.append(AppendMessage(raw, date, frozenset(Flag(flag) for flag in flags)))
