"""Bad disks and silent servers: a clear message, and nothing lost."""

import os
import resource
import signal
import subprocess
import threading

import pytest

from store.actions.flags import SEEN
from store.owner.sync import sync
from tests.support.messages import make_message
from tests.support.tiers import slow
from tests.support.world import eventually


@pytest.mark.parametrize("room", [0, 20_000, 60_000, 150_000, 400_000])
def test_a_full_disk_stops_the_sync_with_a_message_and_the_next_one_carries_on(world, room):
    world.deliver("one")
    world.sync()
    world.producer.file_as(world.targets("one"), "archive")
    world.server.append("INBOX", make_message("big", body="word " * 100_000))
    world.reopen()

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    result = subprocess.run(
        [*world.command, "sync"], env=world.environment, preexec_fn=limit, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert str(world.data_dir) in result.stderr and "Traceback" not in result.stderr
    world.sync()
    assert (world.subjects(), world.on_server("archive")) == (["big"], ["one"])
    world.assert_agrees()


def test_a_read_only_store_is_named_and_loses_nothing(world):
    world.deliver("one")
    world.sync()
    world.producer.mark(world.targets("one"), "read")
    world.reopen()
    # Root would write anyway, unless it gives up the capability to.
    unprivileged = [] if os.getuid() else ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    subprocess.run(["chmod", "-R", "u-w", world.data_dir], check=True)
    try:
        results = [
            subprocess.run(
                [*unprivileged, *world.command, *words], env=world.environment, capture_output=True, text=True
            )
            for words in (["sync"], ["archive", "1"])
        ]
    finally:
        subprocess.run(["chmod", "-R", "u+w", world.data_dir], check=True)
    for result in results:
        assert (result.returncode, "read-only" in result.stderr, "Traceback" in result.stderr) == (1, True, False)
    world.sync()
    assert SEEN in world.server_message("one").flags


@pytest.mark.parametrize("when", ["at once", "after the command"])
@slow
def test_a_silent_server_times_out_and_delays_no_other_account(world, when):
    home = world.new_mailbox()
    world.add_account("home", home)
    world.deliver("one")
    world.sync()
    world.producer.file_as(world.targets("one"), "archive")
    home.client().append("INBOX", make_message("elsewhere"))
    world.configure({"sync.timeout_seconds": 1.5})
    if when == "at once":
        world.relay.silent = True
    else:
        hold = world.relay.hold_reply("^UID MOVE")
    reports = []
    syncing = threading.Thread(target=lambda: reports.extend(sync(world.store)))
    world.subjects()
    syncing.start()
    eventually(lambda: world.subjects("inbox", "home"))
    assert syncing.is_alive()
    syncing.join()
    assert [report.exit_code for report in reports] == [75, 0]
    assert "1.5 seconds" in str(reports[0].error)

    world.relay.silent = False
    if when != "at once":
        hold.release()
    world.sync()
    assert (world.on_server("archive"), world.states()) == (["one"], [])


def test_on_sigterm_the_command_in_flight_gets_its_receipt_and_nothing_new_is_claimed(world):
    world.deliver("one", "two")
    world.sync()
    world.producer.file_as(world.targets("one"), "archive")
    world.producer.file_as(world.targets("two"), "trash")
    hold = world.relay.hold_reply("^UID MOVE")
    with subprocess.Popen([*world.command, "sync", "--quiet"], env=world.environment) as syncing:
        assert hold.reached.wait(20)
        syncing.terminate()
        hold.release()
    assert [(row.subject, row.state) for row in world.activity.rows()] == [("two", "queued")]
    assert world.on_server() == ["two"]
