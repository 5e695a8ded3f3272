"""The demo's IMAP server, on a thread. It needs nothing installed, and has no CONDSTORE, SPECIAL-USE or keywords."""

import asyncio
import secrets
import threading
from concurrent.futures import Future

from shep_cli.demo.imap_server import ImapServer
from tests.support.imap_servers import ROLES, Mailbox, Server


class Pymap(Server):
    def _start(self, stack):
        self._server = ImapServer()
        started = Future()
        thread = threading.Thread(target=lambda: asyncio.run(self._serve(started)), daemon=True)
        thread.start()
        self._loop, self.port, stop = started.result(60)
        stack.callback(thread.join)
        stack.callback(self._loop.call_soon_threadsafe, stop.set)

    async def _serve(self, started):
        listener = await self._server.listen()
        stop = asyncio.Event()
        started.set_result((asyncio.get_running_loop(), listener.sockets[0].getsockname()[1], stop))
        await stop.wait()
        listener.close()

    def _add_user(self, user):
        password = secrets.token_hex(8)
        folders = [name for name in ROLES.values() if name != "INBOX"]
        asyncio.run_coroutine_threadsafe(self._server.add_user(user, password, folders), self._loop).result()
        return Mailbox(self.port, user, password, ROLES)
