"""The options of every command that stages a change, and staging an intent with them."""

from typing import Annotated

from typer import Option

from shep_cli import session, targets, terminal, views
from shep_cli.options import Bundle, DryRun
from store.actions.intents.base import Intent
from store.disk.store import Store
from store.producer.producer import Producer, Targets
from store.producer.staging import Options

Key = Annotated[str | None, Option("--key", metavar="KEY", help="Do this once, however often it is run with KEY.")]


class Staging(Bundle):
    key: Key = None
    hold: Annotated[bool, Option("--hold", help="Stage it for review; `shep queue approve` releases it.")] = False
    dry_run: DryRun = False

    @property
    def options(self) -> Options:
        return Options(self.key, self.hold, self.dry_run)

    def choose(self, store: Store, named: targets.Named, inbox_only: bool = True) -> Targets:
        inbox_only = inbox_only and isinstance(named, targets.Filed) and not named.all_folders
        return targets.choose(store, named, inbox_only=inbox_only, repeatable=self.key is not None)

    def stage(self, store: Store, intent: Intent, chosen: Targets = ()) -> None:
        staged = Producer(store, terminal.origin()).stage(intent, chosen, self.options)
        views.staged(store, staged, self.options, permanent=intent.permanent)

    def stage_on(self, named: targets.Named, intent: Intent, inbox_only: bool = True) -> None:
        store = session.open_store()
        self.stage(store, intent, self.choose(store, named, inbox_only))
