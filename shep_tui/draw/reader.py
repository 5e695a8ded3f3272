"""The conversation as rows. Its length is never measured: scrolling walks from the position on screen."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from shep_tui.draw.cells import Row, counted, file_size, fit, long_date, short_date, target, wrap
from shep_tui.model.bodies import Lines
from shep_tui.model.conversation import Conversation, Position
from shep_tui.model.places import folder_name
from store.actions import flags
from store.mail.document import Line

if TYPE_CHECKING:
    from shep_tui.draw.frame import Layout
    from shep_tui.session import Session

TEXT_WIDTH = 100
MAX_FILES_LISTED = 8
_REPLY_MARKS = re.compile(r"^(?:\w{2,3}: *)+")


def width(panes: "Layout") -> int:
    return panes.reader - bool(panes.messages)


class Sheet:
    """One message: some ready rows, then lines that are wrapped on demand."""

    def __init__(self, top: list[Row], parts: list[Lines | Row], width: int) -> None:
        self._parts, self._width = [*top, *parts], width
        self.count = sum(part.count if isinstance(part, Lines) else 1 for part in self._parts)

    def rows(self, line: int) -> list[Row]:
        for part in self._parts:
            if not isinstance(part, Lines):
                if line == 0:
                    return [part]
                line -= 1
            elif line < part.count:
                return _wrapped(part.at(line), self._width)
            else:
                line -= part.count
        return []


def _topic(subject: str) -> str:
    """A message's own subject is shown where it is not the conversation's, as in a patch series."""
    return _REPLY_MARKS.sub("", subject[:400])


def _wrapped(line: Line, width: int) -> list[Row]:
    depth = min(line.quote, 8)
    room = (min(width - 3, TEXT_WIDTH) if line.wrap else width - 3) - 2 * depth
    tone = "quote " if depth else ""
    pieces = tuple((text, tone + style) for text, style in line.spans)
    lead = (target("text"), ("  " + "▎ " * depth, "quote"))
    return [fit((*lead, *row), width) for row in wrap(pieces, room, line.hang, line.wrap)]


class Pager:
    def __init__(self, conversation: Conversation, panes: "Layout") -> None:
        self._conversation, self._width, self.height = conversation, width(panes), panes.height - 2
        self._sheets: dict[int, Sheet] = {}

    def onwards(self, start: Position) -> Iterator[tuple[Position, Row]]:
        message, line, part = start
        for index in range(message, len(self._conversation.entries)):
            sheet = self._sheet(index)
            for number in range(min(line, sheet.count - 1), sheet.count):
                rows = sheet.rows(number)
                yield from (((index, number, at), rows[at]) for at in range(min(part, len(rows) - 1), len(rows)))
                part = 0
            line = 0

    def backwards(self, start: Position) -> Iterator[Position]:
        """The positions before `start`, nearest first."""
        for index in range(min(start[0], len(self._conversation.entries) - 1), -1, -1):
            sheet = self._sheet(index)
            last = min(start[1], sheet.count - 1) if index == start[0] else sheet.count - 1
            for number in range(last, -1, -1):
                positions = ((index, number, at) for at in reversed(range(len(sheet.rows(number)))))
                yield from (position for position in positions if position < start)

    def scroll(self, rows: int) -> None:
        conversation = self._conversation
        if rows < 0:
            conversation.position = [conversation.position, *islice(self.backwards(conversation.position), -rows)][-1]
        elif ahead := [position for position, _ in islice(self.onwards(conversation.position), rows + self.height)]:
            conversation.position = ahead[max(0, len(ahead) - self.height)]
        self._follow()

    def to_end(self) -> None:
        conversation = self._conversation
        conversation.position = (len(conversation.entries), 0, 0)
        self.scroll(-self.height)

    def _follow(self) -> None:
        """Keeps the focus, which replies go to, on a message that is on screen."""
        conversation = self._conversation
        shown = sorted({position[0] for position, _ in islice(self.onwards(conversation.position), self.height)})
        if shown and conversation.focus not in shown:
            opened = [index for index in shown if conversation.entries[index].id in conversation.expanded] or shown
            conversation.focus = opened[0] if conversation.focus < shown[0] else opened[-1]

    def _sheet(self, index: int) -> Sheet:
        if index not in self._sheets:
            self._sheets[index] = self._make(index)
        return self._sheets[index]

    def _make(self, index: int) -> Sheet:
        conversation, width = self._conversation, self._width
        entry = conversation.entries[index]
        focused = index == conversation.focus and len(conversation.entries) > 1
        lead = (target("message", index), ("▎ " if focused else "  ", "accent"))
        name = (entry.from_name or entry.from_address or "(no sender)")[:200]
        elsewhere = conversation.row is not None and entry.folder.id != conversation.row.folder.id
        where = (f" {folder_name(entry.folder)[-20:]} ·" if elsewhere and entry.folder.role != "inbox" else "", "muted")
        if entry.id not in conversation.expanded:
            date = (f" {short_date(entry.date)} ", "muted")
            sender = ("▸ ", "muted"), (name, "bold" if entry.unread else "soft")
            own = conversation.row is not None and _topic(entry.subject) != _topic(conversation.row.subject)
            subject = (f"  {entry.subject[:400]}" if own else "", "muted")
            return Sheet([fit((*lead, *sender, subject), width, "", (where, date))], [], width)

        address = (f"  {entry.from_address[:200]}" if entry.from_name else "", "muted")
        date = (f" {long_date(entry.date)} ", "muted")
        top = [fit((*lead, (name, "title"), address), width, "surface", (where, date))]
        blank = fit((target("text"),), width)
        body = conversation.body(entry)
        if body is None:
            waiting = f"  Reading {file_size(entry.size)}…" if entry.size > 1_000_000 else ""
            return Sheet(top, [blank, fit(((waiting, "muted"),), width), *[blank] * self.height], width)
        if conversation.form == "source":
            return Sheet(top, [body.whole, blank], width)
        for label, people in [] if conversation.all_headers else body.people:
            top.append(fit((*lead, (f"{label} ", "muted"), (people, "soft")), width, "surface"))
        if conversation.row and _topic(entry.subject) != _topic(conversation.row.subject):
            top.append(fit((*lead, (entry.subject[:400], "bold")), width, "surface"))
        if tags := flags.tags(entry.flags):
            top.append(fit((*lead, (" ".join(f"#{tag}" for tag in tags), "tag")), width, "surface"))
        for file in body.files[:MAX_FILES_LISTED]:
            listed = ("⊕ ", "flag"), (file.name, ""), (f"  {file_size(file.size)}", "muted")
            top.append(fit((target("files", index), lead[1], *listed), width, "surface"))
        if len(body.files) > MAX_FILES_LISTED:
            more = (f"  and {len(body.files) - MAX_FILES_LISTED:,} more", "muted")
            top.append(fit((target("files", index), lead[1], more), width, "surface"))
        text = body.whole if conversation.all_quotes or body.folded is None else body.folded
        return Sheet(top, [*([body.headers] if conversation.all_headers else []), blank, text, blank], width)


def draw(session: "Session") -> list[Row]:
    conversation, size = session.conversation, width(session.layout)
    rule = (("─" * size, "accent" if session.focus == "reader" and session.layout.messages else "rule"),)
    if conversation.row is None:
        return [fit((), size), rule]
    pager = Pager(conversation, session.layout)
    rows = (
        [row for _, row in islice(pager.onwards(conversation.position), pager.height + 1)]
        if conversation.loaded
        else []
    )
    conversation.at_end = len(rows) <= pager.height
    notes = [counted(len(conversation.entries))] if len(conversation.entries) > 1 else []
    notes += [conversation.form] if conversation.form != "text" else []
    notes += [] if conversation.at_end else ["↓"]
    row = conversation.row
    title = (("", "@"), (" ★" if row.flagged else " ", "flag"), (f" {row.subject[:400] or '(no subject)'}", "bold"))
    return [fit(title, size, "", ((f" {' · '.join(notes)} ", "muted"),)), rule, *rows[: pager.height]]
