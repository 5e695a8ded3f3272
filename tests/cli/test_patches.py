"""`shep export` and `shep pipe` on patch series."""

from datetime import UTC, datetime

import pytest

from shep_cli.demo.samples import sample_mail
from tests.cli.repositories import git
from tests.support.patches import ADA, BO, CY, Thread


@pytest.fixture
def repository(tmp_path):
    git(tmp_path, "init", "repository")
    return tmp_path / "repository"


def ids(cli):
    return {each["message_id"].strip("<>").partition("@")[0]: each["id"] for each in cli.json("list")["messages"]}


def test_one_version_is_exported_and_piped_as_it_is_stored(cli):
    thread = Thread().series("a").series("b", "PATCH v2", "a", without=(2,))
    thread.patch("stray", "[PATCH] Add unrelated", "b1", sender=BO).deliver(cli.world)
    named = ids(cli)
    series = (named["stray"], "--thread", "--patches")
    newest = cli.json("export", *series)
    assert newest["messages"] == [named["b1"], named["b3"]]
    assert newest["series"] == [{"title": "The work", "version": 2, "versions": [1, 2], "missing": [2]}]
    said = cli("export", *series).err
    assert "v2 is incomplete: patch 2/3 is missing." in said
    assert f"Left out “Add unrelated” (message {named['stray']})" in said
    piped = cli.json("pipe", *series, "--version", 1, "-c", "cat")["results"]
    assert [each["output"].encode() for each in piped] == thread.raws[1:4]
    assert "Versions here: v1, v2." in cli("export", *series, "--version", 7, code=1).err


def test_without_thread_each_series_among_the_messages_is_taken(cli):
    thread = Thread().patch("a2", "[PATCH 2/2] Add two").patch("a1", "[PATCH 1/2] Add one")
    thread.patch("b", "[PATCH] Add other", sender=BO).say("talk", "[RFC] Lunch").deliver(cli.world)
    named = ids(cli)
    found = cli.json("export", "--query", "folder:inbox", "--patches")["messages"]
    assert found == [named["a1"], named["a2"], named["b"]]
    assert "no patch in that thread" in cli("export", named["talk"], "--thread", "--patches", code=1).err
    assert cli("export", "--query", "Lunch", "--patches").data == b""


def test_trailers_credit_the_reviewers_and_an_author_whom_a_list_has_replaced(cli, repository):
    via_list = {"sender": "Ada Lovelace via dev <dev@example.org>", "headers": {"X-Original-From": ADA}}
    thread = Thread().patch("a", "[dev] [PATCH] Add one", **via_list)
    thread.say("review", "Re: [PATCH] Add one", "a", f"Acked-by: {BO}\nTested-by: {CY}\n", BO).deliver(cli.world)
    patch = ids(cli)["a"]
    assert "A list replaced ada@example.org in From" in cli("export", patch, "--patches").err
    done = cli("export", patch, "--trailers")
    assert f"Left out “Tested-by: {CY}”, since bo@example.org wrote it." in done.err
    git(repository, "am", stdin=done.data)
    assert git(repository, "log", "--format=%an <%ae>%n%(trailers)").split("\n")[:4] == [
        *(ADA, f"Signed-off-by: {ADA}", f"Acked-by: {BO}", "")
    ]


def test_both_versions_of_the_demos_series_apply(cli, repository):
    raws = [sample.raw for sample in sample_mail(datetime.now(UTC)) if b"spike" in sample.raw.partition(b"\r\n\r\n")[0]]
    for raw in raws:
        cli.server.append("INBOX", raw)
    cli("sync")
    assert max(raw.partition(b"References:")[2].partition(b":")[0].count(b"<") for raw in raws) >= 10
    for version, trailers in ((1, [[], ["Reviewed"], []]), (2, [["Reviewed", "Tested"]] * 2 + [["Acked", "Tested"]])):
        git(repository, "switch", "--orphan", f"v{version}")
        git(repository, "am", stdin=cli("export", 1, "--thread", "--version", version, "--trailers").data)
        log = git(repository, "log", "--reverse", "--format=%(trailers)%x00").split("\0")[:-1]
        added = [commit.partition("lukas@uni.example>\n")[2].splitlines() for commit in log]
        assert [[line.partition("-by")[0] for line in lines] for lines in added] == trailers


def test_replies_are_downloaded_only_for_their_trailers(cli):
    cli.world.configure({"accounts.work.body_max_kb": 0})
    Thread().series("a").say("review", "Re: [PATCH 0/3] The work", "a", f"Acked-by: {BO}\n", BO).deliver(cli.world)
    review = ids(cli)["review"]
    assert cli("export", review, "--thread", "--patches").out.count("diff --git") == 3
    assert cli.json("list", "is:partial", "--format", "ids")["ids"] == [review]
    assert cli("export", review, "--thread", "--trailers").out.count("Acked-by") == 3
