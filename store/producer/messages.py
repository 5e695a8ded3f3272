"""Decisions about messages."""

from collections.abc import Sequence
from functools import cache

import msgspec

from store.actions import flags
from store.actions.kinds import Copy, Create, Move, Remove, SetFlags
from store.actions.routes import move_action, takes_every_label
from store.actions.row import NewRow, is_upload_of_stored_mail
from store.disk.folders import DISCARDED, ROLES, Folder, Folders, NoSuchFolder
from store.disk.sql import GONE
from store.errors import ShepError, UsageError
from store.producer.decisions import PLAIN, Decider, Options, Plan, Staged, counted
from store.producer.former_folders import FormerFolders
from store.producer.targets import Found, Targets, any_folder, locate, refuse_gone, source_of

MARKS = {
    "read": SetFlags(add=(flags.SEEN,)),
    "unread": SetFlags(remove=(flags.SEEN,)),
    "flagged": SetFlags(add=(flags.FLAGGED,)),
    "unflagged": SetFlags(remove=(flags.FLAGGED,)),
}

Destination = int | str
"""A folder id, which may be another account's; or a path or role, looked up in each message's own account."""


class Producer(Decider):
    def mark(self, targets: Targets, how: str, options: Options = PLAIN) -> Staged:
        return self.set_flags(targets, MARKS[how], f"Mark {{}} {how}", options)

    def tag(self, targets: Targets, add: Sequence[str], remove: Sequence[str], options: Options = PLAIN) -> Staged:
        action = SetFlags(tuple(map(flags.check_tag, add)), tuple(map(flags.check_tag, remove)))
        if not action.fields():
            raise UsageError("Name a tag to add or to remove.")
        if both := {tag.lower() for tag in add} & {tag.lower() for tag in remove}:
            raise UsageError(f"The tag {min(both)!r} cannot be both added and removed.")
        changes = " ".join([*(f"+{tag}" for tag in add), *(f"-{tag}" for tag in remove)])
        return self.set_flags(targets, action, f"Tag {{}} {changes}", options)

    def set_flags(self, targets: Targets, action: SetFlags, label: str, options: Options = PLAIN) -> Staged:
        """`label` has {} where the count goes."""

        def plan() -> Plan:
            folders = Folders(self._store)
            rows = []
            for found in locate(self._store, folders, targets):
                folder = any_folder(folders, found)
                refuse_gone(folder, found.message)
                rows.append(NewRow(folder.account_id, action, found.message))
            return Plan(label.replace("{}", counted(len(rows)), 1), len(rows), rows)

        return self._decide((action, targets), options, plan)

    def move(self, targets: Targets, to: Destination, options: Options = PLAIN) -> Staged:
        return self._decide(("move", to, targets), options, lambda: self._plan_move(targets, to))

    def file_as(self, targets: Targets, role: str, options: Options = PLAIN) -> Staged:
        """Archives, trashes or junks."""
        return self._decide((role, targets), options, lambda: self._plan_move(targets, role, by_role=True))

    def snooze(self, targets: Targets, until: float, options: Options = PLAIN) -> Staged:
        """Raises NoSuchFolder while the account has no folder for snoozed mail."""
        request = ("snooze", options.typed_time or until, targets)
        return self._decide(request, options, lambda: self._plan_move(targets, "snoozed", by_role=True, until=until))

    def _plan_move(self, targets: Targets, to: Destination, by_role: bool = False, until: float | None = None) -> Plan:
        folders = Folders(self._store)
        destination = cache(lambda account: self._destination(folders, account, to, by_role))
        rows: list[NewRow] = []
        count = 0
        target = None
        for found in locate(self._store, folders, targets):
            source = source_of(folders, found, prefer_inbox=by_role and to not in DISCARDED)
            refuse_gone(source, found.message)
            target = destination(source.account_id)
            action = move_action(source, target, until)
            if until is None and action.predict(found.places) is found.places:
                continue
            count += 1
            if target.account_id == source.account_id:
                rows.append(NewRow(source.account_id, action, found.message))
            else:
                if takes_every_label(source, map(folders.by_id.__getitem__, found.places)):
                    action = msgspec.structs.replace(action, exclusive=True)
                rows.append(self._upload(found, source, target))
                rows.append(NewRow(source.account_id, action, found.message, after_index=len(rows) - 1))
        if by_role:
            return Plan(f"{'Snooze' if until else str(to).capitalize()} {counted(count)}", count, rows)
        return Plan(f"Move {counted(count)} to {_named(target, to, rows)}", count, rows)

    def unsnooze(self, targets: Targets, options: Options = PLAIN) -> Staged:
        def plan() -> Plan:
            folders = Folders(self._store)
            snoozes = {row[0]: row[1:] for row in self._db.run("SELECT message, folder, returns_to FROM snooze")}
            rows = []
            for found in locate(self._store, folders, targets):
                account = any_folder(folders, found).account_id
                waits_in, returns_to = snoozes.get(found.message, (0, 0))
                snoozed = folders.by_id.get(waits_in) or folders.with_role(account, "snoozed")
                if snoozed is None or snoozed.id not in found.places:
                    raise ShepError(f"Message {found.message} is not snoozed.")
                home = folders.by_id.get(returns_to)
                if home is None or home == snoozed:
                    home = self._destination(folders, account, "inbox", by_role=True)
                rows.append(NewRow(account, Move(snoozed.id, home.id), found.message))
            return Plan(f"Unsnooze {counted(len(rows))}", len(rows), rows)

        return self._decide(("unsnooze", targets), options, plan)

    def copy(self, targets: Targets, to: Destination, options: Options = PLAIN) -> Staged:
        def plan() -> Plan:
            folders = Folders(self._store)
            destination = cache(lambda account: self._destination(folders, account, to))
            rows = []
            target = None
            for found in locate(self._store, folders, targets):
                source = source_of(folders, found)
                refuse_gone(source, found.message)
                target = destination(source.account_id)
                if target.account_id != source.account_id:
                    rows.append(self._upload(found, source, target))
                elif target.id not in found.places:
                    rows.append(NewRow(source.account_id, Copy(source.id, target.id), found.message))
            return Plan(f"Copy {counted(len(rows))} to {_named(target, to, rows)}", len(rows), rows)

        return self._decide(("copy", to, targets), options, plan)

    def set_folders(self, targets: Targets, wanted: Sequence[Destination], options: Options = PLAIN) -> Staged:
        """Leaves each message in exactly these folders of its account (and in All Mail, where there is one)."""
        if not wanted:
            raise UsageError("Name at least one folder. To delete a message, trash or purge it.")

        def plan() -> Plan:
            folders = Folders(self._store)
            destinations = cache(lambda account: {self._destination(folders, account, to): None for to in wanted})
            rows: list[NewRow] = []
            for found in locate(self._store, folders, targets):
                rows += _membership_rows(folders, found, list(destinations(any_folder(folders, found).account_id)))
            count = len({row.message for row in rows})
            names = ", ".join(folders.by_id[to].path if isinstance(to, int) else to for to in wanted)
            return Plan(f"Put {counted(count)} in {names}", count, rows)

        return self._decide(("folders", wanted, targets), options, plan)

    def purge(self, targets: Targets, options: Options = PLAIN) -> Staged:
        def plan() -> Plan:
            folders = Folders(self._store)
            located = locate(self._store, folders, targets)
            rows: list[NewRow] = []
            for found in located:
                source = source_of(folders, found)
                if source.labels and source.role not in (*DISCARDED, "drafts", GONE):
                    # Expunging there would only take a label off.
                    trash = self._destination(folders, source.account_id, "trash", by_role=True)
                    rows.append(NewRow(source.account_id, move_action(source, trash), found.message))
                    source = trash
                rows.append(NewRow(source.account_id, Remove(source.id), found.message))
            return Plan(f"Delete {counted(len(located))} for good", len(located), rows)

        return self._decide(("purge", targets), options, plan)

    def restore(self, targets: Targets, to: Destination | None = None, options: Options = PLAIN) -> Staged:
        """Uploads mail that vanished from the server, by default to the folders that it was in."""

        def plan() -> Plan:
            folders = Folders(self._store)
            former = FormerFolders(self._store, folders)
            located = locate(self._store, folders, targets)
            uploads: list[NewRow] = []
            copies: list[NewRow] = []
            for found in located:
                gone = any_folder(folders, found)
                if gone.role != GONE:
                    raise ShepError(f"Message {found.message} is not gone: it is in {gone.path}.")
                homes = former.of(found.message, gone) if to is None else []
                if not homes:
                    target = self._destination(folders, gone.account_id, "inbox" if to is None else to)
                    if target.account_id != gone.account_id:
                        raise UsageError("Restore a message in its own account, and then move it.")
                    homes = [target.id]
                action = Create(homes[0], flags=found.places[gone.id], original=found.message, restores_from=gone.id)
                uploads.append(NewRow(gone.account_id, action, found.message))
                copies += [NewRow(gone.account_id, Copy(homes[0], other), found.message) for other in homes[1:]]
            return Plan(f"Restore {counted(len(located))}", len(located), [*former.creations, *uploads, *copies])

        return self._decide(("restore", to, targets), options, plan)

    def save(self, data: bytes, folder: int, held_flags: str = "", options: Options = PLAIN) -> Staged:
        from store.mail.incoming import prepare_message
        from store.mail.summary import summarize

        raw = prepare_message(data)
        summary = summarize(raw, 0)

        def plan() -> Plan:
            target = self._destination(Folders(self._store), 0, folder)
            action = Create(target.id, flags=held_flags, sender=summary.from_address, subject=summary.subject)
            return Plan(f"Save a message to {target.path}", 1, [NewRow(target.account_id, action, body=raw)])

        return self._decide(("save", folder, raw), options, plan)

    def _upload(self, found: Found, source: Folder, target: Folder) -> NewRow:
        sql = "SELECT from_address, subject, account FROM message WHERE id = ?"
        sender, subject, account = self._db.rows(sql, found.message)[0]
        if account != source.account_id:
            raise ShepError(
                f"Message {found.message} is still on its way to {source.account}. Sync first, or undo that."
            )
        held = found.places[source.id]
        return NewRow(
            target.account_id, Create(target.id, flags=held, sender=sender, subject=subject, original=found.message)
        )

    def _destination(self, folders: Folders, account: int, to: Destination, by_role: bool = False) -> Folder:
        if isinstance(to, int):
            if to not in folders.by_id or folders.by_id[to].role == GONE:
                raise NoSuchFolder("That folder is no longer there.")
            return folders.by_id[to]
        found = folders.with_role(account, to) if by_role and to in ROLES else folders.lookup(account, to)
        if found is None:
            raise folders.missing(to, self._store.accounts[account].name)
        return found


def _named(target: Folder | None, to: Destination, rows: Sequence[NewRow]) -> str:
    if target is None:
        return str(to)
    return f"{target.path} in {target.account}" if any(map(is_upload_of_stored_mail, rows)) else target.path


def _membership_rows(folders: Folders, found: Found, wanted: list[Folder]) -> list[NewRow]:
    """Copies, then moves: nothing is removed unless it is somewhere else, and every step can be undone."""
    current = sorted((folders.by_id[folder] for folder in found.places), key=lambda folder: folder.rank)
    refuse_gone(current[0], found.message)
    account = current[0].account_id
    if any(folder.account_id != account for folder in wanted):
        raise UsageError(f"Those folders are not all in the account of message {found.message}.")
    gained = [folder for folder in wanted if folder not in current]
    dropped = [folder for folder in current if folder not in wanted and not folder.virtual]
    actions = [Copy(current[0].id, folder.id) for folder in gained[len(dropped) :]] + [
        move_action(folder, gained[index] if index < len(gained) else wanted[0]) for index, folder in enumerate(dropped)
    ]
    return [NewRow(account, action, found.message) for action in actions]
