"""Threads for tests. A message's name is its Message-ID, and its text says "Text of NAME."."""

from datetime import UTC, datetime, timedelta

from tests.support.messages import make_message

START = datetime(2020, 3, 2, 9, 30, tzinfo=UTC)
FOOTER = (
    "_______________________________________________\nusers mailing list\nusers@example.org\nhttps://example.org/u\n"
)


def post(name, *above, minute=0, subject=None, body=None, **fields):
    """`above` are its ancestors, oldest first."""
    return make_message(
        subject or f"{'Re: ' * bool(above)}Plan",
        message_id=f"{name}@x",
        references=[f"{each}@x" for each in above],
        date=START + timedelta(minutes=minute),
        body=body or f"Text of {name}.\n",
        **{"sender": f"{name.title()} Roe <{name}@example.org>", **fields},
    )


def by_list(name, *above, subject=None, body=None, **fields):
    """The same post, as a list passes it on."""
    subject = subject or f"{'Re: ' * bool(above)}Plan"
    body = (body or f"Text of {name}.\n") + FOOTER
    return post(
        name, *above, subject=f"[users] {subject}", body=body, headers={"List-Id": "<users.example.org>"}, **fields
    )


def thread(outline, **fields):
    """From such as "a b:a c:a d:b", in which each names what it answers. Each is a minute newer than the last."""
    chains = {"": ()}
    for minute, word in enumerate(outline.split()):
        name, _, parent = word.partition(":")
        chains[name] = (*chains[parent], name)
        yield post(name, *chains[parent], minute=minute, **fields)


def deliver(world, raws, folder="INBOX", flags=()):
    for raw in raws:
        world.server.append(folder, raw, flags)
    world.sync()


def names(entries):
    return " ".join(entry.message_id.partition("@")[0] for entry in entries)
