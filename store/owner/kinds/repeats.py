"""Whether an upload has been made already (rule: look before repeating).

Another device may have made the same decision, and this store may be a backup of one that has run the row.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from store.actions import states
from store.actions.kinds import Create
from store.actions.row import Row, is_half_of_move, is_upload_of_stored_mail
from store.backends.imap import providers
from store.disk import moved, queue
from store.disk.confirmed import changing
from store.disk.sql import EACH, each
from store.errors import Refusal, ShepError
from store.mail.sameness import reads_the_same
from store.owner import copies, uids
from store.owner.copies import Copy
from store.owner.kinds.base import Done, Later, NotBefore, Refused, Uncertain
from store.owner.session import RemoteFolder, Session, Unreachable
from store.owner.sought import Sought, account_of
from store.reader.reader import Reader

FILING_SECONDS = 60  # How long a provider that files Sent copies itself is given to do so.
SILENT_SECONDS = 86_400  # How long a move to another account waits for its source to answer.

Finding = Copy | Done | Later | NotBefore | Refused | Uncertain
"""The copy that does for an upload, or else what becomes of its row."""


def look(
    session: Session, rows: Sequence[Row], target: RemoteFolder, sought: Mapping[int, Sought]
) -> dict[int, Finding]:
    """For the rows that must not upload, or not yet."""
    restores = [row for row in rows if _create(row).restores_from]
    rest = [row for row in rows if not _create(row).restores_from]
    findings: dict[int, Finding] = dict(_restored(session, restores, sought)) if restores else {}
    # Nothing but this store can have run a draft's save, or what this process has just staged, and then moved it on.
    roaming = [row for row in rest if row.draft is None and row.group != session.just_staged]
    found = copies.find(session, {row.id: sought[row.id] for row in rest}, [target])
    chosen = copies.one_each({r.id: [c for c in found.get(r.id, ()) if _will_do(session, r, c)] for r in rest})
    chosen = _made_by_earlier_moves(session, rest, target) | chosen
    findings |= chosen
    _unbind_stale(session, target, [sought[row.id] for row in rest if row.draft is None], found)
    if roaming := [row for row in roaming if row.id not in chosen]:
        others = [folder for folder in copies.every_folder(session) if folder.id != target.id]
        found = copies.find(session, {row.id: sought[row.id] for row in roaming}, others, thorough=())
    missing = _missing_sources(session, [row for row in rest if row.id not in chosen], sought)
    for row in rest:
        elsewhere = [c for c in found.get(row.id, ()) if c.folder != target.id and is_new(session, row, c)]
        if row.id not in chosen and (finding := _without_copy(session, row, elsewhere, missing, sought[row.id])):
            findings[row.id] = finding
    return findings


def _unbind_stale(
    session: Session, target: RemoteFolder, sought: Iterable[Sought], found: Mapping[int, list[Copy]]
) -> None:
    """Forgets the UIDs that the target no longer has for this mail, or an upload would pass for a twin of it."""
    there = {copy.uid for each_ in found.values() for copy in each_}
    sql = "SELECT uid, message, flags FROM message m CROSS JOIN placement p ON p.message = m.id WHERE digest = ?"
    if stale := {
        (target.id, None, message, flags)
        for each_ in sought
        for uid, message, flags in session.db.rows(f"{sql} AND +folder = ?", each_.digest, target.id)
        if uid > 0 and uid not in there
    }:
        with changing(session.db, session.account, (message for _, _, message, _ in stale)) as change:
            change.place(stale)


def _made_by_earlier_moves(session: Session, rows: Sequence[Row], target: RemoteFolder) -> dict[int, Copy]:
    """A server that has changed a message once will do so again, so that copy has to do."""
    originals = {row.id: _create(row).original or 0 for row in rows if is_upload_of_stored_mail(row)}
    new_ids = moved.new_ids(session.db, originals.values())
    sql = f"SELECT folder, uid, message, x'' FROM placement WHERE message IN {EACH} AND +folder = ?"
    placed = {row[2]: Copy(*row) for row in session.db.run(sql, each(new_ids.values()), target.id)}
    there = uids.holding(session, target, {copy.uid: message for message, copy in placed.items()})
    made = {row: placed.get(new_ids.get(original, 0)) for row, original in originals.items()}
    return {row: copy for row, copy in made.items() if copy and copy.uid in there}


def in_all_mail(session: Session, rows: Sequence[Row], sought: Mapping[int, Sought]) -> dict[int, int]:
    """Row to All Mail, for the mail from other accounts that Gmail has already, downloaded or not."""
    if not session.imap.provider.labels:
        return {}
    wanted = {row.id: sought[row.id] for row in rows if is_upload_of_stored_mail(row)}
    return {
        row: found[0].folder for row, found in copies.find(session, wanted, session.folders("role = 'all'")).items()
    }


def here_and_elsewhere(
    session: Session, sought: Mapping[int, Sought], here: Iterable[RemoteFolder], folders: Iterable[RemoteFolder]
) -> dict[int, list[Copy]]:
    """Looks thoroughly `here`, where a refusal is an error, and among the recent mail of the other folders."""
    ids = {folder.id: folder for folder in here}
    found = copies.find(session, sought, [folder for folder in folders if folder.id not in ids], thorough=())
    for folder in ids.values():
        for key, more in copies.find(session, sought, [folder]).items():
            found[key] = more + found.get(key, [])
    return found


def is_new(session: Session, row: Row, copy: Copy) -> bool:
    """Whether the copy came after the row was staged, and not through another row of this store."""
    db = session.db
    if copy.message is None and session.imap.provider.labels:  # It may be a listed message under another label.
        sql = "SELECT id FROM message WHERE digest = ? AND +account = ? AND gone_at IS NULL"
        copy = copy._replace(message=db.value(sql, copy.digest, session.account.id))
    return copy.message is None or (
        copy.message > queue.newest_message_when_staged(db, row) and not _makers(session, row, copy)
    )


def _create(row: Row) -> Create:
    assert isinstance(row.action, Create)
    return row.action


def _makers(session: Session, row: Row, copy: Copy) -> list[int]:
    """The groups of the other uploads that ended in this copy."""
    sql = "SELECT decision FROM queue WHERE message = ? AND kind = 'create' AND +state = ? AND id != ?"
    return session.db.column(sql, copy.message, states.COMPLETE, row.id)


def _is_of_a_twin(session: Session, row: Row, copy: Copy) -> bool:
    """Whether the copy was uploaded from another message that stood beside this row's, in the same account."""
    db, original = session.db, _create(row).original or 0
    for maker in queue.load(db, "message = ? AND kind = 'create' AND +state = ?", copy.message, states.COMPLETE):
        if is_upload_of_stored_mail(maker) and _create(maker).original != original:
            removed_from = db.value(
                "SELECT account FROM queue WHERE after = ? AND account != ?", maker.id, maker.account
            )
            home = account_of(session.store, _create(maker).original) or removed_from
            if original <= queue.newest_message_when_staged(db, maker) and home == account_of(session.store, original):
                return True
    return False


def _will_do(session: Session, row: Row, copy: Copy) -> bool:
    """Of a copy in the row's own target."""
    if row.draft is not None:
        return True
    if is_upload_of_stored_mail(row):  # As within an account, a folder that has the message gets no second one.
        return not _is_of_a_twin(session, row, copy)
    if _create(row).sent_message_id and not session.db.value("SELECT attempts FROM queue WHERE id = ?", row.after):
        return True  # A person has said that it was sent from elsewhere.
    return is_new(session, row, copy)  # Saving or sending the same bytes again is deliberate.


def _restored(session: Session, rows: Sequence[Row], sought: Mapping[int, Sought]) -> Iterable[tuple[int, Finding]]:
    """A message that is anywhere on the server is not gone, even in a folder that is not downloaded."""
    found = copies.find(session, {row.id: sought[row.id] for row in rows}, copies.every_folder(session))
    yield from copies.one_each({key: [c for c in each_ if c.message is None] for key, each_ in found.items()}).items()
    for row in rows:
        for copy in found.get(row.id, ()):
            # Twins that are restored together stay two.
            if copy.message == row.message or (copy.message and row.group not in _makers(session, row, copy)):
                if copy.message != row.message:
                    session.notice(f"Message {row.message} is on the server already, as message {copy.message}.")
                yield row.id, Done()


def _without_copy(
    session: Session,
    row: Row,
    elsewhere: list[Copy],
    missing: Mapping[int, Refused | Uncertain | Later],
    sought: Sought,
) -> Finding | None:
    if _create(row).sent_message_id is not None:
        # Mail to oneself arrives with the same Message-ID, but never with the very same bytes.
        return next((copy for copy in elsewhere if copy.digest == sought.digest), None) or _await_provider(session, row)
    if elsewhere and isinstance(missing.get(row.id), Refused | Uncertain):
        return elsewhere[0]  # Another device has made this move, and filed the message since.
    if queue.is_insisted_on(session.db, row):
        return None
    if elsewhere:
        path = session.folder(elsewhere[0].folder).path
        return Uncertain(f"This message has since turned up in {path}, so it may have been uploaded already")
    return missing.get(row.id)


def _await_provider(session: Session, row: Row) -> Copy | NotBefore | None:
    """Some providers' own SMTP servers file the Sent copy. If none appears, Shep files one after all."""
    account = session.account.settings
    if account.sent_copy != "auto" or not account.smtp or not providers.smtp_files_sent_mail(account.smtp.host):
        return None
    if row.not_before is None:
        return NotBefore(time.time() + FILING_SECONDS)
    return _filed_under_another_id(session, row) if session.imap.provider.rewrites else None


def _filed_under_another_id(session: Session, row: Row) -> Copy | None:
    """Microsoft may rewrite the Message-ID. By now a pull has usually brought its copy, which has the same text."""
    own = queue.body(session.db, row.id) or b""
    for copy in map(
        Copy._make,
        session.db.rows(
            "SELECT p.folder, uid, m.id, digest FROM message m CROSS JOIN placement p ON p.message = m.id "
            "JOIN folder f ON f.id = p.folder WHERE m.id > ? AND f.account = ? AND role = 'sent' AND subject = ?",
            queue.newest_message_when_staged(session.db, row),
            session.account.id,
            _create(row).subject,
        ),
    ):
        with suppress(ShepError):
            if is_new(session, row, copy) and reads_the_same(own, Reader(session.store).raw(copy.message or 0)):
                return copy
    return None


def _missing_sources(
    session: Session, rows: Sequence[Row], sought: Mapping[int, Sought]
) -> dict[int, Refused | Uncertain | Later]:
    """The uploads to this account whose source another device has since moved or deleted."""
    db = session.db
    uploads = [row for row in rows if is_upload_of_stored_mail(row)]
    halves = queue.load(db, f"after IN {EACH}", each(row.id for row in uploads))
    sources = {row.after: row.action.folders()[0] for row in halves if is_half_of_move(row)}
    by_source: dict[tuple[int, int | None], dict[int, Sought]] = {}
    for row in uploads:
        account = account_of(session.store, _create(row).original)
        by_source.setdefault((account, sources.get(row.id)), {})[row.id] = sought[row.id]
    missing: dict[int, Refused | Uncertain | Later] = {}
    for (account, folder), wanted in by_source.items():
        try:
            missing |= session.visit(account, partial(_missing_at_source, wanted, folder))
        except (Unreachable, Refusal) as error:
            # Mail has to be able to leave a server that has stopped answering for good. Its removal there will wait.
            silent_for = time.time() - (db.value("SELECT last_sync FROM account WHERE id = ?", account) or 0)
            if folder is not None and 0 <= silent_for < SILENT_SECONDS:
                missing |= dict.fromkeys(wanted, Later(str(error)))
    return missing | _overtaken(session, list(filter(is_half_of_move, halves)))


def _overtaken(session: Session, halves: Sequence[Row]) -> dict[int, Refused]:
    """The uploads whose source is still there only because a later move has yet to remove it."""
    active = queue.on_messages(session.db, (half.message for half in halves), states.ACTIVE)
    return {
        half.after or 0: Refused(f"g{later.group} has moved the message since")
        for half in halves
        for later in active.get(half.message, ())
        if later.id > half.id and is_half_of_move(later) and later.action.folders()[0] == half.action.folders()[0]
        if session.db.value("SELECT attempts OR state = ? FROM queue WHERE id = ?", states.COMPLETE, later.after)
    }


def _missing_at_source(
    wanted: Mapping[int, Sought], folder: int | None, visit: Session
) -> dict[int, Refused | Uncertain]:
    """A move has to start from its `folder`. A copy has none, and can start from any."""
    in_place = copies.find(visit, wanted, visit.folders("id = ?", folder), one_will_do=True)
    rest = {row: each_ for row, each_ in wanted.items() if row not in in_place}
    filed = copies.find(visit, rest, visit.folders(), one_will_do=True)
    left = Uncertain("The original has left its server, so another device may have moved it")
    refused = Refused("Another device has moved the message")
    return {row: refused if row in filed else left for row in rest if folder is not None or row not in filed}
