import pytest

from store.actions.layout import Layout, Namespaces
from store.backends.imap import responses
from store.backends.imap.wire import Response


@pytest.mark.parametrize(
    ("items", "literals"),
    [
        (b"UID 7 FLAGS (\\Seen) BODY[] {4}", [b"mail"]),
        (b"X-GM-LABELS (a {5}) UID 7 FLAGS (\\Seen) BODY[] {4}", [b"label", b"mail"]),
        (b'ENVELOPE ("a) UID 9 {1}" {5} (({2} NIL)) NIL) BODY[] {4} UID 7 FLAGS (\\Seen)', [b"title", b"me", b"mail"]),
        (b"UID 7 BODY[HEADER.FIELDS ({2})] {4} BODY[] {4} FLAGS (\\Seen)", [b"To", b"head", b"mail"]),
        (b"UID 7 BODY[] {4} BODY[HEADER] {4} FLAGS (\\Seen)", [b"mail", b"head"]),
        (b'UID 7 BODY[]<0> "mail" BODY ("text" "plain" NIL) FLAGS (\\Seen)', []),
        (b"X_NEW thing PREVIEW {2} MODSEQ (4) uid 7 body[] ~{4} flags (\\Seen)", [b"hi", b"mail"]),
    ],
)
def test_a_body_is_found_whatever_else_shares_its_fetch(items, literals):
    found = {}
    responses.merge_fetch(Response(b"* 1 FETCH (%s)\r\n" % items, literals), found)
    assert [(each.uid, each.flags, each.body) for each in found.values()] == [(7, "\\Seen", b"mail")]


@pytest.mark.parametrize(
    ("line", "literals", "expected"),
    [
        (
            b'(("INBOX." ".")) (("user." ".")) (("" "."))',
            [],
            Layout(".", "INBOX.", Namespaces(("INBOX.",), ("user.", ""))),
        ),
        (
            b'(("" "/")("#mh/" "/" "X" ("Y"))) NIL (({3} "/"))',
            [b"We/"],
            Layout("/", "", Namespaces(("", "#mh/"), ("We/",))),
        ),
        (b'(("" NIL)) NIL NIL', [], Layout(None, "", Namespaces(("",), ()))),
        (b'(("" "/")', [], None),
    ],
)
def test_namespaces_are_read_by_their_grammar(line, literals, expected):
    assert responses.layout([Response(b"* NAMESPACE %s\r\n" % line, literals)]) == expected
