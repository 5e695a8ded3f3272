"""Trailers such as "Reviewed-by: Ana <ana@example.org>": reading them from replies, and finding their patches."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from store.mail.mime import Part
from store.mail.parse import Mail
from store.mail.patches.posts import DIFF_START, Ancestry, Post, name_key
from store.mail.patches.series import Patch, Series
from store.mail.render import render

_BY_PERSON = re.compile(r"([a-z][a-z-]{1,40}-by) ?: *+([^<>]{0,200}?) *+<([^<>@\s]++@[^<>\s]++)>( *+[#\[(].*+)?", re.I)
_BARE_ADDRESS = re.compile(r"(?<= )([^<>@\s]++@[^<>\s]++)$")
_POINTER = re.compile(r"(Fixes): *+([0-9a-f]{7,64}\b.*+)|(Link|Closes): *+(https?://\S++)", re.IGNORECASE)
# Where a reply's own words end, in programs that quote without ">".
_END_OF_REPLY = re.compile(r"-- |-{2,}+ ?(?:Original|Forwarded) Message ?-{2,}+", re.IGNORECASE)
_LONGEST_TRAILER = 400


class Trailer(NamedTuple):
    name: str
    value: str
    person: str = ""
    address: str = ""

    def __str__(self) -> str:
        return f"{self.name}: {self.value}"

    @property
    def key(self) -> tuple[str, str]:
        """The same for two spellings of one trailer."""
        return self.name.lower(), (self.address or self.value.split()[0][: 7 if self.name == "Fixes" else None]).lower()

    def is_by(self, post: Post) -> bool:
        """Whether the post's author speaks for themselves. People often write from a second address."""
        if not self.address or self.address.lower() == post.author[1].lower():
            return True
        return name_key(self.person) == post.sender


def trailers_in(lines: Iterable[str]) -> list[Trailer]:
    found = []
    for line in lines:
        if ":" not in line or len(line := line.strip()) > _LONGEST_TRAILER:
            continue
        if by := _BY_PERSON.fullmatch(_BARE_ADDRESS.sub(r"<\1>", line)):
            found.append(Trailer(by[1].capitalize(), f"{by[2]} <{by[3]}>{by[4] or ''}".lstrip(), by[2], by[3]))
        elif pointer := _POINTER.fullmatch(line):
            found.append(Trailer((pointer[1] or pointer[3]).capitalize(), pointer[2] or pointer[4]))
    return found


def offered_in(reply: Part) -> list[Trailer]:
    """The trailers in a reply's own words."""
    lines = []
    for line in render(Mail(reply)).lines:
        if not line.quote:
            if _END_OF_REPLY.fullmatch(text := line.text(links=False)):
                break
            lines.append(text)
    found = trailers_in(lines)
    if DIFF_START.search("\n".join(lines)):  # The reply has a patch of its own, which these are about.
        return [each for each in found if each.name in ("Reviewed-by", "Acked-by", "Tested-by")]
    return found


class Reviews:
    """The trailers that the replies in a thread give to the patches of its series."""

    def __init__(self, found: Sequence[Series], posts: Sequence[Post], offers: Mapping[Post, list[Trailer]]) -> None:
        sent = {post.message_id: post for series in found for post in series.posts}
        ancestry = Ancestry(posts, sent)
        self._offers: dict[object, dict[object, tuple[Post, Trailer]]] = {}
        for reply, trailers in offers.items():
            if reply.message_id not in sent and (answered := ancestry.nearest(reply)):
                offered = self._offers.setdefault(_reviewed(answered), {})
                for trailer in trailers:
                    offered.setdefault((trailer.key, trailer.is_by(reply)), (reply, trailer))

    def given(self, patch: Patch) -> list[Trailer]:
        """Each once: first those for the patch itself, then those for its cover letter."""
        found: dict[tuple[str, str], Trailer] = {}
        for reply, trailer in self._offered(patch):
            if trailer.is_by(reply):
                found.setdefault(trailer.key, trailer)
        return list(found.values())

    def hearsay(self, patch: Patch) -> list[tuple[Post, Trailer]]:
        """Those that are not taken, since one person wrote them in another's name."""
        given = {trailer.key for trailer in self.given(patch)}
        return [(reply, trailer) for reply, trailer in self._offered(patch) if trailer.key not in given]

    def _offered(self, patch: Patch) -> list[tuple[Post, Trailer]]:
        reviewed = [post for post in (patch.post, patch.cover) if post]
        return [offer for post in reviewed for offer in self._offers.get(_reviewed(post), {}).values()]


def _reviewed(post: Post) -> object:
    """What a reply to this post is about. A review holds for as long as the patch is sent again unchanged."""
    return post.message_id if post.is_cover else (post.title, post.diff)
