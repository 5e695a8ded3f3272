"""Drives the screens that open over the mail."""

import asyncio
import time
from contextlib import asynccontextmanager

from tests.tui.driver import running


class Window:
    def __init__(self, driver):
        self.driver, self.app, self.type = driver, driver.app, driver.type

    @property
    def text(self):
        """What is painted, on whichever screen is in front."""
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    @property
    def in_front(self):
        return type(self.app.screen).__name__

    async def until(self, wanted):
        """`wanted` is text to see, or a test. Returns what the test gave."""
        deadline = time.monotonic() + 20
        while not (result := wanted() if callable(wanted) else wanted in self.text):
            assert time.monotonic() < deadline, f"Never saw {wanted!r}:\n{self.text}"
            assert self.app._exception is None
            await asyncio.sleep(0.01)
        return result

    async def matches(self, snapshot, skip=0):
        """Once the screen has been laid out, and has stopped changing."""
        before = None
        while before != (before := self.text):
            await self.driver.pilot.pause(0.05)
        assert self.text.split("\n")[skip:] == snapshot

    async def do(self, *keys, see):
        await self.type(*keys)
        return await self.until(see)

    async def back_to_mail(self, *keys):
        await self.do(*keys, see=lambda: self.in_front == "MailScreen")
        await self.driver.settle()

    async def click(self, text):
        await self.until(text)
        y, line = next((y, line) for y, line in reversed(list(enumerate(self.text.split("\n")))) if text in line)
        await self.driver.pilot.click(offset=(line.index(text), y))


@asynccontextmanager
async def window(config_path, **options):
    async with running(config_path, **options) as driver:
        yield Window(driver)
    driver.app.background.wait(30)
