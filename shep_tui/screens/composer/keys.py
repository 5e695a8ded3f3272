"""The composer's line about signing and encryption, which says who has a key, and its question if somebody has none."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from shep_tui.app import ShepApp
from shep_tui.widgets.cells import Row, wrap
from shep_tui.widgets.dialog import Answer, Question
from store.accounts.settings import Account
from store.crypto import engine, keyring
from store.crypto.protection import MissingKeys, Recipient, author_of, recipients_of
from store.errors import ShepError
from store.mail.compose.identity import is_to_be_encrypted, is_to_be_signed
from store.mail.compose.letter import Letter

MOST_ROWS = 2
_MARKS = {"confirmed": ("✓", "success"), "published": ("✓", "success"), "accepted": ("✓", "warning")}


class Found(NamedTuple):
    scheme: str = ""
    recipients: tuple[Recipient, ...] = ()
    problem: str = ""


def look(account: Account, letter: Letter) -> Found:
    """It runs gpg, so it is for a lane."""
    try:
        author, is_secret = author_of(account, letter), is_to_be_encrypted(account, letter)
        if is_to_be_signed(account, letter):
            author.key_to("sign")
        if is_secret:
            author.key_to("encrypt")
        return Found(engine.NAMES[author.scheme], tuple(recipients_of(letter, author)) if is_secret else ())
    except ShepError as error:
        return Found(problem=str(error))


class KeysLine:
    def __init__(self, app: ShepApp) -> None:
        self.protection, self.found = "", Found()
        self._app = app
        self._asked: object = None

    def follow(self, account: Account, letter: Letter, protection: str) -> None:
        """Looks in the keyring again if the letter has other people, or another protection."""
        asked = (protection, letter.sender, letter.to, letter.cc, letter.bcc, letter.accepted)
        self.protection = protection
        if protection and asked != self._asked:
            lanes = self._app.session.lanes
            lanes.run_newest("keys", partial(look, account, letter), self._take, self._app.toasts.fail)
        self._asked = asked

    def forget(self) -> None:
        self._asked = None

    def _take(self, found: Found) -> None:
        self.found = found

    def rows(self, width: int) -> list[Row]:
        found = self.found
        row: Row = ((self.protection.capitalize(), "bold"), (f", with {found.scheme}" * bool(found.scheme), "muted"))
        row += ((f"  {found.problem}", "error"),) if found.problem else ()
        for each in sorted(found.recipients, key=lambda each: not each.lack):  # What needs the person is never cut off.
            mark, style = _MARKS.get(each.finding, ("?", "warning") if each.can_be_accepted else ("✗", "error"))
            remark = "" if each.finding == "confirmed" else f" ({each.finding.replace('missing', 'no key')})"
            row += ("  ", ""), (f"{mark} {each.address}{remark}".replace(" ", "\xa0"), style)  # It wraps as one.
        return list(wrap(row, width))[:MOST_ROWS]


def ask_about(
    app: ShepApp, missing: MissingKeys, letter: Letter, send: Callable[[Letter], None], find: Callable[[], None]
) -> None:
    doubtful = missing.doubtful
    lines = [f"{each.address} {each.lack}." for each in missing.lacking]
    lines += (f"\nCompare the key of {name} with its owner:\n{keyring.spaced(key)}" for name, key in doubtful.items())
    answers: list[Answer] = [("l", "Look up", find)] if missing.scheme == "openpgp" else []
    if doubtful:
        accepted = replace(letter, accepted=(*letter.accepted, *doubtful.values()))
        answers.append(("u", "Use it once", partial(send, accepted)))
    answers += ("C", "Send in clear", partial(send, replace(letter, encrypt=False))), ("escape n", "Back", None)
    Question.ask(app, "It cannot be encrypted", "\n".join(lines), *answers, buttons=len(answers))
