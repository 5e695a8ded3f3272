"""The TLS set-up of every connection that Shep makes: IMAP, SMTP and HTTPS."""

import os
import ssl
import sys

from store.errors import BadConfig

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
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Not `create_default_context`, whose strict flag refuses a private authority without a key usage since Python 3.13.
    # This flag lets `ca_file` hold just the server's own certificate.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if ca_file:
        try:
            context.load_verify_locations(os.path.expanduser(ca_file))
        except OSError as error:
            raise BadConfig(f"Cannot read certificates from the {setting} {ca_file}: {error.strerror}.") from None
    return context
