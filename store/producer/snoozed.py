"""Brings back the snoozed mail whose time has come."""

import time

from store.actions.intents.filing import Unsnooze
from store.actions.states import Origin
from store.disk import snoozes
from store.disk.store import Store
from store.ids import AccountId
from store.producer.producer import Producer, Target
from store.producer.staging import Options


def return_due(store: Store, account: AccountId) -> None:
    with store.db.write():
        due = snoozes.due(store.db, account, time.time())
        Producer(store, Origin.SYNC).stage(Unsnooze(), list(map(Target, due)), Options(undo_stop=False))
        snoozes.forget(store.db, due)
