"""Answers one keyring request, as JSON on stdin and stdout.

Keyring calls have no timeout, so they run in this process of their own, which `vault` can kill.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

SERVICE = "shep"


def _find_session_bus() -> None:
    # Cron sets no variables, but the desktop session's bus is in a well-known place.
    bus = Path(os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}") / "bus"
    if "DBUS_SESSION_BUS_ADDRESS" not in os.environ and bus.is_socket():
        os.environ["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={bus}"


def _would_prompt(backend: Any) -> bool:
    """Whether this is a locked Secret Service, which opens a dialogue as soon as it is asked for anything."""
    if type(backend).__module__ != "keyring.backends.SecretService":
        return False
    module = sys.modules["secretstorage"]
    return bool(module.Collection(module.dbus_init()).is_locked())


def answer(action: str, key: str, value: str, interactive: bool) -> dict[str, str | None]:
    # Slow to load, and only after `main` has found the session bus and can report a failure.
    import keyring
    from keyring.errors import KeyringLocked

    backend = keyring.get_keyring()
    preferred = next(iter(getattr(backend, "backends", ())), backend)
    # By keyring's own scale, a priority below 1 marks a stand-in that fails, forgets or stores in the clear.
    if preferred.priority < 1:
        return {"problem": "absent"}
    if action == "probe":
        return {}
    try:
        if not interactive and _would_prompt(preferred):
            return {"problem": "locked"}
        if action == "get":
            return {"value": backend.get_password(SERVICE, key)}
        if action == "set":
            backend.set_password(SERVICE, key, value)
        elif backend.get_password(SERVICE, key) is not None:
            backend.delete_password(SERVICE, key)
    except KeyringLocked:
        return {"problem": "locked"}
    return {}


def main() -> None:
    request = json.load(sys.stdin)
    _find_session_bus()
    try:
        reply = answer(**request)
    except Exception as error:  # Each backend raises errors of its own.
        reply = {"problem": f"{type(error).__name__}: {error}"}
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    main()
