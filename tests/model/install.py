"""One of the two Sheps, as its user sees it: the listings, the queue and the maildirs."""

from typing import NamedTuple

from store.accounts.secrets import store_secret
from store.reader.activity import QueueRow
from store.terms import Scope
from tests.model.census import ACCOUNTS, MAIL_FOLDERS, Place, header

NOT_STARTED = ("held", "queued", "waiting")
STOPPED = ("held", "failed")


class Listed(NamedTuple):
    subject: str
    place: Place
    message: int
    folder: int
    flags: str
    is_partial: bool


class OpenRow(NamedTuple):
    row: QueueRow
    label: str  # Of its group. It tells what the person asked for, where the row tells how Shep goes about it.

    def __getattr__(self, name):
        return getattr(self.row, name)

    def __str__(self):
        target = f" to {self.target}" if self.target else ""
        error = f" ({self.error})" if self.error else ""
        return f"{self.name} of g{self.group} {self.kind} {self.subject} {self.place}{target}: {self.state}{error}"

    @property
    def name(self):
        return f"q{self.id}"

    @property
    def place(self):
        return Place(self.account, self.folder)

    @property
    def purges(self):
        return self.kind == "remove" and self.label.startswith("Delete")

    @property
    def moves(self):
        return "Move" in self.label and self.kind in ("move", "create", "remove")

    @property
    def adds_a_copy(self):
        return self.kind in ("copy", "create") and not self.moves


class Install:
    def __init__(self, name, world, mailboxes):
        self.name, self.world = name, world
        self.backup = None
        # A password command would start a process for each login.
        settings = {"password_command": None, "secret_store": "file"}
        world.configure({f"accounts.{each}.{key}": value for each in ACCOUNTS for key, value in settings.items()})
        for account, mailbox in mailboxes.items():
            store_secret(world.store.config, account, mailbox.password)

    def __str__(self):
        return self.name

    def keep_bodies(self, wanted):
        """If not, it lists mail and leaves its bodies on the server."""
        self.world.configure({f"accounts.{each}.body_max_kb": None if wanted else 0 for each in ACCOUNTS})

    def folder(self, place):
        return self.world.folder(place.folder, place.account).id

    def listed(self):
        """Each message in each folder that shows it."""
        return self._find(Scope(folders=tuple(each.id for each in self.world.reader.folders().shown())))

    def gone(self):
        return self._find(Scope("is:gone"))

    def whole_subjects(self):
        return {each.subject for each in self.listed() + self.gone() if not each.is_partial}

    def _find(self, scope):
        reader = self.world.reader
        folders = reader.folders().by_id
        return sorted(
            Listed(
                entry.subject,
                Place(folders[folder].account, folders[folder].path),
                entry.id,
                folder,
                flags,
                entry.is_partial,
            )
            for entry in reader.page(scope, None)
            for folder, flags in entry.members[0].placements.items()
        )

    def rows(self):
        rows = self.world.activity.rows()
        labels = dict(self.world.store.db.rows("SELECT id, label FROM row_group")) if rows else {}
        return [OpenRow(row, labels[row.group]) for row in rows]

    def recent_groups(self):
        return self.world.store.db.column("SELECT id FROM row_group ORDER BY id DESC LIMIT 8")

    def half_moved(self):
        """The subject of each move that may have made its copy, and has yet to remove its source."""
        rows = [row for row in self.rows() if row.moves and row.state not in STOPPED]
        unsent = {row.group for row in rows if row.kind == "create" and row.state in NOT_STARTED}
        removing = {row.group for row in rows if row.kind == "remove"}
        return [
            row.subject
            for row in rows
            if (row.kind == "move" and row.state not in NOT_STARTED)
            or (row.kind == "remove" and row.group not in unsent)
            # Undone in flight: the row that will remove its copy has no message to name yet.
            or (row.kind == "create" and row.state not in NOT_STARTED and row.group not in removing)
        ]

    def maildir(self, place):
        return self.world.data_dir / "mail" / place.account / place.folder

    def files(self, account, folders=MAIL_FOLDERS):
        """(subject, place, path) for each file in these maildirs."""
        places = [Place(account, folder) for folder in folders]
        return sorted(
            (header(path.read_bytes(), "Subject"), place, path)
            for place in places
            for part in ("cur", "new")
            for path in (self.maildir(place) / part).iterdir()
        )


def is_sheps(path):
    return ".shep:" in path.name
