"""What the servers hold, read from Dovecot's own files, which is quick enough to do after every step.

Every message has a subject of its own: m1, m2 for mail, and L1, L2 for each text of a letter written in Shep.
"""

import os
import re
from collections import Counter
from typing import NamedTuple

from tests.support.dovecot import MAILDIR

ACCOUNTS = ("work", "home")
MAIL_FOLDERS = ("INBOX", "Archive", "Trash")
FOLDERS = (*MAIL_FOLDERS, "Drafts", "Sent")


class Fault(Exception):
    """A broken promise. Its text starts with the kind, such as "lost" or "doubled"."""


class Place(NamedTuple):
    account: str
    folder: str

    def __str__(self):
        return f"{self.account}/{self.folder}"


MAIL_PLACES = [Place(account, folder) for account in ACCOUNTS for folder in MAIL_FOLDERS]


def header(raw, name):
    return re.search(rf"(?mi)^{name}: *<?([^\r\n>]*)", raw.decode())[1]


def is_mail(subject):
    return subject.startswith("m")


class Census:
    def __init__(self, copies=()):
        self.copies = Counter(copies)  # (subject, place) to how many.
        self.totals = Counter(subject for subject, _ in self.copies.elements())

    def has(self, subject, place):
        return self.copies[subject, place] > 0

    def has_in(self, subject, folder):
        return any(self.has(subject, Place(account, folder)) for account in ACCOUNTS)

    def places(self, subject):
        return sorted(place for each, place in self.copies.elements() if each == subject)

    def changes_since(self, earlier):
        """(sign, subject, place) for each copy that went or came."""
        went, came = earlier.copies - self.copies, self.copies - earlier.copies
        return [(sign, *copy) for sign, copies in (("-", went), ("+", came)) for copy in sorted(copies.elements())]


class CensusTaker:
    def __init__(self, mailboxes):
        self._maildirs = {
            Place(account, folder): f"{mailbox.backend._mail}/{folder}/{MAILDIR}"
            for account, mailbox in mailboxes.items()
            for folder in FOLDERS
        }
        self._subjects = {}

    def take(self):
        while True:
            try:
                return Census((subject, place) for place in self._maildirs for subject in self._list(place))
            except FileNotFoundError:
                continue  # Dovecot renamed a file from new/ to cur/ as it closed a connection.

    def _list(self, place):
        found = {}
        for directory in (f"{self._maildirs[place]}/new", f"{self._maildirs[place]}/cur"):
            for name in os.listdir(directory):
                stem, _, letters = name.partition(":2,")
                if stem not in self._subjects:
                    with open(f"{directory}/{name}", "rb") as file:
                        self._subjects[stem] = header(file.read(), "Subject")
                if "T" not in letters:  # Any client may expunge what is marked \Deleted, so that is as good as gone.
                    found[stem] = self._subjects[stem]
        return found.values()
