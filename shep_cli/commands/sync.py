"""`shep sync`."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from typer import Option

from shep_cli import output, session
from shep_cli.options import Account, DryRun
from store.backends.report import Report, about_the_calendar, exit_code
from store.disk.store import Store
from store.errors import TryLater, UsageError
from store.log import start_log
from store.mail.text import counted, file_size
from store.owner import sync as syncing
from store.owner.watch import REMINDER, Watcher

_STAGES = {"apply": "applying", "match": "matching", "reuse": "reusing", "list": "listing", "download": "downloading"}
_STAGES |= {"calendar": "downloading events"}
_REDRAW_SECONDS = 0.1
_UP_TO_DATE = "up to date"


def sync(
    account: Account = None,
    watch: Annotated[bool, Option("--watch", help="Keep running, and sync whenever something changes.")] = False,
    push_only: Annotated[bool, Option("--push-only", help="Apply the queue, and download nothing.")] = False,
    dry_run: DryRun = False,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print only what needs a person.")] = False,
) -> None:
    """Apply the queue and pull changes from the server."""
    if watch and (dry_run or push_only):
        raise UsageError(f"--watch and {'--dry-run' if dry_run else '--push-only'} cannot be used together.")
    store = session.open_store()
    store.named(account)
    if watch:
        _watch(store, account, quiet)
    else:
        reports = sync_once(store, account, quiet=quiet, dry_run=dry_run, push_only=push_only)
        output.result({"accounts": [report_shape(report) for report in reports]})
        raise typer.Exit(exit_code(reports))


def sync_once(
    store: Store, account: str | None, *, quiet: bool = False, dry_run: bool = False, push_only: bool = False
) -> list[Report]:
    """Syncs with a progress line, and tells how it went in words."""
    start_log(store.config)
    with stopped_by_signals() as stop:
        progress = None if quiet else _ProgressLine()
        reports = syncing.sync(store, account, progress=progress, dry_run=dry_run, push_only=push_only, stop=stop)
    for report in reports:
        if stop.is_set() and report.error is None:
            report.error = TryLater("Stopped before the sync was done. The next one goes on from here.")
        _tell(store, report, quiet, dry_run, "nothing to apply" if push_only else _UP_TO_DATE)
    if not reports and not quiet:
        output.note("No account is enabled. `shep account enable NAME` turns one on.")
    return reports


def _watch(store: Store, account: str | None, quiet: bool) -> None:
    printing = threading.Lock()
    told: dict[tuple[str, bool], str] = {}

    def on_report(report: Report) -> None:
        with printing:
            output.status("")
            problem = repr((str(report.error or ""), report.left_out, report.alerts))
            source = report.account, report.is_calendar
            # Of the calendar, only news is told.
            repeated = told.get(source, repr(("", {}, [])) if report.is_calendar else None) == problem
            told[source] = problem
            if report.error and report.is_calendar:
                report.error = about_the_calendar(report.error)
            if repeated and not (_changes(report) or report.parked or report.notices):
                return
            try:
                output.result(report_shape(report))
                _tell(store, report, quiet)
                output.flush()
            except OSError:  # Nobody reads the reports any more.
                stop.set()

    start_log(store.config)
    with stopped_by_signals() as stop:
        Watcher(store, account, on_report, None if quiet else _ProgressLine()).run(stop)


@contextmanager
def stopped_by_signals() -> Iterator[threading.Event]:
    """A first SIGINT, SIGTERM or SIGHUP sets the event. A second one kills, which the store survives too."""
    stop = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {number: signal.getsignal(number) for number in numbers if signal.getsignal(number) != signal.SIG_IGN}

    def on_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # From a thread: the code that this handler interrupted may hold the event's own lock.
        threading.Thread(target=stop.set).start()

    for number in before:
        signal.signal(number, on_signal)
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _ProgressLine:
    """One line for all accounts, each of which calls from its own thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._parts: dict[str, str] = {}
        self._drawn = 0.0

    def __call__(self, account: str, stage: str, done: int, total: int) -> None:
        with self._lock:
            if done >= total:
                self._parts.pop(account, None)
            else:
                self._parts[account] = (
                    f"{account}: {_STAGES.get(stage, stage)} {output.bar(done / total)} {done:,}/{total:,}"
                )
            if done >= total or time.monotonic() - self._drawn > _REDRAW_SECONDS:
                self._drawn = time.monotonic()
                output.status(" | ".join(self._parts.values()))


def _tell(store: Store, report: Report, quiet: bool, dry_run: bool = False, idle: str = _UP_TO_DATE) -> None:
    if not quiet and not output.wants_json():
        if dry_run and not report.error:
            _tell_plan(store, report)
        elif _changes(report) or not (
            report.error or report.parked or report.left_out or report.alerts or report.account == REMINDER
        ):
            output.line(f"{report.account}: {_changes(report) or idle}")
    for notice in (*report.notices, *report.alerts):
        output.note(f"{report.account}: {notice}")
    for each in report.left_out.values():
        if not (quiet and each.passing):
            output.error(f"{report.account}: {each.text}")
    for reason in report.parked:
        output.error(f"{report.account}: {reason}")
    if report.parked:
        output.note("`shep queue list` shows what is parked.")
    if report.error and not (quiet and isinstance(report.error, TryLater)):
        output.error(f"{report.account}: {report.error}")


def _tell_plan(store: Store, report: Report) -> None:
    from shep_cli.commands.queue import print_due  # It loads the reader: 3 ms, which a real sync is spared.

    due = set(report.would_apply)
    print_due(store, report.account, due)
    pulls = f"; {_changes(report)} on a real sync" if _changes(report) else ""
    output.line(f"{report.account}: would apply {counted(len(due), 'row')}{pulls}. Nothing was changed.")


def _changes(report: Report) -> str:
    bodies = report.downloaded - report.again
    counts = {
        "applied": report.applied,
        "new": report.new,
        f"reused from your old mail ({file_size(report.reused_bytes)})": report.reused,
        "downloaded": 0 if bodies == report.new else bodies,
        "downloaded again": report.again,
        "removed from this device and left on the server": report.trimmed,
        "updated": report.updated,
        "removed": report.removed,
        f"event{'s' * (report.events != 1)} updated": report.events,
    }
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def report_shape(report: Report) -> dict[str, object]:
    return {
        "account": report.account,
        "applied": report.applied,
        "new": report.new,
        "downloaded": report.downloaded,
        "reused": report.reused,
        "reused_bytes": report.reused_bytes,
        "trimmed": report.trimmed,
        "updated": report.updated,
        "removed": report.removed,
        "events": report.events,
        "parked": report.parked,
        "left_out": [each.text for each in report.left_out.values()],
        "notices": report.notices,
        "alerts": report.alerts,
        "would_apply": [f"q{row}" for row in report.would_apply],
        "error": None if report.error is None else str(report.error),
        "exit_code": report.exit_code,
    }
