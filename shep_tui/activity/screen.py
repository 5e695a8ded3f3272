"""The Activity screen: the accounts' health, open work, history and errors."""

import time
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from textual import events, on
from textual.app import ComposeResult
from textual.content import Content
from textual.style import Style
from textual.widgets import Static

from shep_tui.activity import words
from shep_tui.activity.alerts import Alert, standing
from shep_tui.activity.panes import WIDE, Detail, Health
from shep_tui.screens.dialogs import confirm
from shep_tui.screens.live import LiveScreen
from shep_tui.screens.ordered import explain
from shep_tui.widgets.inputs import Typed
from shep_tui.widgets.rows import Line, Rows, remark
from store.actions import states
from store.actions.kinds import Move, Send
from store.producer.history import History
from store.reader.activity import AccountStatus, Activity, Group, QueueRow

MOST_GROUPS = 200
TABS = ("Work", "History", "Errors", "Alerts")
_EMPTY = {
    "Work": "Nothing is waiting. Every change has reached the server.",
    "History": "Nothing has been done yet.",
    "Errors": "No errors since Shep started.",
    "Alerts": "No alerts.",
}
_URGENT = (states.NEEDS_REVIEW, states.FAILED, states.HELD)


class Overview(NamedTuple):
    accounts: list[AccountStatus]
    work: list[Group]
    history: list[Group]


class ActivityScreen(LiveScreen[Overview]):
    PLACE = "activity"
    TITLES: ClassVar[dict[str, str]] = {
        "open": "Act on the group's rows one by one",
        "undo": "Undo this group",
        "redo": "Redo this group",
        "back": "Back",
        "cancel": "Back",
    }
    ON_OFFER: ClassVar[set[str]] = {
        "open",
        "retry",
        "keep",
        "resolve",
        "release",
        "pause",
        "retract",
        "undo",
        "redo",
        "dismiss",
    }
    AUTO_FOCUS = "#groups"
    DEFAULT_CSS = """
    ActivityScreen {
        & #tabs { height: 1; padding: 0 1; }
        & #groups { height: 1fr; }
        & #groups:blur { border: round $foreground 25%; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self.tab = TABS[0]
        self.groups, self._tabs = Rows("groups"), Static(id="tabs")
        self._health = Health(len(self.host.store.accounts))
        self._detail = Detail(self.host, self._sampled)
        self._labelled: object = None
        self._alerts: dict[str, Alert] = {}

    def compose(self) -> ComposeResult:
        yield self._health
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

    @property
    def alert(self) -> Alert | None:
        return self._alerts.get(self.groups.current or "")

    @property
    def tabs(self) -> tuple[str, ...]:
        return TABS if self._alerts or self.tab == "Alerts" else TABS[:-1]

    @property
    def cursor(self) -> Rows:
        return self._detail.rows if self.focused is self._detail.rows else self.groups

    @property
    def row(self) -> QueueRow | None:
        """The one row that commands apply to, in place of the whole group."""
        return None if self.cursor is self.groups else self._detail.row

    def must_wait(self, event: Typed) -> bool:
        return super().must_wait(event) or (self.cursor is not self.groups and self._detail.sample is None)

    # Drawing

    def draw(self, shown: Overview) -> None:
        self._health.show(shown.accounts)
        self._alerts = standing(shown.accounts)
        if self._alerts and self._labelled is None and not any(group.state in _URGENT for group in shown.work):
            self.tab = "Alerts"
        counts = {"Work": len(shown.work), "Errors": len(self.host.errors), "Alerts": len(self._alerts)}
        if self._labelled != (self.tab, counts):
            self._labelled = self.tab, counts
            self._tabs.update(Content(" ").join(self._tab_label(tab, counts.get(tab, 0)) for tab in self.tabs))
        before = self.groups.current
        self.groups.show(self._listed(shown, time.time()) or [remark(_EMPTY[self.tab])])
        if self.groups.current != before:
            self.set_focus(self.groups)  # The rows below are now another group's.
        self._draw_detail()

    def _tab_label(self, tab: str, count: int) -> Content:
        text = f" {''.join(self.host.keymap.keys_for(tab.lower())[:1])} {tab}{f' ({count:,})' if count else ''} "
        style = "bold reverse $primary" if tab == self.tab else "dim"
        return Content.styled(text, style).stylize(Style.from_meta({"tab": tab}))

    def _listed(self, shown: Overview, now: float) -> list[Line]:
        if self.tab == "Alerts":
            return [alert.line(name, len(shown.accounts) > 1) for name, alert in self._alerts.items()]
        if self.tab == "Errors":
            return [words.error_line(n, *error) for n, error in enumerate(self.host.errors)][: -MOST_GROUPS - 1 : -1]
        groups = shown.work if self.tab == "Work" else shown.history
        lines = [words.group_line(group, now, self.size.width >= WIDE) for group in groups[:MOST_GROUPS]]
        if len(groups) > MOST_GROUPS:
            lines.append(remark(f"And {len(groups) - MOST_GROUPS:,} more, which `shep queue list` shows."))
        return lines

    @on(Rows.OptionHighlighted)
    @on(events.DescendantFocus)
    def _draw_detail(self) -> None:
        group, current = self.group, self.groups.current
        self._detail.display = current is not None
        if group:
            self._detail.show_group(group, inside=self.cursor is not self.groups)
        elif alert := self.alert:
            self._detail.show_text(alert.story())
        else:
            self._detail.show_text(self.host.errors[int(current[1:])][1] if current and self.tab == "Errors" else "")
        self.show_hints()

    def _sampled(self) -> None:
        self._draw_detail()
        self.go_on()

    def on_resize(self) -> None:
        self.redraw()

    def hints(self) -> dict[str, str]:
        group, row, accounts = self.group, self.row, self.shown.accounts if self.shown else []
        whole = group if self.cursor is self.groups else None
        has = {row.state} if row else whole.states.keys() if whole else set[str]()
        refused = group and group.can_retry and states.FAILED in has
        uncertain_send = whole and whole.sends and states.NEEDS_REVIEW in has  # All the rest of it waits for the send.
        offered = [
            (refused or states.KEPT in has, "retry", "Retry"),
            (refused and group and group.can_keep and (not row or isinstance(row.action, Move)), "keep", "Keep here"),
            (states.NEEDS_REVIEW in has, "resolve", "Resolve"),
            (states.HELD in has, "release", "Approve"),
            (whole and states.QUEUED in has and not whole.paused, "pause", "Pause"),
            (whole and states.QUEUED in has and whole.paused and not uncertain_send, "pause", "Resume"),
            (has & {*states.UNDISPATCHED, states.WAITING, states.FAILED, states.NEEDS_REVIEW}, "retract", "Cancel"),
            (whole and whole.can_undo, "undo", "Undo"),
            (whole and whole.can_redo, "redo", "Redo"),
            (self.alert and self.alert.is_news, "dismiss", "Dismiss"),
            (any(map(words.needs_sign_in, accounts)), "reconnect", "Reconnect"),
            (whole and sum(whole.states.values()) > 1, "open", "One by one"),
            (True, "back", "Back"),
            (True, "sync", "Sync"),
        ]
        return {name: label for applies, name, label in offered if applies}

    # Actions

    def on_click(self, event: events.Click) -> None:
        if tab := event.style.meta.get("tab"):
            self._turn_to(tab)

    def _turn_to(self, tab: str) -> None:
        self.tab = tab
        self.set_focus(self.groups)
        self.groups.show([], afresh=True)
        self.redraw()

    def action_work(self) -> None:
        self._turn_to("Work")

    def action_history(self) -> None:
        self._turn_to("History")

    def action_errors(self) -> None:
        self._turn_to("Errors")

    def action_alerts(self) -> None:
        self._turn_to("Alerts")

    def action_next_tab(self) -> None:
        self._turn_to(self.tabs[(self.tabs.index(self.tab) + 1) % len(self.tabs)])

    def action_previous_tab(self) -> None:
        self._turn_to(self.tabs[self.tabs.index(self.tab) - 1])

    async def action_dismiss(self, result: None = None) -> None:
        """Replaces Textual's action of this name, which would close the screen."""
        if alert := self.alert:
            self.recover(lambda recovery: recovery.dismiss([alert.text], alert.account))

    def action_open(self) -> None:
        self._draw_detail()
        self.set_focus(self._detail.rows)

    def action_back(self) -> None:
        if self.cursor is self.groups:
            self.leave()
        else:
            self.set_focus(self.groups)

    def _meant(self) -> tuple[list[str], str]:
        """The name of the row or group under the cursor, and its description."""
        group, row = self.group, self.row
        assert group
        if row:
            return [f"q{row.id}"], f"{group.label}\nOnly: {row.subject or row.folder or '(no subject)'}"
        return [f"g{group.id}"], group.label

    def action_retry(self) -> None:
        names, _ = self._meant()
        self.recover(lambda recovery: recovery.retry(names))

    def action_keep(self) -> None:
        names, _ = self._meant()
        self.recover(lambda recovery: recovery.keep(names))

    def action_pause(self) -> None:
        (names, _), paused = self._meant(), self.group and self.group.paused
        self.recover(lambda recovery: recovery.resume(names) if paused else recovery.pause(names))

    def action_resolve(self) -> None:
        [name], label = self._meant()
        self.resolve(
            name, label, isinstance(self.row.action, Send) if self.row else bool(self.group and self.group.sends)
        )

    def action_release(self) -> None:
        names, label = self._meant()
        text = f"{label}\n\nThe next sync applies it."
        confirm(self.app, "Approve this?", text, "Approve", lambda: self.recover(lambda it: it.approve(names)))

    def action_retract(self) -> None:
        (names, label), host = self._meant(), self.host

        def job() -> int:
            from store.owner.cancel import cancel

            with host.store:  # Closes this thread's connection.
                return len(cancel(host.store, names))

        def start() -> None:
            self.in_thread(job, lambda _: self.reload(), lambda error: host.tell(explain(error), error=True))

        text = f"{label}\n\nWhat has not reached the server is dropped. What is done stays done."
        if "resolve" in self.hints():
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
