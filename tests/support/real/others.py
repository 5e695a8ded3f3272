"""Courier, Dovecot 2.4, GNU Mailutils and gluon."""

import base64
import hashlib
import socket
from pathlib import Path

from tests.support.imap_servers import HOST, ROLES, Mailbox, Server
from tests.support.real.system import MAIL_UID, System, free_port

PASSWORD = "hunter2"


class Courier(Server):
    """With the settings that Debian ships."""

    START = """
    mkdir -p /run/courier/authdaemon
    set -a
    authmodulelist=authuserdb daemons=2 /usr/lib/courier/courier-authlib/authdaemond &
    while [ ! -S /run/courier/authdaemon/socket ]; do sleep 0.1; done
    . /etc/courier/imapd
    couriertcpd -nodnslookup -noidentlookup -maxprocs=200 -maxperip=200 -address={host} {port} \
        /usr/lib/courier/courier/imaplogin /usr/bin/imapd Maildir
    """

    def _start(self, stack):
        self._system = System(stack, "bookworm", ["courier-imap", "courier-authlib-userdb", "perl-base"])
        self.port = free_port()
        self._system.write("etc/courier/authdaemonrc", 'authmodulelist="authuserdb"\ndaemons=2\n')
        self._system.serve(self.START.format(host=HOST, port=self.port), self.port)

    def _add_user(self, user):
        digest = base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
        fields = f"home=/srv/{user}|uid={MAIL_UID}|gid={MAIL_UID}|systempw={{SHA256}}{digest}"
        self._system.add_line("etc/courier/userdb", f"{user}\t{fields}", 0o600)
        self._system.run(
            f"makeuserdb; for part in cur new tmp; do mkdir -p /srv/{user}/Maildir/$part; done; "
            f"chown -R vmail:vmail /srv/{user}"
        )
        return Mailbox(self.port, user, PASSWORD, ROLES, prefix="INBOX.", delimiter=".").with_role_folders()


class Dovecot24(Server):
    SETTINGS = """
    dovecot_config_version = 2.4.0
    dovecot_storage_version = 2.4.0
    protocols = imap
    listen = {host}
    log_path = /dev/stderr
    ssl = no
    auth_allow_cleartext = yes
    mail_driver = sdbox
    mail_home = /srv/%{{user}}
    mail_path = ~/mail
    mail_uid = vmail
    mail_gid = vmail
    mail_fsync = never
    passdb static {{
      password = {password}
    }}
    service imap-login {{
      inet_listener imap {{
        port = {port}
      }}
    }}
    """

    def _start(self, stack):
        system = System(stack, "trixie", ["dovecot-imapd"])
        self.port = free_port()
        system.write("etc/dovecot/dovecot.conf", self.SETTINGS.format(host=HOST, port=self.port, password=PASSWORD))
        system.serve("mkdir -p /srv; chown vmail /srv; dovecot -F", self.port)

    def _add_user(self, user):
        return Mailbox(self.port, user, PASSWORD, ROLES).with_role_folders()


class Mailutils(Server):
    """Keeps each folder in an mbox file."""

    SETTINGS = """
    mode daemon;
    foreground yes;
    max-children 200;
    server {host}:{port} {{ }}
    mailbox {{ mail-spool /srv/spool; }}
    auth {{ authentication system; authorization system; }}
    logging {{ syslog no; }}
    """
    CRYPTED = "$5$shep$bjVBRtqo44IMNdkBBX8PC3BCvK/y5OhQOe0/Oz.10EB"  # PASSWORD

    def _start(self, stack):
        self._system = System(stack, "bookworm", ["mailutils-imap4d"])
        self.port = free_port()
        self._system.write("etc/imap4d.conf", self.SETTINGS.format(host=HOST, port=self.port))
        self._system.serve("imap4d --no-site-config --config-file=/etc/imap4d.conf", self.port)

    def _add_user(self, user):
        self._system.add_line("etc/passwd", f"{user}:x:{MAIL_UID}:{MAIL_UID}::/srv/{user}:/bin/sh")
        self._system.add_line("etc/shadow", f"{user}:{self.CRYPTED}:1::::::")
        self._system.write(f"srv/spool/{user}", "")
        self._system.run(f"mkdir /srv/{user}; chown -R vmail:vmail /srv/{user} /srv/spool")
        return Mailbox(self.port, user, PASSWORD, ROLES).with_role_folders()


class Gluon(Server):
    """The IMAP server inside Proton Bridge, built from gluon.go. It adds a header to every message."""

    def _start(self, stack):
        source = Path(__file__).with_name("gluon.go").read_text()
        build = (
            f"mkdir -p /opt; cd /opt; cat > main.go <<'END'\n{source}END\n"
            "GO111MODULE=off GOPATH=/usr/share/gocode GOCACHE=/tmp/go CC=gcc go build -tags libsqlite3 -o gluon\n"
            "rm -r /tmp/go /usr/share/go* /usr/lib/go*"
        )
        packages = ["golang-github-protonmail-gluon-dev", "golang-go", "gcc", "libc6-dev", "libsqlite3-dev"]
        system = System(stack, "trixie", packages, build)
        self.port, self._control_port = free_port(), free_port()
        system.serve(f"/opt/gluon {HOST}:{self.port} {HOST}:{self._control_port} {PASSWORD}", self.port)

    def _add_user(self, user):
        with socket.create_connection((HOST, self._control_port)) as control:
            control.sendall(f"{user}\n".encode())
            assert control.recv(2) == b"ok"
        return Mailbox(self.port, user, PASSWORD, ROLES).with_role_folders()
