"""Stages an intent: reads what its plan needs, and stores the rows."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from store.actions.folders import Folders
from store.actions.intents.base import Intent, Mail, Plan
from store.actions.intents.filing import Unsnooze
from store.disk import folders as stored_folders
from store.disk import moved, snoozes, view
from store.disk.messages import NoSuchMessage
from store.disk.projection import viewed_placements
from store.disk.search import Search
from store.disk.store import Store
from store.producer.staging import PLAIN, Options, Staged, Stager, refuse_onward
from store.terms import AccountId, FolderId, MessageId, Origin, Scope


class Target(NamedTuple):
    message: MessageId
    folder: FolderId | None = None  # The folder in view, or given.


Targets = Sequence[Target] | Scope


class Producer(Stager):
    def stage(self, intent: Intent, targets: Targets = (), options: Options = PLAIN) -> Staged:
        """Everything is checked before anything is written."""

        def plan() -> Plan:
            folders = stored_folders.in_view(self._store)
            folders.next_id = FolderId(self._db.next_id("folder"))
            mail = self._locate(folders, targets)
            if intent.brings_back:
                away = view.away(self._db, (each.id for each in mail))
                for each in mail:
                    each.away = away.get(each.id)
            planned = intent.plan(folders, mail)
            refuse_onward(self._db, folders, mail, planned.rows)
            if new := planned.new_folder:
                stored_folders.add(self._db, new.account_id, new.path, new.role)
            return planned

        return self._stage(intent.request(targets), options, plan)

    def repeated(self, intent: Intent, options: Options) -> Staged | None:
        """The first result under the key, for a caller that would otherwise have to ask a person again."""
        with self._db.read():
            return self._first_result(intent.request(()), options)

    def _locate(self, folders: Folders, targets: Targets) -> list[Mail]:
        given: dict[MessageId, list[FolderId]] = {}
        if isinstance(targets, Scope):
            for _, message, folder in reversed(Search(self._store, folders, targets).placements()):
                given.setdefault(message, []).append(folder)
        else:
            for message, named in targets:
                given.setdefault(message, [] if named is None else [named])
        placed = viewed_placements(self._db, given)
        if unlisted := given.keys() - placed.keys():  # It may have reached another account since the caller saw it.
            new_ids = moved.new_ids(self._db, unlisted)
            given = {new_ids.get(message, message): named for message, named in given.items()}
            placed |= viewed_placements(self._db, new_ids.values())
        for message in given:
            if message not in placed or next(iter(placed[message])) not in folders.by_id:
                raise NoSuchMessage(message)
        return [Mail(message, placed[message], named) for message, named in given.items()]


def return_due(store: Store, account: AccountId) -> None:
    """Brings back the snoozed mail whose time has come."""
    with store.db.write():
        due = snoozes.due(store.db, account, time.time())
        Producer(store, Origin.SYNC).stage(Unsnooze(), list(map(Target, due)), Options(undo_stop=False))
        snoozes.forget(store.db, due)
