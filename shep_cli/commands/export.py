"""`shep export` and `shep pipe`."""

import os
import subprocess
from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, NamedTuple

from typer import Exit, Option

from shep_cli import output, session, targets
from shep_cli.targets import Named
from shep_cli.unlocking import opened
from store.archives.archive import Format
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.mail.export import mbox_entry
from store.mail.patch_subjects import read_subject
from store.mail.patches.series import Series, Version
from store.mail.render import render
from store.mail.text import counted
from store.raw import Raw, as_input
from store.reader.listing import Entry, once
from store.reader.ordering import in_thread_order
from store.reader.patches import Patches, is_lost
from store.reader.reader import Reader
from store.terms import MessageId


class InOrder(Named):
    thread: Annotated[bool, Option("--thread", help="Take in the rest of each message's conversation.")] = False
    patches: Annotated[
        bool, Option("--patches", help="Only the patches of the series' newest version, in order and once each.")
    ] = False
    version: Annotated[
        int | None, Option("--version", metavar="N", min=0, help="As --patches, but this version of the series.")
    ] = None
    trailers: Annotated[
        bool, Option("--trailers", help="As --patches, and add Reviewed-by and like trailers from the replies.")
    ] = False


class _Chosen(NamedTuple):
    """What is to be handed over."""

    messages: dict[MessageId, Callable[[], Raw]]  # In order, each with what reads it.
    mbox: Iterable[bytes]
    lost: list[Entry]  # Those that left the server before they were downloaded.
    details: dict[str, object]  # More keys for the JSON.


def export(
    named: InOrder,
    form: Annotated[
        Format | None,
        Option("--format", help="Lose nothing: keep bytes, folders, flags and dates. With no TARGETS, of all mail."),
    ] = None,
    to: Annotated[
        str | None,
        Option(metavar="PATH", help="A new file or directory for --format. For an mbox of each folder, end it with /."),
    ] = None,
) -> None:
    """Print messages as an mbox, in thread order, fit for `git am`. With --format, write an archive of them."""
    if form or to is not None:
        from shep_cli.commands.export_archive import export_archive  # Slow to load, and `git am` should not wait.

        if named.thread or named.patches or named.trailers or named.version is not None:
            raise UsageError("--format keeps mail as it is filed, so it takes no option for threads or patches.")
        export_archive(named, form, to)
        return
    chosen = _choose(session.open_store(), named)
    if output.wants_json():
        for read in chosen.messages.values():
            read()  # A missing file must fail before half a document is out.
        output.document_with_base64({"messages": list(chosen.messages)} | chosen.details, "mbox_base64", chosen.mbox)
    else:
        output.raw(chosen.mbox)
    _fail_for(chosen.lost)


def pipe(
    command: Annotated[str, Option("--command", "-c", metavar="COMMAND", help="A shell command. It gets $SHEP_ID.")],
    named: InOrder,
    text: Annotated[bool, Option("--text", help="Give it the readable text, not the source.")] = False,
) -> None:
    """Run a command on each message, in thread order, with the message on its stdin. Stops at the first failure."""
    store = session.open_store()
    chosen = _choose(store, named)
    results = []
    for message, read in chosen.messages.items():
        data = read()
        if text:
            data = (render(opened(data).mail()).text() + "\n").encode()
        environment = os.environ | {"SHEP_ID": str(message), "SHEP_CONFIG": str(store.config.path)}
        captured = subprocess.PIPE if output.wants_json() else None
        done = subprocess.run(command, shell=True, stdout=captured, env=environment, **as_input(data))
        if done.returncode:
            raise ShepError(f"The command failed on message {message}, with exit code {done.returncode}.")
        results.append({"id": message, "output": (done.stdout or b"").decode(errors="replace")})
    output.result({"results": results} | chosen.details)
    _fail_for(chosen.lost)


def _choose(store: Store, named: InOrder) -> _Chosen:
    reader = Reader(store)
    entries = given = targets.entries(store, targets.choose(store, named))
    if not entries:
        output.note("No messages match.")
    if named.thread:
        heads = {entry.thread: entry.id for entry in entries}.values()
        relatives = [relative for head in heads for relative in reader.thread(head)]
        entries = list({entry.id: entry for entry in entries + relatives}.values())
    if named.patches or named.trailers or named.version is not None:
        return _patches(store, named, given, entries)
    return _messages(store, entries)


def _messages(store: Store, entries: list[Entry]) -> _Chosen:
    reader, ordered = Reader(store), in_thread_order(entries)
    here = once(targets.downloaded(store, [entry for entry in ordered if not is_lost(entry)]))
    mbox = (piece for entry in here for piece in mbox_entry(reader.raw(entry.id), entry.date))
    return _Chosen({each.id: partial(reader.raw, each.id) for each in here}, mbox, list(filter(is_lost, ordered)), {})


def _patches(store: Store, named: InOrder, given: list[Entry], entries: list[Entry]) -> _Chosen:
    reader = Reader(store)
    patches = Patches(reader, lambda ids: targets.downloaded(store, reader.messages(ids)), entries)
    if given and not patches.series:
        if named.query is None:
            raise ShepError(f"There is no patch in {'that thread' if named.thread else 'those messages'}.")
        output.note("No patches match.")
    found = _one_for_each_thread(patches, given) if named.thread else patches.series
    versions = [(series, series.version(named.version)) for series in found]
    for _, version in versions:
        if any(patch.version != version.number for patch in version.patches.values()):
            output.note(f"{version.summary}.")
        for warning in patches.warnings(version, named.trailers):
            output.note(f"Warning: {warning}")
    each = [patch for _, version in versions for patch in version.patches.values()]
    return _Chosen(
        {patch.post.id: partial(patches.raw, patch, named.trailers) for patch in each},
        (piece for _, version in versions for piece in patches.mbox(version, named.trailers)),
        [entry for entry in entries if is_lost(entry) and read_subject(entry.subject).is_tagged],
        {"series": [_described(series, version) for series, version in versions]},
    )


def _one_for_each_thread(patches: Patches, given: list[Entry]) -> list[Series]:
    """The series that the oldest of the given messages stands for. A series sent unthreaded spans several."""
    oldest = {entry.thread: entry for entry in sorted(given, key=lambda entry: entry.key, reverse=True)}
    threads = dict.fromkeys(series.first.thread for series in patches.series)
    found = dict.fromkeys(patches.meant_by(oldest[thread]) for thread in threads)
    for series in patches.series:
        if series not in found:
            output.note(
                f"Left out “{series.first.subject.title}” (message {series.first.id}), which is another series."
            )
    return list(found)


def _described(series: Series, version: Version) -> dict[str, object]:
    numbers = sorted({each.number for each in series.versions})
    return {"title": version.title, "version": version.number, "versions": numbers, "missing": version.missing}


def _fail_for(lost: list[Entry]) -> None:
    if lost:
        output.note(
            f"Left out {counted(len(lost))} that the server lost before the download, so that only headers are here. "
            "`shep list is:gone is:partial` shows such mail."
        )
        raise Exit(1)
