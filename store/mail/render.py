"""A message as lines of styled text, the same for the app and the command line."""

import re
from datetime import datetime

from store.mail.addresses import people
from store.mail.contents import CALENDAR_TYPES, REPORT_TYPES, contents
from store.mail.document import Document, Line, labelled, styled
from store.mail.encryption import INLINE_PGP, encryption_notices, inline_pgp
from store.mail.headers import decode_header
from store.mail.limits import MAX_CALENDAR_BYTES, MAX_HTML_DEPTH, MAX_HTML_TAGS, MAX_SHOWN_BYTES, MAX_SHOWN_LINES
from store.mail.links import Links
from store.mail.markup import html_words, parse_html
from store.mail.mime import Part
from store.mail.parse import Mail
from store.mail.plain import plain_lines
from store.mail.summary import summarize_headers

_ENRICHED_COMMAND = re.compile(r"<(<)|<param>[^<]*+</param>|</?[a-z0-9-]{1,60}>", re.IGNORECASE)  # RFC 1896
TOO_LONG = (
    f"Only the first {MAX_SHOWN_BYTES // 10**6} MB or {MAX_SHOWN_LINES:,} lines of this message are shown. "
    "`shep show --raw` prints all of it."
)
_TOO_COMPLEX = (
    f"This HTML is past the limits ({MAX_HTML_TAGS:,} tags, {MAX_HTML_DEPTH:,} left open), "
    "so it is shown without formatting."
)


def render(mail: Mail, prefer_html: bool = False) -> Document:
    """The message's text, after any notices about it, which have the style "notice". It never raises."""
    page = _Page(mail.notice)
    page.notices += encryption_notices(mail.root)
    shown = contents(mail.root, prefer_html).shown
    for part in shown:
        page.add(part)
    document = page.document()
    if prefer_html and not document.lines and (plain := render(mail)).lines:
        return plain
    return document if document.lines else document._replace(why_blank=_why_blank(mail, shown))


def _why_blank(mail: Mail, shown: list[Part]) -> str:
    if any(part.type == "text/html" and "<img" in part.text(MAX_SHOWN_BYTES)[0].lower() for part in shown):
        return "This message has only pictures, with no text. Open its HTML in a browser to see them."
    if mail.attachments:
        return "This message has no text, only what is attached."
    return "This message has no text."


class _Page:
    def __init__(self, notice: str | None) -> None:
        self.notices = [notice] if notice else []
        self.lines: list[Line] = []
        self.links = Links()
        self.numbered = False
        self.budget = MAX_SHOWN_BYTES
        self.calendars: set[str] = set()

    def document(self) -> Document:
        if len(self.lines) > MAX_SHOWN_LINES:
            self.notices.append(TOO_LONG)
        lines = [styled(notice, "notice") for notice in dict.fromkeys(self.notices)]
        if lines and self.lines:
            lines.append(Line())
        return Document(lines + self.lines[:MAX_SHOWN_LINES], self.links.targets, self.numbered)

    def add(self, part: Part) -> None:
        if part.children:
            self.append(_forwarded(part.children[0]))
            return
        budget = self.budget
        self.budget -= part.end - part.start
        if self.budget < 0:
            self.notices.append(TOO_LONG)
        if budget <= 0 or len(self.lines) > MAX_SHOWN_LINES:
            return
        text, footer = part.text(budget)
        before = len(self.lines)
        if part.type == "text/html":
            self.append(self.html(text))
        elif part.type in CALENDAR_TYPES:
            self.append(self.calendar(text))
        elif part.type in REPORT_TYPES:
            self.append(self.report(part, text))
        else:
            if part.type == "text/enriched":
                text = _ENRICHED_COMMAND.sub(r"\1", text)
            title = [_divider(name)] if self.lines and (name := part.filename) else []
            self.append(title + self.plain(text, part.parameters))
        if "PGP" in text and inline_pgp("\n".join(line.shown for line in self.lines[before:] if not line.quote)):
            self.notices.append(INLINE_PGP)
        self.append(self.plain(footer.lstrip("\r\n"), {}))

    def append(self, lines: list[Line]) -> None:
        if lines and self.lines:
            self.lines.append(Line())
        self.lines += lines

    def plain(self, text: str, parameters: dict[str, str]) -> list[Line]:
        return list(plain_lines(text, parameters, self.links, MAX_SHOWN_LINES + 1))

    def html(self, source: str) -> list[Line]:
        from store.mail.html import html_lines  # selectolax is slow to load.

        tree = parse_html(source)
        if tree is None:
            self.notices.append(_TOO_COMPLEX)
            return self.plain(html_words(source), {})
        self.numbered = True
        return html_lines(tree, self.links)

    def calendar(self, text: str) -> list[Line]:
        from store.mail.calendar import calendar_lines  # icalendar is slow to load.

        words = "".join(text.split())
        if words in self.calendars:  # Google sends each invitation both inline and as a file.
            return []
        self.calendars.add(words)
        if sum(map(len, self.calendars)) > MAX_CALENDAR_BYTES:
            self.notices.append(f"A calendar of over {MAX_CALENDAR_BYTES // 1000} kB is only listed as an attachment.")
            return []
        try:
            return calendar_lines(text, self.links, with_description=not self.lines)
        except Exception:  # icalendar reports malformed input with many kinds of error.
            self.notices.append("A calendar in this message could not be read. It is listed as an attachment.")
            return []

    def report(self, part: Part, text: str) -> list[Line]:
        if not part.type.endswith("headers"):
            return [_divider("Delivery report"), *self.plain(text, {})]
        fields = re.split(r"\n(?![ \t])", text.encode(errors="replace").decode("latin-1"), maxsplit=MAX_SHOWN_LINES)
        return [_divider("Original headers"), *self.plain("\n".join(map(decode_header, fields)), {})]


def _divider(title: str) -> Line:
    return styled(f"── {title} ──", "meta")


def _forwarded(message: Part) -> list[Line]:
    summary = summarize_headers(message, 0)
    fields = [
        ("From", people([(summary.from_name, summary.from_address)])),
        ("Date", f"{datetime.fromtimestamp(summary.date):%a %d %b %Y, %H:%M}" if summary.date else ""),
        ("Subject", summary.subject),
        ("To", people(summary.to)),
        ("Cc", people(summary.cc)),
    ]
    return [_divider("Attached message"), *labelled(fields)]
