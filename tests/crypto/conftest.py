import shutil
import tempfile
from contextlib import ExitStack

import pytest

from tests.support.keyrings import Authority, Person


@pytest.fixture(autouse=True)
def needs_gnupg():
    if not all(map(shutil.which, ("gpg", "gpgsm", "openssl"))):
        pytest.skip("GnuPG and OpenSSL are not installed")


@pytest.fixture(autouse=True)
def temporary_folder(tmp_path_factory, monkeypatch):
    """Shep's, so that a test can search it."""
    folder = tmp_path_factory.mktemp("temporary")
    tempfile.gettempdir()  # It stays the usual one for the GnuPG homes.
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(folder))
    return folder


@pytest.fixture
def person():
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Person(*arguments, **options))


@pytest.fixture
def become(person, monkeypatch):
    """Makes a person whose GnuPG home Shep uses."""

    def make(*arguments, **options):
        made = person(*arguments, **options)
        monkeypatch.setenv("GNUPGHOME", str(made.home))
        return made

    return make


@pytest.fixture
def world(make_world):
    return make_world(smtp=True)


@pytest.fixture
def ana(become, world):
    return become(world.mailbox.user)


@pytest.fixture
def bo(person, ana):
    """He and Ana have confirmed each other's keys."""
    bo = person("bo@example.com")
    ana.learn(bo)
    bo.learn(ana)
    return bo


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))
