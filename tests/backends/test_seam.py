"""The owner serves a backend and a kind that it has never heard of."""

import pytest

from store.actions import registry as kinds
from store.backends import registry
from store.backends.handler import Stale, all_of
from store.errors import LoginRefused, ShepError, TryLater
from store.mail.compose.letter import Letter
from store.producer.staging import PLAIN, Options
from tests.backends.notes.backend import NotesBackend, Server
from tests.backends.notes.handlers.set_note import HANDLER
from tests.backends.notes.kind import SetNote, WriteNote


@pytest.fixture
def notes(monkeypatch):
    monkeypatch.setitem(kinds.MAIL_KINDS, "set-note", SetNote)
    monkeypatch.setitem(registry.BACKENDS, "name", "tests.backends.notes.backend")  # Any setting that is set will do.
    monkeypatch.setattr(NotesBackend, "remote", Server())
    return NotesBackend.remote


def write(world, name, text, former="", options=PLAIN):
    return world.producer.stage(WriteNote(world.store.only(None).id, SetNote(name, text, former)), (), options)


@pytest.mark.parametrize("error", [ShepError("broken"), TryLater("offline"), LoginRefused("who?")])
def test_a_failure_of_any_backend_is_reported_and_holds_up_no_mail(world, notes, error):
    world.deliver("one")
    notes.trouble["pull"] = error
    assert world.sync(expect=error.exit_code).error is error
    assert world.subjects() == ["one"]
    assert world.activity.accounts()[0].health == error.health


def test_mail_that_is_offline_holds_up_no_other_backend(world, notes):
    write(world, "a", "first")
    world.relay.down = True
    world.sync(expect=75)
    assert notes.notes == {"a": "first"}


def test_rows_on_one_subject_run_in_order_and_others_go_ahead(world, notes):
    first = write(world, "a", "first")
    write(world, "a", "second", "first")
    write(world, "b", "other")
    world.recovery.pause([f"g{first.group}"])
    world.sync()
    assert notes.writes == ["other"]
    world.recovery.resume([f"g{first.group}"])
    world.sync()
    assert notes.writes == ["other", "first", "second"]


def test_a_row_with_no_message_is_undone_and_redone_unless_a_newer_one_wins(world, notes):
    first = write(world, "a", "first")
    world.sync()
    second = write(world, "a", "second", "first")
    write(world, "b", "other")
    world.sync()
    assert world.history.undo(first.group).skipped == {"changed again by a newer action": 1}
    assert world.history.undo(second.group).count == 1
    world.sync()
    assert notes.notes == {"a": "first", "b": "other"}
    assert world.history.redo(second.group).count == 1
    world.sync()
    assert notes.notes["a"] == "second"


def test_a_lost_reply_is_settled_by_a_look_and_not_repeated(world, notes):
    write(world, "a", "first", options=Options(key="once"))
    notes.trouble["reply"] = TryLater("cut off")
    world.sync(expect=75)
    assert world.states() == ["running"]
    notes.trouble.clear()
    world.sync()
    assert write(world, "a", "first", options=Options(key="once")).repeated
    assert (world.states(), notes.writes) == ([], ["first"])


def test_a_row_that_is_still_stale_after_a_pull_is_parked(world, notes, monkeypatch):
    monkeypatch.setattr(HANDLER, "prepare", lambda server, rows: all_of(rows, Stale("No such note")))
    write(world, "a", "first")
    assert "No such note" in world.sync(expect=1).parked[0]
    assert (world.states(), notes.writes) == (["failed"], [])


def test_an_account_with_no_backend_syncs_and_names_the_rows_that_it_cannot_run(world, monkeypatch):
    monkeypatch.setattr(registry, "BACKENDS", {})
    world.sync()
    world.drafts.create(None, Letter(subject="draft"))
    assert "no server for that" in str(world.sync(expect=78).error)
    assert (len(world.states()), world.relay.commands) == (1, [])
