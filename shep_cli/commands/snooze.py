"""`shep snooze` and `shep unsnooze`."""

from typing import Annotated

from typer import Option

from shep_cli import output, session, targets, terminal, views
from shep_cli.options import Account, AllFolders, DryRun, Folder, Hold, Ids, Key, Query
from shep_cli.staging import stage
from store.actions.intents.filing import Snooze, Unsnooze
from store.producer.producer import Producer
from store.producer.staging import Options
from store.query.dates import parse_when


def snooze(
    until: Annotated[str, Option(metavar="WHEN", help="When they return, such as 'tomorrow', 'fri 9am' or '2h'.")],
    ids: Ids = None,
    query: Query = None,
    account: Account = None,
    folder: Folder = None,
    all_folders: AllFolders = False,
    key: Key = None,
    hold: Hold = False,
    dry_run: DryRun = False,
) -> None:
    """Move messages away until a time. The first sync after it brings them back."""
    when = parse_when(until)
    store, options = session.open_store(), Options(key, hold, dry_run)
    chosen = targets.choose(store, ids, query, account, folder, inbox_only=not all_folders, repeatable=key is not None)
    staged = Producer(store, terminal.origin()).stage(Snooze(when, until), chosen, options)
    if not staged.repeated:
        staged.label += f" until {output.local_time(when)}"
    views.staged(store, staged, options)


def unsnooze(
    ids: Ids = None,
    query: Query = None,
    account: Account = None,
    key: Key = None,
    hold: Hold = False,
    dry_run: DryRun = False,
) -> None:
    """Bring snoozed messages back now."""
    store, options = session.open_store(), Options(key, hold, dry_run)
    chosen = targets.choose(store, ids, query, account, None if query is None else "snoozed")
    stage(store, Unsnooze(), chosen, options)
