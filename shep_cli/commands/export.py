"""`shep export` and `shep pipe`."""

import os
import subprocess
from typing import Annotated

from typer import Exit, Option

from shep_cli import output, session, targets
from shep_cli.targets import Named
from store.disk.store import Store
from store.errors import ShepError
from store.mail.export import mbox_entry
from store.mail.parse import parse
from store.mail.render import render
from store.mail.text import counted
from store.raw import as_input
from store.reader.listing import Entry
from store.reader.ordering import in_thread_order, is_patch
from store.reader.reader import Reader
from store.terms import Role


class InOrder(Named):
    thread: Annotated[bool, Option("--thread", help="Take in the rest of each message's conversation.")] = False
    patches: Annotated[bool, Option("--patches", help="Leave out cover letters and replies.")] = False


def export(named: InOrder) -> None:
    """Print messages as an mbox, in thread order, fit for `git am`."""
    store = session.open_store()
    reader, (entries, lost) = Reader(store), _ordered(store, named)
    pieces = (piece for entry in entries for piece in mbox_entry(reader.raw(entry.id), entry.date))
    if output.wants_json():
        for entry in entries:
            reader.raw(entry.id)  # A missing file must fail before half a document is out.
        output.document_with_base64({"messages": [entry.id for entry in entries]}, "mbox_base64", pieces)
    else:
        output.raw(pieces)
    _fail_for(lost)


def pipe(
    command: Annotated[str, Option("--command", "-c", metavar="COMMAND", help="A shell command. It gets $SHEP_ID.")],
    named: InOrder,
    text: Annotated[bool, Option("--text", help="Give it the readable text, not the source.")] = False,
) -> None:
    """Run a command on each message, in thread order, with the message on its stdin. Stops at the first failure."""
    store = session.open_store()
    reader, (entries, lost) = Reader(store), _ordered(store, named)
    results = []
    for entry in entries:
        data = reader.raw(entry.id)
        if text:
            data = (render(parse(data)).text() + "\n").encode()
        environment = os.environ | {"SHEP_ID": str(entry.id), "SHEP_CONFIG": str(store.config.path)}
        captured = subprocess.PIPE if output.wants_json() else None
        done = subprocess.run(command, shell=True, stdout=captured, env=environment, **as_input(data))
        if done.returncode:
            raise ShepError(f"The command failed on message {entry.id}, with exit code {done.returncode}.")
        results.append({"id": entry.id, "output": (done.stdout or b"").decode(errors="replace")})
    output.result({"results": results})
    _fail_for(lost)


def _ordered(store: Store, named: InOrder) -> tuple[list[Entry], list[Entry]]:
    """Those that can be read, and those that left the server before they were downloaded."""
    entries = targets.entries(store, targets.choose(store, named))
    if named.thread:
        reader = Reader(store)
        heads = {entry.thread: entry.id for entry in entries}.values()
        relatives = [relative for head in heads for relative in reader.thread(head)]
        entries = list({entry.id: entry for entry in entries + relatives}.values())
    ordered = [entry for entry in in_thread_order(entries) if not named.patches or is_patch(entry)]
    if not ordered:
        output.note("No patches match." if entries else "No messages match.")
    lost = {entry.id: entry for entry in ordered if entry.is_partial and entry.folder.role == Role.GONE}
    return targets.downloaded(store, [entry for entry in ordered if entry.id not in lost]), list(lost.values())


def _fail_for(lost: list[Entry]) -> None:
    if lost:
        output.note(
            f"Left out {counted(len(lost))} that the server lost before the download, so that only headers are here. "
            "`shep list is:gone is:partial` shows such mail."
        )
        raise Exit(1)
