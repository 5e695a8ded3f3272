"""How providers differ where their capabilities do not say so outright."""

import re
from collections.abc import Set
from typing import NamedTuple


class Provider(NamedTuple):
    name: str | None = None
    labels: bool = False  # Folders are labels on one copy of each message.
    rewrites: bool = False  # It encodes mail anew, so an upload or a move changes the bytes.
    window: int | None = None  # A folder shows only this many of its newest messages.


GMAIL = Provider("gmail", labels=True)
MICROSOFT = Provider("microsoft", rewrites=True)
PROTON = Provider("proton")
YAHOO = Provider("yahoo", window=10_000)

_THROTTLED = re.compile(
    r"throttled|backoff time|bandwidth limit|too many (simultaneous )?connections|authenticated but not connected", re.I
)
_SUGGESTED_DELAY = re.compile(r"backoff time: (\d{1,12}) milliseconds", re.I)
_LONGEST_DELAY = 3600

# RFC 5530. Refusals quote folder names, so no single word is enough.
_PASSING = re.compile(
    r"^\[(UNAVAILABLE|INUSE|SERVERBUG|EXPUNGEISSUED)\]|try again|rate limit|temporarily|"
    r"temporary (\w+ ){0,2}(failure|error|problem|issue)",
    re.I,
)
_FOLDER_WIDE = re.compile(r"^\[(NOPERM|TRYCREATE|NONEXISTENT|READ-ONLY|OVERQUOTA)\]", re.I)


def recognise(capabilities: Set[str], greeting: str) -> Provider:
    if "X-GM-EXT-1" in capabilities:
        return GMAIL
    if "XYMHIGHESTMODSEQ" in capabilities:
        return YAHOO
    if "Microsoft Exchange" in greeting:
        return MICROSOFT
    if re.search(r"Proton ?Mail Bridge", greeting):
        return PROTON
    return Provider()


def smtp_files_sent_mail(host: str) -> bool:
    return host.lower() in ("smtp.gmail.com", "smtp.googlemail.com", "smtp.office365.com", "smtp-mail.outlook.com")


def is_throttled(refusal: str) -> bool:
    """The whole account has to wait."""
    return bool(_THROTTLED.search(refusal))


def suggested_delay(refusal: str) -> float | None:
    found = _SUGGESTED_DELAY.search(refusal)
    return min(int(found[1]) / 1000, _LONGEST_DELAY) if found else None


def is_passing(refusal: str) -> bool:
    """This one command may work later."""
    return bool(_PASSING.search(refusal)) and not is_folder_wide(refusal)


def is_failed_fetch(farewell: str) -> bool:
    """Of a BYE."""
    return "FETCH failed" in farewell


def is_fault(refusal: str) -> bool:
    """It may pass, but nothing says that it will."""
    return refusal.upper().startswith("[SERVERBUG]")


def is_folder_wide(refusal: str) -> bool:
    """It is no use trying the messages of a refused command one by one."""
    return bool(_FOLDER_WIDE.search(refusal))
