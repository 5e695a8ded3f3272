"""A seeded mailbox shaped like a real one: threads, lists, newsletters, attachments and a long tail of words."""

import base64
import quopri
import textwrap
from collections import deque
from datetime import UTC, datetime, timedelta
from email.header import Header
from email.utils import format_datetime, formataddr
from itertools import accumulate
from random import Random
from typing import NamedTuple

ME = "Robin Okafor <robin@example.com>"
START = datetime(2016, 1, 1, tzinfo=UTC)
SPAN = timedelta(days=3650)

COMMON = (
    "the to and of a in is for that you it on this with be we have are as at not from will can your or if by our was "
    "but all please thanks new time about meeting update would there report next week review project team order "
    "change question release invoice budget schedule draft account server patch travel contract holiday"
)
ONSETS = "b c d f g h j k l m n p r s t v w br ch cl dr fl gr pl pr sh st th tr"
RIMES = "a e i o u a e i o an en in on ar er or al el is us ent ion ing est ly ou ea"
ACCENTED = ("é", "ü", "ñ", "ø", "ł", "ç")
FOREIGN = ("会議", "報告書", "привет", "отчёт", "καλημέρα", "🎉", "👍", "€")
FILES = (("pdf", "application/pdf"), ("jpg", "image/jpeg"), ("png", "image/png"), ("zip", "application/zip"))
CELL = '<tr><td style="padding:12px 24px;font-family:Helvetica,Arial,sans-serif;font-size:15px;color:#333333">'


class Post(NamedTuple):
    subject: str
    sender: str
    references: tuple[str, ...]  # Ending in its own Message-ID.
    text: str
    list_name: str | None


class Zipf:
    """Draws items with a chance inverse to their rank."""

    def __init__(self, random, items):
        self._random = random
        self._items = items
        self._weights = list(accumulate(1 / rank for rank in range(2, len(items) + 2)))

    def many(self, count):
        return self._random.choices(self._items, cum_weights=self._weights, k=count)

    def one(self):
        return self.many(1)[0]


def vocabulary(seed, size=60_000):
    """The words of a mailbox, commonest first, for choosing searches of a known breadth."""
    random = Random(f"words {seed}")
    syllables = [onset + rime for onset in ONSETS.split() for rime in RIMES.split()]
    words = dict.fromkeys(COMMON.split())
    while len(words) < size:
        word = "".join(random.choices(syllables, k=random.choice((1, 2, 2, 2, 3))))
        if len(words) > 2000 and random.random() < 0.005:
            word += random.choice(ACCENTED)
        words[word] = None
    return list(words)


SMALL, USUAL, HEAVY = "small", "usual", "heavy"
"""Weights of mail: about 500 bytes, 6 kB and, as in a personal inbox, 60 kB on average."""


class Writer:
    def __init__(self, seed, weight):
        self.random = random = Random(seed)
        self._small, self._heavy = weight == SMALL, weight == HEAVY
        words = vocabulary(seed)
        self._words = Zipf(random, words)
        domains = Zipf(random, [f"{word}.example" for word in words[300:900]])
        names = zip(random.choices(words[900:1500], k=5000), random.sample(words[1500:], 5000), strict=True)
        self._people = Zipf(
            random,
            [
                formataddr((f"{first} {last}".title(), f"{first}.{last.rstrip(''.join(ACCENTED))}@{domains.one()}"))
                for first, last in names
            ],
        )
        self._lists = Zipf(random, words[200:230])
        self._recent = deque(maxlen=150)

    def message(self, date):
        random = self.random
        parent = random.choice(self._recent) if self._recent and random.random() < 0.45 else None
        post = self._post(parent, date)
        newsletter = not (self._small or parent or post.list_name) and random.random() < 0.5
        if not newsletter:
            self._recent.append(post)
        headers = [
            f"From: {post.sender}",
            f"To: {post.list_name}@lists.example.org" if post.list_name else f"To: {ME}",
            f"Subject: {_encoded(('Re: ' if parent else '') + post.subject)}",
            f"Date: {format_datetime(date)}",
            f"Message-ID: {post.references[-1]}",
            "MIME-Version: 1.0",
        ]
        if parent:
            headers += [f"In-Reply-To: {parent.references[-1]}", "References: " + "\n ".join(parent.references)]
        if self._small:
            body = _text_part(post.text, "plain")
        else:
            headers = self._trace(post, date) + headers + self._extras(post, newsletter)
            body = self._body(post, newsletter)
        return ("\n".join(headers) + "\n" + body).replace("\n", "\r\n").encode()

    def _post(self, parent, date):
        random = self.random
        sender = self._people.one()
        message_id = f"<{random.getrandbits(80):020x}@{_domain(sender)}>"
        paragraphs = 1 if self._small else min(30, 1 + int(random.expovariate(0.45)))
        text = "\n\n".join(self._paragraph() for _ in range(paragraphs)) + "\n"
        if not parent:
            subject = " ".join(self._words.many(random.randint(3, 9))).capitalize()
            if random.random() < 0.04:
                subject += " " + random.choice(FOREIGN)
            list_name = self._lists.one() if random.random() < 0.25 else None
            return Post(f"[{list_name}] {subject}" if list_name else subject, sender, (message_id,), text, list_name)
        if not self._small:
            quoted = "".join(f"> {line}\n" for line in parent.text.splitlines()[: random.choice((4, 12, 60))])
            text += f"\nOn {date:%d/%m/%Y}, {parent.sender} wrote:\n{quoted}"
        return Post(
            parent.subject,
            sender,
            (*parent.references[:1], *parent.references[1:][-8:], message_id),
            text,
            parent.list_name,
        )

    def _paragraph(self):
        words = self._words.many(self.random.randint(8, 45 if self._small else 70))
        if self.random.random() < 0.03:
            words.append(self.random.choice(FOREIGN))
        return "\n".join(" ".join(words[start : start + 11]) for start in range(0, len(words), 11)).capitalize() + "."

    def _trace(self, post, date):
        random, domain, stamp = self.random, _domain(post.sender), format_datetime(date)
        hops = [
            f"Received: from mx{hop}.{domain} (mx{hop}.{domain} [192.0.2.{random.randrange(1, 255)}])\n"
            f"\tby mail.example.com (Postfix) with ESMTPS id {random.getrandbits(44):011X}\n"
            f"\tfor <robin@example.com>; {stamp}"
            for hop in range(random.randint(2, 4))
        ]
        return [
            f"Return-Path: <bounces@{domain}>",
            "Delivered-To: robin@example.com",
            *hops,
            f"Authentication-Results: mail.example.com; dkim=pass header.d={domain};\n\tspf=pass; dmarc=pass",
            f"DKIM-Signature: v=1; a=rsa-sha256; c=relaxed/relaxed; d={domain}; s=mail;\n"
            f"\th=from:to:subject:date:message-id; bh={self._noise(32)};\n\tb="
            + self._noise(256).replace("\n", "\n\t"),
        ]

    def _extras(self, post, newsletter):
        if post.list_name:
            return [
                f"List-Id: <{post.list_name}.lists.example.org>",
                f"List-Post: <mailto:{post.list_name}@lists.example.org>",
                f"List-Unsubscribe: <mailto:{post.list_name}-leave@lists.example.org>",
                "Precedence: list",
            ]
        if newsletter:
            return [f"List-Unsubscribe: <https://{_domain(post.sender)}/leave/{self.random.getrandbits(64):x}>"]
        if self.random.random() < 0.3:
            return ["Cc: " + ",\n ".join(self._people.many(self.random.randint(1, 5)))]
        return []

    def _body(self, post, newsletter):
        random = self.random
        body = _text_part(post.text, "plain")
        if newsletter or random.random() < 0.16:
            html = _text_part(self._html(post, newsletter), "html")
            body = html if newsletter and random.random() < 0.3 else self._multipart("alternative", body, html)
        if random.random() < (0.1 if self._heavy else 0.065):
            ending, kind = random.choice(FILES)
            name = f"{self._lists.one()}-{random.randrange(1000)}.{ending}"
            size, most = random.lognormvariate(12.1 if self._heavy else 9.5, 1.1), 20 if self._heavy else 2
            content = self._noise(min(most * 1_000_000, int(size)))
            file = (
                f'Content-Type: {kind}\nContent-Disposition: attachment; filename="{name}"\n'
                f"Content-Transfer-Encoding: base64\n\n{content}\n"
            )
            body = self._multipart("mixed", body, file)
        return body

    def _html(self, post, newsletter):
        paragraphs = post.text.replace(">", "&gt;").replace("<", "&lt;").split("\n\n")
        if not newsletter:
            return '<div dir="ltr">' + "".join(f"<p>{paragraph}</p>\n" for paragraph in paragraphs) + "</div>\n"
        site, more = f"https://{_domain(post.sender)}", (30, 160) if self._heavy else (1, 5)
        rows = "".join(
            f'{CELL}\n<p>{paragraph}</p>\n<a href="{site}/c/{self.random.getrandbits(128):x}">Read more</a></td></tr>\n'
            for paragraph in paragraphs + [self._paragraph() for _ in range(self.random.randint(*more))]
        )
        return (
            textwrap.dedent(f"""\
            <!DOCTYPE html><html><head><meta charset="utf-8">
            <style>body {{ margin: 0 }} @media (max-width: 600px) {{ table {{ width: 100% }} }}</style></head>
            <body><img src="{site}/logo.png" alt="Logo"><h1>{post.subject}</h1>
            <table width="600" cellpadding="0" cellspacing="0" role="presentation">
            """)
            + f"{rows}</table></body></html>\n"
        )

    def _multipart(self, kind, *parts):
        boundary = f"=_{self.random.getrandbits(96):024x}"
        inside = "".join(f"--{boundary}\n{part}\n" for part in parts)
        return f'Content-Type: multipart/{kind}; boundary="{boundary}"\n\n{inside}--{boundary}--\n'

    def _noise(self, size):
        return base64.encodebytes(self.random.randbytes(size)).decode().rstrip()


def _domain(sender):
    return sender[sender.rindex("@") + 1 : -1]


def _encoded(subject):
    return subject if subject.isascii() else Header(subject, "utf-8", header_name="Subject").encode()


def _text_part(text, subtype):
    head = f"Content-Type: text/{subtype}; charset=utf-8\n"
    if subtype == "plain" and text.isascii():
        return f"{head}\n{text}"
    return f"{head}Content-Transfer-Encoding: quoted-printable\n\n{quopri.encodestring(text.encode()).decode()}"
