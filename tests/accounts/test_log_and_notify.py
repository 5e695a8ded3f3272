import logging
import subprocess
import sys

import pytest

from store import log
from store import notify as notifications


@pytest.fixture
def logger(monkeypatch):
    logger = logging.getLogger("shep")
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logger, "propagate", True)
    monkeypatch.setattr(logger, "level", logger.level)
    return logger


def test_the_log_is_private_and_holds_only_sheps_own_records(configure, logger):
    config = configure()
    log.start_log(config)
    log.start_log(config)
    assert not config.state_dir.exists()
    logging.getLogger("imapclient").warning("LOGIN hunter2")
    logger.debug("hunter2")
    logger.getChild("sync").info("said %s", "\x1b[2J\nforged")
    assert log.log_path(config).read_text().split(" ", 2)[2] == "INFO said ?[2J\n    forged\n"
    assert log.log_path(config).stat().st_mode & 0o777 == 0o600


def test_the_log_stays_bounded(configure, logger, monkeypatch):
    monkeypatch.setattr(log, "MAX_BYTES", 200)
    log.start_log(config := configure())
    for number in range(100):
        logger.info("record %d", number)
    sizes = [file.stat().st_size for file in config.state_dir.iterdir()]
    assert log.OLD_FILES <= len(sizes) <= log.OLD_FILES + 1 and max(sizes) < 300


def test_processes_that_share_the_log_lose_no_record_to_rotation(configure):
    code = (
        "import sys, logging, pathlib; from store import log; from store.accounts.config import load\n"
        "log.MAX_BYTES, log.OLD_FILES = 5000, 50; log.start_log(load(pathlib.Path(sys.argv[1])))\n"
        "for n in range(500): logging.getLogger('shep').info('%d', n)"
    )
    config = configure()
    for writer in [subprocess.Popen([sys.executable, "-c", code, config.path]) for _ in range(3)]:
        writer.wait()
    assert sum(len(file.read_text().splitlines()) for file in config.state_dir.iterdir()) == 1500


def test_a_log_that_cannot_be_written_stops_nothing(configure, logger, home, capsys):
    (home / ".local").touch()
    log.start_log(configure())
    logger.error("lost")
    assert capsys.readouterr() == ("", "")


@pytest.fixture
def install(home, monkeypatch):
    monkeypatch.setenv("PATH", str(home))
    monkeypatch.setattr(notifications, "WAIT_SECONDS", 30)

    def program(name, script='printf "%s\\0" "$@" > "$HOME/arguments"'):
        (home / name).write_text(f"#!/bin/sh\n{script}\n")
        (home / name).chmod(0o700)

    return program


@pytest.mark.parametrize(
    ("program", "body"),
    [("notify-send", '&lt;b&gt;" &amp; $(x) \\\\074'), ("osascript", '<b>" & $(x) \\074')],
)
def test_mail_text_reaches_the_notifier_as_data(install, home, program, body):
    install(program)
    notifications.notify("-e evil\n", '<b>" & $(x) \\074\0')
    assert (home / "arguments").read_text().split("\0")[-4:-1] == ["--", "-e evil", body]


def test_a_missing_or_hanging_notifier_is_silent(install, home, monkeypatch, capfd):
    notifications.notify("a", "b")
    install("notify-send", 'echo noise >&2; /bin/sleep 3; : > "$HOME/finished"')
    monkeypatch.setattr(notifications, "WAIT_SECONDS", 0.2)
    notifications.notify("a", "b")
    assert capfd.readouterr() == ("", "") and not (home / "finished").exists()
