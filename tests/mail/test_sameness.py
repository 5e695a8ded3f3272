import pytest

from store.mail.sameness import has_fields, says_the_same

RAW = b"From: a@example.org\r\nSubject: Gr\xc3\xbc\xc3\x9fe aus\r\n Bern\r\n\r\nOne\r\n\r\nTwo\r\n"


@pytest.mark.parametrize(
    "copy",
    [
        b"X-Added: yes\r\n" + RAW,
        RAW.replace(b"\r\n", b"\n"),
        RAW.replace(b"aus\r\n Bern", b"aus Bern"),
        RAW.replace(b"From: ", b"from:"),
        RAW + b"\r\n",
    ],
)
def test_added_headers_folding_and_line_ends_change_nothing(copy):
    assert says_the_same(b"Status: RO\r\n" + RAW, copy)


@pytest.mark.parametrize(
    "copy",
    [
        RAW.replace(b"\xc3\xbc\xc3\x9f", b"XXXX"),
        RAW.replace(b"From: a@example.org\r\n", b""),
        RAW.replace(b"\r\n Bern", b""),
        RAW.replace(b"\r\nTwo", b"Two"),
        RAW.replace(b"Two", b" Two"),
        RAW[:-4],
        RAW + b"A footer\r\n",
        b"",
    ],
)
def test_a_changed_or_missing_header_or_line_does(copy):
    assert not says_the_same(RAW, copy)


def test_fields_are_looked_for_among_the_headers_only():
    assert has_fields(RAW, b"From: a@example.org\r\n\r\n")
    assert not has_fields(RAW + b"Date: today\r\n", b"Date: today\r\n\r\n")
