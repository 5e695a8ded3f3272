"""One version of a patch series as a person has chosen it, and saving or piping that."""

from pathlib import Path
from typing import NamedTuple

from shep_tui.app import ShepApp
from shep_tui.model.session import Session
from shep_tui.screens.mail.piping import pipe_on_terminal
from store.errors import ShepError
from store.files import failing_as, make_directory, write_new
from store.mail.filenames import safe_name
from store.mail.patches.series import Series, Version
from store.mail.patches.trailers import Trailer
from store.raw import pieces, spooled
from store.reader.patches import Patches
from store.terms import MessageId

_MAX_THREADS = 500  # A series that was sent unthreaded has one for each patch.


class SeriesChoice(NamedTuple):
    patches: Patches
    series: Series
    version: Version
    with_trailers: bool
    trailers: dict[int, list[Trailer]]  # Those that are added, by patch number.
    warnings: list[str]

    @property
    def file_name(self) -> str:
        words = "".join(char if char.isalnum() else " " for char in self.version.title.lower()).split()
        return safe_name("-".join([f"v{self.version.number}", *words[:8]]) + ".mbox")


def choose(patches: Patches, series: Series, version: Version, with_trailers: bool) -> SeriesChoice:
    """Reads the store, and may download."""
    added = {number: patches.trailers(patch) for number, patch in version.patches.items()} if with_trailers else {}
    return SeriesChoice(patches, series, version, with_trailers, added, patches.warnings(version, with_trailers))


def read_choice(session: Session, ids: list[MessageId], with_trailers: bool) -> SeriesChoice:
    """The newest version of the series that the first of these messages stands for."""
    reader = session.reader
    named = reader.messages(ids) or [reader.message(ids[0])]
    heads = {entry.thread: entry.id for entry in named}.values()
    if len(heads) > _MAX_THREADS:
        raise ShepError("Too many threads are selected. Select only those of one patch series.")
    patches = Patches(reader, session.originals.download, [entry for head in heads for entry in reader.thread(head)])
    series = patches.meant_by(named[0])
    return choose(patches, series, series.versions[-1], with_trailers)


def pipe_choice(app: ShepApp, choice: SeriesChoice, command: str, folder: Path | None = None) -> None:
    version = choice.series.usable(choice.version)
    note = "\n".join([f"{version.summary}.", *(f"Warning: {warning}" for warning in choice.warnings)])
    # It is read whole first, so that a failure cannot leave the command with half a series.
    app.fetch(
        lambda: spooled(choice.patches.mbox(version, choice.with_trailers), None),
        lambda mbox: pipe_on_terminal(app, pieces(mbox), command, folder, note),
    )


def save_choice(app: ShepApp, choice: SeriesChoice, path: Path) -> None:
    version = choice.series.usable(choice.version)

    def save() -> None:
        with failing_as(ShepError, f"Cannot save {path}"):
            make_directory(path.parent)
            write_new(str(path), choice.patches.mbox(version, choice.with_trailers), None)

    app.fetch(save, lambda _: app.tell(f"Saved {path}. {version.warning}" if version.missing else f"Saved {path}"))
