"""Puts events straight into a calendar server's folder. Each upload would make it look through all the others."""

from dulwich.index import index_entry_from_stat
from dulwich.objects import Blob
from dulwich.repo import Repo

from tests.bench.report import expect
from tests.support.dav.servers import Radicale
from tests.support.events import ics


def fill(server, account, files):
    """The account's Personal calendar then has these, and the server has built its caches."""
    path = account.calendars()["Personal"]
    is_radicale = isinstance(server, Radicale)
    folder = server.root / ("data/collection-root" if is_radicale else "data") / path.strip("/")
    for name, content in files.items():
        (folder / name).write_bytes(content)
    if not is_radicale:
        _commit(folder, files)
    account.request("DELETE", account.put(ics(uid="warm-up")))
    listed = account.xml("PROPFIND", path, "d:propfind", "<d:prop><d:getetag/><d:sync-token/></d:prop>", 1)
    expect(len(listed) - 1, len(files), "Events on the server")


def _commit(folder, files):
    """Xandikos serves what Git's index names."""
    with Repo(str(folder)) as repository:
        blobs = {name: Blob.from_string(content) for name, content in files.items()}
        repository.object_store.add_objects([(blob, None) for blob in blobs.values()])
        index = repository.open_index()
        for name, blob in blobs.items():
            index[name.encode()] = index_entry_from_stat((folder / name).stat(), blob.id)
        index.write()
