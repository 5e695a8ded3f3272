"""Postfix as a submission service. It wants TLS and a login, and delivers only to its own three mailboxes."""

from contextlib import ExitStack

from store.accounts.settings import Server
from tests.support.certificates import make_certificates
from tests.support.imap_servers import HOST
from tests.support.real.system import MAIL_UID, System, free_port

SIZE_LIMIT = 500_000

SETTINGS = f"""
compatibility_level = 3.6
myhostname = mail.example.com
inet_protocols = ipv4
maillog_file = /var/log/postfix
message_size_limit = {SIZE_LIMIT}
mydestination =
alias_maps =
default_transport = error
relay_transport = error
virtual_mailbox_domains = example.com
virtual_mailbox_maps = inline:{{bo@example.com=bo/, cy@example.com=cy/, di@example.com=di/}}
virtual_mailbox_base = /srv/mail
virtual_uid_maps = static:{MAIL_UID}
virtual_gid_maps = static:{MAIL_UID}
smtpd_peername_lookup = no
smtpd_tls_security_level = encrypt
smtpd_tls_chain_files = /etc/postfix/key.pem, /etc/postfix/cert.pem
smtpd_sasl_auth_enable = yes
cyrus_sasl_config_path = /etc/postfix/sasl
smtpd_client_restrictions = permit_sasl_authenticated, reject
smtpd_relay_restrictions = reject_unauth_destination
"""
SASL = "mech_list: PLAIN LOGIN\npwcheck_method: auxprop\nsasldb_path: /srv/passwords\n"
PREPARE = """
mkdir -p /srv/mail /var/lib/postfix /var/spool/postfix
cd /var/spool/postfix
mkdir -p active bounce corrupt defer deferred hold incoming private public trace
chown postfix * /var/lib/postfix
mkdir -p pid
chown vmail /srv/mail
"""


class Postfix:
    """Use it as a context manager."""

    def __enter__(self):
        with ExitStack() as stack:
            system = self._system = System(stack, "bookworm", ["postfix", "sasl2-bin", "libsasl2-modules"])
            self._ports = {"starttls": free_port(), "tls": free_port()}
            self._ca_file = make_certificates(system.root / "etc/postfix").ca_file
            system.write("etc/postfix/main.cf", SETTINGS)
            system.write("etc/postfix/sasl/smtpd.conf", SASL)
            system.write("etc/postfix/master.cf", self._services())
            system.serve(f"{PREPARE}/usr/lib/postfix/sbin/master -d", self._ports["starttls"])
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error):
        self._stack.close()

    def _services(self):
        """The package's own list, outside Postfix's chroot and with our two ports in place of port 25."""
        stock = (self._system.root / "usr/share/postfix/master.cf.dist").read_text().splitlines()
        rows = [line.split() for line in stock if line[:1].isalpha() and " unix" in line and " pipe" not in line]
        return "".join(" ".join([*row[:4], "n", *row[5:]]) + "\n" for row in rows) + "".join(
            f"{HOST}:{port} inet n - n - - smtpd -o smtpd_tls_wrappermode={'yes' if security == 'tls' else 'no'}\n"
            for security, port in self._ports.items()
        )

    def add_user(self, user, password, security):
        """Returns the settings of an account that sends through it."""
        self._system.run(f"echo {password} | saslpasswd2 -c -p -f /srv/passwords {user}; chown postfix /srv/passwords")
        return Server(host=HOST, port=self._ports[security], login=user, security=security, ca_file=str(self._ca_file))

    def delivered(self, name):
        """What "bo", "cy" or "di" at example.com has received so far."""
        return [path.read_bytes() for path in (self._system.root / "srv/mail" / name).glob("new/*")]
