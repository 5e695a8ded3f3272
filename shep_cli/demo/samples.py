"""Turns the TOML files beside it into the demo's mail. Only the dates differ from run to run."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from email.utils import parseaddr
from random import Random
from string import Template

import msgspec

from shep_cli.demo.attachments import attachment
from shep_cli.demo.common import LIST, LIST_FIELDS, ME, Sample, head_fields, quoted, read_toml
from shep_cli.demo.review import Review, review_mail
from store.mail.compose import encode

FOLDERS = ("Archive", "Drafts", "Sent", "Junk", "Trash", "Lists", "Lists/tidepool", "Newsletters", "Receipts", "Travel")


class Post(msgspec.Struct, forbid_unknown_fields=True):
    by: str  # A key of `people`, or "me".
    hours_ago: float
    text: str
    subject: str = ""  # Set for a patch, which follows the cover letter and quotes nothing.
    unread: bool = False
    flagged: bool = False
    attach: list[str] = []


class Thread(msgspec.Struct, forbid_unknown_fields=True):
    subject: str
    posts: list[Post]
    folder: str = "INBOX"
    to: list[str] = []  # Readers who never write; "list" is the mailing list.


class Conversations(msgspec.Struct, forbid_unknown_fields=True):
    people: dict[str, str]
    threads: list[Thread]


class Series(msgspec.Struct, forbid_unknown_fields=True):
    """Mail that a machine sends again and again. Each $slot takes its values in turn, in a shuffled order."""

    sender: str
    subject: str
    count: int
    every_hours: float
    first_hours_ago: float
    folder: str  # Where all but the newest `in_inbox` have been filed.
    in_inbox: int = 0
    text: str = ""
    html: str = ""
    slots: dict[str, list[str]] = {}
    attach: list[str] = []


def sample_mail(now: datetime) -> list[Sample]:
    """Every message, oldest first."""
    random = Random(1)
    conversations = read_toml("conversations.toml", Conversations)
    people = {**conversations.people, "me": ME, "list": LIST}
    samples = [sample for thread in conversations.threads for sample in _thread(thread, people, now, random)]
    for series in read_toml("notices.toml", dict[str, Series]).values():
        samples += _series(series, now, random)
    samples += review_mail(read_toml("review.toml", Review), people, now, random)
    return sorted(samples)


def _thread(thread: Thread, people: dict[str, str], now: datetime, random: Random) -> Iterator[Sample]:
    members = dict.fromkeys(
        thread.to if "list" in thread.to else ["me", *(post.by for post in thread.posts), *thread.to]
    )
    references: list[str] = []
    quote = ""
    for index, post in enumerate(thread.posts):
        date = now - timedelta(hours=post.hours_ago, seconds=random.randrange(300))
        body = encode.text_part(post.text if post.subject else post.text + quote, "text/plain")
        subject = post.subject or ("Re: " if index else "") + thread.subject
        recipients = [people[member] for member in members if member != post.by]
        message_id, head = head_fields(people[post.by], recipients, subject, date, random)
        head += encode.ids_field("In-Reply-To", references[-1:]) + encode.ids_field("References", references)
        if "list" in thread.to:
            head += LIST_FIELDS
        if not post.subject:
            references.append(message_id)
            quote = "\n" + quoted(post.text, people[post.by], date)
        folder = "Sent" if post.by == "me" and thread.folder != "Drafts" else thread.folder
        flags = {
            "\\Seen": not post.unread,
            "\\Flagged": post.flagged,
            "\\Answered": post.by != "me" and any(later.by == "me" for later in thread.posts[index + 1 : index + 2]),
            "\\Draft": folder == "Drafts",
        }
        raw = head + _with_attachments(body, post.attach, now)
        yield Sample(date, folder, raw, [flag for flag, is_set in flags.items() if is_set])


def _series(series: Series, now: datetime, random: Random) -> Iterator[Sample]:
    slots = {name: random.sample(values, len(values)) for name, values in series.slots.items()}
    number = random.randrange(200, 900)
    for index in range(series.count):
        date = now - timedelta(hours=series.first_hours_ago + series.every_hours * index * random.uniform(0.99, 1.01))
        values = {name: choices[index % len(choices)] for name, choices in slots.items()}
        values |= {f"figure{n}": f"{random.uniform(3, 90):.2f}" for n in range(1, 4)}
        values |= {"number": str(number - index), "day": f"{date.day} {date:%B}", "month": f"{date:%B %Y}"}
        bodies = {"text/plain": series.text, "text/html": series.html}
        parts = [encode.text_part(Template(text).substitute(values), kind) for kind, text in bodies.items() if text]
        body = encode.multipart("alternative", parts) if len(parts) > 1 else parts[0]
        _, head = head_fields(series.sender, [ME], Template(series.subject).substitute(values), date, random)
        if series.folder == "Newsletters":
            domain = parseaddr(series.sender)[1].partition("@")[2]
            head += encode.field("List-Id", f"<news.{domain}>")
            head += encode.field("List-Unsubscribe", f"<mailto:unsubscribe@{domain}>")
        raw = head + _with_attachments(body, series.attach, date)
        folder = "INBOX" if index < series.in_inbox else series.folder
        yield Sample(date, folder, raw, [] if index < 3 and random.random() < 0.4 else ["\\Seen"])


def _with_attachments(body: bytes, names: list[str], now: datetime) -> bytes:
    parts = [encode.enclosure_part(attachment(name, now)) for name in names]
    return encode.multipart("mixed", [body, *parts]) if parts else body
