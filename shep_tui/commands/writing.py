"""Starting a message. The composer is loaded on first use."""

from typing import TYPE_CHECKING

from shep_tui.commands.acting import account_in_view
from shep_tui.commands.reading import focused
from shep_tui.registry import command
from store.errors import ShepError

if TYPE_CHECKING:
    from shep_tui.session import Session


@command("compose", "Write a message", "c")
def compose(session: "Session") -> None:
    account = account_in_view(session) if session.listing.view.folder is not None else None
    session.app.compose_with(lambda start: start.compose(session.app, account))


def _reply(session: "Session", mode: str) -> None:
    if entry := focused(session):
        session.app.compose_with(lambda start: start.reply(session.app, entry, mode))


@command("reply", "Reply", "r")
def reply(session: "Session") -> None:
    _reply(session, "sender")


@command("reply-all", "Reply to all", "R")
def reply_all(session: "Session") -> None:
    _reply(session, "all")


@command("reply-list", "Reply to the list", "l")
def reply_list(session: "Session") -> None:
    _reply(session, "list")


@command("forward", "Forward", "f")
def forward(session: "Session", attached: bool = False) -> None:
    if entry := focused(session):
        session.app.compose_with(lambda start: start.forward(session.app, entry, attached))


@command("forward-attached", "Forward as an attachment", "F")
def forward_attached(session: "Session") -> None:
    forward(session, attached=True)


@command("edit", "Edit a message in Drafts", "e")
def edit(session: "Session") -> None:
    if entry := focused(session):
        if entry.folder.role != "drafts":
            raise ShepError("Only a message in Drafts can be edited.")
        session.app.compose_with(lambda start: start.edit_message(session.app, entry))


@command("resume-draft", "Back to the draft that was set aside", "w")
def resume_draft(session: "Session") -> None:
    session.app.compose_with(lambda start: start.resume(session.app))


@command("outbox", "Outbox and drafts", "O")
def outbox(session: "Session") -> None:
    from shep_tui.compose.outbox import OutboxScreen

    session.app.hand_over(lambda: session.app.push_screen(OutboxScreen()))


@command("unsubscribe", "Unsubscribe from this list")
def unsubscribe(session: "Session") -> None:
    if entry := focused(session):
        session.app.compose_with(lambda start: start.unsubscribe(session.app, entry))
