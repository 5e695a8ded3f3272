import errno
import os
from unittest import mock

import pytest

from store.files import write_whole


@pytest.mark.parametrize("call", ["write", "fsync", "replace"])
@pytest.mark.parametrize("failure", [OSError(errno.EIO, "Input/output error"), KeyboardInterrupt()])
def test_a_failed_write_keeps_the_old_file_and_leaves_no_other(tmp_path, call, failure):
    secret = tmp_path / "secrets" / "work"
    secret.parent.mkdir()
    write_whole(secret, b"old")
    with pytest.raises(type(failure)), mock.patch.object(os, call, side_effect=failure):
        write_whole(secret, b"hunter2")
    assert {path.name: path.read_bytes() for path in secret.parent.iterdir()} == {"work": b"old"}
