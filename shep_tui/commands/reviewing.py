"""The answers to a review."""

from typing import TYPE_CHECKING

from shep_tui.dialogs.review import Review
from shep_tui.registry import command

if TYPE_CHECKING:
    from shep_tui.session import Session


@command("approve", "Approve", "y")
def approve(session: "Session") -> None:
    if isinstance(session.dialog, Review):
        session.dialog.approve()


@command("approve-reversible", "Approve, unless it is permanent", "enter")
def approve_reversible(session: "Session") -> None:
    if isinstance(session.dialog, Review) and not session.dialog.permanent:
        session.dialog.approve()


@command("decline", "Decline", "n", "escape", "q")
def decline(session: "Session") -> None:
    session.dismiss()
