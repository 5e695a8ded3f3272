"""Responses as real servers spell them, and as broken ones do."""

import io
import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple

from store.actions.layout import Layout, Namespaces
from store.backends.imap import responses, wire
from store.backends.imap.responses import Fetches, Listed, Status
from store.backends.imap.wire import Reply
from store.errors import Refusal

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def read(*lines):
    """Each line as it comes off a socket, with its literals inline."""
    connection = wire.Wire.__new__(wire.Wire)
    connection._host, connection._stream = "server", io.BytesIO(b"".join(line + b"\r\n" for line in lines))
    return [connection.read() for _ in lines]


def fetches(*lines, whole=True):
    found = Fetches(whole)
    for response in read(*lines):
        found.take(response)
    return found


def fetched(items, whole=True):
    return fetches(b"* 1 FETCH (%s)" % items, whole=whole).of([7])[7]


@pytest.mark.parametrize(
    "items",
    [
        b"BODY[] {4}\r\nmail",
        b"BODY[] {4}\nmail",
        b"X-GM-LABELS (a {5}\r\nlabel) BODY[] {4}\r\nmail",
        b'ENVELOPE ("a) UID 9 {1}" {5}\r\ntitle (({2}\r\nme NIL)) NIL) BODY[] {4}\r\nmail',
        b"BODY[HEADER.FIELDS ({2}\r\nTo)] {4}\r\nhead BODY[] {4}\r\nmail",
        b"BODY[] {4}\r\nmail BODY[HEADER] {4}\r\nhead",
        b'BODY[]<0> "mail" BODY ("text" "plain" NIL)',
        b"X_NEW thing PREVIEW {2}\r\nhi MODSEQ (4) body[] ~{4}\r\nmail",
        # Text that only looks like a literal takes none.
        b"X-GM-LABELS (a{4}) BODY[] {4}\r\nmail BODY[HEADER] {4}\r\nhead",
        b"X-GM-LABELS ({4} x[y 50%) BODY[] {4}\r\nmail",
        b'BODY[HEADER.FIELDS ("a{b" "c]")] {4}\r\nhead BODY[] {4}\r\nmail PREVIEW {4}\r\nlook',
    ],
)
def test_a_body_is_found_whatever_else_shares_its_fetch(items):
    for line in (b"UID 7 FLAGS (\\Seen) " + items, items + b" uid 7 flags (\\Seen)"):
        assert (fetched(line).flags, fetched(line).body) == ("\\Seen", b"mail")


@pytest.mark.parametrize(
    "items",
    [
        b"BODY[] NIL BODY[HEADER] {4}\r\nhead",
        b"BODY[HEADER.FIELDS (DATE)] {4}\r\nhead",
        b"BODY[1] {4}\r\npart",
        b"BODY[]<100> {4}\r\ntail",
        b"PREVIEW {4}\r\nlook BODY[] {4}",
        *(b"BODY[] " + value for value in (b"nil", b"12", b"word", b"(a b)", b'""')),
    ],
)
def test_nothing_else_is_taken_for_the_body(items):
    assert fetched(b"UID 7 " + items).body is None


@pytest.mark.parametrize("section", [b"MESSAGE-ID DATE", b'"Message-ID" "Date"'])
def test_header_fields_are_found_however_the_server_repeats_their_names(section):
    found = fetched(b"UID 7 RFC822.SIZE 90 BODY[HEADER.FIELDS (%s)] {4}\r\nhead" % section, whole=False)
    assert (found.size, found.body) == (90, b"head")


def test_a_body_may_hold_any_bytes():
    body = b'\xff\0 {3}\r\n) "\r\n* 2 FETCH (UID 8)\r\n'
    for rest in (b"", b" X-NEW 1"):
        assert fetched(b"UID 7 BODY[] {%d}\r\n%s%s" % (len(body), body, rest)).body == body


@pytest.mark.parametrize(
    ("items", "flags", "server_id"),
    [
        (b"UID 7 FLAGS (\\Seen \\Recent $Junk) MODSEQ (12)", "$Junk \\Seen", None),  # Dovecot
        (b"FLAGS (\\SEEN) UID 7", "\\Seen", None),  # Cyrus, Exchange
        (b"X-GM-MSGID 1278455344230334865 UID 7 MODSEQ (9) FLAGS ()", "", "1278455344230334865"),  # Gmail
        (b"UID 7 EMAILID (M6d99ac3275bb4e) THREADID NIL", None, "M6d99ac3275bb4e"),  # RFC 8474
        (b"UID 7 EMAILID NIL", None, None),
        (b"UID 7 FLAGS (2024 NIL x[y [Mailbox]/Later caf\xe9 50%)", "2024 NIL x[y", None),
    ],
)
def test_flags_and_ids_are_read(items, flags, server_id):
    assert (fetched(items).flags, fetched(items).server_id) == (flags, server_id)


@pytest.mark.parametrize("date", [b'"05-Mar-2024 14:00:00 +0100"', b'" 5-MAR-2024 13:00:00 +0000"'])
def test_the_arrival_time_is_read(date):
    assert fetched(b"UID 7 INTERNALDATE " + date).arrived == 1709643600


@pytest.mark.parametrize("date", [b"NIL", b'""', b'"31-Feb-2024 13:00:00 +0000"', b'"5-M\xe4r-2024"', b"(1)"])
def test_a_malformed_arrival_time_is_now(date):
    assert fetched(b"UID 7 INTERNALDATE " + date).arrived == pytest.approx(time.time(), abs=60)


def test_items_are_joined_by_uid_and_those_without_one_are_ignored():
    found = fetches(
        b"* 1 FETCH (UID 7 RFC822.SIZE 4)",
        b"* 1 FETCH (FLAGS (\\Deleted))",
        b"* 2 FETCH (UID 8 FLAGS (\\Seen))",
        b"* 1 FETCH (BODY[] {4}\r\nmail UID 7)",
    )
    assert [astuple(each) for each in found.of([7, 9]).values()] == [(7, None, 4, b"", None, b"mail")]
    assert (found.flags, found.unreadable) == ({8: "\\Seen"}, None)


@pytest.mark.parametrize(
    "rest",
    [
        *(b"(UID 7", b"(UID 7 FLAGS)", b"UID 7", b"", b'(UID 7 X "a)', b"(UID 7 FLAGS (a)b) BODY[] {4}\r\nmail)"),
        *(b"(UID x)", b"(UID NIL)", b"(UID -7)", b"(UID %s)" % (b"9" * 30), b"(" * 5000),
    ],
    ids=lambda rest: repr(rest[:40]),
)
def test_a_malformed_fetch_gives_nothing_and_is_noted(rest):
    found = fetches(b"* 1 FETCH " + rest)
    assert found.of([7]) == {} and "not valid IMAP" in str(found.unreadable)


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        (b"(EARLIER) 41,43:45", [41, 43, 44, 45]),
        (b"7", [7]),
        (b"5:3", [3, 4, 5]),
        *((rest, []) for rest in (b"(EARLIER)", b"3:*", b"(", b"")),
    ],
)
def test_vanished_uids_are_read(rest, expected):
    assert [uid for span in fetches(b"* VANISHED " + rest).vanished for uid in span] == expected


@pytest.mark.parametrize(
    ("line", "name", "delimiter", "attributes"),
    [
        (b'LIST (\\HasNoChildren \\Sent) "." Sent', "Sent", ".", "\\hasnochildren \\sent"),  # Dovecot
        (b'LIST (\\All) "/" "[Gmail]/All Mail"', "[Gmail]/All Mail", "/", "\\all"),
        (b"LIST (\\NoInferiors) NIL inbox", "INBOX", None, "\\noinferiors"),  # Mailutils
        (b'LIST () "" "a \\"b\\" \\\\"', 'a "b" \\', None, ""),
        (b'LIST () "/" {6}\r\ncaf\xc3\xa9"', 'caf\xc3\xa9"', "/", ""),
        (b'LIST () "\\\\" a\\b', "a\\b", "\\", ""),
        (b'LIST () "\\" "a"', "a", "\\", ""),
        (b'LIST () "/" New ("OLDNAME" ({3}\r\nOld))', "New", "/", ""),  # RFC 9051
        (b'lsub () "/" x[y', "x[y", "/", ""),
        *((b"LIST () NIL " + name.encode(), name, None, "") for name in ("2024", "007", "NIL", "50%", "{4}x")),
    ],
)
def test_folders_are_listed(line, name, delimiter, attributes):
    assert list(responses.listed_folders(read(b"* " + line))) == [Listed(name, delimiter, set(attributes.split()))]


def test_a_malformed_folder_is_skipped_and_the_rest_are_listed():
    lines = (b'* LIST () "/"', b'* LIST ( "/" A', b'* LIST () "/" "A', b'* LIST () "/" A B', b'* LIST () "/" Good')
    assert [folder.wire for folder in responses.listed_folders(read(*lines))] == ["Good"]


@pytest.mark.parametrize(
    ("spelled", "name"),
    [
        (b"inbox ", "INBOX"),
        (b'"Old (2020)" ', "Old (2020)"),
        (b'"a\\"b"', 'a"b'),
        (b"{3}\r\na(b ", "a(b"),
        (b"My  (old) mail ", "My  (old) mail"),  # Mailutils
        (b"2024 ", "2024"),
    ],
)
def test_a_status_is_read(spelled, name):
    line = b"* STATUS %s(MESSAGES 3 uidnext 9 UIDVALIDITY 4294967301 HIGHESTMODSEQ 12) " % spelled
    assert responses.statuses(read(line, b"* STATUS Broken (MESSAGES")) == {name: Status(4294967301, 9, 12, 3)}


def test_an_opened_folder_tells_its_status_and_its_flags():
    untagged = read(
        b"* OK [PERMANENTFLAGS (\\Seen [Mailbox]/Later \\*)] Flags permitted.",  # Gmail
        b"* 2 EXISTS",
        b"* 3 EXISTS",
        b"* OK [UIDVALIDITY 7] UIDs valid",
        b"* ok [uidnext 9]",
        b"* OK [NOMODSEQ] No permanent modsequences",
    )
    reply = Reply(True, "[READ-ONLY] Plans [UIDNEXT 1] selected", untagged)
    assert responses.selected_status(reply) == Status(7, 9, 0, 3)
    assert reply.codes(b"PERMANENTFLAGS") == [[b"\\Seen", b"[Mailbox]/Later", b"\\*"]]
    assert responses.selected_status(Reply(True, "", untagged[3:])) is None


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (b'(("INBOX." ".")) (("user." ".")) (("" "."))', Layout(".", "INBOX.", Namespaces(("INBOX.",), ("user.", "")))),
        (
            b'(("" "/")("#mh/" "/" "X" ("Y"))) NIL (({3}\r\nWe/ "/"))',
            Layout("/", "", Namespaces(("", "#mh/"), ("We/",))),
        ),
        (b'(("" NIL)) NIL NIL', Layout(None, "", Namespaces(("",), ()))),
        *((line, None) for line in (b'(("" "/")', b"NIL NIL", b"(()) 1 x")),
    ],
)
def test_namespaces_are_read_by_their_grammar(line, expected):
    assert responses.layout(read(b"* NAMESPACE " + line)) == expected


def test_searched_uids_are_read_and_a_malformed_answer_is_refused():
    def searched(*lines):
        return list(responses.searched_uids(Reply(True, "", read(*lines))))

    assert searched(b"* SEARCH") == []
    assert searched(b"* SEARCH 2 5 (MODSEQ 917)", b"* 3 EXISTS", b"* search 8 ") == [2, 5, 8]
    for line in (b"* SEARCH 2 x 5", b"* SEARCH 2 ("):
        with pytest.raises(Refusal, match="not valid IMAP"):
            searched(line)


@pytest.mark.parametrize(
    ("text", "lines", "expected"),
    [
        ("[COPYUID 38505 304,319:320 3956:3958] Done", [], {304: 3956, 319: 3957, 320: 3958}),
        ("Move completed", [b"* OK [COPYUID 1 9,2 5:6] Moved UIDs.", b"* OK [COPYUID 1 3 7]"], {9: 5, 2: 6, 3: 7}),
        ("MOVE completed.", [b"[COPYUID 55 31 6]"], {31: 6}),  # Exchange
        ("[COPYUID 1 1:3 5:6] Uneven", [], {}),
        ("[COPYUID 1 1:4294967295 1:4294967295] More than was asked", [], {}),
        ("[COPYUID 1 3] Short", [], {}),
        ("Copied to [COPYUID 1 3 7]", [], {}),
    ],
)
def test_copied_uids_are_paired_by_position(text, lines, expected):
    assert responses.copied_uids(Reply(True, text, read(*lines)), most=3) == expected


def meaning(line):
    """All that Shep reads in a line."""
    found, (response,) = [fetches(line, whole=whole) for whole in (True, False)], read(line)
    fetch = [(each.of(range(10)), each.flags, each.vanished, bool(each.unreadable)) for each in found]
    return fetch, list(responses.listed_folders([response])), responses.statuses([response])


def words(*choices):
    return st.lists(st.sampled_from(choices), max_size=4).map(b" ".join)


ATOMS = words(*b"\\Seen \\Noselect $Junk NIL 0 12 007 x[y z] 5% {4} a{ ~ * \\ a\\b MESSAGES UIDNEXT".split(), b"")
ITEMS = st.one_of(
    ATOMS.map(b"FLAGS (%s)".__mod__),
    st.sampled_from(
        [
            *(b"UID 3", b"UID 07", b"RFC822.SIZE 0", b"RFC822.SIZE 090", b"MODSEQ (5)"),
            *(b'INTERNALDATE " 5-Mar-2024 13:00:00 +0000"', b'INTERNALDATE ""'),
            *(b"X-GM-MSGID 0", b"X-GM-MSGID 18446744073709551615", b"EMAILID (NIL)", b"EMAILID (M-1_)"),
            *(b"BODY[] {4}\r\nmail", b"BODY[] {0}\r\n", b"BODY[HEADER.FIELDS (MESSAGE-ID DATE)] {4}\r\nhead"),
        ]
    ),
)
NAMES = st.sampled_from([b"inbox", b"NIL", b"12", b"012", b"a.b/&-", b'""', b'"a (b) {4}"', b'"[x %"', b'"NIL"'])
USUAL = st.one_of(
    st.tuples(ATOMS, st.sampled_from([b"", b" MODSEQ (5)"])).map(b"* 1 FETCH (UID 3 FLAGS (%s)%s)".__mod__),
    st.lists(ITEMS, max_size=4)
    .flatmap(lambda items: st.permutations([b"UID 7", *items]))
    .map(b" ".join)
    .map(b"* 1 FETCH (%s)".__mod__),
    st.tuples(ATOMS, NAMES).map(b'* LIST (%s) "/" %s'.__mod__),
    st.tuples(NAMES, ATOMS).map(b"* STATUS %s (MESSAGES 2 %s)".__mod__),
)
SHORT_CUTS = [getattr(responses, f"_USUAL_{name}") for name in ("FLAGS", "FETCH", "LIST", "STATUS")]


def has_short_cut(line):
    return any(pattern.fullmatch(read(line)[0].line) for pattern in SHORT_CUTS)


def assert_reads_as_the_parser_does(line):
    slow = line[:8].lower() + line[8:]  # The short cuts know only upper case.
    assert not has_short_cut(slow)
    assert meaning(line) == meaning(slow)


@seeded
@given(USUAL)
def test_each_short_cut_reads_a_line_as_the_parser_does(line):
    assert has_short_cut(line)
    assert_reads_as_the_parser_does(line)


@seeded
@given(USUAL, st.data())
def test_a_damaged_line_raises_nothing_and_no_short_cut_misreads_it(line, data):
    at = data.draw(st.integers(8, len(re.split(rb" \{\d\}\r", line)[0])))  # Before any literal.
    damage = data.draw(st.sampled_from([b"", *(bytes([byte]) for byte in b' ()"[]{\\%\t\0\xff0')]))
    assert_reads_as_the_parser_does(line[:at] + damage + line[at + (not damage and line[at : at + 2] != b" {") :])
