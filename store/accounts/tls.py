"""The TLS set-up of every connection that Shep makes (IMAP, SMTP and HTTPS), and the words for its failures."""

import os
import ssl
import sys

import truststore

from store.accounts.checks import printable
from store.accounts.settings import Server
from store.errors import BadConfig, ShepError, TryLater
from store.files import failing_as

_MACOS_ROOTS = "/etc/ssl/cert.pem"


def client_context(ca_file: str | None, setting: str = "ca_file") -> ssl.SSLContext:
    """Trusts the system's authorities, and besides them the certificates in `ca_file`."""
    context: ssl.SSLContext
    if ca_file and sys.platform == "darwin":
        # macOS's own checks refuse a certificate that lasts over 825 days, as many self-signed ones do.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_default_certs()
        if os.path.exists(_MACOS_ROOTS):
            context.load_verify_locations(_MACOS_ROOTS)
    else:
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Not `create_default_context`, whose strict flag refuses a private authority without a key usage since Python 3.13.
    # This flag lets `ca_file` hold just the server's own certificate.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if ca_file:
        with failing_as(BadConfig, f"Cannot read certificates from the {setting} {ca_file}"):
            context.load_verify_locations(os.path.expanduser(ca_file))
    return context


def server_context(server: Server, protocol: str) -> ssl.SSLContext | None:
    """The context for an account's "imap" or "smtp" server, or None if that is set to use no TLS."""
    return None if server.security == "none" else client_context(server.ca_file, f"{protocol} ca_file")


def no_starttls(server: Server, protocol: str) -> BadConfig:
    where = f"{server.host}:{server.port}"
    return BadConfig(f"{where} does not offer STARTTLS, so no password was sent. Check the {protocol} port.")


def connection_error(server: Server, protocol: str, cause: BaseException, timeout: float) -> ShepError:
    """What to tell a person when connecting to an account's server, or securing the connection, raised `cause`."""
    where = f"{server.host}:{server.port}"
    match cause:
        case ssl.SSLCertVerificationError():
            advice = f"If it is self-signed, name it in the account's {protocol} ca_file."
            return BadConfig(f"The certificate of {server.host} is not trusted ({cause.verify_message}). {advice}")
        case ssl.SSLError(reason="WRONG_VERSION_NUMBER" | "RECORD_LAYER_FAILURE"):
            return BadConfig(f'{where} does not speak TLS. Check the {protocol} port, or use security = "starttls".')
        case ssl.SSLError(reason=str(reason)):
            return TryLater(f"Cannot set up TLS with {where}: {reason}")
        case TimeoutError():
            return TryLater(f"Cannot reach {where}: no answer in {timeout:g} seconds")
        case UnicodeError():
            return BadConfig(f"{server.host!r} is not a host name.")
    return TryLater(f"Cannot reach {where}: {printable(str(getattr(cause, 'strerror', None) or cause))}")
