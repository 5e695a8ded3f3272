"""The Outbox: mail that has not left yet, and this device's drafts."""

import time
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult

from shep_tui.model.session import Start
from shep_tui.screens.live import LiveScreen, Meant, state_cell
from shep_tui.widgets.cells import Row, rule
from shep_tui.widgets.dialog import confirm
from shep_tui.widgets.pane import Heading, Pane, Text
from shep_tui.widgets.row_list import Cell, Line, RowList, remark
from shep_tui.words import NO_SUBJECT, ago, long_date, span
from store.actions.states import IN_FLIGHT
from store.disk.store import Store
from store.mail.text import counted
from store.producer.drafts import Drafts
from store.reader.activity import Activity, QueueRow
from store.reader.drafts import DraftInfo, DraftReader
from store.terms import DraftId, Origin, State

Unsent = dict[str, QueueRow | DraftInfo]
"""Sends and then drafts. Each is under its draft's name, so the cursor stays on a message that is taken back."""
_ROWS_OF_A_CHANGE = 50
_UNSTARTED = (State.HELD, State.QUEUED, State.WAITING)


def _recipients(row: QueueRow | DraftInfo) -> str:
    return row.recipients if isinstance(row, DraftInfo) else ", ".join(row.recipients)


def _standing(row: QueueRow | DraftInfo) -> tuple[Cell, str, str]:
    """A message's state, a few words on its time, and the whole story."""
    if isinstance(row, DraftInfo):
        story = "It is in the server's Drafts folder too." if row.synced else "It is not on the server yet."
        return Cell("✎ Draft", 14, "muted"), ago(row.updated_at), story
    age, reason, left = ago(row.created_at), row.error or "", (row.not_before or 0) - time.time()
    if row.state == State.QUEUED and row.not_before and left > 0:
        story = f"It leaves with the first sync after {long_date(row.not_before)}." if left > 60 else "It leaves soon."
        state = state_cell("scheduled") if left > 60 else state_cell(row.state, "· Queued")
        return state, f"in {span(left)}", f"{story} {reason}"
    if row.state == State.FAILED:
        return state_cell(row.state, "✗ Refused"), age, f"Not sent. {reason}"
    if row.state == State.NEEDS_REVIEW:
        return state_cell(row.state, "? Uncertain"), age, f"It may have been delivered. {reason}"
    if row.state == State.HELD:
        return state_cell(row.state), age, "It waits for your approval."
    if row.state in IN_FLIGHT:
        return state_cell(row.state, "▸ Sending"), age, "It is being handed to the server."
    return state_cell(row.state), age, f"Not sent yet: {reason}" if reason else "It leaves with the next sync."


def _withdraw(store: Store, send: QueueRow) -> str:
    """Returns what to say of it."""
    Drafts(store, Origin.APP).withdraw(send.id)
    is_of_an_event = any(row.action.event_id() for row in Activity(store).sample(send.group, _ROWS_OF_A_CHANGE))
    return "It is not sent." + " The change to your calendar stays, until you undo it in Activity." * is_of_an_event


class OutboxScreen(LiveScreen[Unsent]):
    KEYS = "outbox"
    ON_OFFER = frozenset({"open", "retry", "resolve", "release", "undo", "trash"})
    TITLES: ClassVar = {"open": "Edit", "undo": "Take back", "trash": "Discard"}

    def __init__(self) -> None:
        super().__init__(RowList())

    def compose(self) -> ComposeResult:
        yield Heading(self._heading)
        yield self.cursor
        yield Text(self._story, id="story")
        yield from self.footer()

    def _heading(self) -> tuple[str, str]:
        drafts = sum(isinstance(each, DraftInfo) for each in (self.shown or {}).values())
        sends = len(self.shown or {}) - drafts
        return "Outbox", " · ".join([f"{sends:,} unsent"] * bool(sends) + [counted(drafts, "draft")] * bool(drafts))

    def read(self, store: Store) -> Unsent:
        with store.db.read():
            sends: Unsent = {f"d{row.draft}" if row.draft else f"q{row.id}": row for row in Activity(store).outbox()}
            return sends | {f"d{each.id}": each for each in DraftReader(store).list() if f"d{each.id}" not in sends}

    def fill(self, shown: Unsent) -> None:
        width = max(self.app.size.width // 4, 10)

        def line(name: str, each: QueueRow | DraftInfo) -> Line:
            state, when, _ = _standing(each)
            people = Cell(_recipients(each) or "(no recipient)", width, "" if _recipients(each) else "muted")
            return Line(name, [state, people, Cell(each.subject or NO_SUBJECT), Cell(when, 10, "muted", right=True)])

        sends = [line(name, each) for name, each in shown.items() if isinstance(each, QueueRow)]
        drafts = [line(name, each) for name, each in shown.items() if isinstance(each, DraftInfo)]
        heading = [remark(""), remark("Drafts on this device", "bold")] if drafts else []
        self.cursor.show([*(sends or [remark("Nothing is waiting to be sent.")]), *heading, *drafts])

    @property
    def current(self) -> QueueRow | DraftInfo | None:
        return (self.shown or {}).get(self.cursor.current or "")

    @property
    def send(self) -> QueueRow | None:
        return self.current if isinstance(self.current, QueueRow) else None

    @property
    def _editable(self) -> DraftId | None:
        if isinstance(self.current, DraftInfo):
            return self.current.id
        if (send := self.send) is None or send.state not in (*_UNSTARTED, State.FAILED):
            return None
        # The Bcc copies of encrypted mail are rows of their own, and stand for the whole while none of it has left.
        sends = (each for each in (self.shown or {}).values() if isinstance(each, QueueRow) and each.draft)
        first = send if send.draft else next((each for each in sends if each.is_same_mail(send)), None)
        return first.draft if first and first.state in (*_UNSTARTED, State.FAILED) else None

    def _story(self, width: int) -> list[Row]:
        if (each := self.current) is None:
            return []
        state, _, story = _standing(each)
        sender = each.from_address if isinstance(each, QueueRow) else each.account
        facts = {"From": sender, "To": _recipients(each), "Subject": each.subject}
        named = [((f"{name:9}", "muted"), (fact[:200], "")) for name, fact in facts.items()]
        return [rule(width - 1), *named, ((story, state.style),)]

    def offered(self) -> list[tuple[object, str, str]]:
        state = self.send.state if self.send else None
        return [
            (self._editable, "open", "Edit"),
            (state == State.FAILED, "retry", "Retry"),
            (state == State.WAITING, "retry", "Try now"),
            (state == State.NEEDS_REVIEW, "resolve", "Resolve"),
            (state == State.HELD, "release", "Approve"),
            (state in _UNSTARTED or (state == State.FAILED and not self._editable), "undo", "Take back"),
            (self._editable, "trash", "Discard"),
            (True, "back", "Back"),
            (True, "compose", "Write"),
        ]

    def click_line(self, click: Pane.Clicked) -> None:
        self.cursor.point_at(click.value)
        if click.event.chain == 2:
            self.do_open()

    def do_compose(self) -> None:
        self.app.open("composer", Start("new"))

    def do_open(self) -> None:
        if draft := self._editable:
            self.app.open("composer", Start("draft", draft))

    def do_undo(self) -> None:
        store, told = self.app.store, lambda _: self.app.tell("It is a draft again.")
        if draft := self._editable:
            self.write(lambda: Drafts(store, Origin.APP).take_back(draft), told)
        elif send := self.send:  # A bounce, or mail about an event. Neither has a draft.
            self.write(partial(_withdraw, store, send), self.app.tell)

    def do_retry(self) -> None:
        super().do_retry() if self.send and self.send.state == State.FAILED else self.do_sync()

    def meant(self) -> Meant:
        send = self.send
        assert send
        return Meant(f"q{send.id}", f"{send.subject or NO_SUBJECT}\nTo {_recipients(send)[:400]}", sends=True)

    def do_trash(self) -> None:
        session, draft, unsent = self.app.session, self._editable, self.current
        if draft is None or unsent is None:
            return

        def job() -> None:
            drafts = Drafts(session.store, Origin.APP)
            drafts.take_back(draft)
            drafts.discard(draft)

        def discard() -> None:
            session.take_aside(draft)
            self.write(job)

        text = f"{unsent.subject or NO_SUBJECT}\n\nIt is not sent, and its text and attachments go for good."
        confirm(self.app, "Discard this message?", text, "Discard", discard, "Keep it", danger=True)
