"""The process that runs the demo's servers. It prints their ports, then lives until its standard input closes."""

import asyncio
import shutil
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from shep_cli.demo import ADDRESS, smtp_server
from shep_cli.demo.dav_server import DavServer
from shep_cli.demo.events import sample_collections
from shep_cli.demo.imap_server import ImapServer
from shep_cli.demo.samples import FOLDERS, sample_mail


async def serve(password: str) -> None:
    now = datetime.now().astimezone()
    imap, dav = ImapServer(), DavServer(password, sample_collections(now))
    await imap.add_user(ADDRESS, password, FOLDERS)
    for sample in sample_mail(now):
        await imap.deliver(ADDRESS, sample.folder, sample.raw, sample.date, sample.flags)
    listeners = [await imap.listen(), await smtp_server.listen(imap, password), await dav.listen()]
    print(*(listener.sockets[0].getsockname()[1] for listener in listeners), flush=True)
    await asyncio.to_thread(sys.stdin.buffer.read)


def main(folder: Path) -> None:
    password = (folder / "password").read_text()
    with suppress(BrokenPipeError):  # The demo was killed while the servers were starting.
        asyncio.run(serve(password))
    shutil.rmtree(folder, ignore_errors=True)  # Only a demo that was killed gets here, and it could not tidy up.


if __name__ == "__main__":
    main(Path(sys.argv[1]))
