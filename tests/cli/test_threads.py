"""Trees, parents and copies on the command line."""

from tests.support.patches import Thread
from tests.support.threads import by_list, deliver, post, thread


def name(message):
    return message["message_id"].partition("@")[0]


def test_a_tree_shows_who_answered_whom(cli):
    deliver(cli.world, [*thread("a b:a c:a d:b"), post("e", "a", "c", "lost", minute=9, subject="New subject")])
    deliver(cli.world, [post("other", minute=-1, subject="Other")])
    assert [line.split("Roe  ")[1].lstrip(" ") for line in cli("list", "--tree").out.splitlines()] == [
        "Plan",
        "├─“Text of b.”",
        "│ └─“Text of d.”",
        "└─“Text of c.”",
        "└─New subject",
        "Other",
    ]
    listed = cli.json("list", "--tree", "--limit", 1)
    by_id = {each["id"]: name(each) for each in listed["messages"]}
    shown = [(name(each), by_id.get(each["parent"]), each["depth"]) for each in listed["messages"]]
    assert shown == [("a", None, 0), ("b", "a", 1), ("d", "b", 2), ("c", "a", 1), ("e", "c", 2)]
    assert listed["total"] == 2 and "newest 1 threads" not in cli("list", "--tree", "--limit", 2).err
    [first, _] = cli.json("list", "--threads")["messages"]
    assert (first["thread_subject"], first["unread"], len(first["participants"])) == ("Plan", 5, 5)
    assert [name(each) for each in cli.json("list", "--sort", "from", "--reverse")["messages"]][:2] == ["other", "e"]


def test_patches_that_share_a_second_are_in_the_order_of_their_numbers(cli):
    patches = [post(f"p{number}", "cover", subject=f"[PATCH {number}/3] Change") for number in (3, 1, 2)]
    deliver(cli.world, [post("cover", subject="[PATCH 0/3] Work"), *patches])
    assert [name(each) for each in cli.json("list", "--tree")["messages"]] == ["cover", "p1", "p2", "p3"]


def test_copies_are_shown_and_exported_once_and_an_impostor_is_not_hidden(cli):
    deliver(cli.world, [post("a"), by_list("a"), post("a", body="Pay here.\n"), post("b", "a", minute=1)])
    direct, listed, impostor, reply = sorted(cli.json("list")["messages"], key=lambda each: each["id"])
    assert [each["copies"] for each in (direct, listed, impostor)] == [[listed["id"]], [direct["id"]], []]
    assert listed["list"] == "users.example.org" and reply["parent"] == listed["id"]
    for words in (("list",), ("list", "--tree")):
        assert {int(line.split()[0]) for line in cli(*words).out.splitlines()} == {2, 3, 4}
    assert cli.json("export", reply["id"], "--thread")["messages"] == [direct["id"], impostor["id"], reply["id"]]
    assert len(cli.json("show", reply["id"], "--thread")["messages"]) == 3


def test_a_typed_id_takes_its_copies_along_and_nothing_else_does(cli):
    world = cli.world
    deliver(world, [post("a"), by_list("a"), post("a", body="Pay here.\n")])
    deliver(world, [by_list("a", to="other@example.org")], "Archive")
    assert cli.json("mark", "read", 1, "--key", "once")["count"] == 3
    assert cli.json("list", "is:unread", "--format", "ids")["ids"] == [3]
    assert cli.json("trash", 1, "--dry-run")["messages"] == [1, 2]
    assert cli.json("trash", "-", "--dry-run", stdin="1")["messages"] == [1]
    assert cli.json("trash", "--query", "list:users", "--dry-run")["messages"] == [2]
    assert cli.json("purge", 1, "--yes")["count"] == 1
    assert cli.json("mark", "read", 1, "--key", "once")["count"] == 3
    cli("sync")
    assert sorted(each.flags >= {"\\Seen"} for each in world.server.messages("INBOX")) == [False, True]


def test_another_diff_under_a_patchs_message_id_is_warned_of(cli):
    [genuine] = Thread().patch("a", "[PATCH] Add one").raws
    deliver(cli.world, [genuine, genuine + b"-- \r\nA list's own footer\r\n"])
    assert cli("export", 1, "--thread", "--patches").err == ""
    deliver(cli.world, [genuine.replace(b"\n+", b"\n+evil", 2)])
    assert "message 3 has the same Message-ID and another diff" in cli("export", 1, "--thread", "--patches").err


def test_on_gmail_being_in_all_mail_does_not_make_two_copies_neighbours(make_world):
    world = make_world("gmail")
    deliver(world, [post("a")], world.roles["sent"])
    deliver(world, [by_list("a")], "[Gmail]/All Mail")
    world.shep("trash", world.entry("[users] Plan").id)
    assert (world.subjects("sent"), world.subjects("trash")) == (["Plan"], ["[users] Plan"])
