"""Finds the servers for an address: built-in table, Thunderbird autoconfig, DNS SRV, then MX. Never unencrypted."""

import ipaddress
import os
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit
from xml.etree import ElementTree

import idna
from dns.exception import DNSException
from dns.resolver import NoResolverConfiguration, Resolver
from msgspec.structs import replace

from store.accounts import web, xml
from store.accounts.checks import is_address, is_host, is_port
from store.accounts.providers import PROVIDERS, Provider
from store.accounts.settings import OAuthProvider, Security, Server
from store.errors import BadConfig, TryLater, UsageError

# Mozilla's database, the last, is told the domain only.
AUTOCONFIG_URLS = (
    "https://autoconfig.{domain}/mail/config-v1.1.xml?emailaddress={address}",
    "https://{domain}/.well-known/autoconfig/mail/config-v1.1.xml",
    "https://autoconfig.thunderbird.net/v1.1/{domain}",
)
REQUEST_SECONDS = 4
_SOCKET_TYPES: dict[str, Security] = {"SSL": "tls", "STARTTLS": "starttls"}


class Found(NamedTuple):
    imap: Server
    smtp: Server | None
    source: str  # Where the answer came from, in words.
    oauth: OAuthProvider | None = None
    hint: str = ""
    doubtful: bool = False  # Unsigned DNS named a server outside the domain (RFC 6186 §6).


def discover(address: str) -> Found | None:
    """The servers to show to the person before any secret is sent to them, or None."""
    domain = _domain(address)
    for provider in PROVIDERS:
        if domain in provider.domains:
            return _from_provider(provider, address, f"built-in settings for {provider.name}")

    for template in os.environ.get("SHEP_AUTOCONFIG_URLS", " ".join(AUTOCONFIG_URLS)).split():
        if not template.startswith("https://"):
            raise UsageError(f"An autoconfig address must start with https://, unlike {template!r}.")
        url = template.replace("{domain}", domain).replace("{address}", quote(address, safe=""))
        if found := _from_autoconfig(url, address, domain):
            return _with_provider_advice(found)

    resolver = _resolver(os.environ.get("SHEP_DNS_SERVER"))
    if resolver is None:
        return None
    if found := _from_srv(resolver, address, domain):
        return _with_provider_advice(found)
    return _from_mx(resolver, address, domain)


def dav_urls(address: str, service: str) -> list[str]:
    """Where to look for an address's "caldav" or "carddav" server (RFC 6764).

    The password goes there unasked, so DNS, which can be forged, may only name a host within the address's domain.
    """
    domain, resolver = _domain(address), _resolver(os.environ.get("SHEP_DNS_SERVER"))
    provider = next((each for each in PROVIDERS if domain in each.domains), None)
    if provider is None and resolver and (hosted := _from_mx(resolver, address, domain)):
        provider = next(each for each in PROVIDERS if each.imap.host == hosted.imap.host)
    if provider:
        return [url.format(address=quote(address, safe="@"))] if (url := provider.dav.get(service)) else []
    name = f"_{service}s._tcp.{domain}"
    found: list[str] = []
    for record in sorted(_records(resolver, name, "SRV") if resolver else (), key=lambda each: each.priority):
        host = record.target.to_text().lower().removesuffix(".")
        if resolver and record.port and is_host(host) and _is_under(host, domain):
            notes = [text.decode(errors="replace") for each in _records(resolver, name, "TXT") for text in each.strings]
            paths = [note.removeprefix("path=") for note in notes if note.startswith("path=/")]
            found += (f"https://{host}:{record.port}{path}" for path in (*paths, f"/.well-known/{service}"))
    return [*found, f"https://{domain}/.well-known/{service}"]


def _domain(address: str) -> str:
    try:
        if is_address(address):
            return idna.encode(address.rpartition("@")[2], uts46=True).decode().removesuffix(".")
    except UnicodeError:
        pass
    raise UsageError(f"{address!r} is not a mail address. Give one such as ana@example.org.")


def _from_provider(provider: Provider, address: str, source: str) -> Found:
    imap = replace(provider.imap, login=address.rpartition("@")[0] if provider.short_imap_login else address)
    return Found(imap, replace(provider.smtp, login=address), source, provider.oauth, provider.hint)


def _with_provider_advice(found: Found) -> Found:
    # By the IMAP host, and only if SMTP is the provider's too: its tokens must not be offered to anyone else.
    for provider in PROVIDERS:
        same_smtp = found.smtp is None or found.smtp.host == provider.smtp.host
        if (found.imap.host, found.imap.port) == (provider.imap.host, provider.imap.port) and same_smtp:
            return found._replace(oauth=provider.oauth, hint=f"{found.hint} {provider.hint}".strip())
    return found


def _from_autoconfig(url: str, address: str, domain: str) -> Found | None:
    try:
        reply = web.get(url, timeout=REQUEST_SECONDS, ca_file=os.environ.get("SHEP_AUTOCONFIG_CA_FILE"))
        if reply.status != 200:
            return None
        root = xml.parse(reply.body)
    except (TryLater, BadConfig, ElementTree.ParseError, ValueError, LookupError):
        return None  # Most domains have no such host, or answer with a web page or another name's certificate.

    def text(element: ElementTree.Element, tag: str) -> str:
        value = element.findtext(tag, "").strip().replace("%EMAILDOMAIN%", domain)
        return value.replace("%EMAILLOCALPART%", address.rpartition("@")[0]).replace("%EMAILADDRESS%", address)

    def best(path: str) -> Server | None:
        servers = []
        for element in root.iterfind(f"emailProvider/{path}"):
            host, port, login = text(element, "hostname").lower(), text(element, "port"), text(element, "username")
            security = _SOCKET_TYPES.get(text(element, "socketType").upper())
            if security and is_port(port) and host.isascii() and is_host(host) and login.isprintable():
                servers.append(Server(host=host, port=int(port), login=login or address, security=security))
        return min(servers, key=lambda server: server.security != "tls", default=None)  # RFC 8314 §3.

    imap, smtp = best("incomingServer[@type='imap']"), best("outgoingServer[@type='smtp']")
    return Found(imap, smtp, f"autoconfig at {urlsplit(url).hostname}") if imap else None


def _resolver(server: str | None) -> Resolver | None:
    if server == "":
        return None
    try:
        resolver = Resolver(configure=server is None)
    except NoResolverConfiguration:
        return None
    resolver.lifetime = REQUEST_SECONDS
    if server:
        try:
            parts = urlsplit(f"//{server}")
            resolver.port = parts.port or 53
            resolver.nameservers = [str(ipaddress.ip_address(parts.hostname or ""))]
        except ValueError:
            raise UsageError(f"The DNS server must look like 127.0.0.1:53 or [::1]:53, not {server!r}.") from None
    return resolver


def _records(resolver: Resolver, name: str, kind: str) -> list[Any]:
    try:
        return list(resolver.resolve(f"{name}.", kind))
    except (DNSException, OSError):
        return []


def _from_srv(resolver: Resolver, address: str, domain: str) -> Found | None:
    def best(services: dict[str, Security]) -> Server | None:
        ranked = []
        for service, security in services.items():
            for record in _records(resolver, f"_{service}._tcp.{domain}", "SRV"):
                host = record.target.to_text().lower().removesuffix(".")
                if record.port and is_host(host):  # The target "." means "not offered" (RFC 6186 §3.4).
                    server = Server(host=host, port=record.port, login=address, security=security)
                    ranked.append(((record.priority, security != "tls", -record.weight, host), server))
        return min(ranked, key=lambda entry: entry[0])[1] if ranked else None

    imap = best({"imaps": "tls", "imap": "starttls"})
    if imap is None:
        return None
    smtp = best({"submissions": "tls", "submission": "starttls"})
    # RFC 6186 §6: DNS can be forged, so a target outside the domain needs a person's eye.
    outside = sorted({server.host for server in (imap, smtp) if server and not _is_under(server.host, domain)})
    hint = f"DNS points outside {domain}. Go on only if {' and '.join(outside)} is your provider's." if outside else ""
    return Found(imap, smtp, f"DNS SRV records of {domain}", hint=hint, doubtful=bool(hint))


def _from_mx(resolver: Resolver, address: str, domain: str) -> Found | None:
    """Recognises a domain that a big provider hosts. Only built-in servers come of it."""
    for record in sorted(_records(resolver, domain, "MX"), key=lambda record: record.preference)[:1]:
        host = record.exchange.to_text().lower().removesuffix(".")
        for provider in PROVIDERS:
            if any(_is_under(host, exchanger) for exchanger in provider.exchangers):
                return _from_provider(provider, address, f"built-in settings for {provider.name}, which hosts {domain}")
    return None


def _is_under(host: str, domain: str) -> bool:
    return f".{host}".endswith(f".{domain}")
