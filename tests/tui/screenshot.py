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
    async with running(config_path, size=(190, 40)) as app:
        patches = next(index for index, line in enumerate(app.lines[2:]) if "PATCH" in line[:90])
        await app.press(*"j" * patches, "o")
        await app.press("j", "enter")
        svg = app.app.export_screenshot(title="shep").replace("<svg ", '<svg xml:space="preserve" ', 1)
        return re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)  # It is to load nothing from elsewhere.


if __name__ == "__main__":
    with running_demo() as path:
        sync(Store(load(path)))
        TARGET.write_text(asyncio.run(picture(path)), "utf-8")
