"""The process that `Background` starts. It watches until its input ends, and then delivers what is left."""

import os
import signal
import sys
import threading
import time
from pathlib import Path

import msgspec

from store.accounts.config import load
from store.accounts.settings import Secret
from store.backends.report import Report, log
from store.backends.session import Reach
from store.disk.store import Store
from store.log import start_log
from store.owner.drain import has_work
from store.owner.owner import Owner
from store.owner.passes import SyncRunning
from store.owner.sync import enabled_accounts, owners_of, run, side_by_side
from store.owner.watch import Watcher
from store.producer.draft_copies import TYPING_PAUSE_SECONDS


def main(config_path: Path) -> None:
    os.nice(5)  # Keys come first.
    config = load(config_path)
    start_log(config)
    watcher = Watcher(Store(config), None, lambda report: None)
    app_quit, terminated = threading.Event(), threading.Event()

    def terminate(*_: object) -> None:
        terminated.set()
        app_quit.set()

    def listen() -> None:
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as commands:
            for line in commands:
                if given := msgspec.json.decode(line):
                    watcher.secrets[given[0]] = Secret(*given[1:])
                watcher.sync_now()
        app_quit.set()

    signal.signal(signal.SIGTERM, terminate)
    threading.Thread(target=listen, daemon=True).start()
    watcher.run(app_quit)
    owners = owners_of(watcher.store, enabled_accounts(watcher.store, None), terminated)
    for owner in owners:
        owner.secret, owner.given_secrets = watcher.secrets.get(owner.account.name), watcher.secrets
    side_by_side(owners, _deliver_the_rest)
    # The mail about an event waits for the calendar.
    side_by_side([owner for owner in owners if len(owners) > 1 and has_work(owner)], _deliver_the_rest)


def _deliver_the_rest(owner: Owner) -> Report:
    """Waits out a send's undo window and a draft's typing pause, but not for mail that is to go later."""
    deadline = time.time() + max(owner.config.compose.undo_seconds, TYPING_PAUSE_SECONDS) + 1
    report = owner.report
    while owner.db.path.exists():
        report = run(owner, Reach.QUEUE)
        due = time.time() + 1 if isinstance(report.error, SyncRunning) else owner.next_due()
        if due is None or max(due, time.time()) > deadline or owner.stop.wait(max(due - time.time(), 0.05)):
            break
    return report


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except Exception:
        log.exception("The app's sync stopped")
