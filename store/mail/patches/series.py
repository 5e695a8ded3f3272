"""Joins batches of patches into series, and works out what each version of a series consists of."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from store.errors import ShepError
from store.mail.patches.batches import Batch, batches
from store.mail.patches.posts import Ancestry, Post


class Patch(NamedTuple):
    post: Post
    version: int  # That it was sent in, which is an earlier one if only other patches were sent again.
    cover: Post | None  # That it was sent under or, if it replaces a patch, that of the others.


class Version(NamedTuple):
    number: int
    is_rfc: bool
    title: str
    size: int  # How many patches it should have.
    patches: dict[int, Patch]  # By number, in order.

    @property
    def name(self) -> str:
        return f"{'RFC ' * self.is_rfc}v{self.number}"

    @property
    def missing(self) -> list[int]:
        return [number for number in range(1, self.size + 1) if number not in self.patches]

    @property
    def warning(self) -> str:
        """Names the missing patches, if there are any."""
        if not (missing := self.missing):
            return ""
        runs = [[each for _, each in run] for _, run in groupby(enumerate(missing), lambda pair: pair[1] - pair[0])]
        ends = [(f"{run[0]}/{self.size}", f"{run[-1]}/{self.size}") for run in runs]
        named = ", ".join(first if first == last else f"{first} to {last}" for first, last in ends)
        verb = "patch {} is" if len(missing) == 1 else "patches {} are"
        return f"{self.name} is incomplete: {verb.format(named)} missing."

    @property
    def summary(self) -> str:
        kept = sorted({patch.version for patch in self.patches.values()} - {self.number})
        origin = f", some unchanged from {' and '.join(f'v{each}' for each in kept)}" if kept else ""
        amount = "1 patch" if len(self.patches) == 1 else f"{len(self.patches)} patches"
        return f"{self.name} of “{self.title}”: {amount}{origin}"


class Series:
    """One piece of work, in all of its versions."""

    def __init__(self, first: Post) -> None:
        self.first = first
        self.posts: list[Post] = []  # Every patch and cover letter, including those that were replaced.
        self._versions: dict[tuple[bool, int], Version] = {}
        self._places: dict[str, int] = {}  # The number of each patch by Message-ID, with 0 for a cover letter.

    @property
    def versions(self) -> list[Version]:
        """Oldest first. After "RFC v3" the count often starts again, so the order of sending comes first there."""
        sent = list(self._versions.values())
        after_rfcs = max((index + 1 for index, each in enumerate(sent) if each.is_rfc), default=0)
        return [each for stage in (sent[:after_rfcs], sent[after_rfcs:]) for each in sorted(stage, key=_number)]

    def version(self, number: int | None = None) -> Version:
        """The one with this number, or the newest. It has at least one patch."""
        if found := [each for each in self.versions if number in (None, each.number)]:
            return self.usable(found[-1])
        raise ShepError(f"“{self.versions[-1].title}” has no v{number}. {self._versions_here}")

    def usable(self, version: Version) -> Version:
        """Refuses a version of which only the cover letter has arrived."""
        if not version.patches:
            raise ShepError(f"{version.name} of “{version.title}” is only a cover letter so far. {self._versions_here}")
        return version

    @property
    def _versions_here(self) -> str:
        return f"Versions here: {', '.join(each.name for each in self.versions if each.patches) or 'none'}."

    def add(self, batch: Batch, answered: Post | None) -> None:
        """`answered` is the nearest earlier patch or cover letter above the batch in its thread."""
        patches = {number: Patch(post, batch.version, batch.cover) for number, post in batch.patches.items()}
        version = Version(batch.version, batch.first.subject.is_rfc, batch.first.subject.title, batch.size, patches)
        earlier = [each for each in self.versions if each.number <= batch.version]
        if earlier and (places := self._replaced(batch, earlier[-1], answered)):
            base = earlier[-1]
            cover = batch.cover or next((patch.cover for patch in base.patches.values()), None)
            patches = {n: patch._replace(cover=cover) for n, patch in zip(places, patches.values(), strict=True)}
            is_rfc = base.is_rfc if base.number == version.number else version.is_rfc
            version = Version(version.number, is_rfc, base.title, base.size, base.patches | patches)
        self._versions[version.is_rfc, version.number] = version._replace(patches=dict(sorted(version.patches.items())))
        self.posts += batch.posts
        self._places |= {post.message_id: post.subject.number or 0 for post in batch.posts}
        self._places |= {patch.post.message_id: number for number, patch in patches.items()}

    def _replaced(self, batch: Batch, base: Version, answered: Post | None) -> list[int]:
        """The numbers of the patches of `base` that the batch replaces. Empty if it stands by itself.

        A new version that has not all arrived must not be filled up from an old one, so the signs have to be clear.
        """
        numbers = list(batch.patches)
        place = self._places.get(answered.message_id) if answered else None
        titles = {patch.post.title: number for number, patch in base.patches.items()}
        if batch.total in (None, 1) and len(numbers) == 1 and base.size > 1 and not batch.cover:
            number = titles.get(batch.first.title) or place
            return [number] if number else []
        if batch.size != base.size:
            return []
        if batch.version == base.number:  # Sent again, perhaps because a part had not arrived.
            return numbers if all(titles.get(post.title, n) == n for n, post in batch.patches.items()) else []
        answers_cover = place == 0 and answered is not None and batch.first.parent == answered.message_id
        return numbers if not batch.cover and (numbers == [place] or (answers_cover and 1 not in numbers)) else []


def _number(version: Version) -> int:
    return version.number


def find_series(posts: Sequence[Post]) -> list[Series]:
    """Oldest first."""
    sent = batches(without_copies(posts))
    ancestry = Ancestry(posts, {post.message_id: post for batch in sent for post in batch.posts})
    found: list[Series] = []
    holding: dict[Post, Series] = {}
    by_title: dict[str, list[Post]] = {}
    for batch in sent:
        answered = ancestry.nearest(batch.first)
        namesakes = ((earlier, post) for post in batch.posts for earlier in reversed(by_title.get(post.title, [])))
        series = next((holding[old] for old, new in namesakes if _is_new_edition(old, new, batch)), None)
        if series is None and answered and answered in holding and _continues(holding[answered], batch, answered):
            series = holding[answered]
        if series is None:
            found.append(series := Series(batch.first))
        series.add(batch, answered)
        for post in batch.posts:
            holding[post] = series
            by_title.setdefault(post.title, []).append(post)
    return found


def _is_new_edition(old: Post, new: Post, batch: Batch) -> bool:
    """For two posts with one title. That alone proves little: many a patch is called "Fix a typo"."""
    is_later_version = batch.version > (old.subject.version or 1)
    if old.thread == new.thread:
        return is_later_version or old.has_sender_of(new)
    is_same = old.diff == new.diff or old.subject.is_rfc or (batch.size > 1 and old.subject.total == batch.total)
    return old.has_sender_of(new) and (is_later_version or is_same)


def _continues(series: Series, batch: Batch, answered: Post) -> bool:
    """For a batch that was sent in answer to a series, and shares no title with it."""
    newest = series.versions[-1]
    has_matured = newest.is_rfc and not batch.first.subject.is_rfc and batch.size > 1
    is_one_more = batch.total == newest.size and batch.version == newest.number > (answered.subject.version or 1)
    return batch.first.has_sender_of(series.first) and (batch.version > newest.number or has_matured or is_one_more)


def without_copies(posts: Iterable[Post]) -> list[Post]:
    """Of the copies of a message, keeps the one that a list has changed least."""
    best: dict[object, Post] = {}
    for post in sorted(posts, key=lambda post: (post.from_is_rewritten, post.came_by_list, post.id)):
        best.setdefault((post.message_id or post.id, post.subject), post)
    return list(best.values())


def series_meant(found: Sequence[Series], posts: Sequence[Post], named: Post) -> Series:
    """Of a thread's series, the one that a message is in or answers, or else the first.

    A lone patch that was sent into the discussion of a longer series is a stray, and is passed over.
    """
    found = [series for series in found if any(version.patches for version in series.versions)] or found
    is_long = [any(version.size > 1 and len(series.posts) > 1 for version in series.versions) for series in found]
    first_long = is_long.index(True) if any(is_long) else len(found)
    eligible = [series for index, series in enumerate(found) if index < first_long or is_long[index]]
    holding = {post.message_id: series for series in eligible for post in series.posts}
    return holding.get(named.message_id) or Ancestry(posts, holding).nearest(named) or eligible[0]
