"""Times Shep beside its peers, on the same mail and events in the same run. Needs Linux and Dovecot."""

import argparse
import compileall
import json
import os
import platform
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path

from tests.bench import (
    adopting,
    app,
    calendars,
    commands,
    encryption,
    importing,
    queries,
    real_link,
    rules,
    syncing,
    threads,
    uploading,
)
from tests.bench.clients import Shep
from tests.bench.mailboxes import build
from tests.bench.report import Table
from tests.bench.rig import Rig
from tests.bench.wide import PARTS, Wide

# In the order in which they run: those that change the shared mailbox come after those that compare copies of it.
CASES = {
    "real-link": ("First sync at 50 Mbit/s and 50 ms", real_link.personal_inbox),
    "real-link-large": ("Listing a large mailbox on that link", real_link.large_listing),
    "adopting": ("Adopting mbsync's mail on that link", adopting.from_mbsync),
    "large-message": ("A large message", real_link.large_message),
    "upload": ("Uploading an archive on that link", uploading.archive),
    "first-small": ("First sync, small", syncing.first_small),
    "slow-link": ("Over a slow link", syncing.slow_link),
    "first-large": ("First sync, large", syncing.first_large),
    "import": ("Importing a maildir", importing.maildir),
    "import-mbox": ("Importing an mbox", importing.mbox),
    "export": ("Lossless export", importing.export),
    "unchanged": ("Nothing to sync", syncing.unchanged),
    "calendar": ("The calendar", calendars.everything),
    "encryption": ("Signed and encrypted mail", encryption.everything),
    "launch": ("Launch", app.launch),
    "queries": ("First page of a query, in process", queries.first_pages),
    "commands": ("Commands", commands.everyday),
    "keys": ("Key to screen", app.keys),
    "long-thread": ("A long thread", threads.reading),
    "arranging": ("Sorting and unfolding", threads.arranging),
    "blocked": ("Key to screen while the server or the database is held up", app.blocked),
    "live": ("With the app open", app.live),
    "rules": ("A hundred rules", rules.hundred),
    "stage": ("Staging a whole inbox", commands.stage_all),
    "keys-syncing": ("Key to screen during a first sync", app.keys_in_first_sync),
}
WIDE = [f"wide:{part}" for part in PARTS]
PEERS = {"mbsync": "--version", "mu": "--version", "notmuch": "--version", "neomutt": "-v", "dovecot": "--version"}


def main():
    options = _options()
    results = {"scale": options.scale, "seed": options.seed, "machine": _machine(), "cases": {}, "failed": []}
    print(f"## Shep benchmark, scale {options.scale:g}, seed {options.seed}\n\n{results['machine']}", flush=True)

    @contextmanager
    def step(name):
        """A failure is loud, and costs no other case its figures."""
        started = time.monotonic()
        try:
            yield
        except Exception:
            results["failed"].append(name)
            print(f"\n**FAILED: {name}**\n\n```\n{traceback.format_exc()}```", flush=True)
        print(f"\n[{name} took {time.monotonic() - started:.0f} s]", file=sys.stderr, flush=True)
        if options.json:
            options.json.write_text(json.dumps(results, indent=1))

    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="shep-bench-")))
        rig = Rig(stack, root, options.scale, options.seed)
        _warm_up(rig)
        for name, (title, case) in CASES.items():
            if name in options.only:
                with step(name):
                    table = Table(title)
                    results["cases"][name] = {"rows": table.rows, "notes": table.notes}
                    case(rig, table)
                    print("".join(f"\n{note}" for note in table.notes), flush=True)
        wide = Wide(rig)
        try:
            for name in WIDE:
                if name in options.only:
                    with step(name):
                        wide.measure(name.removeprefix("wide:"))
                        results["wide"] = wide.figures()
        finally:  # Ctrl-C keeps the columns so far.
            if wide.columns:
                wide.print()
        verdicts = [row["result"] for case in results["cases"].values() for row in case["rows"]]
        failed = ", ".join(results["failed"]) or "none"
        print(f"\nTargets met: {verdicts.count('met')}. Missed: {verdicts.count('missed')}. Failed cases: {failed}.")
        print("[Removing the mailboxes]", file=sys.stderr, flush=True)
    return bool(results["failed"])


def _options():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    names = f"{', '.join(CASES)}; and, only when named, wide or its parts: {', '.join(WIDE)}"
    parser.add_argument("--only", metavar="NAME,...", default=",".join(CASES), help=names)
    parser.add_argument("--scale", metavar="FRACTION", type=float, default=1, help="of each mailbox's size")
    parser.add_argument("--seed", metavar="N", type=int, default=1)
    parser.add_argument("--json", metavar="FILE", type=Path, help="also write the figures here")
    options = parser.parse_args()
    options.only = {name for given in options.only.split(",") for name in (WIDE if given == "wide" else [given])}
    if unknown := options.only - {*CASES, *WIDE}:
        parser.error(f"There is no case {min(unknown)!r}. The cases are {names}.")
    os.environ["PATH"] += os.pathsep + "/usr/sbin"
    if missing := [program for program in (*PEERS, "time") if not shutil.which(program)]:
        parser.error(
            f"{', '.join(missing)} not found. On Debian: "
            "apt install dovecot-imapd isync maildir-utils notmuch neomutt time"
        )
    return options


def _warm_up(rig):
    """Programs get a home of their own and cached bytecode, as they have once installed."""
    for name in list(os.environ):
        if name.startswith(("XDG_", "SHEP_", "TEXTUAL")) or name in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
            del os.environ[name]
    os.environ.update(HOME=str(rig.directory()), LC_ALL="C.UTF-8")
    for package in ("store", "shep_cli", "shep_tui"):
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)
    sys.setswitchinterval(0.0005)  # The threads that stamp output and relay IMAP get their turn at once.
    Shep(rig.directory(), build(rig.server, {"INBOX": 20}, rig.seed)).synced(downloaded=20)


def _machine():
    def output(*command):
        return subprocess.run(command, capture_output=True, text=True).stdout

    model = re.search(r"Model name: *(.*)", output("lscpu"))
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    disk = output("df", "--output=fstype", tempfile.gettempdir()).split()[-1]
    versions = {"Python": platform.python_version(), "SQLite": sqlite3.sqlite_version}
    versions |= {name: version(name) for name in ("shep-mail", "textual", "typer")}
    versions |= {name: re.search(r"\d[\d.]+", output(name, flag))[0] for name, flag in PEERS.items()}
    return (
        f"{len(os.sched_getaffinity(0))} cores ({platform.machine()}{f', {model[1]}' if model else ''}), "
        f"{memory:.0f} GiB, {disk}, Linux {platform.release()}, load {os.getloadavg()[0]:.1f} at the start. "
        + ", ".join(f"{name} {number}" for name, number in versions.items())
        + "."
    )


if __name__ == "__main__":
    sys.exit(main())
