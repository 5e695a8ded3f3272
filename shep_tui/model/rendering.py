"""Renders messages in the background as they come on screen, and keeps the latest.

Encrypted mail is decrypted on a lane of its own, and signatures are checked on another, so neither holds up any text.
"""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from shep_tui.lanes import Lanes
from shep_tui.model import bodies
from shep_tui.model.bodies import Body, Form
from shep_tui.model.originals import Originals
from store.errors import Locked
from store.reader.listing import Entry
from store.terms import MessageId

if TYPE_CHECKING:
    from store.crypto.status import Status

MAX_BODIES = 60
MAX_CACHED_BYTES = 40_000_000
CHECKING, DECRYPTING = "signatures", "decrypting"
Key = tuple[MessageId, Form]


@dataclass
class Rendered:
    body: Body
    size: int = 0  # 0 on failure.
    status: "Status | None" = None
    is_locked: bool = False
    is_judged: bool = False  # Its status is as the keyring has it since this conversation was opened.


class Rendering:
    def __init__(self, originals: Originals, lanes: Lanes) -> None:
        self._originals, self._lanes = originals, lanes
        self._kept: OrderedDict[Key, Rendered] = OrderedDict()
        self._encrypted: set[Key] = set()

    def body(self, entry: Entry, form: Form, may_download: bool) -> Body | None:
        """The rendered message, or None until it is. Callers ask again, so only what is still wanted is made."""
        key = entry.id, form
        if key in self._kept:
            self._kept.move_to_end(key)
            return self._kept[key].body
        lane = "big bodies" if entry.size > bodies.CHILD_ABOVE_BYTES else "bodies"
        lane = f"{lane} to download" if entry.is_partial else lane
        lane = DECRYPTING if key in self._encrypted or form == "apart" else lane
        if not self._lanes.outstanding(lane) and (may_download or not entry.is_partial):
            job = partial(self._render, key, may_decrypt=lane == DECRYPTING)
            self._lanes.run(lane, job, partial(self._keep, key), lambda error: self._keep(key, _failure(error, entry)))
        return None

    def status(self, entry: Entry, form: Form) -> "Status | None":
        """Of a message that is rendered. Its signature is checked once this has been asked."""
        key = entry.id, form
        if (rendered := self._kept.get(key)) is None or (status := rendered.status) is None:
            return None

        def take(checked: "Status | None") -> None:
            rendered.status, rendered.is_judged = checked, True

        def fail(error: Exception) -> None:
            take(replace(status, is_unchecked=False, problem=str(error)) if status.is_unchecked else status)

        if not rendered.is_judged and not self._lanes.outstanding(CHECKING):
            self._lanes.run(CHECKING, lambda: self._originals.opened(entry.id, form == "apart").checked(), take, fail)
        return status

    def subject(self, message: MessageId, form: Form) -> str | None:
        """The one inside its layers, if it has been rendered."""
        rendered = self._kept.get((message, form))
        return rendered.body.subject if rendered and rendered.status else None

    def has_succeeded(self, entry: Entry, form: Form) -> bool:
        rendered = self._kept.get((entry.id, form))
        return bool(rendered and rendered.size)

    def is_locked(self, entry: Entry, form: Form) -> bool:
        rendered = self._kept.get((entry.id, form))
        return bool(rendered and rendered.is_locked)

    def forget_failures(self) -> None:
        """Lets messages that could not be read be tried again, since a missing file may have been downloaded."""
        self._forget(lambda rendered: not rendered.size and not rendered.is_locked)

    def follow_keys(self) -> None:
        """Has all that depends on the keyring worked out again, since a key may have come or been unlocked."""
        self._forget(lambda it: it.is_locked or bool(it.status and it.status.encrypted and not it.status.decrypted))
        for rendered in self._kept.values():
            rendered.is_judged = False

    def _forget(self, test: Callable[[Rendered], bool]) -> None:
        for key in [key for key, rendered in self._kept.items() if test(rendered)]:
            del self._kept[key]

    def _render(self, key: Key, may_decrypt: bool) -> Rendered | None:
        """None if it turns out to be encrypted, and so is for another lane."""
        from store.crypto.opening import is_encrypted, open_message  # The parser would slow the launch.

        message, form = key
        raw, status = self._originals.raw(message), None
        if form != "source":
            if not may_decrypt and is_encrypted(raw):
                return None
            raw, status, *_ = self._originals.opened(message, apart=True) if form == "apart" else open_message(raw)
        body = bodies.render_body(raw, form)
        body.has_event &= not (status and status.decrypted)  # A calendar, and an answer, would hold it in clear.
        size = 1 + sum(map(len, body.whole.blocks))
        return Rendered(body, size, status, is_judged=not (status and status.is_unchecked))

    def _keep(self, key: Key, rendered: Rendered | None) -> None:
        if rendered is None:
            return self._encrypted.add(key)
        self._kept[key] = rendered
        kept = self._kept.values()
        while len(kept) > MAX_BODIES or (len(kept) > 8 and sum(each.size for each in kept) > MAX_CACHED_BYTES):
            self._kept.popitem(last=False)


def _failure(error: Exception, entry: Entry) -> Rendered:
    if isinstance(error, Locked):
        return Rendered(bodies.notice(""), is_locked=True)
    # The app shows no ids, and its heading counts messages in another way.
    return Rendered(bodies.notice(str(error).replace(f"Message {entry.id} ", "This message ")))
