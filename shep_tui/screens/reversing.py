"""Undo and redo. A redo that would mail people about an event asks first, as the change itself did."""

from functools import partial

from shep_tui.app import ShepApp
from shep_tui.keys.router import Task
from shep_tui.model.staging import WRITER
from shep_tui.widgets.dialog import confirm
from store.disk.store import Store
from store.producer.history import History, NothingToReverse
from store.reader.activity import Activity
from store.terms import GroupId, Origin

_MOST_ROWS = 50


class _Rehearsed(Exception):
    """Rolls the redo back."""


def reverse(app: ShepApp, *, redo: bool) -> None:
    run = partial(app.session.staging.reverse, app.router, redo=redo)
    before_redo(app, None, run) if redo and not app.session.staging.knows_next_redo else run()


def before_redo(app: ShepApp, group: GroupId | None, redo: Task) -> None:
    def ask(label: str) -> None:
        confirm(app, "Redo this?", label, "Redo and mail", redo) if label else redo()

    app.session.lanes.run(WRITER, partial(_mailing, app.store, group), *app.router.expect(ask))


def _mailing(store: Store, group: GroupId | None) -> str:
    """The label of what a redo would stage, if that changes an event and mails people. The label names them."""
    label = ""
    try:
        with store.db.write():
            reversal = History(store, Origin.APP).redo(group)
            rows = Activity(store).sample(reversal.group, _MOST_ROWS) if reversal.group else []
            if any(row.action.event_id() for row in rows) and any(row.action.reaches_others for row in rows):
                label = reversal.label
            raise _Rehearsed
    except (_Rehearsed, NothingToReverse):
        return label
