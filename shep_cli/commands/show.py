"""`shep show` and `shep links`."""

import re
from typing import TYPE_CHECKING, Annotated

from typer import Option

from shep_cli import output, session, shapes, targets, viewing
from shep_cli.targets import One
from shep_cli.unlocking import Decrypt, opened
from store.actions import flags
from store.attachments import link_viewer, page_viewer
from store.crypto.status import Status
from store.disk.store import Store
from store.errors import UsageError
from store.mail.addresses import people
from store.mail.contents import CALENDAR_TYPES
from store.mail.document import Document
from store.mail.parse import Mail, raw_text
from store.mail.render import render
from store.mail.text import counted, file_size
from store.raw import pieces
from store.reader.listing import Entry, once
from store.reader.reader import Reader

if TYPE_CHECKING:
    from store.reader.invitations import Invited

Html = Annotated[bool, Option("--html", help="Read the HTML version where there is also a plain one.")]

_APPLYING = {"cancellation": "takes it out", "answer": "notes it"}
_MOST_CLASHES = 5
_BAR = "┃"  # It starts each line of a status.
_TONES = {"good": "7;32", "plain": "7", "doubt": "7;33", "bad": "7;31"}  # Reversed, as no text of a message is.
_COLOURS = {"added": output.GREEN, "removed": output.RED, "hunk": output.CYAN, "notice": output.BOLD}


def show(
    named: One,
    raw: Annotated[bool, Option("--raw", help="The source, byte for byte.")] = False,
    headers: Annotated[bool, Option("--headers", help="Every header, not just the main ones.")] = False,
    thread: Annotated[bool, Option("--thread", help="The whole conversation, oldest first.")] = False,
    html: Html = False,
    browser: Annotated[bool, Option("--browser", help="Open its HTML in a browser, with nothing remote.")] = False,
    decrypt: Decrypt = False,
) -> None:
    """Print a message. It is not marked as read."""
    if browser and (raw or headers or thread):
        raise UsageError("--browser opens one message's HTML, so it cannot be used with --raw, --headers or --thread.")
    if raw and thread:
        raise UsageError("--raw prints one message. For a conversation's source, use `shep export --thread`.")
    store = session.open_store()
    reader = Reader(store)
    asked = targets.one(store, named)
    entries = targets.downloaded(store, once(reader.thread(asked.id)) if thread else [asked])
    if browser:
        mail = opened(reader.raw(asked.id), decrypt).mail()
        viewing.view(page_viewer(store, asked.id, mail, viewing.has_terminal()))
        return
    if raw and not output.wants_json():
        output.raw(pieces(reader.raw(asked.id)))
        return
    shown, relations = [], reader.relations(entries) if output.wants_json() else {}
    for index, entry in enumerate(entries):
        source = reader.raw(entry.id)
        clear = opened(source, decrypt)
        mail, status = clear.mail(reader.arrived(entry.id)), clear.checked()
        document = render(mail, prefer_html=html)
        invited = _invited(store, entry, mail)
        if output.wants_json():
            shape = shapes.message(entry, relations[entry.id]) | _contents(mail, document, headers)
            shape["invitation"] = invited and _invitation_shape(invited)
            shape |= _status_shape(mail, status)
            shown.append(shape | ({"raw": raw_text(source)} if raw else {}))
            continue
        if index:
            output.line("\n" + "-" * 72, output.DIM)
        _print(entry, mail, document, headers, invited, status)
    if output.wants_json():
        output.document({"messages": shown} if thread else shown[0])


def links(
    named: One,
    number: Annotated[int | None, Option("--open", min=1, metavar="N", help="Open link N in the browser.")] = None,
    html: Html = False,
    decrypt: Decrypt = False,
) -> None:
    """List where a message's links really lead."""
    store = session.open_store()
    entry = targets.one_whole(store, named)
    found = render(opened(Reader(store).raw(entry.id), decrypt).mail(), prefer_html=html).links
    if number is None:
        listed = "\n".join(f"{position}  {url}" for position, url in enumerate(found, 1))
        output.result({"links": found}, listed)
    elif number > len(found):
        raise UsageError(f"Message {entry.id} has {counted(len(found), 'link')}.")
    else:
        viewing.view(link_viewer(found[number - 1], viewing.has_terminal()))


def _contents(mail: Mail, document: Document, headers: bool) -> shapes.Json:
    shape: shapes.Json = {
        "to": shapes.people(mail.to),
        "cc": shapes.people(mail.cc),
        "text": document.text(),
        "attachments": [shapes.attachment(attached) for attached in mail.attachments],
        "links": document.links,
    }
    if headers:
        shape["headers"] = [{"name": name, "value": value} for name, value in mail.headers]
    return shape


def _status_shape(mail: Mail, status: Status | None) -> shapes.Json:
    if status is None:
        return {"crypto": None, "crypto_note": None}
    facts = {name: getattr(status, name) for name in ("encrypted", "decrypted", "signature", "signer")}
    return {"crypto": facts, "crypto_note": " ".join(text for _, text in status.lines()), "subject": mail.subject}


def _invited(store: Store, entry: Entry, mail: Mail) -> "Invited | None":
    # A calendar, and an answer, would hold a secret one in clear.
    if mail.is_secret or not any(each.likely_type in CALENDAR_TYPES for each in mail.attachments):
        return None
    from store.reader.invitations import Invitations  # It loads icalendar.

    return Invitations(store).invited(mail, entry.folder.account_id)


def _invitation_shape(invited: "Invited") -> shapes.Json:
    return {
        "standing": invited.standing,
        "event": shapes.named("e", invited.event),
        "answer": invited.answer,
        "clashes": list(map(shapes.occurrence, invited.clashes)),
        "warning": invited.doubt or invited.reason or None,
    }


def _invitation_fields(entry: Entry, invited: "Invited") -> list[tuple[str, str]]:
    effect = _APPLYING.get(invited.standing, "puts it in the calendar")
    advice = f" `shep event apply {entry.id}` {effect}." if invited.can_apply else ""
    if invited.standing == "outdated" and invited.event:
        advice = f" `shep event show e{invited.event}` says how it stands."
    if invited.can_answer and invited.details.organizer:
        advice = f" `shep rsvp {entry.id} yes|maybe|no` mails {invited.details.organizer.address}."
    clashes = [
        ("Clashes with", f"{item.title} (e{item.event}), {item.when}") for item in invited.clashes[:_MOST_CLASHES]
    ]
    return [("Calendar", invited.words + advice), *[("Warning", invited.doubt)] * bool(invited.doubt), *clashes]


def _print(
    entry: Entry, mail: Mail, document: Document, headers: bool, invited: "Invited | None", status: Status | None
) -> None:
    if status:
        output.styled_lines((f"{_BAR} {text}", _TONES[tone]) for tone, text in status.lines())
    fields = list(mail.headers) if headers else _main_fields(entry, mail, status)
    for number, attached in enumerate(mail.attachments, 1):
        fields.append((f"Attachment {number}", f"{attached.name} ({attached.type}, {file_size(attached.size)})"))
    fields += _invitation_fields(entry, invited) if invited else []
    output.lines(_without_bar(f"{name}: {value}") for name, value in fields if value or headers)
    output.line()
    if document.why_blank:
        output.line(document.why_blank, _COLOURS["notice"])
        return
    styles = [
        output.DIM if line.quote else _COLOURS.get(line.spans[0].style, "") if line.spans else ""
        for line in document.lines
    ]
    rows = _without_bar(document.text()).split("\n")
    output.styled_lines(zip(rows, styles + [""] * (len(rows) - len(styles)), strict=False))


def _without_bar(text: str) -> str:
    """So that no text of a message can pass for a status."""
    return re.sub(f"(?m)^(?=[^ -~\n]{{0,200}}{_BAR})", "| ", text) if _BAR in text else text


def _main_fields(entry: Entry, mail: Mail, status: Status | None) -> list[tuple[str, str]]:
    sender = (entry.from_name, entry.from_address) if status and status.inner_sender else mail.sender
    return [
        ("From", people([sender])),
        ("To", people(mail.to)),
        ("Cc", people(mail.cc)),
        ("Bcc", people(mail.bcc)),
        ("Reply-To", people(mail.reply_to)),
        ("Date", output.local_time(entry.date)),
        ("Subject", mail.subject),
        ("Id", f"{entry.id} in {entry.folder.account}:{entry.folder.path}"),
        (
            "Flags",
            " ".join([*flags.names(entry.flags), *flags.with_plus(entry.flags)]),
        ),
    ]
