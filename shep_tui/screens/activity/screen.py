"""The Activity screen: the accounts' health, a tab of groups, errors or alerts, and the one under the cursor."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.containers import Vertical

from shep_tui.keys.router import Typed
from shep_tui.lanes import NotYet
from shep_tui.screens.activity import words
from shep_tui.screens.live import LiveScreen, Meant
from shep_tui.screens.reversing import before_redo
from shep_tui.widgets.cells import Row, lines_of, target
from shep_tui.widgets.dialog import confirm
from shep_tui.widgets.pane import Heading, Pane, Text
from shep_tui.widgets.row_list import Line, RowList, remark
from shep_tui.words import NO_SUBJECT
from store.actions.states import UNDISPATCHED
from store.disk.store import Store
from store.owner.cancel import cancel
from store.producer.history import History, Reversal
from store.producer.recovery import Recovery
from store.reader.activity import AccountStatus, Activity, Group, QueueRow
from store.terms import GroupId, Origin, State

MOST_GROUPS = MOST_ROWS = 200
WIDE = 120
_WHEN_EMPTY = {
    "Work": "Nothing is waiting. Every change has reached the server.",
    "History": "Nothing has been done yet.",
    "Errors": "No errors since Shep started.",
    "Alerts": "No alerts.",
}
_URGENT = (State.NEEDS_REVIEW, State.FAILED, State.HELD)


class Overview(NamedTuple):
    accounts: list[AccountStatus]
    work: list[Group]
    history: list[Group]
    alerts: dict[str, words.Alert]
    scheduled: set[GroupId]  # Those with a send whose time has not come.


class ActivityScreen(LiveScreen[Overview]):
    KEYS = "activity"
    ON_OFFER = frozenset({"open", "retry", "keep", "resolve", "release", "pause", "retract", "undo", "redo", "dismiss"})
    TITLES: ClassVar = {"open": "Act on its rows one by one", "undo": "Undo this group", "redo": "Redo this group"}

    def __init__(self) -> None:
        self._groups, self._rows, self._detail = RowList(), RowList(), Vertical(classes="apart")
        super().__init__(self._groups)
        self._tab = ""  # Chosen once the first overview is read.
        self._sampled: Group | None = None  # The group whose rows were last asked for.
        self._sample: dict[str, QueueRow] | None = None  # Its first rows, once they are read.

    def compose(self) -> ComposeResult:
        yield Heading(lambda: ("Activity", ""))
        yield Text(lambda width: words.health_rows(self.shown.accounts if self.shown else [], width), id="health")
        yield Heading(self._tab_labels)
        yield self._groups
        with self._detail:
            yield Heading(self._summary)
            yield Text(self._explanation)
            yield self._rows
        yield from self.footer()

    def read(self, store: Store) -> Overview:
        activity = Activity(store)
        with store.db.read():
            accounts, work, history = activity.accounts(), activity.open_groups(), activity.history(MOST_GROUPS // 2)
            scheduled = {row.group for row in activity.outbox() if row.is_scheduled}
        work.sort(key=lambda group: group.state not in _URGENT)
        return Overview(accounts, work, history, words.alerts(accounts), scheduled)

    @property
    def group(self) -> Group | None:
        listed = [] if self.shown is None else self.shown.work if self._tab == "Work" else self.shown.history
        name = self._groups.current
        return next((group for group in listed if f"g{group.id}" == name), None)

    @property
    def row(self) -> QueueRow | None:
        """The one row that commands apply to instead of the whole group, while the cursor is among the rows."""
        return (self._sample or {}).get(self._rows.current or "") if self.cursor is self._rows else None

    @property
    def alert(self) -> words.Alert | None:
        return self.shown.alerts.get(self._groups.current or "") if self.shown else None

    def must_wait(self, typed: Typed) -> bool:
        return super().must_wait(typed) or (
            self.cursor is self._rows and self.app.session.lanes.outstanding("rows") > 0
        )

    def fill(self, shown: Overview) -> None:
        self.app.toasts.unseen_errors = 0
        if not self._tab:
            self._tab = "Alerts" if shown.alerts and not any(each.state in _URGENT for each in shown.work) else "Work"
        before, wide = self._groups.current, self.app.size.width >= WIDE
        self._groups.show(self._listed(shown, wide) or [remark(_WHEN_EMPTY[self._tab])])
        if self._groups.current != before:
            self.cursor = self._groups  # The rows below are now another group's.
        self._read_rows()
        group, inside = self.group, self.cursor is self._rows
        self._rows.show([words.row_line(row, group, wide) for row in (self._sample or {}).values()] if group else [])
        self._groups.cursor_style, self._rows.cursor_style = ("resting", "cursor") if inside else ("cursor", "")
        self._detail.display = self._groups.current is not None

    def _listed(self, shown: Overview, wide: bool) -> list[Line]:
        if self._tab == "Alerts":
            return [alert.line(name, len(shown.accounts) > 1) for name, alert in shown.alerts.items()]
        if self._tab == "Errors":
            newest = list(enumerate(self.app.toasts.errors))[: -MOST_GROUPS - 1 : -1]
            return [words.error_line(number, *error) for number, error in newest]
        groups = shown.work if self._tab == "Work" else shown.history
        lines = [words.group_line(group, wide, group.id in shown.scheduled) for group in groups[:MOST_GROUPS]]
        if len(groups) > MOST_GROUPS:
            lines.append(remark(f"And {len(groups) - MOST_GROUPS:,} more, which `shep queue list` shows."))
        return lines

    def _read_rows(self) -> None:
        """Reads the first rows of the group under the cursor, unless that has been asked for."""
        group, session = self.group, self.app.session
        if group is None or group is self._sampled:
            return
        if self._sampled is None or self._sampled.id != group.id:
            self._sample = None
            self._rows.show([])
        self._sampled = group

        def arrived(rows: list[QueueRow]) -> None:
            if group is self._sampled and self.shown and not self.left:
                self._sample = {f"q{row.id}": row for row in rows}
                self.fill(self.shown)

        def failed(error: Exception) -> None:
            arrived([])
            session.toasts.fail(error)

        session.lanes.run_newest("rows", lambda: Activity(session.store).sample(group.id, MOST_ROWS), arrived, failed)

    def _tabs(self) -> dict[str, int]:
        """Each tab, with its count."""
        work, alerts = (len(self.shown.work), len(self.shown.alerts)) if self.shown else (0, 0)
        tabs = {"Work": work, "History": 0, "Errors": len(self.app.toasts.errors)}
        return tabs | {"Alerts": alerts} if alerts or self._tab == "Alerts" else tabs

    def _tab_labels(self) -> tuple[Row, str]:
        row: Row = ()
        for tab, count in self._tabs().items():
            text = f" {''.join(self.app.keymap.keys_for(tab.lower())[:1])} {tab}{f' ({count:,})' if count else ''} "
            row += target("command", tab.lower()), (text, "resting title" if tab == self._tab else "muted"), (" ", "")
        return (*row, target("")), ""

    def _summary(self) -> tuple[Row, str]:
        if (group := self.group) is None:
            return (), ""
        total, listed = sum(group.states.values()), len(self._sample or ())
        return ((f" {words.group_summary(group)}", "bold"),), f"the first {listed} of {total:,}" * (0 < listed < total)

    def _explanation(self, width: int) -> list[Row]:
        if group := self.group:
            return words.advice(group, (self._sample or {}).values(), self.row)
        if alert := self.alert:
            return lines_of(alert.story())
        name = self._groups.current
        return lines_of(self.app.toasts.errors[int(name[1:])][1]) if name and self._tab == "Errors" else []

    def offered(self) -> list[tuple[object, str, str]]:
        group, row, accounts = self.group, self.row, self.shown.accounts if self.shown else []
        whole = group if self.cursor is self._groups else None
        has = {row.state} if row else whole.states.keys() if whole else set[State]()
        refused = group and group.can_retry and State.FAILED in has
        uncertain_send = whole and whole.sends and State.NEEDS_REVIEW in has  # All the rest of it waits for the send.
        return [
            (refused or State.KEPT in has, "retry", "Retry"),
            (refused and group and group.can_keep and (not row or row.action.moves_mail), "keep", "Keep here"),
            (State.NEEDS_REVIEW in has, "resolve", "Resolve"),
            (State.HELD in has, "release", "Approve"),
            (whole and State.QUEUED in has and not whole.paused, "pause", "Pause"),
            (whole and State.QUEUED in has and whole.paused and not uncertain_send, "pause", "Resume"),
            (has & {*UNDISPATCHED, State.WAITING, State.FAILED, State.NEEDS_REVIEW}, "retract", "Cancel"),
            (whole and whole.can_undo, "undo", "Undo"),
            (whole and whole.can_redo, "redo", "Redo"),
            (self.alert and self.alert.is_news, "dismiss", "Dismiss"),
            (any(each.enabled and each.health.needs_a_person for each in accounts), "reconnect", "Reconnect"),
            (whole and sum(whole.states.values()) > 1, "open", "One by one"),
            (True, "back", "Back"),
            (True, "sync", "Sync"),
        ]

    def _turn_to(self, tab: str) -> None:
        self._tab, self.cursor = tab, self._groups
        self._groups.show([])
        if self.shown:
            self.fill(self.shown)

    def handler(self, name: str) -> Callable[..., object] | None:
        """Each tab has a command of its name."""
        tabs = list(self._tabs())
        at = tabs.index(self._tab or "Work")
        tab = {"next-tab": tabs[(at + 1) % len(tabs)], "previous-tab": tabs[at - 1]}.get(name, name.capitalize())
        return partial(self._turn_to, tab) if tab in _WHEN_EMPTY else super().handler(name)

    def do_open(self) -> None:
        self._read_rows()
        self.cursor = self._rows

    def do_back(self) -> None:
        if self.cursor is self._groups:
            self.leave()
        self.cursor = self._groups

    def click_line(self, click: Pane.Clicked) -> None:
        self.cursor = self._rows if click.value.startswith("q") else self._groups
        self.cursor.point_at(click.value)

    def wheel(self, pane: Pane, rows: int) -> None:
        if pane is self._groups:
            self.cursor = self._groups
        super().wheel(pane, rows)

    def meant(self) -> Meant:
        group, row = self.group, self.row
        assert group
        if row is None:
            if self._sample is None:
                raise NotYet
            first = next(iter(self._sample.values()), None)  # Those that need a person come first.
            is_event = bool(first and first.action.event_id())
            is_unknown = first and is_event and first.state == State.NEEDS_REVIEW  # A message after it has not left.
            sends = first.action.reaches_others if first and is_unknown else group.sends
            return Meant(f"g{group.id}", group.label, sends, is_event)
        only = row.subject or row.folder or NO_SUBJECT
        return Meant(
            f"q{row.id}", f"{group.label}\nOnly: {only}", row.action.reaches_others, bool(row.action.event_id())
        )

    def do_dismiss(self) -> None:
        store = self.app.store
        if alert := self.alert:
            self.write(lambda: Recovery(store, Origin.APP).dismiss([alert.text], alert.account))

    def do_keep(self) -> None:
        self.recover(Recovery.keep)

    def do_pause(self) -> None:
        self.recover(Recovery.resume if self.group and self.group.paused else Recovery.pause)

    def do_retract(self) -> None:
        (name, label, *_), session = self.meant(), self.app.session

        def job() -> int:
            with session.store:  # Closes this thread's connection.
                cancel(session.store, [name])
                return session.reader.revision()

        text = f"{label}\n\nWhat has not reached the server is dropped. What is done stays done."
        if self.offers("resolve"):
            text += " A change whose result is unknown may still have happened."
        start = partial(session.lanes.run_apart, job, session.browser.catch_up, session.toasts.fail)
        confirm(self.app, "Cancel this?", text, "Cancel it", start, "Leave it")

    def _reverse(self, reverse: Callable[[History, GroupId], Reversal], group: GroupId) -> None:
        session = self.app.session
        self.write(lambda: reverse(History(session.store, Origin.APP), group), session.staging.announce)

    def do_undo(self) -> None:
        if group := self.group:
            self._reverse(History.undo, group.id)

    def do_redo(self) -> None:
        if group := self.group:
            before_redo(self.app, group.id, partial(self._reverse, History.redo, group.id))
