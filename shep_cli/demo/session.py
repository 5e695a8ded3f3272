"""Starts the demo's servers and writes a config that points at them, and at nothing of the user's own."""

import secrets
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shep_cli.demo import ADDRESS, HOST, NAME
from store.accounts.editing import patch
from store.errors import ShepError
from store.files import write_whole


@contextmanager
def running_demo() -> Iterator[Path]:
    """Yields the path of the demo's config file. On leaving, the servers stop and all of the demo's files go."""
    with tempfile.TemporaryDirectory(prefix="shep-demo-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        write_whole(folder / "password", secrets.token_hex(16).encode(), durable=False)
        with _servers(folder) as ports:
            yield patch(folder / "config.toml", _settings(folder, *ports)).path


@contextmanager
def _servers(folder: Path) -> Iterator[list[int]]:
    log = folder / "servers.log"
    with (
        log.open("wb") as errors,
        subprocess.Popen(
            # -P keeps files in the current folder from standing in for modules.
            [sys.executable, "-P", "-m", "shep_cli.demo.servers", str(folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,  # Ctrl-C and Ctrl-Z are meant for the app.
        ) as process,
    ):
        try:
            assert process.stdout
            ports = process.stdout.readline().split()
            if not ports:
                reason = log.read_text(errors="replace").strip().rpartition("\n")[2]
                raise ShepError(f"The demo's servers did not start ({reason}). Try installing Shep again.")
            yield list(map(int, ports))
        finally:
            process.kill()


def _settings(folder: Path, imap_port: int, smtp_port: int, dav_port: int) -> dict[str, object]:
    ports, secret = {"imap": imap_port, "smtp": smtp_port}, shlex.join(["cat", str(folder / "password")])
    servers = {name: {"host": HOST, "port": port, "security": "none"} for name, port in ports.items()}
    servers["caldav"] = {"url": f"http://{HOST}:{dav_port}/"}
    account = {"address": ADDRESS, "name": NAME, "password_command": secret, **servers}
    quiet = {"sync.notify": False, "calendar.reminders": False}  # Nothing made up reaches the desktop.
    return {"data_dir": folder / "data", "state_dir": folder / "state", **quiet, "accounts.demo": account}
