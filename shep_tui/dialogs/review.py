"""Asks before an action on a selection or a permanent one. It lives in memory only, so a kill leaves nothing."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from shep_tui.dialogs.dialog import Dialog, plain
from shep_tui.draw.cells import Row, fit, paragraph, target

if TYPE_CHECKING:
    from shep_tui.session import Session

MAX_COUNTS = 6


class Review(Dialog):
    width = 62

    def __init__(
        self,
        session: "Session",
        question: str,
        approve: Callable[[], object],
        *,
        counts: Sequence[tuple[str, int]] = (),
        note: str = "",
        permanent: bool = False,
    ) -> None:
        super().__init__(session, "Review")
        self.permanent = permanent
        self.tone = "error" if permanent else "border"
        self._question, self._approve, self._counts, self._note = question, approve, list(counts), note
        if rest := self._counts[MAX_COUNTS:]:
            self._counts[MAX_COUNTS:] = [("From other folders", sum(count for _, count in rest))]

    def approve(self) -> None:
        self.session.dialog = None
        self._approve()

    def hints(self) -> list[tuple[str, str]]:
        keys = self.session.keymap.keys_for
        yes = keys("approve") + ([] if self.permanent else keys("approve-reversible"))
        return [("/".join(yes), "Approve"), ("/".join(keys("decline")), "Decline")]

    def press(self, key: str, text: str) -> None:
        keymap = self.session.keymap
        for name in keymap.places["review"].get((key,), ()):
            if run := keymap.commands[name].run:
                run(self.session)

    def click(self, choice: int) -> None:
        if choice:
            self.approve()
        else:
            self.session.dismiss()

    def content(self, width: int, height: int) -> list[Row]:
        key = self.session.keymap.key_for
        rows = [plain(row, width) for row in [*paragraph(self._question, width, "bold")[:4], ()]]
        rows += [fit(((name, "soft"),), width, "surface", ((f" {count:,}", ""),)) for name, count in self._counts]
        notes = paragraph(self._note, width, "error" if self.permanent else "muted") if self._note else []
        rows += [plain(row, width) for row in [*[()] * bool(self._counts), *notes, ()]]
        yes = (
            f"  {key('approve')}  {'Delete for good' if self.permanent else 'Approve'}  ",
            "button" + " danger" * self.permanent,
        )
        no = (f"  {key('decline')}  Cancel  ", "panel")
        return [
            *rows[: height - 1],
            fit(
                (), width, "surface", (target("choice", 0), no, target("dialog"), ("  ", ""), target("choice", 1), yes)
            ),
        ]
