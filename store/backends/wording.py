"""A server's words, without what only its operator could use."""

import re

from store.mail.text import clean_line

_NOISE = re.compile(
    r" ?(?:"
    r"\(\d+\.\d+(?: \+ \d+\.\d+)* secs?\)"  # Dovecot's and Cyrus's timings.
    r"|\[\d{4}-\d\d-\d\d[ T][\d:.]+Z?\]"  # When Dovecot logged it.
    r"|\[(?:Hostname=)?[\w.-]+\.(?i:outlook\.com)\b[^\]]*\]"  # Which of Microsoft's machines answered, and when.
    r"|\((?:Failure|Success)\)$"  # Gmail repeats the status.
    r"|(?<= )[\w.-]+ - gsmtp$"  # Gmail's session.
    r")"
)
_LONGEST = 1000


def without_noise(text: str) -> str:
    """One clean line, without timings, time stamps and the names of sessions. Codes such as [OVERQUOTA] stay."""
    line = clean_line(text)[:_LONGEST]
    return re.sub(r"(?<!\.)\.\.$", ".", _NOISE.sub("", line).strip()) or line
