"""Cyrus's CalDAV and CardDAV server, which mails attendees and organisers itself."""

from tests.support.dav.account import DavAccount
from tests.support.dav.servers import DavServer
from tests.support.imap_servers import HOST
from tests.support.other_client import OtherClient
from tests.support.real.cyrus import PACKAGES, PASSWORD, SETTINGS
from tests.support.real.system import System, free_port

# Guests in the server's own domain would get no mail, so no test's address is in it.
DOMAIN = "dav.test"
# By default nobody is mailed about an event that ended a week ago, which would make tests depend on the date.
DAV_SETTINGS = """
httpmodules: caldav carddav
caldav_historical_age: -1
calendar_default_displayname: Personal
smtp_backend: host
smtp_host: {host}:{port}/noauth
"""
SERVICES = """
START {{
  recover cmd="/usr/lib/cyrus/bin/ctl_cyrusdb -r"
}}
SERVICES {{
  http cmd="/usr/lib/cyrus/bin/httpd" listen="{host}:{port}" proto="tcp4"
  imap cmd="/usr/lib/cyrus/bin/imapd" listen="{host}:{imap_port}" proto="tcp4"
}}
"""


class CyrusDav(DavServer):
    schedules = True

    def _start(self, stack):
        system = self._system = System(stack, "bookworm", PACKAGES)
        self.port, imap_port = free_port(), free_port()
        settings = SETTINGS.format(modern=1).replace("example.com", DOMAIN)
        system.write("etc/imapd.conf", settings + DAV_SETTINGS.format(host=HOST, port=self._capture_mail(stack)))
        system.write("etc/cyrus.conf", SERVICES.format(host=HOST, port=self.port, imap_port=imap_port))
        system.run("mkdir -p /srv/state/db /srv/state/socket /srv/spool /srv/sieve")
        self._set_password("postmaster")
        system.serve("chown -R cyrus:mail /srv; /usr/lib/cyrus/bin/master -D", imap_port)
        self._admin = stack.enter_context(OtherClient(HOST, imap_port, "postmaster", PASSWORD))

    def _set_password(self, name):
        self._system.run(f"echo {PASSWORD} | saslpasswd2 -c -p -u {DOMAIN} -f /srv/passwords {name}")

    def _add_user(self, login, address):
        self._set_password(login)
        self._admin.command("CREATE", f"user/{login}")
        home, address_book = f"/dav/calendars/user/{login}/", f"/dav/addressbooks/user/{login}/Default/"
        account = DavAccount(self, login, PASSWORD, address, home, address_book)
        account.set_address(home, address)
        return account
