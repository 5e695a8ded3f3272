"""Checks that the index agrees with itself, and mends what can be worked out again."""

from store.actions.flags import SEEN
from store.chunks import chunks
from store.disk import event_view, hidden_keys, messages, names, projection, thread_counts
from store.disk.keys import rowid_sql
from store.disk.placements import Body
from store.disk.sql import IS_PARTIAL
from store.disk.store import Store

_COUNTED = f"(SELECT count(*), coalesce(sum(NOT instr(flags, '{SEEN}')), 0) FROM visible WHERE folder = folder.id)"
_STRAY_VIEW = "visible WHERE NOT EXISTS (SELECT 1 FROM message m WHERE m.id = message AND m.key = visible.key)"
_DANGLING = "message AND message NOT IN (SELECT id FROM message)"
_UNAWAITED = f"placement WHERE NOT body AND message IN (SELECT id FROM message WHERE {IS_PARTIAL} AND gone_at IS NULL)"
_WRONG = {
    "rows of the view belong to no message": _STRAY_VIEW,
    "folders have wrong counts": f"folder WHERE (total, unread) != {_COUNTED}",
    "folders have wrong counts of threads": f"folder WHERE threads >= 0 AND threads != {thread_counts.COUNTED}",
    "messages are miscounted in searches": hidden_keys.WRONG,
    "placements have no message": f"placement WHERE {_DANGLING}",
    "messages are twice in one folder": "(SELECT 1 FROM placement WHERE message GROUP BY message, folder "
    "HAVING count(*) > 1)",
    "messages are in no folder": "message WHERE id NOT IN (SELECT message FROM placement WHERE message)",
    "bodies are not on the download's list": _UNAWAITED,
    "messages cannot be sorted": "message WHERE key NOT IN (SELECT key FROM detail)",
    "messages cannot be searched": "message WHERE key NOT IN "
    f"(SELECT key FROM facet CROSS JOIN words_docsize ON id = {rowid_sql('key')})",
}


def problems(store: Store) -> list[str]:
    db = store.db
    found = [f"The index is damaged: {line}" for line in db.column("PRAGMA quick_check(5)") if line != "ok"]
    found += [f"{n:,} {text}" for text, rows in _WRONG.items() if (n := db.value(f"SELECT count(*) FROM {rows}"))]
    if missing := names.count_missing(db):
        found.append(f"{missing:,} people or lists cannot be searched for")
    wrong: set[int] = set()
    for part in chunks(messages.ids(db), projection.CHUNK):
        differing = projection.stored_view(db, part).items() ^ projection.fresh_view(db, part).items()
        wrong.update(message for _, (message, _, _) in differing)
    if wrong:
        found.append(f"{len(wrong):,} messages are shown differently from the queue, such as {min(wrong)}")
    if misshown := event_view.wrong(db):
        found.append(f"{len(misshown):,} events are shown differently from the queue, such as e{misshown[0]}")
    for account in store.accounts.values():
        shown = dict(db.rows("SELECT id, shown_path FROM folder WHERE account = ? AND shown_path NOTNULL", account.id))
        if shown != projection.fresh_tree(db, account.id):
            found.append(f"{account.name}: the folders are shown differently from the queue")
    return found


def repair(store: Store) -> None:
    db = store.db
    with db.write():
        db.run(f"DELETE FROM {_STRAY_VIEW}")
        db.run(f"UPDATE placement SET message = NULL WHERE {_DANGLING}")
        db.run(
            f"UPDATE placement SET body = ? WHERE (folder, uid) IN (SELECT folder, uid FROM {_UNAWAITED})", Body.WANTED
        )
        for account in store.accounts:
            projection.project_folders(db, account)
    for part in chunks(messages.ids(db), projection.CHUNK):
        with db.write():
            projection.project(db, part)
    with db.write():
        db.run(f"UPDATE folder SET (total, unread) = {_COUNTED}")
        db.run(f"UPDATE folder SET threads = {thread_counts.COUNTED} WHERE threads NOTNULL")
        hidden_keys.rebuild(db)
        names.add_missing(db)
        event_view.project(db, event_view.wrong(db))
