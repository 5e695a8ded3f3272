"""The `shep queue` verbs that change rows."""

from collections.abc import Callable
from typing import Annotated

from typer import Argument, Option

from shep_cli import output, session, terminal
from shep_cli.commands.queue import FOLD_ABOVE, print_rows
from shep_cli.options import Account, Yes
from store.errors import UsageError
from store.mail.text import counted
from store.owner import cancel as cancelling
from store.producer.recovery import Recovery
from store.reader.activity import Activity

Names = Annotated[list[str], Argument(metavar="ROW|GROUP...", help="Such as q12 or g7, from `shep queue list`.")]


def cancel(names: Names, yes: Yes = False, account: Account = None) -> None:
    """Retract rows, so that the server never hears of them. Fails while a sync is running."""
    store = session.open_store(account)
    if not yes:
        rows = cancelling.cancellable(store, names)
        if terminal.is_interactive() and not output.wants_json():
            print_rows([Activity(store).row(row.id) for row in rows[:FOLD_ABOVE]], advise=False)
            output.flush()
        terminal.confirm(f"Cancel {counted(len(rows), 'row')}?", yes)
    cancelled = cancelling.cancel(store, names)
    drafts = [f"d{row.draft}" for row in cancelled if row.action.reaches_others and row.draft]
    notes = [f"Cancelled {counted(len(cancelled), 'row')}."]
    notes += [f"The message is a draft again: `shep draft edit {draft}`." for draft in drafts]
    output.result({"count": len(cancelled), "drafts": drafts}, " ".join(notes))


def _verb(act: Callable[[Recovery, list[str]], int], done: str, summary: str) -> Callable[..., None]:
    def command(names: Names, account: Account = None) -> None:
        count = act(Recovery(session.open_store(account), terminal.origin()), names)
        output.result({"count": count}, done.format(counted(count, "row")))

    command.__doc__ = summary
    return command


retry = _verb(Recovery.retry, "Queued {} again, for the next sync.", "Queue failed rows again.")
approve = _verb(Recovery.approve, "Approved {}, for the next sync.", "Release held rows.")
keep = _verb(Recovery.keep, "Kept {} on this device only.", "Show refused moves as done, on this device only.")
pause = _verb(Recovery.pause, "Paused {}.", "Keep a group from running until it is resumed.")
resume = _verb(Recovery.resume, "Resumed {}.", "Let a paused group run. Rows that need review stay as they are.")


def resolve(
    names: Names,
    done: Annotated[bool, Option("--done", help="It did happen on the server.")] = False,
    again: Annotated[bool, Option("--again", help="It did not happen: run it again.")] = False,
    account: Account = None,
) -> None:
    """Settle rows whose result is unknown, once you have looked."""
    if done == again:
        raise UsageError("Pass either --done, if it did happen, or --again, to run it once more.")
    count = Recovery(session.open_store(account), terminal.origin()).resolve(names, done=done)
    outcome = "settled as done" if done else "queued again, for the next sync"
    output.result({"count": count}, f"{counted(count, 'row')} {outcome}.")
