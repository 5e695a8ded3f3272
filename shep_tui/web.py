"""Opens a page in the person's browser."""

import os
import subprocess
import sys


def open_browser(url: str) -> bool:
    """Returns whether there was a browser to try. A text browser would fight the app for the terminal."""
    if sys.platform != "darwin" and not any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        return False
    command = [sys.executable, "-P", "-m", "webbrowser", "--", url]
    quiet = subprocess.DEVNULL
    subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    return True
