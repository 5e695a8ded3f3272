"""Undo and redo. A redo that would mail people about an event asks first, as the change itself did."""

from functools import partial

from shep_tui.app import ShepApp
from shep_tui.keys.router import Task
from shep_tui.model.staging import WRITER
from shep_tui.widgets.dialog import confirm
from store.disk.store import Store
from store.reader.activity import Activity
from store.terms import GroupId, Origin

_MOST_ROWS = 50


def reverse(app: ShepApp, *, redo: bool) -> None:
    run = partial(app.session.staging.reverse, app.router, redo=redo)
    before_redo(app, None, run) if redo and not app.session.staging.knows_next_redo else run()


def before_redo(app: ShepApp, group: GroupId | None, redo: Task) -> None:
    def ask(label: str) -> None:
        confirm(app, "Redo this?", label, "Redo and mail", redo) if label else redo()

    # On the writer thread, so that it comes after the undo.
    app.session.lanes.run(WRITER, partial(_mailing, app.store, group), *app.router.expect(ask))


def _mailing(store: Store, group: GroupId | None) -> str:
    """The label of what a redo would stage, if that changes an event and mails people. The label names them."""
    activity = Activity(store)
    if (found := activity.to_redo(Origin.APP, group)) is None:
        return ""
    actions = [row.action for row in activity.sample(found.id, _MOST_ROWS)]
    return found.label * (any(each.event_id() for each in actions) and any(each.reaches_others for each in actions))
