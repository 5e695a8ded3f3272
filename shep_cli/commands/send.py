"""`shep send` and `shep sendmail`: mail that is already written."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from shep_cli import sending, session, terminal
from shep_cli.options import Account
from shep_cli.sending import Outgoing, QueueOnly
from shep_cli.targets import Key
from store.mail.compose.letter import Envelope
from store.mail.compose.sendmail import parse_arguments
from store.producer.sending import Sending
from store.producer.staging import Options


def send(
    outgoing: Outgoing,
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="A whole message; by default, stdin.")] = None,
    account: Account = None,
) -> None:
    """Send a finished message to the recipients in its headers.

    Once it is queued the exit code is 0, even if it could not go out yet.
    """
    when, store, data = outgoing.when, session.open_store(), terminal.read_bytes(file)
    staged = Sending(store, terminal.origin()).send_bytes(data, Envelope(account=account), when, outgoing.options)
    outgoing.dispatch(store, staged)


_USAGE = "[-t] [-f SENDER] [-a ACCOUNT] [RECIPIENT]..."
Arguments = Annotated[list[str] | None, Argument(metavar=_USAGE, help="As for sendmail(8).")]


def sendmail(arguments: Arguments = None, queue: QueueOnly = False, key: Key = None) -> None:
    """Stand in for sendmail, for git, mutt and cron. Silent on success."""
    given = parse_arguments(arguments or ())
    store, options = session.open_store(), Options(key)
    staged = Sending(store, terminal.origin()).send_bytes(terminal.read_bytes(None), given, options=options)
    sending.dispatch(store, staged, options, wait=queue, silent=True)
