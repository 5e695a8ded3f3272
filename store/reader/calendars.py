"""The calendars that a person has, and which addresses in an event are their own."""

from collections.abc import Iterable
from functools import cached_property

import msgspec

from store.disk import collections
from store.disk.store import Store
from store.errors import ShepError, UsageError
from store.terms import AccountId, CollectionId, KnownAccount

_USUAL_NAMES = ("personal", "default", "calendar", "home")


class Calendar(msgspec.Struct, frozen=True):
    id: CollectionId
    account_id: AccountId | None  # None for the local calendar,
    account: str | None  # and so is the account's name.
    name: str
    writable: bool
    label: str  # The name, after the account's where that is needed to tell it from another. It can be typed.


class Calendars:
    """As of when it is first asked."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._with_server = {each.id: each for each in store.accounts.values() if each.settings.caldav}
        self._own: dict[str, bool] = {}

    @cached_property
    def by_id(self) -> dict[CollectionId, Calendar]:
        """The local one is last."""
        with self._store.db.read():
            stored = collections.calendars(self._store.db, self._with_server)
        names = [each.name.casefold() for each in stored]
        found = {}
        for each in stored:
            account = self._with_server[each.account].name if each.account else None
            label = f"{account}:{each.name}" if account and names.count(each.name.casefold()) > 1 else each.name
            found[each.id] = Calendar(each.id, each.account, account, each.name, bool(each.writable), label)
        return found

    def all(self) -> list[Calendar]:
        return list(self.by_id.values())

    def named(self, name: str) -> Calendar:
        typed = name.strip().casefold()
        found = [it for it in self.all() if typed in (it.label.casefold(), f"{it.account}:{it.name}".casefold())]
        found = found or [each for each in self.all() if each.name.casefold() == typed]
        if len(found) != 1:
            problem = f"Several calendars are named {name!r}" if found else f"There is no calendar named {name!r}"
            raise UsageError(f"{problem}. Name one of: {', '.join(each.label for each in found or self.all())}.")
        return found[0]

    def for_new_events(self, name: str | None = None, account: AccountId | None = None) -> Calendar:
        """The one named, else the setting's. An invitation to an account with calendars goes to one of those."""
        usual = name if name is not None else self._store.config.calendar.default or None
        chosen = None if usual is None else self.named(usual)
        if name is None and account in self._with_server and not (chosen and chosen.account_id in (None, account)):
            chosen = self._first_of([self._with_server[account]])
        chosen = chosen or self._first_of(self._with_server.values())
        if not chosen.writable:
            raise ShepError(f"The calendar {chosen.label} is read-only.")
        return chosen

    def _first_of(self, accounts: Iterable[KnownAccount]) -> Calendar:
        for account in (each for each in accounts if each.settings.enabled):
            if writable := [each for each in self.all() if each.account_id == account.id and each.writable]:
                usual = (account.settings.address.lower(), *_USUAL_NAMES)
                return next((each for name in usual for each in writable if each.name.lower() == name), writable[0])
            if not self.found(account.id).last_sync:
                raise ShepError(
                    f"The calendars of {account.name} are not known yet. Run `shep sync`, or choose the calendar Local."
                )
        return self.by_id[collections.LOCAL]

    def found(self, account: AccountId) -> collections.Found:
        with self._store.db.read():
            return collections.found(self._store.db, account)

    def problems(self) -> list[str]:
        """For each account whose calendars could not be synced, or never have been."""
        found = {
            account.name: self.found(account.id) for account in self._with_server.values() if account.settings.enabled
        }
        said = {
            name: each.problem or (None if each.last_sync else "It has not been synced yet.")
            for name, each in found.items()
        }
        return [f"The calendar of {name}: {text}" for name, text in said.items() if text]

    def lacking(self) -> list[str]:
        """For each account whose server has answered, and has nowhere to put an event."""
        served = {each.account_id for each in self.all() if each.writable}
        return [
            f"The server of {each.name} has no calendar that takes events. Make one there, and run `shep sync`."
            for each in self._with_server.values()
            if each.settings.enabled and each.id not in served and self.found(each.id).last_sync
        ]

    def scheduled_addresses(self, calendar: Calendar) -> list[str]:
        """The person's addresses for which the calendar's server mails people itself."""
        if calendar.account_id is None:
            return []
        settings = self._with_server[calendar.account_id].settings.caldav
        return self.found(calendar.account_id).scheduled_addresses(settings)

    @cached_property
    def _known_to_servers(self) -> set[str]:
        return {address for account in self._with_server for address in self.found(account).addresses}

    def is_own(self, address: str) -> bool:
        if address not in self._own:
            self._own[address] = address in self._known_to_servers or self._is_an_identity(address)
        return self._own[address]

    def _is_an_identity(self, address: str) -> bool:
        known = [each.lower() for each in self._store.config.own_addresses()]
        if address in known or not ("+" in address or any("*" in each or not each.isascii() for each in known)):
            return address in known
        from store.mail.compose.identity import owns  # Slow to load, and an agenda can mostly do without.

        return any(owns(account, address) for account in self._store.config.accounts.values())
