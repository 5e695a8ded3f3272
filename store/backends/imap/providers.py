"""How providers differ where their capabilities do not say so outright."""

import re
from collections.abc import Set
from typing import NamedTuple

from store.backends.handler import Later, Refused, turned_down
from store.disk.folders import LABELLING_PROVIDER
from store.errors import Refusal


class Provider(NamedTuple):
    name: str | None = None
    exact_ids: bool = False  # It keeps one copy of each message, whose id is the same in every folder.
    restorable: bool = True  # It may go back to an earlier state.
    rewrites: bool = False  # It encodes mail anew, so an upload or a move changes the bytes.
    window: int | None = None  # A folder shows only this many of its newest messages.
    parents: tuple[str, ...] = ()  # Folders can be made only inside these, and by default in the first.
    rename_renumbers: bool = False  # A renamed folder gets new UIDs, and not always a new UIDVALIDITY.
    stubs: tuple[str, ...] = ()  # For each language, the folders that list a calendar or the like instead of mail.
    daily_mb: int | None = None  # The default budget, where downloading too much locks the account.

    def hides_mail(self, exists: int) -> bool:
        """Of a folder that shows this many messages."""
        return self.window is not None and exists >= self.window

    def stubs_among(self, paths: Set[str]) -> set[str]:
        """Only a language's whole set counts, since one such name alone may be a folder of mail."""
        tops = {name for names in self.stubs if set(names.split("|")) <= paths for name in names.split("|")}
        return {path for path in paths if path.partition("/")[0] in tops}


_EXCHANGE_STUBS = (
    *("Calendar|Contacts|Tasks", "Kalender|Kontakte|Aufgaben", "Calendrier|Contacts|Tâches"),
    *("Calendario|Contactos|Tareas", "Calendario|Contatti|Attività", "Calendário|Contatos|Tarefas"),
    *("Agenda|Contactpersonen|Taken", "Kalender|Kontakter|Uppgifter", "Kalendarz|Kontakty|Zadania"),
    *("Календарь|Контакты|Задачи", "予定表|連絡先|タスク", "日历|联系人|任务"),
)

GMAIL = Provider(LABELLING_PROVIDER, exact_ids=True, restorable=False, daily_mb=2200)  # Its limit is 2,500.
MICROSOFT = Provider("microsoft", rewrites=True, stubs=_EXCHANGE_STUBS)
PROTON = Provider("proton", rewrites=True, parents=("Folders", "Labels"))
COURIER = Provider("courier", rename_renumbers=True)
YAHOO = Provider("yahoo", window=10_000)

_GMAIL_HOSTS = ("smtp.gmail.com", "smtp.googlemail.com")
_FILING_HOSTS = (*_GMAIL_HOSTS, "smtp.office365.com", "smtp-mail.outlook.com", "smtp.protonmail.ch")
_THROTTLED = re.compile(r"throttled|backoff time|bandwidth limit|too many (simultaneous )?connections", re.I)
_SUGGESTED_DELAY = re.compile(r"backoff time: (\d{1,12}) milliseconds", re.I)
_LONGEST_DELAY = 3600

# RFC 5530. Refusals quote folder names, so no single word is enough.
_PASSING = re.compile(
    r"^\[(UNAVAILABLE|INUSE|SERVERBUG|EXPUNGEISSUED)\]|try again|rate limit|temporarily|"
    r"temporary (\w+ ){0,2}(failure|error|problem|issue)|^(\[\w+\] )?(server unavailable|system error)",
    re.I,
)
_FAULT = re.compile(r"^\[SERVERBUG\]|^(\[\w+\] )?system error", re.I)  # Gmail says that of a damaged message, too.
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
    if "Courier-IMAP" in greeting:
        return COURIER
    return Provider()


def can_keep_open(identity: bytes) -> bool:
    """From the answer to ID, since the greeting may be a proxy's.

    Dovecot reads a changed maildir whole at each opening. It need not be opened again: after a NOOP it gives a true
    STATUS of the open folder, and each of its connections sees at once what another has done.
    """
    return b'"name" "Dovecot"' in identity


def smtp_files_sent_mail(host: str) -> bool:
    """Proton Bridge does too, but has no host name to be known by. It takes a second copy for the first."""
    return host.lower() in _FILING_HOSTS


def is_throttled(refusal: str) -> bool:
    """The whole account has to wait."""
    return bool(_THROTTLED.search(refusal))


def is_over_quota(refusal: str) -> bool:
    return "quota" in refusal.lower()


def is_not_connected(refusal: str) -> bool:
    return "authenticated but not connected" in refusal.lower()


def suggested_delay(refusal: str) -> float | None:
    found = _SUGGESTED_DELAY.search(refusal)
    return min(int(found[1]) / 1000, _LONGEST_DELAY) if found else None


def refusal(text: str) -> Refusal:
    """From the text of a NO or BAD."""
    return Refusal(text, passing=is_passing(text), fault=bool(_FAULT.search(text)), wide=is_folder_wide(text))


def said_no(text: str, with_others: bool = False) -> Refused | Later:
    return turned_down(refusal(text), with_others)


def is_passing(refusal: str) -> bool:
    """This one command may work later."""
    return bool(_PASSING.search(refusal)) and not is_folder_wide(refusal)


def is_failed_fetch(farewell: str) -> bool:
    """Of a BYE."""
    return "FETCH failed" in farewell


def is_folder_wide(refusal: str) -> bool:
    """It is no use trying the messages of a refused command one by one."""
    return bool(_FOLDER_WIDE.search(refusal))
