"""A throwaway Debian system for one server, so that servers which conflict as packages can run side by side.

It needs root and mmdebstrap. Nothing is installed on the machine: packages are unpacked once into CACHE.
"""

import fcntl
import hashlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.imap_servers import HOST

CACHE = Path("/var/cache/shep-tests")
MIRROR = "http://deb.debian.org/debian"
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
MAIL_UID = 2000  # Owns everybody's mail.

# No package's scripts run, so nothing else makes these users.
_DAEMONS = ("cyrus", "courier", "dovecot", "dovenull", "postfix", "postdrop")
_IDS = {"root": 0, "mail": 8, "nobody": 65534, "vmail": MAIL_UID} | {name: n for n, name in enumerate(_DAEMONS, 2001)}


def require_real_servers():
    """Skip the test unless SHEP_REAL_SERVERS=1. With that, a server that cannot start is a failure."""
    if os.environ.get("SHEP_REAL_SERVERS") != "1":
        pytest.skip("needs SHEP_REAL_SERVERS=1, root and mmdebstrap")
    if os.geteuid() or not shutil.which("mmdebstrap"):
        pytest.fail("SHEP_REAL_SERVERS=1 needs root and mmdebstrap")


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


class System:
    """Its files are hard links into the cache, so change them only with `write`. It lasts as long as `stack`."""

    def __init__(self, stack, suite, packages, build=""):
        """`build` is a shell script that runs in the system once, before it is cached."""
        require_real_servers()
        self._stack = stack
        template = _template(suite, packages, build)
        self.root = Path(tempfile.mkdtemp(prefix="running-", dir=CACHE))
        stack.callback(shutil.rmtree, self.root)
        subprocess.run(["cp", "--archive", "--link", "--no-target-directory", template, self.root], check=True)
        self.write("etc/passwd", "".join(f"{name}:x:{n}:{n}::/srv:/bin/sh\n" for name, n in _IDS.items()))
        self.write("etc/group", "".join(f"{name}:x:{n}:\n" for name, n in _IDS.items()))
        self.write("etc/hosts", f"{HOST} localhost {socket.gethostname()}\n")
        self.write("etc/nsswitch.conf", "".join(f"{kind}: files\n" for kind in ("passwd", "group", "shadow", "hosts")))

    def write(self, name, text, mode=0o644):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_text(text)
        path.chmod(mode)

    def add_line(self, name, line, mode=0o644):
        path = self.root / name
        self.write(name, (path.read_text() if path.exists() else "") + line + "\n", mode)

    def run(self, script):
        _run_in(self.root, script)

    def serve(self, script, port):
        """Starts a server that stays in the foreground, and waits for its greeting on the port."""
        # The shell is the first process of a PID namespace. It ends when its input closes, however the tests die,
        # and takes every process of the server along.
        jail = ["unshare", "--fork", "--pid", "--mount-proc", f"--root={self.root}"]
        log = self.root / "server.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [*jail, "/bin/sh", "-c", '(sh -ec "$0"; : > /ended) & read -r _', script],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=ENVIRONMENT,
            )
        self._stack.callback(process.communicate)
        deadline = time.monotonic() + 120
        while process.poll() is None and not (self.root / "ended").exists() and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((HOST, port), timeout=10) as connection:
                if connection.recv(1):
                    return
            time.sleep(0.05)
        raise RuntimeError(f"The server did not start: {log.read_text()[-2000:]}")


def _template(suite, packages, build):
    template = CACHE / f"{packages[0]}-{hashlib.sha256(repr((suite, packages, build)).encode()).hexdigest()[:8]}"
    CACHE.mkdir(mode=0o700, exist_ok=True)
    with open(f"{template}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not template.exists():
            draft = Path(f"{template}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            wanted = ",".join(["base-files", "dash", "coreutils", *packages])
            unpack = ["mmdebstrap", "--quiet", "--mode=root", "--variant=extract", f"--include={wanted}"]
            subprocess.run([*unpack, suite, draft, MIRROR], check=True, env=os.environ | {"TMPDIR": "/tmp"})
            _run_in(draft, build)
            draft.rename(template)
    return template


def _run_in(root, script):
    command = ["unshare", "--fork", "--pid", "--mount-proc", f"--root={root}", "/bin/sh", "-ec", script]
    result = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
