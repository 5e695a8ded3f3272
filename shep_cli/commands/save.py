"""`shep save`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shep_cli import session, terminal, views
from shep_cli.options import Account, folder_paths
from shep_cli.targets import Staging
from store.actions import flags
from store.actions.intents import saving
from store.producer.producer import Producer
from store.reader.reader import Reader


def save(
    folder: Annotated[str, Option("--folder", metavar="FOLDER", help="Where it goes.", autocompletion=folder_paths)],
    staging: Staging,
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="The message; by default, stdin.")] = None,
    seen: Annotated[bool, Option("--read", help="Store it as already read.")] = False,
    account: Account = None,
) -> None:
    """Upload a message from a file into a folder."""
    store, options = session.open_store(), staging.options
    target = Reader(store).folders().one(folder, account)
    intent = saving.save(terminal.read_bytes(file), target.id, flags.SEEN if seen else "")
    staged = Producer(store, terminal.origin()).stage(intent, (), options)
    views.staged(store, staged, options, permanent=True)
