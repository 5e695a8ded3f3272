"""Logs in to an IMAP server."""

import base64

from store.accounts.settings import Secret, Server
from store.backends.imap import providers
from store.backends.imap.wire import Reply, Wire, quoted
from store.errors import LoginRefused, TryLater


def logged_in(server: Server, secret: Secret, timeout: float, buffered: bool = True) -> Wire:
    wire = Wire(server, timeout, buffered)
    try:
        reply = _authenticate(wire, server, secret)
        if not reply.ok:
            if providers.is_passing(reply.text) and "AUTHENTICATIONFAILED" not in reply.text:
                raise TryLater(f"{server.host} cannot check the login now: {reply.text}")
            raise LoginRefused(f"{server.host} refused the login of {server.login}: {reply.text}")
        # Capabilities change with the login (RFC 3501 §6.2.2).
        wire.capabilities = _capabilities(reply) or _capabilities(wire.run("CAPABILITY")) or wire.capabilities
    except BaseException:
        wire.close()
        raise
    return wire


def _capabilities(reply: Reply) -> set[str]:
    listed = reply.codes(b"CAPABILITY") + [
        each.line.split()[2:] for each in reply.untagged if each.name == b"CAPABILITY"
    ]
    return {name.decode("latin-1").upper() for name in listed[0]} if listed else set()


def _authenticate(wire: Wire, server: Server, secret: Secret) -> Reply:
    credentials = server.login + secret.value
    quotable = credentials.isascii() and credentials.isprintable() and "LOGINDISABLED" not in wire.capabilities
    if secret.bearer:
        mechanism, message = "XOAUTH2", f"user={server.login}\1auth=Bearer {secret.value}\1\1"
    elif quotable:
        return wire.run(f"LOGIN {quoted(server.login)} {quoted(secret.value)}")
    else:
        mechanism, message = "PLAIN", f"\0{server.login}\0{secret.value}"
    encoded = base64.b64encode(message.encode(errors="surrogateescape"))
    if "SASL-IR" in wire.capabilities:
        return wire.run(f"AUTHENTICATE {mechanism} {encoded.decode()}")
    return wire.run_with(f"AUTHENTICATE {mechanism}", encoded)
