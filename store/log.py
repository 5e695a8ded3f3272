"""Shep's own log. Only the logger "shep" writes to it: libraries log passwords and bodies at debug level."""

import fcntl
import logging
import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from store.accounts.settings import Config
from store.files import make_directory

MAX_BYTES = 1024 * 1024
OLD_FILES = 3

_ROUTINE = re.compile(rb"\S+ \d+ INFO [^:]+: applied ")
_ADDRESS = re.compile(rb"(?<![\w.+=%\x80-\xff-])[\w.+=%\x80-\xff-]++@[\w\x80-\xff-]++(?:\.[\w\x80-\xff-]++)*+")


def log_path(config: Config) -> Path:
    return config.state_dir / "shep.log"


def start_log(config: Config) -> None:
    """Sends the logger "shep" and its children to the log. No file is touched before the first record."""
    logger = logging.getLogger("shep")
    logger.handlers = [other for other in logger.handlers if not isinstance(other, _SharedFile)]
    handler = _SharedFile(log_path(config))
    handler.setFormatter(logging.Formatter("%(asctime)s %(process)d %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False


def redact(config: Config, phrases: Collection[str], addresses: Collection[str]) -> None:
    """Overwrites phrases and lower-case addresses in the logs with stars. Records added meanwhile are not lost."""
    for path in config.state_dir.glob(f"{log_path(config).name}*"):
        with suppress(FileNotFoundError), path.open("r+b") as stream:
            before = stream.read()
            lines = before.split(b"\n")
            told = {line: _without(line, phrases, addresses) for line in lines if not _ROUTINE.match(line)}
            if (after := b"\n".join(told.get(line, line) for line in lines)) != before:
                stream.seek(0)
                stream.write(after)
                stream.flush()
                os.fsync(stream.fileno())


def _without(line: bytes, phrases: Collection[str], addresses: Collection[str]) -> bytes:
    def stars(found: re.Match[bytes]) -> bytes:
        return b"*" * len(found[0])

    text = line.decode(errors="replace")
    present = [part for phrase in phrases for part in phrase.split("\n") if part and part in text]
    for part in sorted(present, key=len, reverse=True):
        line = re.sub(rb"(?<!\w)%b(?!\w)" % re.escape(part.encode()), stars, line)
    return _ADDRESS.sub(lambda it: stars(it) if it[0].decode(errors="replace").lower() in addresses else it[0], line)


class _SharedFile(logging.Handler):
    """A rotating log file that processes can share, which the standard one is not. It is opened for each record."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = self.format(record)
        except (TypeError, ValueError):
            text = f"A log call at {record.pathname}:{record.lineno} is malformed."
        # Text from a server can neither forge a record nor steer the terminal that shows the log.
        text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text).replace("\n", "\n    ")
        with suppress(OSError):  # A full disk must not stop the work that is being logged.
            make_directory(self._path.parent)
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            try:
                os.write(descriptor, f"{text}\n".encode(errors="backslashreplace"))
                if os.fstat(descriptor).st_size >= MAX_BYTES:
                    self._rotate(descriptor)
            finally:
                os.close(descriptor)

    def _rotate(self, descriptor: int) -> None:
        # Never waits, since the holder may be suspended. Whoever loses leaves the rotation to the winner.
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(descriptor), self._path.stat()):
            return
        for age in range(OLD_FILES - 1, 0, -1):
            with suppress(FileNotFoundError):
                os.replace(f"{self._path}.{age}", f"{self._path}.{age + 1}")
        os.replace(self._path, f"{self._path}.1")
