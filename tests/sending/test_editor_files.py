"""What is left when a terminal goes away with an editor open."""

from store.mail.compose.letter import Letter
from store.producer import editor
from store.producer.editor import EditorFile
from store.producer.writing import Writing
from store.reader.drafts import DraftReader


def create(world, text, touched=None):
    letter = Letter(subject="secret")
    return EditorFile.create(Writing(world.store, "app", "work", letter), letter, text, touched)


def test_a_file_with_no_note_stays_as_it_is_and_becomes_no_draft(world):
    file = create(world, "Subject: left\n\nText\n")
    assert editor.recover(world.store, "app") == []
    assert (list(file.path.parent.iterdir()), DraftReader(world.store).list()) == ([file.path], [])


def test_a_note_goes_when_its_text_has_been_deleted(world):
    path = create(world, "Text\n", touched=True).path  # Dropping the file frees its lock.
    path.unlink()
    assert editor.recover(world.store, "app") == []
    assert (list(path.parent.iterdir()), DraftReader(world.store).list()) == ([], [])
