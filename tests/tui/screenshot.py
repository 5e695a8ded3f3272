"""Makes docs/screenshot.svg from the demo: `python -m tests.tui.screenshot`."""

import asyncio
import re
from pathlib import Path

from shep_cli.demo.session import running_demo
from store.accounts.config import load
from store.disk.store import Store
from store.owner.sync import sync
from tests.tui.driver import running

TARGET = Path(__file__).parents[2] / "docs" / "screenshot.svg"


async def picture(config_path):
    async with running(config_path, size=(156, 36)) as app:
        rows = app.session.listing.rows[:12]
        await app.press(*"j" * rows.index(max(rows, key=lambda row: row.thread_size)))
        # The picture is to load nothing from elsewhere.
        return re.sub(r"@font-face \{.*?\}", "", app.app.export_screenshot(title="shep"), flags=re.DOTALL)


if __name__ == "__main__":
    with running_demo() as path:
        sync(Store(load(path)))
        TARGET.write_text(asyncio.run(picture(path)), "utf-8")
