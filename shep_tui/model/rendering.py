"""Renders messages in the background as they come on screen, and keeps the latest."""

from collections import OrderedDict

from shep_tui.lanes import Lanes
from shep_tui.model import bodies
from shep_tui.model.bodies import Body, Form
from shep_tui.model.originals import Originals
from store.reader.listing import Entry
from store.terms import MessageId

MAX_BODIES = 60
MAX_CACHED_BYTES = 40_000_000


class Rendering:
    def __init__(self, originals: Originals, lanes: Lanes) -> None:
        self._originals, self._lanes = originals, lanes
        self._bodies: OrderedDict[tuple[MessageId, Form], tuple[Body, int]] = OrderedDict()  # The size is 0 on failure.

    def body(self, entry: Entry, form: Form, may_download: bool) -> Body | None:
        """The rendered message, or None until it is. Callers ask again, so only what is still wanted is made."""
        key = entry.id, form
        if key in self._bodies:
            self._bodies.move_to_end(key)
            return self._bodies[key][0]
        lane = "big bodies" if entry.size > bodies.CHILD_ABOVE_BYTES else "bodies"
        lane = f"{lane} to download" if entry.is_partial else lane
        if not self._lanes.outstanding(lane) and (may_download or not entry.is_partial):
            self._lanes.run(
                lane,
                lambda: bodies.render_body(self._originals.raw(entry.id), form),
                lambda body: self._keep(key, body),
                lambda error: self._keep(key, _notice(error, entry), failed=True),
            )
        return None

    def has_succeeded(self, entry: Entry, form: Form) -> bool:
        return bool(self._bodies.get((entry.id, form), (None, 0))[1])

    def forget_failures(self) -> None:
        """Lets messages that could not be read be tried again, since a missing file may have been downloaded."""
        for key in [key for key, (_, size) in self._bodies.items() if size == 0]:
            del self._bodies[key]

    def _keep(self, key: tuple[MessageId, Form], body: Body, failed: bool = False) -> None:
        self._bodies[key] = body, 0 if failed else 1 + sum(map(len, body.whole.blocks))
        kept = self._bodies.values()
        while len(kept) > MAX_BODIES or (len(kept) > 8 and sum(size for _, size in kept) > MAX_CACHED_BYTES):
            self._bodies.popitem(last=False)


def _notice(error: Exception, entry: Entry) -> Body:
    """The app shows no ids, and its heading counts messages in another way."""
    return bodies.notice(str(error).replace(f"Message {entry.id} ", "This message "))
