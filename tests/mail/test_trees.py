"""Reply trees, a reply's first words, and telling copies from different messages."""

from random import Random

import pytest

from store.mail.first_words import first_words
from store.mail.headers import references
from store.mail.subjects import topic
from store.mail.summary import summarize
from store.mail.tree import Tree, find_parents
from store.query import spotting
from store.query.parser import parse
from tests.support.threads import FOOTER, by_list, post


def parents(*chains):
    """Each chain is a message's references and then its own id, as digits."""
    own, above = [int(chain[-1]) for chain in chains], [list(map(int, chain[:-1])) for chain in chains]
    answered = [names[-1] if names else 0 for names in above]
    orphans = {index: names for index, names in enumerate(above) if names and names[-1] not in own}
    return [own[parent] if parent >= 0 else None for parent in find_parents(own, answered, orphans)]


@pytest.mark.parametrize(
    ("chains", "expected"),
    [
        ("1 12 123 14", [None, 1, 2, 1]),
        ("123 1 12", [2, None, 1]),  # A wrong clock.
        ("1 1234", [None, 1]),  # The nearest that is here.
        ("1 123 24", [None, 1, 1]),  # Another's references tell what the missing one answered.
        ("1 12 123 32194", [None, 1, 2, 3]),  # Written backwards, with a parent that a gateway has renamed.
        ("91 92 1923 12984", [None, None, 2, 2]),
        ("91 92 2983", [None, None, 2]),  # What is missing cannot answer a message that came after it.
        ("21 12", [None, 1]),  # A circle.
        ("98 89 981", [None, 8, 8]),
    ],
)
def test_a_parent_is_the_nearest_ancestor_that_is_here(chains, expected):
    assert parents(*chains.split()) == expected


def test_in_reply_to_names_the_parent_wherever_references_has_it():
    assert references("<c@x> <b@x> <a@x>", "<c@x>")[-1] == "c@x"


def test_any_references_give_a_tree_with_each_message_once():
    random = Random(1)
    for _ in range(300):
        chains = ["".join(random.sample("123456789", random.randint(1, 4))) for _ in range(random.randint(1, 8))]
        own, above = [int(chain[-1]) for chain in chains], [list(map(int, chain[:-1])) for chain in chains]
        tree = Tree(find_parents(own, [names[-1] if names else 0 for names in above], dict(enumerate(above))))
        assert sorted(tree.order) == list(range(len(chains)))
        for rank in range(len(tree)):
            branch, below = tree.branch(rank), tree.subthread(rank)
            assert all(tree.parents[each] in below for each in below[1:])
            assert below.stop == len(tree) or tree.parents[below.stop] < rank
            siblings = [each for each in range(rank) if tree.parents[each] == branch.parent]
            assert branch.before == (siblings[-1] if siblings else branch.parent)


def test_a_tree_is_drawn_with_its_runs_in_one_column():
    tree = Tree([-1, 0, 1, 2, 3, 4, 4, 0, -1])
    drawn = [tree.branch(rank).drawn(16) for rank in range(len(tree))]
    assert drawn == ["", "├─", "│ └─", "│   └─", "│   ↳ ", "│     ├─", "│     └─", "└─", "┄ "]


def test_a_deep_tree_is_drawn_narrow():
    tree = Tree([-1, 0, 1, 1, 0], skipping={3})
    assert [tree.branch(rank).drawn(3) for rank in range(5)] == ["", "├─", "│├─", "│└┄", "└─"]


@pytest.mark.parametrize("cells", [10, 18, 40])
def test_a_tree_of_any_depth_keeps_to_its_width_and_counts_what_it_leaves_out(cells):
    tree = Tree([-1, *(max(index - 2 - (index + 1) % 2, 0) for index in range(1, 6000))])
    for branch in map(tree.branch, range(1, len(tree), 7)):
        drawn = branch.drawn(cells)
        hidden = int(drawn[1:5]) - 5 if drawn[0] == "+" else 0
        assert len(drawn) <= cells and hidden + len(drawn) - 1 == branch.level
    assert tree.branch(0).deepest > 1000


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Hi Bo,\n\nOn Monday, Bo <bo@x>\nwrote:\n> Shall we?\n\nYes,\nwe shall.\n-- \nAna", "Yes, we shall."),
        ("From: Bo <bo@x>\nDate: Monday\n\n> Shall we?\n\nApplied.", "Applied."),
        ("Bo writes:\n\n> One\n[...]\n> Two\nNo.\n---\n a.c | 1 +", "No."),
        ("Fine by me.\n\n-----Original Message-----\nFrom: Bo", "Fine by me."),
        ("Hello.", "Hello."),
        ("> Only a quote", ""),
    ],
)
def test_first_words_are_the_authors_own(text, words):
    assert first_words(text) == words


def test_a_topic_has_no_reply_marks_or_list_tags_but_keeps_a_patch_tag():
    assert topic("Re: [users] AW: [dev] [PATCH] [v2] Plan") == "[PATCH] [v2] Plan"


def essence(raw):
    return summarize(raw, 0).essence


VGER = '--\nTo unsubscribe from this list: send the line "unsubscribe x" in\nthe body of a message to m@example.org\n'
GOOGLE = (
    '-- \nYou received this message because you are subscribed to the Google Groups "users" group.\n'
    "To unsubscribe from this group and stop receiving emails from it, send an email to u@example.org.\n"
)
AS_PART = (
    b'Content-Type: multipart/mixed; boundary="b"\r\n\r\n--b\r\nContent-Transfer-Encoding: base64\r\n\r\n'
    b"VGV4dCBvZiBhLgo=\r\n--b\r\n\r\n" + FOOTER.encode() + b"\r\n--b--\r\n"
)


@pytest.mark.parametrize(
    "copy",
    [
        by_list("a"),
        post("a", body=f"Text of a.\n{VGER}{FOOTER}"),
        post("a", body=f"Text of a.\n\n{GOOGLE}"),
        post("a", sender="A Roe via users <users@example.org>", headers={"Reply-To": "A Roe <a@example.org>"}),
        post("a").partition(b"Content-Type")[0] + AS_PART,
    ],
    ids=["tag and footer", "two lists", "Google", "DMARC", "footer as a part"],
)
def test_what_a_list_changes_leaves_a_copy(copy):
    assert essence(copy) == essence(post("a")) != 0


@pytest.mark.parametrize(
    "other",
    [
        post("a", body="Text of a!\n"),
        post("a", body="Text of a.\nPay here instead.\n"),
        post("a", body=f"Text of a.\n{FOOTER}Pay here instead.\n"),
        post("a", body="Text of a.\n-- \nPay here instead, or unsubscribe.\n"),
        post("a", body="Text  of a.\n"),
        post("a", subject="Another plan"),
        post("a", minute=1),
        post("a", sender="A Roe <b@example.org>"),
        post("a").partition(b"Content-Type")[0]
        + AS_PART.replace(b"\r\n\r\n____", b"\r\nContent-Type: a/b\r\n\r\n____"),
    ],
    ids=range(9),
)
def test_a_different_message_with_the_same_id_is_no_copy(other):
    assert essence(other) != essence(post("a"))


def test_a_message_that_is_not_read_to_its_end_is_a_copy_of_nothing():
    head = post("a").partition(b"Content-Type")[0] + b"Content-Type: multipart/mixed; boundary=b\r\n\r\n"
    assert essence(head + b"--b\r\n\r\nText\r\n" * 2001) == 0


def test_text_is_spotted_as_search_would_match_it():
    def spotted(spotter, text):
        return [text[start:end] for start, end in spotter.spans(text)]

    assert spotted(spotting.of_text("strasse e"), "Die STRAßE É, e\u0301") == ["STRAßE É"]
    assert spotted(spotting.of_text("a.b"), "axb a.b") == ["a.b"]
    query = spotting.of_query(parse('tea pot* "a cup" -milk from:tea c++', {}))
    assert spotted(query, "Tea, teapot, pots, milk, a  cup, C++") == ["Tea", "pots", "a  cup", "C++"]
    assert spotting.of_query(parse("is:unread", {})) is None
