"""One message as the reader draws it: a few rows about it, and then its lines, which are wrapped on demand."""

from collections.abc import Iterator

from msgspec.structs import replace

from shep_tui.model.bodies import Body, Lines
from shep_tui.model.browser import Browser
from shep_tui.model.find import Match
from shep_tui.model.views import folder_name
from shep_tui.themes import quote_style
from shep_tui.widgets import invitation, list_row, status_card
from shep_tui.widgets.cells import Piece, Row, fit, target, width_of, wrap
from shep_tui.words import NO_SUBJECT, exact_date, long_date
from store.actions import flags
from store.mail.subjects import topic
from store.mail.text import file_size
from store.reader.listing import Entry
from store.terms import Role

TEXT_WIDTH = 100
MAX_FILES_LISTED = 8
MAX_QUOTE_BARS = 12
PREVIEW_DOWNLOAD_BYTES = 1_000_000
_ROOMY_FROM = 84  # The width from which a second cell of margin still leaves 80 for the text.


class Sheet:
    def __init__(self, browser: Browser, rank: int, width: int) -> None:
        self._browser, self._rank, self._width = browser, rank, width
        self._margin = " " * (1 + (width >= _ROOMY_FROM))
        self._text: Lines | None = None
        self._current: Match | None = None
        self._parts = list(self._make(browser.conversation.entry(rank)))
        sizes = [part.count if isinstance(part, Lines) else 1 for part in self._parts]
        self.count = sum(sizes)
        self.text_from = self.count - 1 - self._text.count if self._text else None  # The line that its text starts on.

    def rows(self, line: int) -> list[Row]:
        for part in self._parts:
            if not isinstance(part, Lines):
                if line == 0:
                    return [part]
                line -= 1
            elif line < part.count:
                return self._wrapped(part, line)
            else:
                line -= part.count
        return []

    def _make(self, entry: Entry | None) -> Iterator[Lines | Row]:
        browser, conversation, width = self._browser, self._browser.conversation, self._width
        blank = fit((target("text"),), width)
        if entry is None:
            yield blank
            return
        is_focus = self._rank == conversation.focus and conversation.is_one_page and len(conversation) > 1
        is_picked = conversation.selection.touches(entry)
        mark = ("✓", "flag bold") if is_picked else ("▎" if is_focus else " ", "accent")
        lead = target("message", self._rank), mark, (self._margin[1:], "")
        base = "picked" if is_picked else ""
        if is_focus:
            base = "cursor" if browser.pane == "reader" else "resting"
        if not conversation.is_expanded(self._rank):
            yield self._folded(entry, lead, base)
            return
        name, address = _name(entry), (f"  {entry.from_address[:200]}" if entry.from_name else "", "muted")
        right = (*self._notes(entry), (f" {long_date(entry.date)} ", "date"))
        yield fit((*lead, (name, "title"), address), width, base or "surface", right)
        # Passing over a large message in the list does not download it.
        may_download = browser.pane == "reader" or entry.size <= PREVIEW_DOWNLOAD_BYTES
        body = conversation.body(entry, may_download=may_download)
        if body is None:
            verb = "Downloading" if entry.is_partial else "Reading" if entry.size > 1_000_000 else ""
            waiting = f"{verb} {file_size(entry.size)}…" if verb else ""
            if entry.is_partial and not may_download:
                waiting = f"Open it to download its {file_size(entry.size)}."
            yield from (blank, fit(((self._margin + waiting, "muted"),), width), *[blank] * browser.listing.height)
            return
        if conversation.form != "source":
            yield from self._about(entry, body, lead)
            yield from self._status(entry)
            if body.has_event and (invited := browser.invitations.of(entry, browser.revision)):
                takes_keys = browser.pane == "reader" and self._rank == conversation.focus
                yield from invitation.card(invited, browser.keymap if takes_keys else None, self._margin, width)
            yield blank
        self._text, find = conversation.text_of(body), conversation.find
        if self._rank == conversation.focus and find and (matches := conversation.matches()):
            self._current = None if find.current is None else matches[min(find.current, len(matches) - 1)]
        yield from (self._text, blank)

    def _status(self, entry: Entry) -> list[Row]:
        rendering, form = self._browser.conversation.rendering, self._browser.conversation.form
        if rendering.is_locked(entry, form):
            asks = f"{self._browser.keymap.key_for('decrypt')} asks for the passphrase"
            return status_card.card([("doubt", f"Encrypted, and locked. {asks}.")], self._margin, self._width)
        status = rendering.status(entry, form)
        return status_card.card(status.lines(), self._margin, self._width) if status else []

    def _notes(self, entry: Entry) -> Row:
        """Its flag, its copies and, if that is not the list's, its folder."""
        where = elsewhere(self._browser, entry)
        copies = f" {len(entry.members)} copies ·" if len(entry.members) > 1 else ""
        flag = " ★" * (entry.flagged and len(self._browser.conversation) > 1)
        return (flag, "flag"), (copies + f" {where[-20:]} ·" * bool(where), "muted")

    def _folded(self, entry: Entry, lead: Row, base: str) -> Row:
        conversation = self._browser.conversation
        weight, names = " unread" if entry.unread else "", min(24, self._width // 4 + 2)
        sender = ("●" if weight else "▸", "accent" if weight else "muted"), (f" {_name(entry)}", f"sender{weight}")
        right = (*self._notes(entry), (f" {exact_date(entry.date):>12} ", "date"))
        room = self._width - len(self._margin) - names
        is_linear = all(each.branch and each.branch.rank == each.branch.depth for each in conversation.entries)
        text = list_row.in_tree(replace(entry, branch=None) if is_linear else entry, weight, room)
        return *fit((*lead, *sender), len(self._margin) + names, base, ((" ", ""),)), *fit(text, room, base, right)

    def _about(self, entry: Entry, body: Body, lead: Row) -> Iterator[Lines | Row]:
        conversation, width, rank = self._browser.conversation, self._width, self._rank
        above = entry.branch.parent if entry.branch else -1
        if conversation.is_one_page and above != rank - 1 and (parent := conversation.entry(above)):
            answers = ("In reply to ", "muted"), (f"{_name(parent)}, {exact_date(parent.date)}", "soft")
            yield fit((*lead, *answers), width, "surface")
        if conversation.all_people and not conversation.all_headers:
            yield body.all_people
        for label, people, count in [] if conversation.all_headers or conversation.all_people else body.people:
            left = target("people", rank), *lead[1:], (f"{label} ", "muted"), (people, "soft")
            is_cut = width_of(left) > width or count > people.count(", ") + 1
            yield fit(left, width, "surface", ((f" {count:,} in all ", "accent"),) if is_cut else ())
        subject = conversation.rendering.subject(entry.id, conversation.form) or entry.subject
        if conversation.row and topic(subject) != topic(conversation.title):
            for row in wrap(((subject[:400] or NO_SUBJECT, "bold"),), width - len(self._margin)):
                yield fit((*lead, *row), width, "surface")
        if tags := flags.tags(entry.flags):
            yield fit((*lead, (" ".join(f"#{tag}" for tag in tags), "tag")), width, "surface")
        for file in body.files[:MAX_FILES_LISTED]:
            listed = ("⊕ ", "flag"), (file.name, ""), (f"  {file_size(file.size)}", "muted")
            yield fit((target("files", rank), *lead[1:], *listed), width, "surface")
        if len(body.files) > MAX_FILES_LISTED:
            more = (f"  and {len(body.files) - MAX_FILES_LISTED:,} more", "muted")
            yield fit((target("files", rank), *lead[1:], more), width, "surface")
        if conversation.all_headers:
            yield body.headers

    def _wrapped(self, lines: Lines, index: int) -> list[Row]:
        line = lines.at(index)
        # One cell for each level and one gap is no wider than the marks in the source, so what fitted there fits here.
        bars = [("▎", quote_style(depth)) for depth in range(1, min(line.quote, MAX_QUOTE_BARS) + 1)]
        lead = target("text"), (self._margin, ""), *bars, (" " * bool(bars), "")
        room = self._width - len(self._margin)
        room = (min(room, TEXT_WIDTH) if line.wrap else room) - len(bars) - bool(bars)
        pieces = tuple((text, f"{quote_style(line.quote)} {style}") for text, style in line.spans)
        if lines is self._text and (find := self._browser.conversation.find) and not line.is_fold:
            current = self._current.number if self._current and self._current.line == index else None
            pieces = _highlighted(pieces, find.spotter.spans(line.shown), current)
        return [fit((*lead, *row), self._width) for row in wrap(pieces, room, line.hang, line.wrap)]


def elsewhere(browser: Browser, entry: Entry) -> str:
    """The name of a message's folder, unless it is the inbox or that of the row which was opened."""
    row = browser.conversation.row
    is_usual = row is None or entry.folder.id == row.folder.id or entry.folder.role == Role.INBOX
    return "" if is_usual else folder_name(entry.folder).rpartition("/")[2]


def _name(entry: Entry) -> str:
    return (entry.from_name or entry.from_address or "(no sender)")[:200]


def _highlighted(pieces: Row, spans: list[tuple[int, int]], current: int | None) -> Row:
    found: list[Piece] = []
    offset = number = 0
    for text, style in pieces:
        done = 0
        while number < len(spans) and spans[number][0] < offset + len(text):
            start, end = max(spans[number][0] - offset, done), spans[number][1] - offset
            marked = "current-find" if number == current else "found"
            found += (text[done:start], style), (text[start:end], f"{style} {marked}")
            done = end
            if end > len(text):  # It goes on in the next piece.
                break
            number += 1
        found.append((text[done:], style))
        offset += len(text)
    return tuple(found)
