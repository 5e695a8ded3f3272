"""The Outbox: mail that has not left yet, and this device's drafts."""

import time
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from textual import events, on
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from shep_tui.compose import aside, start
from shep_tui.draw.cells import long_date
from shep_tui.screens.dialogs import confirm
from shep_tui.screens.live import LiveScreen
from shep_tui.widgets.rows import Cell, Line, Rows, ago, remark, span, state_cell
from store.actions import states
from store.actions.kinds import Send
from store.mail.text import clean_line
from store.producer.drafts import Drafts
from store.reader.activity import Activity, QueueRow
from store.reader.drafts import DraftInfo, DraftReader

_EDITABLE = (states.HELD, states.QUEUED, states.WAITING, states.FAILED)
_NO_SUBJECT = "(no subject)"


class Unsent(NamedTuple):
    sends: dict[str, QueueRow]
    drafts: dict[str, DraftInfo]


def _recipients(row: QueueRow) -> str:
    return ", ".join(row.action.recipients) if isinstance(row.action, Send) else ""


def _standing(row: QueueRow, now: float) -> tuple[Cell, str, str]:
    """A send's state, a few words on its time, and the whole story."""
    age, reason = ago(row.created_at, now), row.error or ""
    if row.state == states.QUEUED and row.not_before and row.not_before > now:
        left = row.not_before - now
        state = Cell("◷ Scheduled" if left > 60 else "· Queued", 14, "$primary")
        story = f"It leaves with the first sync after {long_date(row.not_before)}." if left > 60 else "It leaves soon."
        return state, f"in {span(left)}", f"{story} {reason}"
    if row.state == states.FAILED:
        return Cell("✗ Refused", 14, "$error"), age, f"Not sent. {reason}"
    if row.state == states.NEEDS_REVIEW:
        return Cell("? Uncertain", 14, "$warning"), age, f"It may have been delivered. {reason}"
    if row.state == states.HELD:
        return state_cell(row.state), age, "It waits for your approval."
    if row.state in states.IN_FLIGHT:
        return Cell("▸ Sending", 14, "$primary"), age, "It is being handed to the server."
    return state_cell(row.state), age, f"Not sent yet: {reason}" if reason else "It leaves with the next sync."


class OutboxScreen(LiveScreen[Unsent]):
    PLACE = "outbox"
    TITLES: ClassVar[dict[str, str]] = {
        "open": "Edit",
        "undo": "Take back as a draft",
        "trash": "Discard",
        "back": "Back to the mail",
        "cancel": "Back to the mail",
    }
    ON_OFFER: ClassVar[set[str]] = {"open", "retry", "resolve", "release", "undo", "trash"}
    AUTO_FOCUS = "Rows"
    DEFAULT_CSS = """
    OutboxScreen {
        & Rows { height: 1fr; }
        & #story {
            height: auto; min-height: 6; max-height: 50%; padding: 0 1;
            background: $background; border: round $foreground 25%;
        }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self.rows = Rows("unsent")
        self.rows.border_title = "Outbox"
        self._story = Static(id="story")

    def compose(self) -> ComposeResult:
        yield self.rows
        yield self._story
        yield self.keybar

    def fetcher(self) -> Callable[[], Unsent]:
        store = self.host.store

        def fetch() -> Unsent:
            with store.db.read():
                # Named for the draft, so that the cursor stays on a message when its send is taken back.
                sends = {f"d{row.draft}": row for row in Activity(store).outbox()}
                drafts = {f"d{draft.id}": draft for draft in DraftReader(store).list()}
            return Unsent(sends, {name: draft for name, draft in drafts.items() if name not in sends})

        return fetch

    @property
    def cursor(self) -> Rows:
        return self.rows

    @property
    def send(self) -> QueueRow | None:
        return self.shown.sends.get(self.rows.current or "") if self.shown else None

    @property
    def draft(self) -> DraftInfo | None:
        return self.shown.drafts.get(self.rows.current or "") if self.shown else None

    @property
    def _editable(self) -> int | None:
        send, draft = self.send, self.draft
        return draft.id if draft else send.draft if send and send.state in _EDITABLE else None

    def draw(self, shown: Unsent) -> None:
        now, width = time.time(), max(self.size.width // 4, 10)

        def line(name: str, state: Cell, recipients: str, subject: str, when: str) -> Line:
            people = Cell(recipients or "(no recipient)", width, "" if recipients else "dim")
            return Line(name, [state, people, Cell(subject or _NO_SUBJECT), Cell(when, 10, "dim", right=True)])

        lines = []
        for name, row in shown.sends.items():
            state, when, _ = _standing(row, now)
            lines.append(line(name, state, _recipients(row), row.subject, when))
        lines = lines or [remark("Nothing is waiting to be sent.")]
        if shown.drafts:
            lines += [remark(""), remark("Drafts on this device", "bold")]
        for name, draft in shown.drafts.items():
            state = Cell("✎ Draft", 14, "dim")
            lines.append(line(name, state, draft.recipients, draft.subject, ago(draft.updated_at, now)))
        self.rows.show(lines)
        self._tell_story()

    @on(Rows.OptionHighlighted)
    def _tell_story(self) -> None:
        self.show_hints()
        self._story.display = self.rows.current is not None
        if send := self.send:
            state, _, story = _standing(send, time.time())
            facts, style = (send.from_address, _recipients(send), send.subject), state.style
        elif draft := self.draft:
            facts, style = (draft.account, draft.recipients, draft.subject), "dim"
            story = "It is in the server's Drafts folder too." if draft.synced else "It is not on the server yet."
        else:
            return
        lines = [
            Content.assemble((f"{label:9}", "dim"), clean_line(fact)[:200])
            for label, fact in zip(("From", "To", "Subject"), facts, strict=True)
        ]
        self._story.update(Content("\n").join([*lines, Content.styled(clean_line(story), style)]))

    def hints(self) -> dict[str, str]:
        state = self.send.state if self.send else None
        offered = [
            (self._editable, "open", "Edit"),
            (state == states.FAILED, "retry", "Retry"),
            (state == states.WAITING, "retry", "Try now"),
            (state == states.NEEDS_REVIEW, "resolve", "Resolve"),
            (state == states.HELD, "release", "Approve"),
            (state in (states.QUEUED, states.WAITING, states.HELD), "undo", "Take back"),
            (self._editable, "trash", "Discard"),
            (True, "back", "Back"),
            (True, "compose", "Write"),
        ]
        return {name: label for applies, name, label in offered if applies}

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2 and event.style.meta.get("option") == self.rows.highlighted:
            self.action_open()

    def action_compose(self) -> None:
        start.compose(self.host)

    def action_open(self) -> None:
        if draft := self._editable:
            start.edit_draft(self.host, draft)

    def action_undo(self) -> None:
        host = self.host
        if draft := self._editable:
            host.write(lambda: Drafts(host.store, "app").reopen(draft), lambda _: host.tell("It is a draft again."))

    def action_retry(self) -> None:
        if (send := self.send) and send.state == states.FAILED:
            self.recover(lambda recovery: recovery.retry([f"q{send.id}"]))
        else:
            self.action_sync()

    def action_release(self) -> None:
        if send := self.send:
            names, text = [f"q{send.id}"], f"{send.subject or _NO_SUBJECT}\nTo {_recipients(send)[:400]}"
            confirm(self.app, "Send this?", text, "Send", lambda: self.recover(lambda it: it.approve(names)))

    def action_resolve(self) -> None:
        if send := self.send:
            self.resolve(f"q{send.id}", send.subject or _NO_SUBJECT, sending=True)

    def action_trash(self) -> None:
        host, draft, unsent = self.host, self._editable, self.send or self.draft
        if draft is None or unsent is None:
            return

        def job() -> None:
            drafts = Drafts(host.store, "app")
            drafts.reopen(draft)
            drafts.discard(draft)

        def discard() -> None:
            aside.take(host, draft)
            host.write(job)

        text = f"{unsent.subject or _NO_SUBJECT}\n\nIt is not sent, and its text and attachments go for good."
        confirm(self.app, "Discard this message?", text, "Discard", discard, "Keep it")
