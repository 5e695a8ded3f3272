import pytest

from tests.support.grammar import is_well_formed


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("UID FETCH 1 (UID RFC822.SIZE)", "UID FETCH 1 (UID  RFC822.SIZE)"),
        ("UID FETCH 1 (UID)", "UID FETCH 1 (UID )"),
        ("UID FETCH 1:* (UID)", "UID FETCH 0:* (UID)"),
        ("UID MOVE 1,3:4 Trash", "UID MOVE -1 Trash"),
        ("UID STORE 1 +FLAGS (\\Seen a)", "UID STORE 1 +FLAGS (a]b)"),
        ('SELECT "a \\"b\\""', "SELECT a b"),
        ("UID EXPUNGE 1", "EXPUNGE"),
        ('APPEND "a" () "02-Mar-2026 09:30:00 +0000" {5+}', 'APPEND "a" () "02-Mär-2026 09:30:00 +0000" {5+}'),
    ],
)
def test_the_grammar_notices_small_slips(good, bad):
    assert (is_well_formed(good), is_well_formed(bad)) == (True, False)
