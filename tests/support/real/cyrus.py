"""Cyrus IMAP, in each of the two ways in which it names folders."""

from tests.support.imap_servers import HOST, ROLES, Mailbox, Server
from tests.support.other_client import OtherClient
from tests.support.real.system import System, free_port

PASSWORD = "hunter2"
PACKAGES = ["cyrus-imapd", "sasl2-bin", "libsasl2-modules", "cyrus-caldav"]

SETTINGS = """
configdirectory: /srv/state
partition-default: /srv/spool
sievedir: /srv/sieve
servername: example.com
defaultdomain: example.com
virtdomains: userid
admins: postmaster
allowplaintext: yes
delete_mode: immediate
failedloginpause: 0
sasl_mech_list: PLAIN
sasl_pwcheck_method: auxprop
sasl_sasldb_path: /srv/passwords
altnamespace: {modern}
unixhierarchysep: {modern}
"""
SERVICES = """
START {{
  recover cmd="/usr/lib/cyrus/bin/ctl_cyrusdb -r"
}}
SERVICES {{
  imap cmd="/usr/lib/cyrus/bin/imapd" listen="{host}:{port}" proto="tcp4"
}}
DAEMON {{
  idled cmd="/usr/lib/cyrus/bin/idled"
}}
"""


class Cyrus(Server):
    """One's own folders are INBOX.A.B, and a public one is A. If `modern`, they are A/B and Shared Folders/A."""

    def __init__(self, modern=False):
        self.modern = modern
        self.naming = {"prefix": "", "delimiter": "/"} if modern else {"prefix": "INBOX.", "delimiter": "."}

    def _start(self, stack):
        self._system = System(stack, "bookworm", PACKAGES)
        self.port = free_port()
        self._system.write("etc/imapd.conf", SETTINGS.format(modern=int(self.modern)))
        self._system.write("etc/cyrus.conf", SERVICES.format(host=HOST, port=self.port))
        self._system.run("mkdir -p /srv/state/db /srv/state/socket /srv/spool /srv/sieve")
        self._set_password("postmaster")
        self._system.serve("chown -R cyrus:mail /srv; /usr/lib/cyrus/bin/master -D", self.port)
        self.admin = stack.enter_context(OtherClient(HOST, self.port, "postmaster", PASSWORD))

    def _set_password(self, name):
        self._system.run(f"echo {PASSWORD} | saslpasswd2 -c -p -u example.com -f /srv/passwords {name}")

    def _add_user(self, user):
        mailbox = CyrusMailbox(self, user)
        self._set_password(mailbox.name)
        self.admin.command("CREATE", mailbox.top)
        return mailbox.with_role_folders()


class CyrusMailbox(Mailbox):
    def __init__(self, server, user):
        super().__init__(server.port, user, PASSWORD, ROLES, **server.naming)
        self._server = server
        self._published = []
        self.name = user.partition("@")[0]
        self.top = f"user{self.naming['delimiter']}{self.name}"

    def set_quota(self, size):
        """Limit the account to this many bytes, in whole kilobytes. 0 makes it full, and None lifts the limit."""
        self._server.admin.command("SETQUOTA", self.top, "()" if size is None else f"(STORAGE {size // 1024})")

    def publish(self, folder):
        """Make a public folder that this user may change. Returns its wire name, for `client().verbatim()`."""
        wire = folder.replace("/", self.naming["delimiter"])
        self._server.admin.command("CREATE", wire)
        self._published.append(wire)
        for who, rights in (("postmaster", "lrxa"), (self.name, "lrswipkxte")):
            self._server.admin.command("SETACL", wire, who, rights)
        self._server.admin.command("DELETEACL", wire, "anyone")  # Keeps it from other tests' users.
        return f"Shared Folders/{wire}" if self._server.modern else wire

    def share(self, folder, other):
        """Let another user change one of this user's folders. Returns its wire name for them."""
        delimiter = self.naming["delimiter"]
        self._server.admin.command("SETACL", f"{self.top}{delimiter}{folder}", other.name, "lrswite")
        return delimiter.join(["Other Users" if self._server.modern else "user", self.name, folder])

    def close(self):
        super().close()
        while self._published:
            self._server.admin.command("DELETE", self._published.pop())
