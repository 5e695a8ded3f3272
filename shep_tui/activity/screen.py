"""The Activity screen: the accounts' health, open work, history and errors."""

import time
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.style import Style
from textual.widgets import Static

from shep_tui.activity import words
from shep_tui.activity.live import LiveScreen
from shep_tui.activity.rows import Line, Rows, remark
from shep_tui.compose.dialogs import Choice, confirm
from shep_tui.compose.inputs import explain
from shep_tui.compose.keybar import Hint
from store.actions import states
from store.mail.text import clean, clean_line
from store.producer.history import History
from store.reader.activity import AccountStatus, Activity, Group, QueueRow

MOST_GROUPS = 200
MOST_ROWS = 50
WIDE = 120
TABS = ("Work", "History", "Errors")
_EMPTY = {
    "Work": "Nothing is waiting. Every change has reached the server.",
    "History": "Nothing has been done yet.",
    "Errors": "No errors since Shep started.",
}
_URGENT = (states.NEEDS_REVIEW, states.FAILED, states.HELD)


class Overview(NamedTuple):
    accounts: list[AccountStatus]
    work: list[Group]
    history: list[Group]


class ActivityScreen(LiveScreen[Overview]):
    AUTO_FOCUS = "#groups"
    DEFAULT_CSS = """
    ActivityScreen {
        & #accounts {
            height: auto; max-height: 30%; padding: 0 1; background: $background; scrollbar-size-vertical: 1;
            border: round $foreground 25%; border-title-color: $foreground; border-title-style: bold;
            & Horizontal { height: auto; }
            & .state { width: auto; padding-right: 2; }
            & .detail { width: 1fr; max-height: 3; color: $text-muted; }
        }
        & #tabs { height: 1; padding: 0 1; }
        & #groups { height: 1fr; }
        & #detail {
            height: 1fr; background: $background; border: round $foreground 25%;
            border-title-color: $foreground; border-subtitle-color: $text-muted;
        }
        & #advice { padding: 0 1; }
        & #rows { height: 1fr; border: none; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "turn(1)"),
        Binding("shift+tab", "turn(-1)"),
        Binding("J", "scroll_rows(1)"),
        Binding("K", "scroll_rows(-1)"),
        *(Binding(str(number), f"tab({tab!r})") for number, tab in enumerate(TABS, 1)),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.tab = TABS[0]
        self._accounts = VerticalScroll(id="accounts", can_focus=False)
        self._tabs, self._advice = Static(id="tabs"), Static(id="advice")
        self.groups, self.rows = Rows("groups"), Rows("rows")
        self.rows.can_focus = False
        self._detail = Vertical(self._advice, self.rows, id="detail")
        self._sampled: Group | None = None

    def compose(self) -> ComposeResult:
        self._accounts.border_title = "Activity"
        with self._accounts:
            for _ in self.host.store.accounts:
                yield Horizontal(Static(classes="state"), Static(classes="detail"))
        yield self._tabs
        yield self.groups
        yield self._detail
        yield self.keybar

    def fetcher(self) -> Callable[[], Overview]:
        store = self.host.store

        def fetch() -> Overview:
            activity = Activity(store)
            with store.db.read():
                work = sorted(activity.open_groups(), key=lambda group: group.state not in _URGENT)
                return Overview(activity.accounts(), work, activity.history(MOST_GROUPS // 2))

        return fetch

    @property
    def group(self) -> Group | None:
        listed = [] if self.shown is None else self.shown.work if self.tab == "Work" else self.shown.history
        return next((group for group in listed if f"g{group.id}" == self.groups.current), None)

    # Drawing

    def draw(self, shown: Overview) -> None:
        now = time.time()
        width = max(len(account.name) for account in shown.accounts)
        healths = [words.health(account, now) for account in shown.accounts]
        for account, (state, style, detail), line in zip(shown.accounts, healths, self._accounts.children, strict=True):
            state = state.ljust(max(len(health[0]) for health in healths))
            name, told = line.query(Static)
            name.update(Content.assemble((f"{clean_line(account.name):{width}}  ", "bold"), (state, style)))
            told.update(Content(clean_line(detail)))
        counts = {"Work": len(shown.work), "Errors": len(self.host.errors)}
        self._tabs.update(Content(" ").join(self._tab_label(tab, counts.get(tab, 0)) for tab in TABS))
        self.groups.show(self._listed(shown, now) or [remark(_EMPTY[self.tab])])
        self._draw_detail()

    def _tab_label(self, tab: str, count: int) -> Content:
        text = f" {TABS.index(tab) + 1} {tab}{f' ({count:,})' if count else ''} "
        style = "bold reverse $primary" if tab == self.tab else "dim"
        return Content.styled(text, style).stylize(Style.from_meta({"tab": tab}))

    def _listed(self, shown: Overview, now: float) -> list[Line]:
        if self.tab == "Errors":
            return [words.error_line(n, *error) for n, error in enumerate(self.host.errors)][: -MOST_GROUPS - 1 : -1]
        groups = shown.work if self.tab == "Work" else shown.history
        lines = [words.group_line(group, now, self.size.width >= WIDE) for group in groups[:MOST_GROUPS]]
        if len(groups) > MOST_GROUPS:
            lines.append(remark(f"And {len(groups) - MOST_GROUPS:,} more, which `shep queue list` shows."))
        return lines

    @on(Rows.OptionHighlighted)
    def _moved(self) -> None:
        self._draw_detail()
        self.keybar.show(self.hints())

    def on_resize(self) -> None:
        self._sampled = None
        self.redraw()

    def _draw_detail(self) -> None:
        group, current = self.group, self.groups.current
        self._detail.display = current is not None
        self.rows.display = group is not None
        if group is None:
            self._detail.border_title = self._detail.border_subtitle = ""
            self._advice.update(Content(clean(self.host.errors[int(current[1:])][1]) if current else ""))
            return
        self._detail.border_title = Content(words.group_summary(group))
        advice = Content.styled(words.ADVICE.get(words.group_state(group), ""), "dim")
        reason = Content.styled(clean_line(group.error or "")[:400], "$error" if group.can_retry else "")
        self._advice.update(Content("\n").join(part for part in (advice, reason) if part))
        self._advice.display = bool(advice or reason)
        if group is not self._sampled:
            self._sample(group)

    def _sample(self, group: Group) -> None:
        store, other = self.host.store, self._sampled is None or self._sampled.id != group.id
        self._sampled = group
        if other:
            self.rows.show([], afresh=True)

        def fetch() -> list[QueueRow]:
            return Activity(store).sample(group.id, MOST_ROWS) if group is self._sampled else []

        def show(rows: list[QueueRow]) -> None:
            if group is self._sampled and self.is_attached:
                total = sum(group.states.values())
                self._detail.border_subtitle = f"the first {len(rows)} of {total:,}" if total > len(rows) else ""
                self.rows.show([words.row_line(row, group, self.size.width >= WIDE) for row in rows])

        self.host.read(fetch, show)

    def hints(self) -> list[Hint]:
        group = self.group
        has = group.states.keys() if group else set[str]()
        accounts = self.shown.accounts if self.shown else []
        uncertain_send = group and group.sends and states.NEEDS_REVIEW in has  # All the rest of it waits for the send.
        offered = [
            (group and (group.can_retry or states.KEPT in has), Hint("r", "Retry", "retry")),
            (group and group.can_keep, Hint("h", "Keep here", "keep")),
            (states.NEEDS_REVIEW in has, Hint("v", "Resolve", "resolve")),
            (states.HELD in has, Hint("a", "Approve", "approve")),
            (group and states.QUEUED in has and not group.paused, Hint("p", "Pause", "pause")),
            (group and states.QUEUED in has and group.paused and not uncertain_send, Hint("p", "Resume", "resume")),
            (has & {*states.UNDISPATCHED, states.FAILED, states.NEEDS_REVIEW}, Hint("x", "Cancel", "cancel")),
            (group and group.can_undo, Hint("u", "Undo", "undo")),
            (group and group.can_redo, Hint("U", "Redo", "redo")),
            (any(map(words.needs_sign_in, accounts)), Hint("c", "Reconnect", "reconnect")),
            (True, Hint("$", "Sync", "sync")),
            (True, Hint("q", "Back", "back")),
        ]
        return [hint for applies, hint in offered if applies]

    # Actions

    def on_click(self, event: events.Click) -> None:
        if tab := event.style.meta.get("tab"):
            self.action_tab(tab)

    def action_tab(self, tab: str) -> None:
        self.tab, self._advice.display = tab, True
        self.groups.show([], afresh=True)
        self.redraw()

    def intercept(self, key: str) -> bool:
        if key in ("left", "right"):  # The list would take them for scrolling.
            self.action_turn(1 if key == "right" else -1)
        return key in ("left", "right")

    def action_turn(self, step: int) -> None:
        self.action_tab(TABS[(TABS.index(self.tab) + step) % len(TABS)])

    def action_scroll_rows(self, step: int) -> None:
        self.rows.scroll_relative(y=step * max(self.rows.size.height - 1, 1), animate=False)

    def action_retry(self) -> None:
        if name := self.groups.current:
            self.recover(lambda recovery: recovery.retry([name]))

    def action_keep(self) -> None:
        if name := self.groups.current:
            self.recover(lambda recovery: recovery.keep([name]))

    def action_pause(self) -> None:
        if name := self.groups.current:
            self.recover(lambda recovery: recovery.pause([name]))

    def action_resume(self) -> None:
        if name := self.groups.current:
            self.recover(lambda recovery: recovery.resume([name]))

    def action_resolve(self) -> None:
        if group := self.group:
            self.resolve(f"g{group.id}", group.label, group.sends)

    def action_approve(self) -> None:
        if group := self.group:
            names, text = [f"g{group.id}"], f"{group.label}\n\nThe next sync applies it."
            confirm(self.app, "Approve this?", text, "Approve", lambda: self.recover(lambda it: it.approve(names)))

    def action_cancel(self) -> None:
        group, host = self.group, self.host
        if group is None:
            return

        def job() -> int:
            from store.owner.cancel import cancel

            with host.store:  # Closes this thread's connection.
                return len(cancel(host.store, [f"g{group.id}"]))

        def start() -> None:
            self.in_thread(job, lambda _: self.reload(), lambda error: host.tell(explain(error), error=True))

        text = f"{group.label}\n\nWhat has not reached the server is dropped. What is done stays done."
        if states.NEEDS_REVIEW in group.states:
            text += " A step whose result is unknown may still have happened."
        confirm(self.app, "Cancel this?", text, "Cancel it", start, "Leave it")

    def action_undo(self) -> None:
        if group := self.group:
            host = self.host
            host.write(lambda: History(host.store, "app").undo(group.id), host.announce_reversal)

    def action_redo(self) -> None:
        if group := self.group:
            host = self.host
            host.write(lambda: History(host.store, "app").redo(group.id), host.announce_reversal)

    def action_reconnect(self) -> None:
        from shep_tui.setup.reconnect import reconnect

        host = self.host
        names = [account.name for account in self.shown.accounts if words.needs_sign_in(account)] if self.shown else []
        if len(names) == 1:
            reconnect(host, names[0])
        elif names:
            choices = [(str(number), name) for number, name in enumerate(names[:9], 1)]
            self.app.push_screen(
                Choice("Reconnect", "Which account?", choices),
                lambda key: reconnect(host, names[int(key) - 1]) if key else None,
            )
