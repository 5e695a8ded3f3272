"""Stages an intent, and says what came of it."""

from shep_cli import terminal, views
from store.actions.intents.base import Intent
from store.disk.store import Store
from store.producer.producer import Producer, Targets
from store.producer.staging import Options


def stage(store: Store, intent: Intent, targets: Targets, options: Options) -> None:
    staged = Producer(store, terminal.origin()).stage(intent, targets, options)
    views.staged(store, staged, options, permanent=intent.permanent)
