"""Desktop notifications. The text comes from mail, so it is passed as data and never as option, markup or script."""

import html
import os
import shutil
import subprocess
from contextlib import suppress

from store.mail.text import clean, clean_line

WAIT_SECONDS = 2
MAX_CHARACTERS = 500

_APPLESCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")


def notify(title: str, body: str) -> None:
    """Shows a notification if this machine can, and otherwise does nothing."""
    title, body = clean_line(title[:MAX_CHARACTERS]) or "Shep", clean(body[:MAX_CHARACTERS])
    if program := shutil.which("notify-send"):
        # The body alone is read as markup, and notify-send expands backslash escapes in it.
        command = [program, "--app-name=Shep", "--", title, html.escape(body, quote=False).replace("\\", "\\\\")]
    elif program := shutil.which("osascript"):
        command = [program, *(part for line in _APPLESCRIPT for part in ("-e", line)), "--", title, body]
    else:
        return
    # Under cron there is no locale, without which notify-send refuses all but ASCII, and no path to the session bus.
    environment = {"LANG": "C.UTF-8", "XDG_RUNTIME_DIR": f"/run/user/{os.getuid()}", **os.environ}
    with suppress(OSError, UnicodeError, subprocess.TimeoutExpired):
        nowhere = subprocess.DEVNULL
        subprocess.run(command, env=environment, stdin=nowhere, stdout=nowhere, stderr=nowhere, timeout=WAIT_SECONDS)
