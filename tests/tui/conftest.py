import os

import pytest

os.environ.setdefault("TEXTUAL_FPS", "240")  # As `launch.py` sets it. Textual reads it when it is imported.


@pytest.fixture
def sending_world(make_world):
    return make_world(smtp=True)
