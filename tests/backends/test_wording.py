"""Servers' refusals reach a person without timings and the names of sessions."""

import pytest

from store.backends.wording import without_noise
from store.mail.compose.letter import Letter


@pytest.mark.parametrize(
    ("said", "told"),
    [
        ("[NOPERM] Permission denied (0.001 + 0.000 secs).", "[NOPERM] Permission denied."),
        ("Quota exceeded. (0.001 + 0.000 + 0.002 secs).", "Quota exceeded."),
        ("Mailbox is locked (0.000 sec)", "Mailbox is locked"),
        ("Internal error. [2026-03-01 10:00:02] (0.004 secs).", "Internal error."),
        ("[TRYCREATE] No folder Old (Failure)", "[TRYCREATE] No folder Old"),
        ("5.7.0 Blocked. 5b1f17b1804b1-42cb0a5e3sm91.7 - gsmtp", "5.7.0 Blocked."),
        ("5.2.2 Full [AM0PR02CA0001.eurprd02.prod.outlook.com 2026-03-01T10:00:02.1Z 08DC]", "5.2.2 Full"),
        ("No folder Tax (2.5) or Lap (3 secs) here", "No folder Tax (2.5) or Lap (3 secs) here"),
        ("Wait 30 secs...", "Wait 30 secs..."),
        ("(0.001 secs)", "(0.001 secs)"),
    ],
)
def test_only_the_noise_goes(said, told):
    assert without_noise(said) == told


def test_the_errors_of_both_protocols_are_stored_without_it(make_world):
    world = make_world(smtp=True)
    world.sync()
    world.folder_producer.create(None, "Old")
    world.relay.answer("^CREATE", b"NO [NOPERM] Permission denied (0.001 + 0.000 secs).")
    world.smtp.refuse["bob@example.org"] = "550-5.1.1 No such\r\n550 5.1.1 user. a12-3sm4.5 - gsmtp"
    world.drafts.send_letter(None, Letter(sender="ana@example.org", to="bob@example.org", subject="Hi"))
    world.sync(expect=1)
    errors = {row.kind: row.error for row in world.activity.rows()}
    assert errors["folder-create"].endswith(": [NOPERM] Permission denied.")
    assert errors["send"].endswith(": 550 5.1.1 No such user.")
