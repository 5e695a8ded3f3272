"""An intent's prediction is what the store then shows."""

import time

import pytest

from store.actions.fold import unfold
from store.actions.intents import words
from store.actions.intents.filing import MoveTo, SetFolders
from store.actions.intents.tree import CreateFolder, DeleteFolder, RenameFolder
from store.errors import UsageError
from store.producer.producer import Target

LINES = ["archive", "trash", "junk", "mark read", "mark-read", "tag +a -b", "move Lists", "copy Lists", "purge"]


@pytest.fixture(params=["pymap", "gmail"])
def world(make_world, request):
    world = make_world(request.param)
    for folder in ("Lists", "Snoozed"):
        world.server.create(folder)
    world.deliver("one", flags=["b"])
    world.sync()
    return world


def member(world, number):
    return world.reader.message(number).members[0]


def stage_as_predicted(world, intent, number):
    before, folders = member(world, number), world.reader.folders()
    predicted = intent.predict(folders, before.as_mail())
    world.producer.stage(intent, [Target(number, before.folder)])
    assert world.reader.placements([number]).get(number, {}) == predicted.placements != before.placements
    return before.placements, intent.actions(folders, before.as_mail()), predicted


def test_each_intent_and_its_undo_show_what_was_predicted(world):
    number = world.entry("one").id
    for intent in [*map(words.parse, LINES), SetFolders(("Lists", "Snoozed")), words.parse("snooze tomorrow")]:
        prior, actions, predicted = stage_as_predicted(world, intent, number)
        undone = unfold(prior, actions, predicted.placements)
        world.history.undo()
        assert member(world, number).placements == prior
        assert undone == (None if intent.permanent else prior), intent


def test_unsnoozing_is_predicted_to_return_mail_to_the_folder_that_it_came_from(world):
    number, lists = world.entry("one").id, world.folder("Lists").id
    world.producer.move(world.targets("one", folder="inbox"), "Lists")
    world.producer.snooze(world.targets("one", folder="Lists"), time.time() + 3600)
    mail = world.entries("snoozed")[0].members[0].as_mail()
    predicted = words.parse("unsnooze").predict(world.reader.folders(), mail)
    world.producer.unsnooze([Target(number)])
    assert lists in predicted.placements
    assert member(world, number).placements == predicted.placements


def test_folders_after_a_plan_are_those_that_the_store_shows(world):
    def paths(folders):
        return [folder.path for folder in folders.shown()]

    account, lists = world.store.only(None).id, world.folder("Lists").id
    for intent in (CreateFolder(account, "Lists/New"), RenameFolder(lists, "Old"), DeleteFolder((None, "Old/New"))):
        before = world.reader.folders()
        world.producer.stage(intent)
        assert paths(intent.plan(before).folders_after(before)) == paths(world.reader.folders()) != paths(before)


def test_mail_goes_to_a_predicted_folder_whatever_id_that_gets(world):
    creation = CreateFolder(world.store.only(None).id, "New")
    predicted = creation.plan(world.reader.folders()).new_folder
    world.producer.create(None, "Meanwhile")
    world.producer.stage(creation)
    world.producer.stage(MoveTo(predicted), world.targets("one", folder="inbox"))
    assert world.subjects("New") == ["one"]


@pytest.mark.parametrize("line", ["", "move", "archive now", "mark sideways", "tag +a -a", "send", "snooze never"])
def test_words_that_name_no_intent_are_refused(line):
    with pytest.raises(UsageError):
        words.parse(line)
