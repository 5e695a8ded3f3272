"""What the commands that change the calendar share: their options, and saying what will happen."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from typer import Option

from shep_cli import output, shapes, terminal, views
from shep_cli.options import Yes
from shep_cli.targets import Staging
from store.disk.store import Store
from store.producer.event_staging import Changed, EventStager
from store.producer.staging import Options

S = TypeVar("S", bound=EventStager)

CalendarName = Annotated[str | None, Option("--calendar", metavar="NAME", help="The calendar to put it in.")]
On = Annotated[str | None, Option("--on", metavar="DAY", help="Only the occurrence of this day.")]


class Changing(Staging):
    no_mail: Annotated[bool, Option("--no-mail", help="Change only your calendar, and tell nobody.")] = False
    yes: Yes = False

    def stager(self, kind: type[S], store: Store) -> S:
        return kind(store, terminal.origin(), mail=not self.no_mail)

    def change(self, store: Store, stage: Callable[[Options], Changed], asked_to_mail: bool = False) -> None:
        """On a terminal it asks before anyone is mailed, unless that is what the command is for."""
        if terminal.is_interactive() and not (asked_to_mail or self.yes or self.dry_run or self.hold):
            rehearsed = stage(self.options._replace(dry_run=True))
            if rehearsed.mails and not rehearsed.staged.repeated:
                terminal.confirm(f"This will mail {', '.join(rehearsed.mails)}. Go ahead?", yes=False)
        self._tell(store, stage(self.options))

    def _tell(self, store: Store, changed: Changed) -> None:
        staged, event = changed.staged, shapes.named("e", changed.event)
        if output.wants_json():
            output.document(views.staged_shape(staged, self.options) | {"event": event, "mails": changed.mails})
        elif not staged.count:
            output.line(f"Nothing to do: {event} is like that already.")
        else:
            staged.label = staged.label if self.dry_run else f"{staged.label} ({event})"
            views.staged(store, staged, self.options, permanent=bool(changed.mails))
        for note in changed.notes:
            output.note(note)
