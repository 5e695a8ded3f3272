import gc
import os

import pytest

os.environ.setdefault("TEXTUAL_FPS", "1000")  # As `launch.py` sets it. Textual reads it when it is imported.


@pytest.fixture
def sending_world(make_world):
    return make_world(smtp=True)


@pytest.fixture(autouse=True, scope="module")
def little_to_collect():
    """As in the real app, the garbage collector leaves alone what was there before."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(autouse=True)
def dialogs_on_demand(monkeypatch):
    """Most tests open none. Those on a terminal run the app as it is."""
    monkeypatch.setattr("shep_tui.widgets.dialog.Dialog.mount_ahead", lambda app: None)
