"""The servers of the big providers, which need no look-up."""

from collections.abc import Mapping
from typing import NamedTuple

from store.accounts.settings import OAuthProvider, Server


class Provider(NamedTuple):
    name: str
    domains: tuple[str, ...]
    imap: Server
    smtp: Server
    hint: str
    oauth: OAuthProvider | None = None
    exchangers: tuple[str, ...] = ()  # Where the MX records of its customers' own domains point.
    short_imap_login: bool = False  # IMAP wants the part before the @, and SMTP the whole address.
    dav: Mapping[str, str] = {}  # Where "caldav" and "carddav" start.


PROVIDERS = (
    Provider(
        "Gmail",
        ("gmail.com", "googlemail.com"),
        Server(host="imap.gmail.com", port=993),
        Server(host="smtp.gmail.com", port=465),
        "Gmail needs an app password (https://myaccount.google.com/apppasswords) or OAuth2.",
        oauth="google",
        exchangers=("google.com", "googlemail.com"),
        dav={"caldav": "https://apidata.googleusercontent.com/caldav/v2/{address}/user"},
    ),
    Provider(
        "Outlook.com",
        ("outlook.com", "hotmail.com", "live.com", "msn.com", "hotmail.co.uk", "hotmail.fr", "outlook.de"),
        Server(host="outlook.office365.com", port=993),
        Server(host="smtp-mail.outlook.com", port=587, security="starttls"),
        "Microsoft accepts only OAuth2, with a client id of your own.",
        oauth="microsoft",
        exchangers=("olc.protection.outlook.com",),
    ),
    Provider(
        "Microsoft 365",
        (),
        Server(host="outlook.office365.com", port=993),
        Server(host="smtp.office365.com", port=587, security="starttls"),
        "Microsoft accepts only OAuth2, with a client id of your own.",
        oauth="microsoft",
        exchangers=("mail.protection.outlook.com", "mx.microsoft"),
    ),
    Provider(
        "iCloud",
        ("icloud.com", "me.com", "mac.com"),
        Server(host="imap.mail.me.com", port=993),
        Server(host="smtp.mail.me.com", port=587, security="starttls"),
        "iCloud needs an app password, made at https://account.apple.com.",
        short_imap_login=True,
        dav={"caldav": "https://caldav.icloud.com/", "carddav": "https://contacts.icloud.com/"},
    ),
    Provider(
        "Fastmail",
        ("fastmail.com", "fastmail.fm"),
        Server(host="imap.fastmail.com", port=993),
        Server(host="smtp.fastmail.com", port=465),
        "Fastmail needs an app password, made in Settings, Privacy & Security.",
        exchangers=("messagingengine.com",),
        dav={name: f"https://{name}.fastmail.com/.well-known/{name}" for name in ("caldav", "carddav")},
    ),
    Provider(
        "Yahoo",
        ("yahoo.com", "ymail.com", "rocketmail.com", "yahoo.co.uk", "yahoo.de", "yahoo.fr"),
        Server(host="imap.mail.yahoo.com", port=993),
        Server(host="smtp.mail.yahoo.com", port=465),
        "Yahoo needs an app password, made in Account Security.",
        dav={"caldav": "https://caldav.calendar.yahoo.com/"},
    ),
    Provider(
        "AOL",
        ("aol.com",),
        Server(host="imap.aol.com", port=993),
        Server(host="smtp.aol.com", port=465),
        "AOL needs an app password, made in Account Security.",
    ),
    Provider(
        "Proton Bridge",
        ("proton.me", "protonmail.com", "protonmail.ch", "pm.me"),
        Server(host="127.0.0.1", port=1143, security="starttls"),
        Server(host="127.0.0.1", port=1025, security="starttls"),
        "Proton needs its Bridge running. Use the password that Bridge shows, and its exported certificate as ca_file.",
        exchangers=("protonmail.ch",),
    ),
)
