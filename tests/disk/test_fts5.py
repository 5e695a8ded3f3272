"""What `store.disk.segments` and `content` assume of FTS5's own tables. If these fail, SQLite has changed."""

import pytest

from store.disk import segments
from store.disk.database import Database


@pytest.fixture
def db(tmp_path):
    db = Database(tmp_path)
    for key in (5, 7):  # A segment each.
        with db.write():
            db.run("INSERT INTO words (rowid, text) VALUES (?, ?)", key, f"shared own{key}")
    yield db
    db.close()


def test_docsize_has_a_row_for_each_key_until_it_is_deleted(db):
    assert db.column("SELECT id FROM words_docsize") == [5, 7]
    db.run("INSERT INTO words (words, rowid, text) VALUES ('delete', 5, 'shared own5')")
    assert db.column("SELECT id FROM words_docsize") == [7]


def test_the_structure_record_lists_the_segments_and_is_written_back_as_it_was(db):
    before = db.rows("SELECT * FROM words_data")
    structure = segments._Structure.read(db, "words")
    assert [(level.merging, level.segments) for level in structure.levels] == [(0, 2)]
    structure.write(db, "words")
    assert db.rows("SELECT * FROM words_data") == before


def test_a_structure_record_in_another_layout_is_refused(db):
    record = db.value("SELECT block FROM words_data WHERE id = 10")
    newer = record[:4] + b"\xff\x00\x00\x01" + record[4:]  # How SQLite 3.43 marks a table with contentless_delete.
    db.run("UPDATE words_data SET block = ? WHERE id = 10", newer)
    with pytest.raises(segments.UnknownLayout):
        segments._Structure.read(db, "words")


def test_the_words_lie_after_the_structure_record_and_a_table_without_them_can_be_dropped(db):
    assert db.column("SELECT id > 10 FROM words_data WHERE instr(block, CAST('shared' AS BLOB))") == [1, 1]
    db.run("ALTER TABLE words RENAME TO former_words")
    db.run("DELETE FROM former_words_data WHERE id > 10")
    db.close()
    db.run("DROP TABLE former_words")
    assert db.column("SELECT name FROM sqlite_schema WHERE name LIKE '%words%'") == []
