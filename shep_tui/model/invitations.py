"""Where the invitations in the messages on screen stand, which is read again whenever the store changes."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from shep_tui.lanes import Failed, Lanes
from shep_tui.model.originals import Originals
from store.disk.store import Store
from store.reader.listing import Entry
from store.terms import MessageId

if TYPE_CHECKING:
    from store.calendar.records import Answer
    from store.mail.parse import Mail
    from store.reader.invitations import Invited

LANE = "invitations"
MOST_KEPT = 40  # More than a screen has room for.


class InMessage(NamedTuple):
    message: MessageId
    invited: "Invited"


@dataclass
class _Known:
    revision: int
    invited: "Invited | None"
    mail: "Mail | None"


@dataclass(eq=False)
class UnsavedAnswer:
    """It shows from its key until a read includes it."""

    message: MessageId
    answer: "Answer"
    revision: int | None = None  # The writer thread sets it.


class InvitationsOnScreen:
    def __init__(self, store: Store, lanes: Lanes, originals: Originals, failed: Failed) -> None:
        self.are_wanted = True
        self.unsaved: list[UnsavedAnswer] = []
        self._store, self._lanes, self._originals, self._failed = store, lanes, originals, failed
        self._known: dict[MessageId, _Known] = {}

    def has_read(self, entry: Entry) -> bool:
        return entry.id in self._known

    def of(self, entry: Entry, revision: int) -> "Invited | None":
        """As it was last read. Callers ask again, so only what is still wanted is read."""
        known = self._known.get(entry.id)
        if self.are_wanted and not (known and known.revision >= revision) and not self._lanes.outstanding(LANE):
            read = partial(self._read, entry, known.mail if known else None)
            self._lanes.run(LANE, read, partial(self._keep, entry.id), partial(self._refuse, entry.id, revision))
        if known is None or known.invited is None:
            return None
        answers = [each.answer for each in self.unsaved if each.message == entry.id]
        return _answered(known.invited, answers[-1]) if answers else known.invited

    def _read(self, entry: Entry, mail: "Mail | None") -> _Known:
        # These load the parser and icalendar, which other mail opens without.
        from store.mail.parse import parse
        from store.reader.invitations import Invitations

        mail = mail or parse(self._originals.raw(entry.id))
        with self._store.db.read() as revision:
            return _Known(revision, Invitations(self._store).invited(mail, entry.folder.account_id), mail)

    def _keep(self, message: MessageId, known: _Known) -> None:
        self._known.pop(message, None)
        self._known[message] = known
        for oldest in list(self._known)[:-MOST_KEPT]:
            del self._known[oldest]
        for other in list(self._known.values())[:-2]:
            other.mail = None  # It may be large.
        saved = [it for it in self.unsaved if it.message == message and it.revision and it.revision <= known.revision]
        self.unsaved = [each for each in self.unsaved if each not in saved]

    def _refuse(self, message: MessageId, revision: int, error: Exception) -> None:
        if message not in self._known:
            self._failed(error)
        self._keep(message, _Known(revision, None, None))


def _answered(invited: "Invited", answer: "Answer") -> "Invited":
    from store.calendar.invitations import Standing  # The read that found the invitation has loaded it.

    return invited._replace(standing=Standing.CURRENT, answer=answer, can_apply=False, reason="")
