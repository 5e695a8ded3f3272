"""An account's CalDAV server, with the address books that it has."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from msgspec.structs import replace

from store.accounts.secrets import get_calendar_password
from store.accounts.settings import CalDav, Secret
from store.actions import states
from store.backends.calendars import dav, homes, pulling
from store.backends.calendars.backend import CalendarBackend, Delta, ETags, NotSent, Rejected
from store.backends.calendars.wire import Reply, Wire
from store.backends.session import Pulled, Reach, Session
from store.disk import cards, collections, events, find_rows
from store.errors import Health, LoginRefused, Refusal, ShepError, TryLater
from store.threads import at_once

if TYPE_CHECKING:
    from store.actions.kinds.event import Resource

_DISCOVERY_SECONDS = 86_400  # After this the server is looked at afresh, and each collection is listed whole.
_MOST_PAGES = 1000
_ONLY_THE_ORGANIZER = {"attendee-allowed", "allowed-attendee-scheduling-object-change"}


class CalDavBackend(CalendarBackend):
    route = "caldav"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._wire: Wire | None = None
        self._password: Secret | None = None
        self._starting = threading.Lock()
        self.found, self._was_heard = collections.Found(), False

    def before_drain(self) -> None:
        with self.db.read():
            self.found = collections.found(self.db, self.account.id)
        self._was_heard = False

    def after_pass(self) -> None:
        """Notes how the server stands, if anything has been learnt about it."""
        found, problem = self.found, self.failure
        if problem or self._was_heard:
            found.problem, found.health = (str(problem), problem.health) if problem else (None, Health.FINE)
            if self.has_pulled and not problem:
                found.last_sync = time.time()
            with self.db.write(durable=False):
                collections.note(self.db, self.account.id, found)

    @property
    def _settings(self) -> CalDav:
        assert self.account.settings.caldav is not None
        return self.account.settings.caldav

    @property
    def addresses(self) -> list[str]:
        return self.found.scheduled_addresses(self.account.settings.caldav)

    def request(self, method: str, url: str, body: str, headers: Mapping[str, str]) -> Reply:
        settings, session = self._settings, self.session
        if 0 < (delay := self.found.retry_at - time.time()) <= _DISCOVERY_SECONDS:
            raise NotSent("The server has asked to be left alone for a while.", delay)
        with self._starting:  # So that a password command runs once, for any number of threads.
            wire = self._wire = self._wire or Wire(settings, session.timeout)
            if command := settings.password_command:
                self._password = self._password or get_calendar_password(session.config, self.account.name, command)
            own = self._password if command else session.with_secret(lambda secret: None)
        try:
            if own is None:
                reply = session.with_secret(lambda secret: wire.request(secret, method, url, body, headers))
            else:
                reply = wire.request(own, method, url, body, headers)
        except LoginRefused:
            self._password = None
            raise
        except NotSent as error:
            self.found.retry_at = time.time() + error.delay if error.delay else 0
            raise
        self._was_heard = True
        return reply

    def end(self) -> None:
        """The watcher's next sync can use the connection."""

    def close(self) -> None:
        if self._wire:
            self._wire.close()

    @property
    def _is_discovered(self) -> bool:
        return self.found.settings == self._discovered_by()

    def _discovered_by(self) -> str:
        return repr(
            (self._settings.url or self.account.settings.address, self._settings.login, self._settings.contacts)
        )

    def know_calendars(self) -> None:
        if not self._is_discovered:
            self.pull(Reach.EVERYTHING, lambda: None)

    def check(self) -> None:
        homes.discover(self.request, self.account.settings, self._settings)

    def pull(self, reach: Reach, drain: Callable[[], None]) -> Pulled:
        try:
            return pulling.pull(self)
        finally:
            # What was noted as unchanged has to be in the index.
            if not self.has_pulled or self.report.left_out or self.session.stop.is_set() or self.written:
                self.found.unchanged.clear()

    def deltas(self) -> list[Delta]:
        is_afresh = not (self._is_discovered and 0 <= time.time() - self.found.at < _DISCOVERY_SECONDS)
        with self._forgetting_on_refusal():
            if is_afresh:
                found = homes.discover(self.request, self.account.settings, self._settings)
                found.last_sync, found.settings = self.found.last_sync, self._discovered_by()
            else:
                found = self.found
            places = list(dict.fromkeys(found.calendar_homes + found.contact_homes))
            listings = at_once(lambda home: self._list(home, found), places)
        stored = self._note_collections(found, listings)
        self.found = found
        self._follow_moves([each for each, now in stored if now and not each.contacts])
        deltas = [Delta(replace(each, listed=False), [], list(self.known(each))) for each, now in stored if now is None]
        for collection, now in stored:
            if now and (is_afresh or not now.stamp or now.stamp != collection.stamp):
                try:
                    deltas.append(self._delta(collection, now, whole=is_afresh))
                except Refusal as refusal:
                    text = f"{collection.name} could not be listed: {refusal}"
                    self.report.leave_out(f"calendar {collection.id}", text, refusal.will_pass)
        for each in deltas:
            if not (each.changed or each.removed):
                self._save(each.collection)
        return [each for each in deltas if each.changed or each.removed]

    def _list(self, home: str, found: collections.Found) -> homes.Listing | None:
        """Address books that cannot be read keep no calendar from syncing."""
        try:
            return homes.list_home(self.request, home, found)
        except ShepError as error:
            if home in found.calendar_homes:
                raise
            passing = isinstance(error, TryLater) or (isinstance(error, Refusal) and error.passing)
            advice = "" if passing else " To do without them, set contacts = false in the account's caldav."
            self.report.leave_out("calendar contacts", f"The contacts were not read: {error}{advice}", passing)
            return None

    def _follow_moves(self, listed: list[collections.Collection]) -> None:
        """A calendar is the same under another host's name. Its events that no server has yet go there too."""
        by_path = {urlsplit(each.url).path: each.id for each in listed}
        with self.db.read():
            former = (
                each for each in collections.of_account(self.db, self.account.id) if each.id not in by_path.values()
            )
            moved = {each.id: by_path[path] for each in former if (path := urlsplit(each.url).path) in by_path}
            rows = find_rows.of_kinds(self.db, ["event-create"], states.OPEN) if moved else []
        if not rows or len(by_path) < len(listed):
            return
        from store.actions.kinds.event import EventAction  # An idle sync does without.

        with self.db.write():
            for new in events.by_id(self.db, (row.action_as(EventAction).event for row in rows)).values():
                if (to := moved.get(new.calendar)) and new.etag is None and not events.named(self.db, to, new.name):
                    events.place(self.db, new.id, to, new.name)

    def _save(self, collection: collections.Collection) -> None:
        with self.db.write(durable=False):
            collections.save(self.db, collection)

    @contextmanager
    def _forgetting_on_refusal(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            if refusal.passing:
                raise TryLater(f"The server cannot list the calendars now: {refusal}") from None
            self.found.at = 0  # They may have moved.
            raise ShepError(f"The server would not list the calendars: {refusal}") from None

    def _note_collections(
        self, found: collections.Found, listings: list[homes.Listing | None]
    ) -> list[tuple[collections.Collection, homes.Listed | None]]:
        """Each that the server lists, with what it says of it, and each that it has ceased to list, with None."""
        every = (each for listing in listings if listing for each in listing.collections)
        listed = {each.url: each for each in every if found.contact_homes or not each.contacts}
        with self.db.read():
            stored = {each.url: each for each in collections.of_account(self.db, self.account.id)}
        is_certain = all(listing and listing.is_whole for listing in listings)
        taken = {
            (it.name.casefold(), it.contacts)
            for it in stored.values()
            if it.listed and it.url not in listed and not is_certain
        }
        for url, each in sorted(
            listed.items(), key=lambda item: stored[item[0]].id if item[0] in stored else float("inf")
        ):
            names = (each.name, *(f"{each.name} {number}" for number in range(2, len(taken) + 3)))
            name = next(name for name in names if (name.casefold(), each.contacts) not in taken)
            taken.add((name.casefold(), each.contacts))
            if url not in stored:
                with self.db.write():
                    stored[url] = collections.add(self.db, self.account.id, url, name, each.contacts, each.writable)
            elif (renamed := replace(stored[url], name=name, writable=each.writable, listed=True)) != stored[url]:
                self._save(renamed)
                stored[url] = renamed
        return [
            (each, listed.get(url)) for url, each in stored.items() if url in listed or (each.listed and is_certain)
        ]

    def known(self, collection: collections.Collection) -> ETags:
        with self.db.read():
            return cards.etags(self.db, collection.id) if collection.contacts else super().known(collection)

    def _delta(self, collection: collections.Collection, now: homes.Listed, whole: bool) -> Delta:
        """A token that is refused, or that tells of nothing though the stamp has changed, means listing everything."""
        known, caught_up = self.known(collection), replace(collection, token=now.token or None, stamp=now.stamp or None)
        if collection.token and now.token and not whole and (since := self._since(collection)):
            listed = {name: etag for name, etag in (known | since).items() if etag is not None}
            return Delta.between(caught_up, known, listed)
        entries, _ = dav.propfind(self.request, collection.url, ("d:getetag", "d:resourcetype"), 1)
        if not entries or any(each.status not in (200, 404) for each in entries):
            raise Refusal("its listing is incomplete", passing=True, fault=True)
        members = (each for each in entries if each.status == 200 and self._is_member(collection, each))
        return Delta.between(caught_up, known, {each.name: each.text("d:getetag") for each in members})

    @staticmethod
    def _is_member(collection: collections.Collection, entry: dav.Entry) -> bool:
        return not (entry.href.endswith("/") or dav.is_same_place(entry.href, collection.url))

    def _since(self, collection: collections.Collection) -> dict[str, str | None]:
        """The ETags that have changed since its token (RFC 6578), with None for a name that is gone."""
        token, found = collection.token or "", dict[str, str | None]()
        for _ in range(_MOST_PAGES):
            asked = f"<d:sync-token>{dav.escaped(token)}</d:sync-token><d:sync-level>1</d:sync-level>"
            asked += dav.properties(["d:getetag"])
            try:
                entries, token, _ = dav.ask(self.request, "REPORT", collection.url, "d:sync-collection", asked, 0)
            except Refusal:
                break
            members = (each for each in entries if self._is_member(collection, each))
            found |= {each.name: None if each.status == 404 else each.text("d:getetag") for each in members}
            if not any(each.status == 507 for each in entries):
                return found
        return {}

    def read(self, collection: collections.Collection, names: Collection[str]) -> "Mapping[str, Resource | Refusal]":
        """Several come in one request. That is in XML, which does not keep their line ends."""
        from store.actions.kinds.event import Resource  # An idle sync needs neither.
        from store.calendar.document import text_of

        found: dict[str, Resource | Refusal] = {}
        settled: set[str] = set()
        for entry, text in self._many(collection, names) if len(names) > 1 else ():
            if entry.status == 404:
                settled.add(entry.name)
            elif text and (etag := entry.text("d:getetag")) and entry.name in names:
                found[entry.name] = Resource(etag, text.replace("\r\n", "\n").replace("\n", "\r\n") + "\r\n")
        for name in (name for name in names if name not in found and name not in settled):
            reply = self.request("GET", url := _url(collection, name), "", {"Cache-Control": "no-cache"})
            if reply.status == 200:
                etag = reply.headers.get("ETag", "")
                if not etag.startswith('"'):  # A proxy has weakened it, or there is none.
                    etag = "".join(
                        each.text("d:getetag") for each in dav.propfind(self.request, url, ["d:getetag"], 0)[0]
                    )
                    reply = self.request("GET", url, "", {})  # A text older than its ETag would be written back.
                found[name] = Resource(etag, text_of(reply.body, reply.headers.get_content_charset("")))
            if reply.status not in (200, 404, 410):
                found[name] = Refusal(dav.reason_of(reply), passing=reply.status >= 500, fault=reply.status >= 500)
        return found

    def _many(self, collection: collections.Collection, names: Collection[str]) -> list[tuple[dav.Entry, str]]:
        """Empty if the server will not give them together, perhaps because of one of them."""
        root, data = ("a:addressbook", "a:address-data") if collection.contacts else ("c:calendar", "c:calendar-data")
        hrefs = "".join(f"<d:href>{dav.escaped(urlsplit(_url(collection, name)).path)}</d:href>" for name in names)
        asked = dav.properties(["d:getetag", data]) + hrefs
        try:
            entries, _, _ = dav.ask(self.request, "REPORT", collection.url, f"{root}-multiget", asked, 1)
        except Refusal:
            return []
        return [(entry, entry.text(data)) for entry in entries]

    def write(self, collection: collections.Collection, name: str, etag: str | None, text: str | None) -> None:
        if etag is not None and not (etag and etag.isascii() and etag.isprintable()):
            raise Rejected("it gives the event no usable ETag, so another device's change could be overwritten")
        headers = {"If-None-Match": "*"} if etag is None else {"If-Match": etag}
        # Deleting somebody's invitation is no answer to it: RFC 6638 §8.1.
        headers |= {"Schedule-Reply": "F"} if text is None else {"Content-Type": "text/calendar; charset=utf-8"}
        reply = self.request("DELETE" if text is None else "PUT", _url(collection, name), text or "", headers)
        if reply.status >= 500 and reply.status != 507:
            raise Refusal(dav.reason_of(reply), passing=True, fault=True)
        if reply.status >= 300 or reply.status == 207:
            raise Rejected(dav.reason_of(reply), is_organizers=bool(_ONLY_THE_ORGANIZER & {*dav.conditions_of(reply)}))


def _url(collection: collections.Collection, name: str) -> str:
    return collection.url + quote(name, safe="@")


BACKEND = CalDavBackend
