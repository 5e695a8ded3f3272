"""Small messages for tests."""

from datetime import UTC, datetime
from email.message import EmailMessage
from email.policy import SMTP
from uuid import uuid4

DATE = datetime(2026, 3, 2, 9, 30, tzinfo=UTC)


def make_message(
    subject,
    *,
    sender="Ada Lovelace <ada@example.org>",
    to="me@example.com",
    body="Hello.\n",
    message_id=None,
    date=DATE,
    references=(),
    headers=None,
):
    """A plain-text message with CRLF line ends. Each gets a Message-ID of its own unless one is given."""
    message = EmailMessage(SMTP)
    message["From"] = sender
    message["To"] = to
    message["Subject"] = subject
    message["Date"] = date
    message["Message-ID"] = _bracketed(message_id or f"{uuid4().hex}@example.org")
    if references:
        message["In-Reply-To"] = _bracketed(references[-1])
        message["References"] = " ".join(map(_bracketed, references))
    for name, value in (headers or {}).items():
        message[name] = value
    message.set_content(body)
    return message.as_bytes()


def _bracketed(message_id):
    return f"<{message_id.strip('<>')}>"
