"""Long threads, sorting and unfolding in the app."""

from datetime import timedelta
from email.utils import format_datetime
from random import Random

from tests.bench.corpus import SPAN, START, vocabulary

SUBJECT = "The longest thread"


def long_thread(size, seed):
    """Replies mostly answer one of the latest messages, so that the tree is both wide and hundreds deep."""
    random, words, chains = Random(seed), vocabulary(seed, 2000), []
    for number in range(size):
        above = chains[max(0, number - 1 - int(random.expovariate(0.1)))] if number else []
        chains.append([*above[:1], *above[1:][-19:], f"<long{number}@example.org>"])
        who = random.choice(words[100:160])
        text = "".join(" ".join(random.choices(words, k=9)) + "\n" for _ in range(random.randint(3, 40)))
        yield (
            f"From: {who.title()} Long <{who}@example.org>\nTo: long@lists.example.org\n"
            f"Subject: {'Re: ' * bool(number)}{SUBJECT}\nMessage-ID: {chains[-1][-1]}\n"
            f"Date: {format_datetime(START + SPAN - timedelta(minutes=size - number))}\n"
            + f"References: {' '.join(above)}\n" * bool(number)
            + f"\nPost {number}. {text}"
        ).encode()
