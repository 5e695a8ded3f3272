"""Pictures, mail with files, and a machine whose only viewers are those that a test installs."""

import shutil
from base64 import encodebytes
from io import BytesIO

from PIL import Image

from tests.mail.messages import multipart, part


def picture(size=(40, 20), colour="red", kind="PNG", mode="RGB", **options):
    Image.new(mode, size, colour).save(file := BytesIO(), kind, **options)
    return file.getvalue()


def attached(name, content_type, content=b"data", *headers):
    disposition = f'Content-Disposition: attachment; filename="{name}"'
    return part(encodebytes(content), content_type, "Content-Transfer-Encoding: base64", disposition, *headers)


def mail_with(*parts):
    return b"From: ada@example.org\r\nSubject: Files\r\n" + multipart("mixed", *parts)


class Machine:
    """It starts as over SSH: no display, no browser and an empty mailcap file."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.setenv = folder, monkeypatch.setenv
        for tool in ("sh", "cat", "sleep", "touch", "yes"):
            (folder / tool).symlink_to(shutil.which(tool))
        for name in ("DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME", "BROWSER"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setattr("sys.platform", "linux")
        monkeypatch.setenv("PATH", str(folder))
        monkeypatch.setenv("MAILCAPS", str(folder / "mailcap"))
        monkeypatch.chdir(folder)

    def mailcap(self, *lines):
        (self.folder / "mailcap").write_text("\n".join(lines) + "\n")

    def install(self, name, script='printf "%s\\n" "$@"'):
        """By default the program prints its arguments, one on each line."""
        (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / name).chmod(0o700)

    def install_recorder(self, name):
        """Returns a function that gives the arguments that the program got, once it has run."""
        record = self.folder / f"{name}.arguments"
        record.touch()
        self.install(name, f'printf "%s\\n" "$@" > "{record}"')
        return lambda: record.read_text().splitlines()
