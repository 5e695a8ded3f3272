"""Another message's text inside a letter: the quote of a reply, and the text of a forward."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from store.accounts import placeholders
from store.mail.compose.addresses import address_text
from store.mail.compose.wrapping import rows
from store.mail.contents import has_html
from store.mail.document import LINK_NUMBER, Document, Line, Span
from store.mail.encryption import inline_pgp
from store.mail.parse import Mail
from store.mail.render import TOO_LONG, render

FORWARD_HEADING = "-------- Forwarded message --------\n"
_MOST_COMPARED = 500  # Links, each of which is looked for in the whole text.
_POSTSCRIPT = re.compile(r"P\.? ?S\b", re.IGNORECASE)
_LONGEST_SIGNATURE = 10  # Lines. More after a "-- " is likely to be text that someone wrote.


def quoted(mail: Mail, attribution: str) -> str:
    """The attribution line and the quote. A long paragraph is wrapped, with a space ending each row that runs on."""
    document = _quotable(mail)
    found = [_attributed(mail, attribution)] if attribution.strip() else []
    for line in _without_signature(document.lines) + _lost_links(mail, document):
        marks, text = ">" * (line.quote + 1), _with_targets(line, document.links).text()
        parts = rows(text.rstrip(), len(marks) + 1) if line.wrap else [text]
        found += (f"{marks} {row}" if row else marks for row in parts)
    return "".join(f"{row}\n" for row in found)


def forwarded(mail: Mail) -> str:
    shown = {"From": address_text([mail.sender]), "Date": _when(_moment(mail)) if mail.date else ""}
    shown |= {"Subject": mail.subject, "To": address_text(mail.to), "Cc": address_text(mail.cc)}
    head = "".join(f"{name}: {value}\n" for name, value in shown.items() if value)
    document = own_words(render(mail))
    text = document._replace(lines=document.lines + _lost_links(mail, document)).text().strip("\n")
    return f"{FORWARD_HEADING}{head}\n{text}\n"


def _quotable(mail: Mail) -> Document:
    """Without inline PGP, which the recipient's program would decrypt as if the reply's author had written it."""
    document = own_words(render(mail))
    text, lines = "\n".join(line.shown for line in document.lines), list(document.lines)
    for found in reversed(inline_pgp(text)):
        first = text.count("\n", 0, found.start())
        lines[first : first + found[0].count("\n") + 1] = [Line((Span("[encrypted text]"),), lines[first].quote)]
    return document._replace(lines=lines)


def html_with_more_links(mail: Mail, shown: Document) -> Document | None:
    """The message's HTML version, if only that says where some of its links lead."""
    if shown.numbered or not has_html(mail.root):
        return None
    page, text = own_words(render(mail, prefer_html=True)), shown.text()
    return None if all(_bare(link) in text for link in page.links[:_MOST_COMPARED]) else page


def _lost_links(mail: Mail, shown: Document) -> list[Line]:
    """A line for each link whose words the plain version has, but not its target. Apple Mail writes it so."""
    if (page := html_with_more_links(mail, shown)) is None:
        return []
    text = " ".join(shown.text().split())
    links = dict.fromkeys(islice(_worded_links(page), _MOST_COMPARED))
    lost = [
        Line((Span(f"{words}: <{target}>"),), quote)
        for words, target, quote in links
        if words and words in text and _bare(target) not in text
    ]
    return [Line(), *lost] if lost else []


def _worded_links(page: Document) -> Iterator[tuple[str, str, int]]:
    """The words, the target and the quote depth of each."""
    for line in page.lines:
        words = ""
        for span in line.spans:
            if span.style == LINK_NUMBER:
                yield words.strip(), _target(span, page.links), line.quote
            words = words + span.text if span.style.endswith("link") else ""


def _target(number: Span, links: list[str]) -> str:
    return links[int(number.text.strip("[]")) - 1]


def own_words(document: Document) -> Document:
    """Without Shep's notices, but for the one that says that text is missing."""
    kept = [
        line for line in document.lines if not line.spans or line.spans[0].style != "notice" or line.shown == TOO_LONG
    ]
    return document._replace(lines=kept)


def _bare(link: str) -> str:
    return re.sub(r"^\w+:(//)?|/$", "", link)


def _moment(mail: Mail) -> datetime:
    return datetime.fromtimestamp(mail.date).astimezone()


def _when(moment: datetime) -> str:
    return f"{moment:%a}, {moment.day} {moment:%b %Y at %H:%M %z}"


def _attributed(mail: Mail, attribution: str) -> str:
    if not mail.date and "date" in placeholders.named_in(attribution):
        attribution = "{name} wrote:"
    name, address = mail.sender
    values = placeholders.of_person(name or ("" if address else "Someone"), address)
    moment = _moment(mail)
    return placeholders.fill(
        attribution.rstrip("\n"), values | {"subject": mail.subject, "date": _when(moment)}, moment
    )


def _without_signature(lines: list[Line]) -> list[Line]:
    """And without empty lines at either end."""
    for index in range(len(lines) - 1, max(len(lines) - _LONGEST_SIGNATURE - 2, -1), -1):
        if not lines[index].quote and lines[index].text() == "-- ":
            has_postscript = any(_POSTSCRIPT.match(line.shown) for line in lines[index:])
            lines = lines if has_postscript else lines[:index]
            break
    filled = [index for index, line in enumerate(lines) if line.quote or line.spans]
    return lines[filled[0] : filled[-1] + 1] if filled else []


def _with_targets(line: Line, links: list[str]) -> Line:
    """Each link's target stands beside its text, where trimming the quote cannot part them."""
    spans: list[Span] = []
    for span in line.spans:
        if span.style != LINK_NUMBER:
            spans.append(span)
            continue
        target = _target(span, links)
        if not (spans and _bare(spans[-1].text.strip()) == _bare(target)):
            spans.append(Span(f"{' ' * bool(spans)}<{target}>"))
    return line._replace(spans=tuple(spans))
