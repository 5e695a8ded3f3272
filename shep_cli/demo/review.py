"""The demo's long thread: a patch series and its review on a mailing list, as review.toml has them."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from email.utils import parseaddr
from random import Random

import msgspec

from shep_cli.demo.common import LIST, LIST_FIELDS, ME, Sample, head_fields, quoted
from store.mail.compose import encode
from store.mail.compose.addresses import Mailbox


class Post(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    by: str
    hours_ago: float
    text: str
    answers: str = ""  # The name of an earlier post.
    subject: str = ""
    quote: str = ""
    unread: bool = False
    copied_to_me: bool = False  # Then it arrives twice: directly, and from the list.


class Review(msgspec.Struct, forbid_unknown_fields=True):
    posts: list[Post]


class _Sent(msgspec.Struct):
    subject: str
    author: str
    date: datetime
    lineage: list[str]  # The Message-IDs from the thread's root down to this post.


def review_mail(review: Review, people: Mapping[str, str], now: datetime, random: Random) -> Iterator[Sample]:
    sent: dict[str, _Sent] = {}
    for post in review.posts:
        author, date = people[post.by], now - timedelta(hours=post.hours_ago)
        subject, text, references = post.subject, post.text, []
        if post.answers:
            parent = sent[post.answers]
            references = parent.lineage
            if not subject:
                subject = "Re: " + parent.subject.removeprefix("Re: ")
                text = f"{quoted(post.quote, parent.author, parent.date)}\n{text}"
        message_id, head = head_fields(author, [LIST], subject, date, random)
        sent[post.name] = _Sent(subject, author, date, [*references, message_id])
        head += encode.ids_field("In-Reply-To", references[-1:]) + encode.ids_field("References", references)
        body, flags = encode.text_part(text, "text/plain"), [] if post.unread else ["\\Seen"]
        if post.copied_to_me:
            head += encode.address_field("Cc", [Mailbox(*parseaddr(ME))])
            yield Sample(date, "INBOX", head + body, flags)
        yield Sample(date, "Sent" if post.by == "me" else "INBOX", head + LIST_FIELDS + body, flags)
