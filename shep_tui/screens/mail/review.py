"""The review before an action on a selection, or a permanent one. It lives in memory, so a kill leaves nothing."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from textual.widget import Widget

from shep_tui.host import Host
from shep_tui.keys.router import Task
from shep_tui.widgets.cells import Row, fit, paragraph
from shep_tui.widgets.dialog import BOX_ROWS, Dialog, buttons
from shep_tui.widgets.key_bar import Hint
from shep_tui.widgets.pane import Text

MAX_COUNTS = 6


class Case(NamedTuple):
    """What a review asks."""

    question: str
    approve: Task
    note: str
    permanent: bool = False
    counts: Sequence[tuple[str, int]] = ()


class Review(Dialog):
    """There is one, mounted ahead of time and used again, since mounting a screen takes longer than a key may."""

    def __init__(self) -> None:
        super().__init__("Review", 62)
        self._case = Case("", self.leave, "")

    @classmethod
    def install(cls, app: Host) -> None:
        app.install_screen(review := cls(), "review")
        app.push_screen(review)  # This is what mounts it.
        app.pop_screen()

    @classmethod
    def ask(cls, app: Host, case: Case) -> None:
        review = app.get_screen("review", cls)
        review._case = case
        review.box.set_class(case.permanent, "danger")
        review.open(app)

    def contents(self) -> Iterable[Widget]:
        yield Text(self._rows, base="surface")

    def _rows(self, width: int) -> list[Row]:
        case, key = self._case, self.app.keymap.key_for
        counts = list(case.counts[:MAX_COUNTS])
        if rest := case.counts[MAX_COUNTS:]:
            counts.append(("From other folders", sum(count for _, count in rest)))
        rows = [*paragraph(case.question, width, "bold")[:4], ()]
        rows += [fit(((name, "soft"),), width, "", ((f" {count:,}", ""),)) for name, count in counts]
        rows += [*[()] * bool(counts), *paragraph(case.note, width, "error" if case.permanent else "muted"), ()]
        yes = Hint(key("approve"), "Delete for good" if case.permanent else "Approve", "approve")
        style = "button danger" if case.permanent else "button"
        answers = buttons([Hint(key("decline"), "Cancel", "decline"), yes], width, style)
        return [*rows[: max(self.app.size.height - BOX_ROWS - len(answers), 1)], *answers]

    def hints(self) -> list[Hint]:
        keys = self.app.keymap.keys_for
        yes = keys("approve") + ([] if self._case.permanent else keys("approve-reversible"))
        return [Hint("/".join(yes), "Approve", "approve"), Hint("/".join(keys("decline")), "Decline", "decline")]

    def intercept(self, key: str) -> bool:
        lines = self.app.keymap.bindings["review"].get((key,), ())
        self.app.run_next(*lines)
        return bool(lines)

    def do_approve(self) -> None:
        self.answer(self._case.approve)

    def do_approve_reversible(self) -> None:
        if not self._case.permanent:
            self.do_approve()

    def do_decline(self) -> None:
        self.leave()
