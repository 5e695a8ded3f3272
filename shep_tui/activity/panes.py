"""The Activity screen's upper and lower panes: the accounts' health, and what one group or error holds."""

import time
from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from shep_tui.activity import words
from shep_tui.draw.cells import long_date
from shep_tui.host import Host
from shep_tui.widgets.rows import Rows
from store.mail.text import clean, clean_line
from store.reader.activity import AccountStatus, Activity, Group, QueueRow

MOST_ROWS = 200
WIDE = 120


class Health(VerticalScroll, can_focus=False):
    DEFAULT_CSS = """
    Health {
        height: auto; max-height: 30%; padding: 0 1; background: $background; scrollbar-size-vertical: 1;
        border: round $foreground 25%; border-title-color: $foreground; border-title-style: bold;
        & Horizontal { height: auto; }
        & .state { width: auto; padding-right: 2; }
        & .detail { width: 1fr; max-height: 3; color: $text-muted; }
    }
    """

    def __init__(self, accounts: int) -> None:
        super().__init__(*(Horizontal(Static(classes="state"), Static(classes="detail")) for _ in range(accounts)))
        self.border_title = "Activity"
        self._shown: object = None

    def show(self, accounts: list[AccountStatus]) -> None:
        healths = [words.health(account, time.time()) for account in accounts]
        if healths == self._shown:
            return
        self._shown, width = healths, max(len(account.name) for account in accounts)
        for account, (state, style, detail), line in zip(accounts, healths, self.children, strict=True):
            state = state.ljust(max(len(health[0]) for health in healths))
            name, told = line.query(Static)
            name.update(Content.assemble((f"{clean_line(account.name):{width}}  ", "bold"), (state, style)))
            told.update(Content(clean_line(detail)))


class Detail(Vertical):
    DEFAULT_CSS = """
    Detail {
        height: 1fr; background: $background; border: round $foreground 25%;
        border-title-color: $foreground; border-subtitle-color: $text-muted;
        &:focus-within { border: round $primary; }
        & #advice { padding: 0 1; }
        & #rows, & #rows:focus { height: 1fr; border: none; }
        & #rows:blur > .option-list--option-highlighted { background: transparent; text-style: none; }
    }
    """

    def __init__(self, host: Host, loaded: Callable[[], None]) -> None:
        super().__init__()
        self.rows = Rows("rows")
        self.sample: dict[str, QueueRow] | None = None  # None while the rows of another group are being read.
        self.group: Group | None = None
        self._advice = Static(id="advice")
        self._host, self._loaded = host, loaded
        self._told: object = None

    def compose(self) -> ComposeResult:
        yield self._advice
        yield self.rows

    @property
    def row(self) -> QueueRow | None:
        return (self.sample or {}).get(self.rows.current or "")

    def show_text(self, text: str) -> None:
        self.group, self.sample, self.rows.display = None, {}, False
        self.border_title = self.border_subtitle = ""
        self._advise(("", ""), (clean(text), ""))

    def show_group(self, group: Group, inside: bool) -> None:
        """`inside` is whether the cursor is on one of its rows."""
        if group is not self.group:
            self._read(group)
        row = self.row if inside else None
        state, error = (row.state, row.error) if row else (words.group_state(group), group.error)
        advice = words.ADVICE.get(state, words.DONE if row else "")
        due = max((each.not_before or 0 for each in ([row] if row else (self.sample or {}).values())), default=0)
        if state == "queued" and due > time.time():
            advice = f"Saved on this device. It leaves with the first sync after {long_date(due)}."
        if state == "failed" and group.sends:
            advice = "It was not sent. Retry it, or change it in the Outbox."
        elif group.is_sent_but_parked:
            advice = f"The message was sent; this is about its copy. {advice}"
        self._advise(
            (advice, "dim"),
            (clean_line(error or "")[:400] or " " * inside, "$error" if state == "failed" else ""),
        )

    def on_resize(self) -> None:
        self._lay_out()

    def _advise(self, *parts: tuple[str, str]) -> None:
        if parts != self._told:
            self._told = parts
            self._advice.update(Content("\n").join(Content.styled(*part) for part in parts if part[0]))
            self._advice.display = any(text for text, _ in parts)

    def _read(self, group: Group) -> None:
        store = self._host.store
        if self.group is None or self.group.id != group.id:
            self.sample = None
            self.rows.show([], afresh=True)
        self.group, self.rows.display = group, True
        self.border_title = Content(words.group_summary(group))

        def show(rows: list[QueueRow]) -> None:
            if group is self.group and self.is_attached:
                total = sum(group.states.values())
                self.border_subtitle = f"the first {len(rows)} of {total:,}" if total > len(rows) else ""
                self.sample = {f"q{row.id}": row for row in rows}
                self._lay_out()
                self._loaded()

        def failed(error: Exception) -> None:
            show([])
            self._host.tell(str(error), error=True)

        self._host.read(
            lambda: Activity(store).sample(group.id, MOST_ROWS) if group is self.group else [], show, failed
        )

    def _lay_out(self) -> None:
        if self.group and self.sample is not None:
            wide = self.screen.size.width >= WIDE
            self.rows.show([words.row_line(row, self.group, wide) for row in self.sample.values()])
