"""The `contact` table: the people in the mail, for completing addresses. `mail.acquaintance` says what mail teaches.

`weight` has the standing in its high bits and the score in the rest, so that it sorts by both. `folded` has the name
and then the address, with a space before each word: " ana roux ana. roux@ example. org".
"""

import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from store.actions.roles import DISPOSABLE
from store.chunks import chunks
from store.disk.content import Content
from store.disk.database import Database
from store.disk.details import Addressed
from store.disk.sql import EACH, each, listed, storable
from store.mail.acquaintance import Acquaintance, Claim, Heading, Standing, learn
from store.mail.domains import respelt
from store.query.folding import fold
from store.terms import Role

_SCORES = 1 << 58
_MOST_WORDS = 8
_ROWS_A_WRITE = 2000
_MESSAGES_A_READ = 5000
_WORD_START = re.compile(r"(?<=[^\w ]|_)(?=[^ ])")
_TYPED_WORD = re.compile(r'[^\s,;<>"()]+')
_read_addressed = msgspec.json.Decoder(Addressed).decode

# Gone mail counts as being where it was last.
_ROLE = f"iif(f.role = '{Role.GONE}', (SELECT role FROM folder WHERE id = m.gone_from), f.role)"
_IS_SENT = (
    f"SELECT max({_ROLE} IS '{Role.SENT}') FROM visible v CROSS JOIN folder f ON f.id = v.folder "
    f"WHERE v.key = m.key AND coalesce({_ROLE}, '') NOT IN {listed(DISPOSABLE)}"
)
"""Of a message `m`. NULL if it is in no folder that teaches."""


def note(db: Database, contents: Sequence[Content], sent: bool) -> None:
    """Learns from new messages."""
    headings = []
    for content in contents:
        recipients = _recipients(content.detail.addressed, sent)
        sender, date = (content.from_name, content.from_address), min(content.date, content.arrived)
        headings.append(Heading(sender, recipients, date, sent, bool(content.parent_hash)))
    _add(db, headings)


def _recipients(addressed: str, is_sent: bool) -> tuple[tuple[str, str], ...]:
    """A bounce's To and Cc are its author's choice, and not people whom the user wrote to."""
    found = _read_addressed(addressed)
    return (found.resent_to or found.to + found.cc + found.bcc) if is_sent else found.to + found.cc


def _add(db: Database, headings: Iterable[Heading]) -> None:
    news: dict[str, Acquaintance] = {}
    learn(news, sorted(headings, key=lambda heading: -heading.date), time.time())
    reweighed = []
    for address, name, weight in db.rows(
        f"SELECT address, name, weight FROM contact WHERE address IN {EACH}", each(news)
    ):
        standing, score = divmod(weight, _SCORES)
        known, new = Acquaintance(name, standing, score, Claim.CHOSEN), news.pop(address)
        known.add(new.name, new.standing, new.score, new.claim)
        if known.name == name:
            reweighed.append((_weight(known), address))
        else:
            news[address] = known
    db.run_many("UPDATE contact SET weight = ? WHERE address = ?", reweighed)
    _put(db, news, list(news))


def _put(db: Database, known: Mapping[str, Acquaintance], addresses: Sequence[str]) -> None:
    rows = [(it, known[it].name, searched(known[it].name, it), _weight(known[it])) for it in addresses]
    db.insert("contact (address, name, folded, weight)", rows, on_conflict="REPLACE")


def _weight(person: Acquaintance) -> int:
    return person.standing * _SCORES + min(person.score, _SCORES - 1)


def searched(name: str, address: str) -> str:
    """The `folded` of a contact. An international domain is there in both of its forms."""
    text = " ".join(filter(None, (name, address, respelt(address))))
    return spaced(f" {fold(text)}")


def spaced(text: str) -> str:
    """With a space before each word."""
    return _WORD_START.sub(" ", text)


def relearn(db: Database) -> Iterator[None]:
    """Rebuilds the table from the index, and yields between short transactions. It is usable after each.

    The caller keeps scrubs out until the end, or a person whose mail was purged meanwhile could be put back.
    """
    known: dict[str, Acquaintance] = {}
    newest, now = db.next_id("message") - 1, time.time()
    for last in range(newest, 0, -_MESSAGES_A_READ):
        with db.read():
            learn(known, _stored(db, last - _MESSAGES_A_READ, last), now)
        yield
    with db.read():
        unknown = [address for address in db.column("SELECT address FROM contact") if address not in known]
    for part in chunks(sorted(known), _ROWS_A_WRITE):
        with db.write(durable=False):
            _put(db, known, part)
        yield
    for part in chunks(unknown, _ROWS_A_WRITE):
        with db.write(durable=False):
            db.run(f"DELETE FROM contact WHERE address IN {EACH}", each(part))
        yield
    for after in range(newest, db.next_id("message") - 1, _ROWS_A_WRITE):  # What came meanwhile was just overwritten.
        with db.write(durable=False):
            _add(db, _stored(db, after, after + _ROWS_A_WRITE))
        yield


def _stored(db: Database, after: int, last: int) -> Iterator[Heading]:
    """Of the messages with ids in this range, newest first."""
    for name, address, text, date, is_sent, is_reply in db.rows(
        f"SELECT from_name, from_address, addressed, min(date, arrived) AS dated, ({_IS_SENT}), parent_hash != 0 "
        "FROM message m CROSS JOIN detail d ON d.key = m.key WHERE id > ? AND id <= ? ORDER BY dated DESC",
        after,
        last,
    ):
        if is_sent is not None:
            yield Heading((name, address), _recipients(text, is_sent), date, is_sent, is_reply)


def typed_words(typed: str) -> list[str]:
    """What a contact has to have, in any order."""
    return _TYPED_WORD.findall(fold(storable(typed)))[:_MOST_WORDS]


def matching(db: Database, typed: str, limit: int | None) -> list[tuple[str, str, bool]]:
    """(name, address, whether the user writes to it) of those that have every typed word, the likeliest first.

    Robots come last. Before that it counts where the words are: at the start of a word of the name or the mailbox, at
    the start of a part of the domain, or inside a word.
    """
    values: list[str] = []
    tests, distances = ["1"], ["0"]
    for word in typed_words(typed):
        apart, number = spaced(word), len(values) + 1
        values += apart, f" {apart}", word
        # A store that was upgraded has no spaces after punctuation until it has relearnt.
        as_typed = f" OR instr(folded, ?{number + 2})" if apart != word else ""
        tests.append(f"(instr(folded, ?{number}){as_typed})")
        start = f"instr(folded, ?{number + 1})"
        distances.append(f"coalesce(nullif({start}, 0) > instr(folded, '@'), 2)")
    sql = (
        f"SELECT name, address, weight >= {Standing.WRITTEN_TO * _SCORES} FROM contact WHERE {' AND '.join(tests)} "
        f"ORDER BY weight < {Standing.FELLOW * _SCORES}, 0 + {' + '.join(distances)}, weight DESC, address "
        f"LIMIT ?{len(values) + 1}"
    )
    return [(name, address, bool(mine)) for name, address, mine in db.run(sql, *values, limit or -1)]
