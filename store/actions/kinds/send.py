"""send: hands the row's body to the account's SMTP server, at most once."""

from store.actions.action import Action, Row, Shown

OUTBOX = "outbox"
"""The subject of every send, so that they leave in order."""


class Send(Action, frozen=True, tag="send"):
    reversible = False
    reaches_others = True
    has_body = True

    sender: str
    recipients: tuple[str, ...]
    message_id: str
    subject: str

    def shown(self) -> Shown:
        return Shown(self.sender, self.subject, detail=f"to {', '.join(self.recipients)}")

    def blanked(self) -> Action:
        return Send("", (), "", "")

    def own_subject(self) -> str:
        return OUTBOX

    def keeps_its_turn(self, row: Row, due: bool) -> bool:
        return due  # One for next week, or one that waits for a person, does not hold up the mail behind it.
