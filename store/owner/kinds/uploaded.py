"""Records an upload that the server has been seen to hold."""

from collections.abc import Sequence

import msgspec

from store.actions import flags, states
from store.actions.kinds import Create, Remove, SetFlags
from store.actions.row import NewRow, Row, is_upload_of_stored_mail
from store.disk import files, queue
from store.disk.confirmed import changing
from store.disk.content import Content, read_content, replace_content
from store.disk.projection import confirmed_places, project
from store.disk.sql import WANTED, state_in
from store.errors import ShepError
from store.owner.intake import Arrived, take_in, write_originals
from store.owner.kinds.base import dispatch_of, placements, receipts
from store.owner.kinds.drafts import is_own_save
from store.owner.session import Session
from store.owner.sought import account_of
from store.reader.reader import Reader


class Dispatch(msgspec.Struct, array_like=True):
    folder: int
    uidvalidity: int
    uidnext: int
    flags: list[str]
    revision: int = 0  # Of the draft.
    found: tuple[int, int] | None = None  # (folder, UID) of a copy that the server has already, so nothing is sent.
    was_in: int | None = None  # On Gmail, All Mail if that has the message already, so that it only gains a label.


class Receipt(msgspec.Struct, array_like=True):
    uid: int
    flags: str
    server_id: str | None
    arrived: int
    digest: bytes  # Of the bytes as the server keeps them, whose original is on disk by now.
    replaced: tuple[int, int] | None  # (UID, skip) of the draft's former copy.
    folder: int | None = None  # Where the UID is, if the dispatch does not say.
    changed: bool = False  # The server's copy does not say the same as what it was given.


def record(session: Session, rows: Sequence[Row]) -> None:
    db, account = session.db, session.account
    for row, got in receipts(rows, Receipt):
        sent = dispatch_of(row, Dispatch)
        folder = session.folder(got.folder or sent.folder)
        original = db.data_dir / files.original_path(account.directory, got.digest)
        if not original.exists() or files.digest_of(raw := original.read_bytes()) != got.digest:
            continue  # Deleted or changed since the receipt. The next pull downloads the message.
        content = read_content(account.id, raw, got.arrived)
        if (got.changed and row.draft is None) or not account_of(session.store, row.message):
            message = _add(session, row, folder.id, got, content)
        else:
            message = _replace(session, row, folder.id, got, content)
        if got.changed and row.draft is None:
            _keep_unchanged(session, row, folder.id, got, message)
        _link(session, row, message, sent.revision)
        if is_upload_of_stored_mail(row):
            _carry_flags(session, row, message, got.flags)


def _add(session: Session, row: Row, folder: int, got: Receipt, content: Content) -> int:
    db = session.db
    alike = db.column("SELECT id FROM message WHERE digest = ? AND +account = ?", got.digest, session.account.id)
    before = confirmed_places(db, alike)
    arrived = Arrived(got.uid, got.flags, got.server_id, content)
    (message,), _ = take_in(db, session.account, folder, session.folder(folder).role, [arrived])
    # An undo has to leave what was there before.
    prior = before.get(message, {}) if message <= queue.newest_message_when_staged(db, row) else {}
    prior.pop(session.account.gone_folder, None)
    sent = dispatch_of(row, Dispatch)
    if not sent.found:  # Whatever the index listed there, the folder did not have it.
        prior.pop(folder, None)
    if sent.was_in:
        prior.setdefault(sent.was_in, got.flags)
    db.run("UPDATE queue SET prior = ? WHERE id = ?", msgspec.json.encode(prior).decode(), row.id)
    return message


def _replace(session: Session, row: Row, folder: int, got: Receipt, content: Content) -> int:
    """A restored message, or a draft that is saved again, keeps its id."""
    db, account, message = session.db, session.account, row.message or 0
    digest, arrived = db.rows("SELECT digest, arrived FROM message WHERE id = ?", message)[0]
    # A pull may have brought the copy under an id of its own.
    listed_as = db.column("SELECT message FROM placement WHERE folder = ? AND uid = ? AND message", folder, got.uid)
    with changing(db, account, [message, *listed_as]) as change:
        if digest != got.digest:
            former = _former_bytes(session, row)
            # Wherever else the old bytes are, they are no longer this message.
            others = placements(session, [row])[message].items()
            change.retire((each, uid, WANTED) for each, (uid, _) in others if uid > 0)
            change.drop((each, uid) for each, (uid, _) in others if uid < 0)
            replace_content(db, account, message, content, got.server_id)
            if former is not None:
                change.keep(read_content(account.id, former, arrived), got.flags, folder)
        if got.replaced:
            change.retire([(folder, *got.replaced)])
        change.place([(folder, got.uid, message, got.flags)])
        change.supersede(listed_as)
    return message


def _former_bytes(session: Session, row: Row) -> bytes | None:
    """Those of another client's draft that this one replaces, which are kept."""
    if row.draft is None or is_own_save(session.db, row.message or 0):
        return None
    try:
        return Reader(session.store).raw(row.message or 0)
    except ShepError:
        return None


def _keep_unchanged(session: Session, row: Row, folder: int, got: Receipt, copy: int) -> None:
    """The server has damaged what it was given, so the true bytes stay on this device."""
    db, account = session.db, session.account
    where = "in the account that it came from" if is_upload_of_stored_mail(row) else "under `shep list is:gone`"
    if (body := queue.body(db, row.id)) is not None:
        ((content, _),) = write_originals(str(db.data_dir), account.id, account.directory, [(body, got.arrived)])
        with changing(db, account, ()) as change:
            change.keep(content, got.flags, folder)
    path = session.folder(folder).path
    text = f"The server changed mail that was uploaded to {path}, such as message {copy}. The original is {where}."
    session.alert(f"changed {folder} {where}", text)


def _carry_flags(session: Session, row: Row, message: int, held: str) -> None:
    """Stages the flags that the copy lacks, because it was there already or because the server stores no tags."""
    assert isinstance(row.action, Create)
    db = session.db
    later = [each for each in queue.on_messages(db, [message], states.ACTIVE).get(message, ()) if each.id > row.id]
    missing = SetFlags(add=tuple(flag for flag in row.action.flags.split() if not flags.has(held, flag)))
    missing = missing.without(field for each in later for field in each.action.fields())
    if missing.add and not any(isinstance(each.action, Remove) for each in later):
        group = queue.new_group(db, "sync", "Carry flags over from another account", 1, step=False)
        queue.add(db, group, [NewRow(row.account, missing, message)])


def _link(session: Session, row: Row, message: int, revision: int) -> None:
    """The row, its draft and the rows that waited for the message now have one to name."""
    assert isinstance(row.action, Create)
    db, row.message = session.db, message
    waiting = state_in((states.QUEUED, states.HELD, states.FAILED))
    # Read afresh: a draft that moves to another account hands its rows to a stand-in.
    row.draft = db.value("UPDATE queue SET message = ? WHERE id = ? RETURNING draft", message, row.id)
    db.run(
        f"UPDATE queue SET message = ? WHERE (after = ? AND kind = 'remove' AND +message IS NULL "
        f"OR draft = ? AND kind != 'send') AND +{waiting}",
        message,
        row.id,
        row.draft,
    )
    if is_upload_of_stored_mail(row):  # These were staged while it showed here under its old id.
        sql = "UPDATE queue SET message = ? WHERE after = ? AND +account = ? AND +message = ?"
        db.run(sql, message, row.id, row.account, row.action.original)
    project(db, filter(None, (message, row.action.original)))
    db.run("UPDATE draft SET message = ?, uploaded_revision = ? WHERE id = ?", message, revision, row.draft)
