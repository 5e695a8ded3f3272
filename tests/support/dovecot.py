"""A private Dovecot 2.3, run without privileges from a temporary folder."""

import grp
import os
import pwd
import re
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from itertools import count
from pathlib import Path

import pytest

from tests.support.certificates import make_certificates
from tests.support.imap_servers import HOST, ROLES, Mailbox, Server
from tests.support.other_client import encode_name

BARE = "IMAP4rev1 LITERAL+ SASL-IR ID IDLE NAMESPACE CHILDREN"

# Mail sits in a subfolder with this name, so that a folder may be called "cur" or hold dots.
MAILDIR = "_maildir_"

CONFIG = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/dovecot.log
protocols = imap
listen = {host}
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
default_vsz_limit = 0
first_valid_uid = 1
first_valid_gid = 0
ssl_cert = <{root}/cert.pem
ssl_key = <{root}/key.pem
disable_plaintext_auth = no
auth_mechanisms = plain login
auth_failure_delay = 0
mail_location = maildir:~/mail:LAYOUT=fs:DIRNAME={maildir}:INBOX=~/mail/INBOX/{maildir}
mail_fsync = never
mail_plugins = acl quota {compression}
mail_max_userip_connections = 0
mailbox_idle_check_interval = 1s
mailbox_list_index = no
imap_capability = {capabilities}
# This one lets nobody in. It only sets nodelay, which the next would forget on a wrong password.
passdb {{
  driver = static
  args = nopassword=y nodelay=y
  result_success = continue-fail
}}
passdb {{
  driver = static
  args = password={secret}-%n
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={root}/home/%u
}}
plugin {{
  acl = vfile
  quota = maildir
  quota_grace = 0
}}
namespace inbox {{
  inbox = yes
  prefix = {prefix}
  separator = {delimiter}
{special_use}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""

# Standard input closes when the tests die, however they die. The whole process group then goes too.
SUPERVISOR = '("$0" -F -c "$1/dovecot.conf"; kill -9 0) & read -r _; rm -rf "$1"; kill -9 0'


@cache
def _program():
    """Dovecot 2.4 reads another config language, so it counts as absent."""
    path = shutil.which("dovecot", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"]))
    version = path and subprocess.run([path, "--version"], capture_output=True, text=True).stdout
    return path if version and version.startswith("2.3.") else None


def dovecot_available():
    return _program() is not None


def require_dovecot():
    """Skip the test if Dovecot is absent, or fail it under SHEP_REQUIRE_DOVECOT=1."""
    if not dovecot_available():
        stop = pytest.fail if os.environ.get("SHEP_REQUIRE_DOVECOT") == "1" else pytest.skip
        stop("Dovecot 2.3 is not installed (Debian: dovecot-imapd)")


class Dovecot(Server):
    def __init__(self, capabilities="", *, roles=ROLES, special_use=None, prefix="", delimiter="/", compress=False):
        """`capabilities` replaces what is advertised. `special_use` maps folder names to their attributes."""
        self._compress = compress
        if special_use is None:
            advertised = not capabilities or "SPECIAL-USE" in capabilities.split()
            special_use = {name: role.title() for role, name in roles.items() if advertised and role != "inbox"}
        self._capabilities = capabilities
        self._special_use = special_use
        self._secret = secrets.token_hex(6)
        self.roles = roles
        self.naming = {"prefix": prefix, "delimiter": delimiter}

    def hand_over(self, *paths):
        """Give files to the user that Dovecot runs as."""
        for path in paths:
            os.chown(path, self._owner.pw_uid, self._owner.pw_gid)

    def _start(self, stack):
        require_dovecot()
        self._owner = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")  # It will not serve as root.
        # Not under TMPDIR, which may be private to root or too long for a socket's path.
        self.root = Path(tempfile.mkdtemp(prefix="shep-dovecot-", dir="/tmp"))
        stack.callback(shutil.rmtree, self.root, ignore_errors=True)
        certificates = make_certificates(self.root)
        self.ca_file = certificates.ca_file
        self.hand_over(self.root, *certificates)
        for _ in range(5):  # Another process may take a free port before Dovecot does.
            process = self._launch()
            stack.callback(_stop, process)
            deadline = time.monotonic() + 60
            while process.poll() is None and time.monotonic() < deadline:
                if (self.root / "run/master.pid").exists():  # Written once the ports are bound.
                    return
                time.sleep(0.01)
        raise RuntimeError(f"Dovecot did not start: {(self.root / 'stderr').read_text()}")

    def _launch(self):
        with socket.create_server((HOST, 0)) as plain, socket.create_server((HOST, 0)) as tls:
            self.port, self.tls_port = plain.getsockname()[1], tls.getsockname()[1]
        owner = self._owner
        config = self.root / "dovecot.conf"
        config.write_text(
            CONFIG.format(
                root=self.root,
                host=HOST,
                port=self.port,
                tls_port=self.tls_port,
                user=owner.pw_name,
                group=grp.getgrgid(owner.pw_gid).gr_name,
                uid=owner.pw_uid,
                gid=owner.pw_gid,
                secret=self._secret,
                maildir=MAILDIR,
                compression="zlib imap_zlib" if self._compress else "",
                capabilities=self._capabilities,
                special_use="\n".join(
                    f'  mailbox "{name}" {{\n    special_use = \\{use}\n  }}' for name, use in self._special_use.items()
                ),
                **self.naming,
            )
        )
        self.hand_over(config)
        identity = {} if os.getuid() else {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
        with open(self.root / "stderr", "w") as stderr:
            return subprocess.Popen(
                ["/bin/sh", "-c", SUPERVISOR, _program(), self.root],
                stdin=subprocess.PIPE,
                stdout=stderr,
                stderr=stderr,
                cwd="/",
                start_new_session=True,
                **identity,
            )

    def _add_user(self, user):
        return DovecotMailbox(self, user, f"{self._secret}-{user.partition('@')[0]}")


def _stop(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    process.stdin.close()
    process.wait()


class DovecotMailbox(Mailbox):
    def __init__(self, server, user, password):
        super().__init__(server.port, user, password, server.roles, **server.naming)
        self.tls_port = server.tls_port
        self.ca_file = server.ca_file
        self._server = server
        self._mail = server.root / "home" / user / "mail"
        self._file_numbers = count(1_000_000_000)
        for folder in self.roles.values():
            self._maildir(folder)

    def fill(self, folder, messages, flags=""):
        """Write messages straight into the maildir, made if need be. UIDs follow their order; `flags` is like "FS"."""
        cur = self._maildir(folder) / "cur"
        for raw in messages:
            wire_size = len(raw) + raw.count(b"\n") - raw.count(b"\r\n")
            path = f"{cur}/{next(self._file_numbers)}.fill,S={len(raw)},W={wire_size}:2,{flags}"
            with open(path, "wb") as file:
                file.write(raw)
            self._server.hand_over(path)
            if date := re.search(rb"(?m)^Date: (.*)", raw):
                with suppress(ValueError, OverflowError):
                    os.utime(path, (parsedate_to_datetime(date[1].decode()).timestamp(),) * 2)  # The INTERNALDATE.

    def set_rights(self, folder, rights):
        """Limit what the user may do there from the next login, in RFC 4314 letters. None lifts the limit."""
        self._write(self._maildir(folder) / "dovecot-acl", "" if rights is None else f"owner {rights}\n")

    def set_quota(self, size):
        """Limit the account to this many bytes from the next login. None lifts the limit."""
        sizes = [path.stat().st_size for part in ("cur", "new") for path in self._mail.glob(f"**/{MAILDIR}/{part}/*")]
        self._write(self._mail / "maildirsize", f"{size or 2**50}S\n{sum(sizes)} {len(sizes)}\n")

    def reset_uidvalidity(self, folder):
        """Lose the folder's index, as a migration does: mail and flags stay, and UIDs start again from 1."""
        old = self._client.uidvalidity(folder)
        maildir = self._maildir(folder)
        self._write(maildir / "dovecot-uidlist", f"3 V{old + 1000} N1\n")
        for index in maildir.glob("dovecot.index*"):
            index.unlink()

    def _write(self, path, text):
        self._client.close()
        draft = path.with_name("draft")
        draft.write_text(text)
        self._server.hand_over(draft)
        draft.replace(path)

    def _maildir(self, folder):
        maildir = self._mail / encode_name(folder) / MAILDIR
        for path in (*reversed(maildir.parents), maildir, maildir / "cur", maildir / "new", maildir / "tmp"):
            if not path.exists():
                path.mkdir()
                self._server.hand_over(path)
        return maildir
