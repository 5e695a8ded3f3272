"""Renders a message for the reader. A big one is rendered by this module run as a child, so it cannot hold the GIL."""

import subprocess
import sys
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

import msgspec

from store.errors import ShepError
from store.mail.document import Line, Span, fold_quotes, labelled, styled
from store.mail.limits import MAX_SHOWN_LINES
from store.raw import FileBytes, Raw, as_input

Form = Literal["text", "html", "source", "apart"]  # The last is only what is encrypted inside an ordinary message.
CHILD_ABOVE_BYTES = 300_000
BLOCK_LINES = 128
MAX_LINE_CHARACTERS = 4000  # A line is wrapped whole, within a key press.


class Lines(msgspec.Struct):
    """Lines of text, kept packed and unpacked a block at a time as they come on screen."""

    count: int
    blocks: list[bytes]

    def at(self, index: int) -> Line:
        return _unpacked(self.blocks[index // BLOCK_LINES])[index % BLOCK_LINES]


class File(msgspec.Struct):
    name: str
    type: str
    size: int


class Body(msgspec.Struct):
    people: list[tuple[str, str, int]]  # To, Cc and the like: the label, the first names, and how many there are.
    all_people: Lines
    headers: Lines
    whole: Lines
    folded: Lines | None  # With long quotes shortened, if there are any.
    links: list[str]
    files: list[File]
    has_event: bool = False  # It has a part that may be an invitation.
    subject: str = ""


@lru_cache(maxsize=32)
def _unpacked(block: bytes) -> list[Line]:
    return msgspec.msgpack.decode(block, type=list[Line])


def notice(text: str) -> Body:
    return Body([], _packed([]), _packed([]), _packed([styled(text, "notice")]), None, [], [])


def render_body(raw: Raw, form: Form) -> Body:
    if len(raw) <= CHILD_ABOVE_BYTES:
        return _render(raw, form)
    # -P keeps files in the current folder from standing in for modules.
    command = [sys.executable, "-P", "-m", __name__, form]
    done = subprocess.run(command, capture_output=True, start_new_session=True, **as_input(raw))
    if done.returncode:
        raise ShepError("This message could not be rendered. `shep show --raw` prints its source.")
    return msgspec.msgpack.decode(done.stdout, type=Body)


def _render(raw: Raw, form: Form) -> Body:
    # The parser and the HTML renderer would slow the launch.
    from store.mail.addresses import people
    from store.mail.contents import CALENDAR_TYPES
    from store.mail.parse import parse, raw_text
    from store.mail.render import render

    mail = parse(raw)
    document = render(mail, prefer_html=form == "html")
    lines = document.lines or [styled(document.why_blank, "notice")]
    if form == "source":
        rows = raw_text(raw).split("\n", MAX_SHOWN_LINES)
        lines = [styled(row.expandtabs(), "") for row in rows[:MAX_SHOWN_LINES]]
        if len(rows) > MAX_SHOWN_LINES:
            lines.append(styled(f"Only the first {MAX_SHOWN_LINES:,} lines of the source are shown.", "notice"))
    folded = fold_quotes(lines)
    recipients = {"To": mail.to, "Cc": mail.cc, "Bcc": mail.bcc, "Reply-To": mail.reply_to}
    return Body(
        [(label, people(found[:20])[:MAX_LINE_CHARACTERS], len(found)) for label, found in recipients.items() if found],
        _packed(labelled((label, people(found)) for label, found in recipients.items())),
        _packed([Line((Span(f"{name}: ", "meta"), Span(value)), hang=2) for name, value in mail.headers]),
        _packed(lines),
        _packed(folded) if len(folded) < len(lines) else None,
        document.links,
        [File(each.name, each.type, each.size) for each in mail.attachments],
        any(part.type in CALENDAR_TYPES or part.filename.lower().endswith(".ics") for part in mail.root.walk()),
        mail.subject,
    )


def _packed(lines: list[Line]) -> Lines:
    short = [piece for line in lines for piece in _shortened(line)]
    blocks = [msgspec.msgpack.encode(short[at : at + BLOCK_LINES]) for at in range(0, len(short), BLOCK_LINES)]
    return Lines(len(short), blocks)


def _shortened(line: Line) -> Iterator[Line]:
    spans: list[Span] = []
    length = 0
    for text, style in line.spans:
        for at in range(0, len(text), MAX_LINE_CHARACTERS):
            if length >= MAX_LINE_CHARACTERS:
                yield Line(tuple(spans), line.quote, line.wrap, line.hang)
                spans, length = [], 0
            spans.append(Span(text[at : at + MAX_LINE_CHARACTERS], style))
            length += len(spans[-1].text)
    yield Line(tuple(spans), line.quote, line.wrap, line.hang)


if __name__ == "__main__":
    asked: Form = msgspec.convert(sys.argv[1], Form)
    given = FileBytes(sys.stdin.buffer) if sys.stdin.seekable() else sys.stdin.buffer.read()
    sys.stdout.buffer.write(msgspec.msgpack.encode(_render(given, asked)))
