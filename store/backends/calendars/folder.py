"""The local calendar: a folder with a file for each event, which other programs may read and change too."""

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from store.backends.calendars import pulling
from store.backends.calendars.backend import CalendarBackend, Delta, Rejected
from store.backends.session import Pulled, Reach
from store.disk import collections, events
from store.errors import Refusal
from store.files import file_lock, make_directory, sync_each, write_whole

if TYPE_CHECKING:
    from store.actions.kinds.event import Resource

_MAX_FILE_BYTES = 40_000_000


def _etag(stat: os.stat_result) -> str:
    return f"{stat.st_ino}-{stat.st_mtime_ns}-{stat.st_size}"


class FolderBackend(CalendarBackend):
    route = "folder"

    @property
    def _folder(self) -> Path:
        return self.session.store.local_calendar_folder

    def know_calendars(self) -> None:
        """A folder that is missing altogether was lost or not restored. Nobody has deleted each of its events."""
        with self.db.explained():
            if self._folder.exists():
                return
            with self.db.read():
                known = events.etags(self.db, collections.LOCAL)
                stored = [found for name in known if (found := events.named(self.db, collections.LOCAL, name))]
            make_directory(unfinished := self._folder.with_name(".unfinished"))
            for each in stored:
                write_whole(unfinished / each.name, (each.confirmed or "").encode())
            unfinished.rename(self._folder)
            sync_each([self._folder.parent])

    def pull(self, reach: Reach, drain: Callable[[], None]) -> Pulled:
        return pulling.pull(self)

    def deltas(self) -> list[Delta]:
        with self.db.read():
            local = collections.get(self.db, collections.LOCAL)
        if not ((known := self.known(local)) or self._folder.exists()):
            return []
        self.know_calendars()
        with self.db.explained(), os.scandir(self._folder) as entries:
            files = (each for each in entries if each.name.endswith(".ics") and each.name.isprintable())
            delta = Delta.between(local, known, {each.name: _etag(each.stat()) for each in files if each.is_file()})
        return [delta] if delta.changed or delta.removed else []

    def read(self, collection: collections.Collection, names: Collection[str]) -> "Mapping[str, Resource | Refusal]":
        from store.actions.kinds.event import Resource  # An idle sync needs neither.
        from store.calendar.document import text_of

        found: dict[str, Resource | Refusal] = {}
        for name in names:
            try:
                with (self._folder / name).open("rb") as file:
                    stat = os.fstat(file.fileno())
                    is_huge = stat.st_size > _MAX_FILE_BYTES
                    found[name] = Refusal("it is too large") if is_huge else Resource(_etag(stat), text_of(file.read()))
            except FileNotFoundError:
                continue
            except OSError as error:
                found[name] = Refusal(str(error.strerror))
        return found

    def write(self, collection: collections.Collection, name: str, etag: str | None, text: str | None) -> None:
        path = self._folder / name
        with self.db.explained(), file_lock(self.db.data_dir / "locks" / ".local-calendar", wait=True):
            if (_etag(path.stat()) if path.exists() else None) != etag:
                raise Rejected("another program has changed its file")
            if text is None:
                path.unlink()
                sync_each([self._folder])
            else:
                write_whole(path, text.encode())


BACKEND = FolderBackend
