"""The work that comes with time: snoozed mail returns, and what nothing can need any more is let go."""

import time

from store.actions import states
from store.disk.sql import EACH, IS_OPEN, each, state_in
from store.owner.session import Session

_STILL_SNOOZED = "EXISTS (SELECT 1 FROM visible v WHERE v.key = m.key AND v.folder = s.folder)"
_SNOOZES = "FROM snooze s CROSS JOIN message m ON m.id = s.message WHERE m.account = ?"


def return_snoozed(session: Session) -> None:
    db = session.db
    due = f"SELECT s.message {_SNOOZES} AND until <= ? AND {_STILL_SNOOZED}"
    if not db.column(due, session.account.id, time.time()):
        return
    from store.producer.decisions import Options
    from store.producer.messages import Producer
    from store.producer.targets import Target

    with db.write():
        messages = db.column(due, session.account.id, time.time())
        Producer(session.store, "sync").unsnooze([Target(message) for message in messages], Options(step=False))
        db.run(f"DELETE FROM snooze WHERE message IN {EACH}", each(messages))


def next_due(session: Session) -> float | None:
    """When a send or a snooze next needs a pass."""
    db, account = session.db, session.account.id
    times = (
        db.value(f"SELECT min(until) {_SNOOZES} AND {_STILL_SNOOZED}", account),
        db.value(
            f"SELECT min(not_before) FROM queue WHERE account = ? AND {IS_OPEN} AND state = ? AND not_before > ?",
            account,
            states.QUEUED,
            session.looked_at,
        ),
    )
    return min((moment for moment in times if moment is not None), default=None)


def collect(session: Session) -> None:
    db, account = session.db, session.account
    spent = {
        "snooze WHERE message": f"SELECT s.message {_SNOOZES} AND NOT {_STILL_SNOOZED} AND NOT EXISTS "
        f"(SELECT 1 FROM queue WHERE message = m.id AND +{state_in((states.HELD, *states.ACTIVE))})",
        # An undone row keeps its body for as long as it can be redone.
        "body WHERE row": "SELECT row FROM body CROSS JOIN queue q ON q.id = row WHERE account = ? AND "
        "(state = 'complete' OR state = 'cancelled' AND "
        "coalesce((SELECT reversed FROM decision WHERE id = undone_by), 1))",
        "draft WHERE id": "SELECT id FROM draft d WHERE account = ? AND (discarded OR EXISTS (SELECT 1 FROM queue "
        "WHERE draft = d.id AND kind = 'send' AND +state = 'complete')) AND NOT EXISTS "
        f"(SELECT 1 FROM queue WHERE draft = d.id AND +{state_in(states.OPEN)})",
    }
    if any(db.value(f"{select} LIMIT 1", account.id) for select in spent.values()):
        with db.write(durable=False):
            for table, select in spent.items():
                db.run(f"DELETE FROM {table} IN ({select})", account.id)
            db.run("DELETE FROM draft_bulk WHERE draft NOT IN (SELECT id FROM draft)")
