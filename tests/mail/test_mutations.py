import random
import unicodedata

from store.errors import UsageError
from store.mail.contents import contents
from store.mail.document import fold_quotes
from store.mail.export import mbox_entry
from store.mail.incoming import prepare_message
from store.mail.mime import read_message
from store.mail.parse import Mail, raw_text
from store.mail.render import render
from store.mail.summary import searchable_text, summarize
from tests.mail.messages import ARRIVED, multipart, part, wire

SEED = wire(
    'From: "Ana, R" <a@x.org> (c)\nTo: G: =?utf-8?q?B=C3=B6?= <b@x.org>, c@x.org;\nSubject: =?utf-8?b?5pel5pys?= é\n'
    "Date: Tue, 4 Mar 2003 3:06:00 PM +01:00\nMessage-ID: <a@b>\nReferences: <c@d> <e@f>\nList-Id: L <l.x>\n"
) + multipart(
    "mixed",
    part("> a \nFrom https://x.org/(a)\n@@ -1 +1 @@\n-a\n+\tb", "text/plain; format=flowed; charset=iso-2022-jp"),
    part(
        "<ol start=2><li><a href='http://x'>a<img alt=b></a></ol><table><tr><th colspan=2>a<tr><td>é<td><pre>b"
        "</pre><tr><td rowspan=2>c<td>d</table>",
        "text/html; charset=utf-8",
    ),
    part(
        "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:a\nDTSTART:20250701T200000Z\nEND:VEVENT\nEND:VCALENDAR", "text/calendar"
    ),
    part("SGk=\n-- \nf", "image/png; name*0*=utf-8''%C3%A9; name*1=.png", "Content-Transfer-Encoding: base64"),
    part("Subject: in\nContent-Transfer-Encoding: quoted-printable\n\na=\nb=1B", "message/rfc822"),
)
INSERTS = [b"\x1b[2J", b"\x1b", b"\x9b", b"\xc2\x9b", b"\0", b"\r", b"\r\n", b"\r\n\r\n", b"\xff\xfe", b"&#27;", b"=1B"]
INSERTS += [b"%1B", "\u202e".encode(), b"=?utf-7?q?+2AA-?=", b"\r\n--edge\r\n", b"9" * 5000, b"<td>", b"<table>"]
INSERTS += [bytes([byte]) for byte in b"\"'\\()<>;:,*=@/ \t"]
FORBIDDEN = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def mutants(count, seed=7):
    chance = random.Random(seed)
    for _ in range(count):
        raw = bytearray(SEED)
        for _ in range(chance.randint(1, 12)):
            at = chance.randrange(len(raw))
            raw[at : at + chance.choice([0, 0, 1, 8])] = chance.choice([*INSERTS, b"", chance.randbytes(2)])
        yield bytes(raw)


def controls(text):
    return {each for each in set(text) if unicodedata.category(each) in ("Cc", "Cs") or each in FORBIDDEN}


def check(raw):
    # Below the catch-all of `parse` and `summarize`, which would hide a fault by showing raw text.
    root, notice = read_message(raw)
    mail = Mail(root, ARRIVED, notice)
    summary = summarize(raw, ARRIVED)
    assert summary.text == searchable_text(contents(root))
    document = render(mail)
    one_line = [mail.subject, mail.message_id, mail.list_id, *mail.references, *document.links]
    one_line += [text for pair in (mail.sender, *mail.to, *mail.headers) for text in pair]
    one_line += [span.text for line in fold_quotes(document.lines) for span in line.spans]
    one_line += [attachment.name + attachment.type + str(attachment.size) for attachment in mail.attachments]
    assert not controls("".join(one_line)), raw
    assert controls(summary.text + document.text() + raw_text(raw)) <= {"\n", "\t"}, raw
    assert b"\nFrom " not in b"".join(mbox_entry(raw, ARRIVED)), raw
    try:
        prepared = prepare_message(raw)
    except UsageError:
        return
    assert prepared.count(b"\r") == prepared.count(b"\n") == prepared.count(b"\r\n")


def test_damaged_mail_never_raises_and_no_control_character_gets_through():
    for raw in mutants(800):
        check(raw)
