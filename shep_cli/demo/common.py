"""What all of the demo's samples have in common."""

import tomllib
from datetime import datetime
from email.utils import format_datetime, parseaddr
from importlib.resources import files
from random import Random
from typing import NamedTuple, TypeVar

import msgspec

from shep_cli.demo import ADDRESS, NAME
from store.mail.compose import encode
from store.mail.compose.addresses import Mailbox

ME = f"{NAME} <{ADDRESS}>"
LIST = "tidepool-dev <dev@lists.example.org>"
LIST_FIELDS = encode.field("List-Id", "tidepool development <dev.lists.example.org>")
LIST_FIELDS += encode.field("List-Post", "<mailto:dev@lists.example.org>")

_Content = TypeVar("_Content")


class Sample(NamedTuple):
    date: datetime
    folder: str
    raw: bytes
    flags: list[str]


def read_toml(name: str, shape: type[_Content]) -> _Content:
    return msgspec.convert(tomllib.loads((files("shep_cli.demo") / name).read_text("utf-8")), shape)


def head_fields(sender: str, to: list[str], subject: str, date: datetime, random: Random) -> tuple[str, bytes]:
    """A new Message-ID, and the usual header fields."""
    author, *recipients = (Mailbox(*parseaddr(each)) for each in (sender, *to))
    message_id = f"{random.getrandbits(64):016x}@{author.address.partition('@')[2]}"
    head = encode.address_field("From", [author]) + encode.address_field("To", recipients)
    head += encode.text_field("Subject", subject) + encode.field("Date", format_datetime(date))
    return message_id, head + encode.ids_field("Message-ID", [message_id]) + encode.field("MIME-Version", "1.0")


def quoted(text: str, author: str, date: datetime) -> str:
    lines = "".join(f"> {line}".rstrip() + "\n" for line in text.splitlines())
    return f"On {date:%a, %d %b %Y}, {parseaddr(author)[0]} wrote:\n{lines}"
