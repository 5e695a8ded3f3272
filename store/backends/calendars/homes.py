"""Finds a person's calendars and address books. A *home* is the collection that holds them (RFC 4791 §6.2.1)."""

import time
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import unquote, urljoin

from store.accounts.checks import printable
from store.accounts.settings import Account, CalDav
from store.backends.calendars import dav
from store.backends.calendars.backend import NotSent
from store.backends.calendars.dav import Entry, Request
from store.disk.collections import Found
from store.errors import BadConfig, LoginRefused, Refusal, TryLater

_HOMES = {"caldav": "c:calendar-home-set", "carddav": "a:addressbook-home-set"}
_ABOUT_THE_PERSON = (*_HOMES.values(), "c:calendar-user-address-set")
_WRITING = {"d:all", "d:write", "d:write-content"}
_LISTED = ("d:resourcetype", "d:displayname", "d:current-user-privilege-set", "c:supported-calendar-component-set")
_STAMPS = ("d:sync-token", "s:getctag")
_RADICALE = "http://radicale.org/ns/sync/"
_TRUSTED_SECONDS = 3600
_LONGEST_NAME = 100


class Listed(NamedTuple):
    url: str
    name: str
    contacts: bool
    writable: bool
    token: str
    stamp: str  # It changes whenever anything in the collection does. Empty if the server has no such thing.


class Listing(NamedTuple):
    collections: list[Listed]
    is_whole: bool  # The server has answered for everything in the home.


def discover(request: Request, account: Account, settings: CalDav) -> Found:
    person = _principal(request, _starts(account, settings.url, "caldav"), "caldav")
    if person is None:
        where = f"at {settings.url}" if settings.url else f"for {account.address}"
        raise BadConfig(f"No calendar server was found {where}. Put its address in the account's caldav url.")
    found = Found(at=time.time(), calendar_homes=person.urls(_HOMES["caldav"]))
    named = (href for href in person.hrefs("c:calendar-user-address-set") if href.lower().startswith("mailto:"))
    found.addresses = [unquote(href[7:]).lower() for href in named]
    abilities = request("OPTIONS", found.calendar_homes[0], "", {})
    if abilities.status >= 500:
        raise TryLater(f"The server will not say what it can do: {dav.reason_of(abilities)}")
    found.schedules = "calendar-auto-schedule" in ",".join(abilities.headers.get_all("DAV", []))
    if settings.contacts is True and person.hrefs(_HOMES["carddav"]):
        found.contact_homes = person.urls(_HOMES["carddav"])
    elif settings.contacts:
        url = settings.contacts if isinstance(settings.contacts, str) else settings.url
        found.contact_homes = _contact_homes(request, account, url, is_named=url == settings.contacts)
    return found


def _contact_homes(request: Request, account: Account, url: str, is_named: bool) -> list[str]:
    """A server that nobody named may well not exist, or not take this password."""
    try:
        person = _principal(request, _starts(account, url, "carddav"), "carddav")
    except (BadConfig, LoginRefused, NotSent):
        if is_named:
            raise
        return []
    if person is None and is_named:
        raise BadConfig(f"No address book was found at {url}. Check the account's caldav contacts.")
    return person.urls(_HOMES["carddav"]) if person else []


def _starts(account: Account, url: str, service: str) -> list[str]:
    if url:
        return [url, urljoin(url, f"/.well-known/{service}")]
    from store.accounts.discovery import dav_urls  # dnspython is slow to load.

    return dav_urls(account.address, service)


def _principal(request: Request, starts: list[str], service: str) -> Entry | None:
    """The server's record of the person. Raises if that may only be out of reach."""
    trouble: TryLater | None = None
    for url in starts:
        try:
            entries, _ = dav.propfind(request, url, ("d:current-user-principal", *_ABOUT_THE_PERSON), 0)
            for principal in entries[0].urls("d:current-user-principal")[:1] if entries else ():
                entries = dav.propfind(request, principal, _ABOUT_THE_PERSON, 0)[0] + entries
        except Refusal as refusal:
            trouble = NotSent(f"The server cannot answer now: {refusal}") if refusal.passing else trouble
        except NotSent as problem:
            trouble = problem
        else:
            if found := next((each for each in entries if each.hrefs(_HOMES[service])), None):
                return found
    if trouble:
        raise trouble
    return None


def list_home(request: Request, home: str, found: Found) -> Listing | None:
    """None if nothing in it has changed since `found.unchanged` was noted, which this also updates.

    Radicale reads every event to make a sync token. The time of a calendar's last change comes ten times sooner.
    """
    if (before := found.unchanged.pop(home, None)) is not None:
        entries, reply = dav.propfind(request, home, (*_LISTED, "d:getlastmodified"), 1)
        if (after := _changed_at(entries, reply.headers.get("Date", ""))) and after == before:
            found.unchanged[home] = after
            return None
    entries, _ = dav.propfind(request, home, (*_LISTED, *_STAMPS), 1)
    if not entries:
        raise Refusal("it listed nothing at all", passing=True, fault=True)
    listed = [each for entry in entries if (each := _listed(entry))]
    if any(each.token.startswith(_RADICALE) for each in listed):
        found.unchanged[home] = after if before is not None else ""  # It was read before the tokens were.
    return Listing(listed, all(entry.status in (200, 404) for entry in entries))


def _changed_at(entries: list[Entry], now: str) -> str:
    """Empty if one has changed too lately to tell, since the times are in whole seconds."""
    times = {entry.href: entry.text("d:getlastmodified") for entry in entries if _listed(entry)}
    try:
        seconds = parsedate_to_datetime(now).timestamp()
        if any(parsedate_to_datetime(each).timestamp() > seconds - 3 for each in times.values()):
            return ""
    except ValueError:
        return ""
    return repr((seconds // _TRUSTED_SECONDS, sorted(times.items()), sorted(filter(None, map(_listed, entries)))))


def _listed(entry: Entry) -> Listed | None:
    types, privileges = entry.inside("d:resourcetype"), entry.inside("d:current-user-privilege-set")
    if not types & {"c:calendar", "a:addressbook"} or types & {"c:schedule-inbox", "c:schedule-outbox"}:
        return None
    holds = {each.get("name") for each in entry.found.get("c:supported-calendar-component-set", ())}
    if "c:calendar" in types and holds and "VEVENT" not in holds:
        return None
    name = " ".join(printable(entry.text("d:displayname") or entry.name).split())[:_LONGEST_NAME]
    writable = len(privileges) < 2 or bool(privileges & _WRITING)
    token = entry.text("d:sync-token")
    return Listed(entry.url, name, "c:calendar" not in types, writable, token, token or entry.text("s:getctag"))
