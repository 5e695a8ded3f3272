"""Sending from a command: its options, trying a staged send at once, and saying truthfully where it stands."""

import sys
from typing import Annotated

from typer import Option

from shep_cli import output, shapes, views
from shep_cli.targets import Staging
from store.actions.kinds.file_sent import FileSent
from store.disk.store import Store
from store.errors import ShepError
from store.log import start_log
from store.producer.staging import Options, Staged
from store.query.dates import parse_when
from store.reader.activity import Activity, QueueRow
from store.terms import GroupId, State

QueueOnly = Annotated[bool, Option("--queue", help="Leave it in the outbox for the next sync.")]


class Outgoing(Staging):
    """The options of every command that sends."""

    queue: QueueOnly = False
    at: Annotated[str | None, Option("--at", metavar="WHEN", help="Send at this time, such as 'tomorrow 9am'.")] = None

    @property
    def options(self) -> Options:
        return Options(self.key, self.hold, self.dry_run, typed_time=self.at)

    @property
    def when(self) -> float | None:
        return None if self.at is None else parse_when(self.at)

    def dispatch(self, store: Store, staged: Staged) -> None:
        dispatch(store, staged, self.options, wait=self.queue or self.at is not None)


def dispatch(store: Store, staged: Staged, options: Options, *, wait: bool, silent: bool = False) -> None:
    """Never fails: the message is in the outbox, and a caller that saw a failure would send it a second time."""
    try:
        if staged.row is None:
            views.staged(store, staged, options)
            return
        row = Activity(store).row(staged.row)
        problem = None
        if not wait and row.state in (State.QUEUED, State.WAITING):
            problem = _deliver(store, row.account, None if staged.repeated else row.group)
            row = Activity(store).row(staged.row)
        delivered = Activity(store).rows(group=row.group) if row.state == State.COMPLETE else []
        _tell(staged, options, row, row.error or problem, _unfiled_copy(delivered), silent)
        _tell_blind(delivered)
        output.flush()
    except (ShepError, OSError, KeyboardInterrupt):
        output.abandon(sys.stdout)
        output.note(f"The message is safe as q{staged.row}. `shep outbox` lists it until it has been sent.")


def _deliver(store: Store, account: str, just_staged: GroupId | None) -> str | None:
    from store.owner.sync import deliver  # The owner and its backends are slow to load, and `--queue` needs none.

    start_log(store.config)
    output.status("Sending")
    try:
        error = deliver(store, account, just_staged).error
    except Exception as unexpected:
        return f"{type(unexpected).__name__}: {unexpected}"
    return None if error is None else str(error)


def _unfiled_copy(rows: list[QueueRow]) -> QueueRow | None:
    """The upload of a delivered message's Sent copy, if something has kept that from the server."""
    return next((row for row in rows if isinstance(row.action, FileSent) and row.error), None)


def _tell(
    staged: Staged, options: Options, row: QueueRow, problem: str | None, unfiled: QueueRow | None, silent: bool
) -> None:
    sent = row.state in (State.COMPLETE, State.ACKNOWLEDGED)
    subject = f"“{row.subject or '(no subject)'}”"
    if output.wants_json():
        outcome = {"state": row.state, "sent": sent, "error": None if sent else problem}
        outcome["sent_copy_error"] = unfiled.error if unfiled else None
        output.document(views.staged_shape(staged, options) | outcome | {"draft": shapes.named("d", row.draft)})
    if row.state == State.FAILED:
        kept = f"It is kept as draft d{row.draft}. `shep draft edit d{row.draft}` mends it"
        remedy = kept if row.draft else f"`shep queue cancel q{row.id}` gives it up"
        output.error(
            f"{subject} was NOT sent: {problem}\n{remedy}, and `shep queue retry q{row.id}` tries it again as it is."
        )
    elif row.state == State.NEEDS_REVIEW:
        output.error(
            f"{subject} {'may or may not have gone out' if row.dispatched else 'was held back'}: {problem}\n"
            f"Once you know, run `shep queue resolve q{row.id}` with --done or --again."
        )
    elif not output.wants_json():
        text = f"Sent {subject}." if sent else f"{subject} {_standing(row, problem)}"
        if not silent:
            output.line(text)
        elif not sent and sys.stderr.isatty():
            output.note(text)
    if unfiled and unfiled.state != State.WAITING:
        output.error(
            f"{subject} was sent, but its copy is not in Sent: {unfiled.error}\n"
            f"The copy is kept on this device as q{unfiled.id}. `shep queue list` shows what can be done."
        )
    elif unfiled and not silent:
        output.note(f"Its copy is not in Sent yet, and the next sync tries again: {unfiled.error}")


def _tell_blind(rows: list[QueueRow]) -> None:
    """Of the copies of encrypted mail for its Bcc recipients, which follow the first."""
    for row in rows:
        if row.recipients and row.state not in (State.COMPLETE, State.ACKNOWLEDGED):
            why = row.error or "it is still queued"
            output.error(f"The copy for {row.recipients[0]} was NOT sent: {why}\nIt is q{row.id} in `shep outbox`.")


def _standing(row: QueueRow, problem: str | None) -> str:
    if row.state == State.CANCELLED:
        return f"was staged under this key before, as q{row.id}, and then cancelled."
    if row.state == State.HELD:
        return f"is held as q{row.id}. `shep queue approve g{row.group}` releases it."
    when = f"The first sync after {output.local_time(row.not_before)}" if row.not_before else "The next sync"
    reason = f" ({problem.rstrip('.')})" if problem else ""
    return f"is queued in the outbox as q{row.id}{reason}. {when} sends it; `shep undo g{row.group}` takes it back."
