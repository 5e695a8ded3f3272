"""What a subject is about, without the marks that replies and mailing lists put before it."""

import re

# English, German, Nordic, Dutch, Polish and Chinese, with an optional count as in "Re[2]:".
REPLY_MARK = r"(?:re|aw|sv|antw|odp|回复|回覆)(?:\[\d+\])? ?[:：]\s*+"
_LIST_TAG = r"\[(?!patch|rfc|resend|v?\d)[^\]\s]++\]\s*+"
_REPLIES = re.compile(f"(?:{REPLY_MARK})*+", re.IGNORECASE)
_REPLIES_AND_TAGS = re.compile(f"(?:{REPLY_MARK}|{_LIST_TAG})*+", re.IGNORECASE)


def without_replies(subject: str) -> str:
    """Such as "Plan" for "Re: AW: Plan"."""
    return _REPLIES.sub("", subject, count=1)


def topic(subject: str) -> str:
    """The same, and without a list's tags: "[PATCH] Plan" for "[users] Re: [PATCH] Plan"."""
    return _REPLIES_AND_TAGS.sub("", subject, count=1)
