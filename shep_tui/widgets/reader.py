"""The reader: a conversation as rows. Its length is never measured: scrolling walks from the position on screen."""

import re
from collections.abc import Iterator
from itertools import islice

from shep_tui.model.bodies import Lines
from shep_tui.model.browser import Browser
from shep_tui.model.conversation import Position
from shep_tui.model.views import folder_name
from shep_tui.widgets.cells import Row, fit, rule, target, wrap
from shep_tui.widgets.pane import Pane
from shep_tui.words import NO_SUBJECT, long_date, short_date
from store.actions import flags
from store.mail.document import Line
from store.mail.text import counted, file_size
from store.terms import Role

TEXT_WIDTH = 100
MAX_FILES_LISTED = 8
PREVIEW_DOWNLOAD_BYTES = 1_000_000
_REPLY_MARKS = re.compile(r"^(?:\w{2,3}: *)+")


class Reader(Pane):
    """The open conversation, or a preview of the one under the cursor."""

    def draw(self, width: int, height: int) -> list[Row]:
        browser = self.app.browser
        if browser.widths().reader != width:  # The layout is about to catch up.
            return []
        if not browser.widths().messages:
            return _page(browser, width, "rule")
        rows = _page(browser, width - 1, "accent" if browser.pane == "reader" else "rule")
        rows += [fit((), width - 1)] * (height - len(rows))
        return [(("┬" if y == 1 else "│" if y else " ", "rule"), *row) for y, row in enumerate(rows)]


def _page(browser: Browser, width: int, rule_style: str) -> list[Row]:
    conversation, row, pager = browser.conversation, browser.conversation.row, Pager(browser)
    if row is None:
        return [fit((), width), rule(width, rule_style)]
    ahead = islice(pager.onwards(conversation.position), pager.height + 1) if conversation.loaded else ()
    rows = [each for _, each in ahead]
    notes = [counted(len(conversation.entries))] if len(conversation.entries) > 1 else []
    notes += [conversation.form] if conversation.form != "text" else []
    notes += ["↓"] if len(rows) > pager.height else []
    title = ((" ★" if row.flagged else " ", "flag"), (f" {row.subject[:400] or NO_SUBJECT}", "bold"))
    heading = fit(title, width, "", ((f" {' · '.join(notes)} ", "muted"),))
    return [heading, rule(width, rule_style), *rows[: pager.height]]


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
    """A subject without "Re:". A message shows its own if that is not the conversation's, as in a patch series."""
    return _REPLY_MARKS.sub("", subject[:400])


def _wrapped(line: Line, width: int) -> list[Row]:
    depth = min(line.quote, 8)
    room = (min(width - 3, TEXT_WIDTH) if line.wrap else width - 3) - 2 * depth
    tone = "quote " if depth else ""
    pieces = tuple((text, tone + style) for text, style in line.spans)
    lead = (target("text"), ("  " + "▎ " * depth, "quote"))
    return [fit((*lead, *row), width) for row in wrap(pieces, room, line.hang, line.wrap)]


class Pager:
    """Lays out the messages that come on screen, and scrolls through them."""

    def __init__(self, browser: Browser) -> None:
        widths = browser.widths()
        self._conversation, self.height = browser.conversation, browser.listing.height
        self._width = widths.reader - bool(widths.messages)  # Beside the list, a column divides the two.
        self._is_reading = browser.pane == "reader"
        self._sheets: dict[int, Sheet] = {}

    def onwards(self, start: Position) -> Iterator[tuple[Position, Row]]:
        """The rows from `start` on, each with its position."""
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
        where = (f" {folder_name(entry.folder)[-20:]} ·" * (elsewhere and entry.folder.role != Role.INBOX), "muted")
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
        # Passing over a large message in the list does not download it.
        may_download = self._is_reading or entry.size <= PREVIEW_DOWNLOAD_BYTES
        body = conversation.body(entry, may_download=may_download)
        if body is None:
            verb = "Downloading" if entry.is_partial else "Reading" if entry.size > 1_000_000 else ""
            waiting = f"  {verb} {file_size(entry.size)}…" if verb else ""
            if entry.is_partial and not may_download:
                waiting = f"  Open it to download its {file_size(entry.size)}."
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
