"""Sorts patches into batches: those that were sent together, as by one run of `git send-email`."""

from collections.abc import Iterable

from store.mail.patches.posts import Post

# Patches without numbers belong together only if they follow each other this closely.
_UNNUMBERED_SECONDS = 600


class Batch:
    def __init__(self, first: Post) -> None:
        self.first = first
        self.version = 1 if first.subject.version is None else first.subject.version
        self.total = first.subject.total
        self.patches: dict[int, Post] = {}  # By number. Of a patch that was sent twice, the later.
        self.posts: list[Post] = []
        self._numbers: dict[str, int] = {}  # By title, for patches that state none.

    @property
    def cover(self) -> Post | None:
        return self.first if self.first.is_cover else None

    @property
    def size(self) -> int:
        """How many patches it should have. An afterthought such as 6/5 counts."""
        return max(self.total or 0, *self.patches, 0)

    def add(self, post: Post) -> None:
        self.posts.append(post)
        if post.is_patch:
            number = post.subject.number or self._numbers.setdefault(post.title, len(self._numbers) + 1)
            self.patches[number] = post
            self.total = self.total or post.subject.total

    def takes(self, post: Post, sent: set[tuple[str, int | None, int | None]]) -> bool:
        """Whether a patch that answers one of the batch's posts is a part of it."""
        subject = post.subject
        if subject.version not in (None, self.version):
            return False
        if subject.number is None:
            follows = not self.patches or abs(post.date - self.posts[-1].date) <= _UNNUMBERED_SECONDS
            return post.has_sender_of(self.first) and follows and len(self.patches) == len(self._numbers)
        if self.total not in (None, subject.total) or self._numbers:
            return False
        opening = self.patches.get(1) if subject.number == 1 else None
        if opening and opening.title != post.title and opening.message_id not in post.references:
            return False  # It starts another series of the same length.
        # Some tools put each patch's own author in From. A reviewer's rival 2/3 is told by there being a real one.
        is_vacant = (self.first.sender, subject.total, subject.number) not in sent
        return post.has_sender_of(self.first) or (is_vacant and subject.number <= (subject.total or 0))


def batches(posts: Iterable[Post]) -> list[Batch]:
    """Oldest first. Copies must have been taken out."""
    # By number before date, so that a batch exists before its later patches look for it, whatever the clocks said.
    ordered = sorted((post for post in posts if post.is_patch or post.is_cover), key=_turn)
    sent = {(post.sender, post.subject.total, post.subject.number) for post in ordered}
    found: list[Batch] = []
    holding: dict[str, Batch] = {}
    alike: dict[tuple[object, ...], list[Batch]] = {}
    for post in ordered:
        subject, batch = post.subject, None
        kind = post.sender, subject.version or 1, subject.total, post.parent
        if post.is_patch:
            ancestors = post.references[::-1] if subject.number else [post.parent]
            above = next((holding[each] for each in ancestors if each in holding), None)
            batch = above if above and above.takes(post, sent) else _sent_beside(post, alike.get(kind, []))
        if batch is None:
            found.append(batch := Batch(post))
            if subject.number is not None:
                alike.setdefault(kind, []).append(batch)
        batch.add(post)
        holding.setdefault(post.message_id, batch)
    announced = (batch for batch in found if batch.size)
    return sorted(announced, key=lambda batch: (batch.first.date, batch.first.id))


def _turn(post: Post) -> tuple[bool, int, int, int]:
    return post.is_patch, post.subject.number or 0, post.date, post.id


def _sent_beside(post: Post, alike: list[Batch]) -> Batch | None:
    """The batch of a patch that was sent unthreaded, or whose cover letter is not here."""
    lacking = (batch for batch in alike if post.subject.number not in batch.patches)
    return min(lacking, key=lambda batch: abs(batch.first.date - post.date), default=None)
