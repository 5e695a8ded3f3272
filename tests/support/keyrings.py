"""People with GnuPG homes of their own, and the mail that they sign and encrypt without Shep."""

import base64
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

PASSPHRASE = "adadad!s"  # Each letter is a command in the app.


def crlf(text):
    return (text.encode() if isinstance(text, str) else text).replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def entity(text, kind="text/plain; charset=utf-8", headers=""):
    return crlf(f"{headers}Content-Type: {kind}\n\n") + crlf(text)


def multipart(kind, *parts):
    boundary = os.urandom(6).hex().encode()
    head = crlf(f"Content-Type: multipart/{kind}; boundary={boundary.decode()}\n\n")
    return head + b"".join(b"--%s\r\n%s\r\n" % (boundary, part) for part in parts) + b"--%s--\r\n" % boundary


def pgp_encrypted(armour, exchange=False):
    parts = entity("Version: 1\n", "application/pgp-encrypted"), entity(armour, "application/octet-stream")
    if exchange:
        return multipart("mixed", entity(""), *parts)
    return multipart('encrypted; protocol="application/pgp-encrypted"', *parts)


def pgp_signed(content, signature):
    return multipart(
        'signed; protocol="application/pgp-signature"', content, entity(signature, "application/pgp-signature")
    )


def message(content, sender="bo@example.com", to="ana@example.org", subject="Outside", headers=""):
    head = f"From: {sender}\nTo: {to}\nSubject: {subject}\nDate: Mon, 02 Mar 2020 09:30:00 +0000\n"
    return crlf(f"{head}Message-ID: <{os.urandom(8).hex()}@example.com>\n{headers}MIME-Version: 1.0\n") + content


class Person:
    """Use it as a context manager. Its home has a short path, since a socket's is limited."""

    def __init__(self, address, passphrase="", has_key=True, expires="never", made=None):
        self.address, self.passphrase = address, passphrase
        self.home = Path(tempfile.mkdtemp(prefix="gpg"))
        self.environment = {"GNUPGHOME": str(self.home)}
        pinentry = shutil.which("pinentry-curses")
        settings = "s2k-count 65536\ndisable-scdaemon\n" + f"pinentry-program {pinentry}\n" * bool(pinentry)
        (self.home / "gpg-agent.conf").write_text(settings)
        self._when = ["--faked-system-time", made] if made else []
        if has_key:
            self.gpg("--quick-generate-key", f"Some One <{address}>", "future-default", "default", expires)
            self.fingerprint = self.gpg("--with-colons", "-K").decode().split("fpr:::::::::")[1][:40]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.lock()
        shutil.rmtree(self.home, ignore_errors=True)

    def run(self, *command, given=b"", check=True):
        done = subprocess.run(command, input=given, capture_output=True, env=os.environ | self.environment)
        assert not (check and done.returncode), done.stderr.decode()
        return done

    def gpg(self, *arguments, given=b""):
        secret = ["--pinentry-mode", "loopback", "--passphrase", self.passphrase]
        return self.run("gpg", "--batch", "--yes", *secret, *self._when, *arguments, given=given).stdout

    def lock(self):
        self.run("gpgconf", "--kill", "all")

    @property
    def public(self):
        return self.gpg("--armor", "--export", self.fingerprint)

    def learn(self, *others, confirm=True):
        for other in others:
            self.gpg("--import", given=other.public)
            if confirm:
                self.gpg("--quick-lsign-key", other.fingerprint)

    def revocation(self):
        return (self.home / f"openpgp-revocs.d/{self.fingerprint}.rev").read_bytes().replace(b":-----", b"-----")

    def signed(self, content):
        return pgp_signed(content, self.gpg("--armor", "--detach-sign", given=content))

    def armour(self, content, to, sign=False, options=()):
        self.gpg("--import", given=to.public)
        recipient = "--trust-model", "always", "--recipient", to.fingerprint
        return self.gpg("--armor", *recipient, *["--sign"] * sign, *options, "--encrypt", given=content)

    def encrypted(self, content, to, sign=True):
        return pgp_encrypted(self.armour(content, to, sign))

    def decrypt(self, raw):
        """The text of a PGP/MIME message, and gpg's status lines."""
        armour = raw[raw.index(b"-----BEGIN PGP MESSAGE") : raw.index(b"-----END PGP MESSAGE") + 26]
        done = self.run("gpg", "--batch", "--status-fd", "2", "--decrypt", given=armour, check=False)
        return done.stdout, done.stderr.decode()


class Authority:
    """Issues S/MIME certificates, with OpenSSL."""

    def __init__(self, folder):
        self.folder, self.certificate = folder, folder / "ca.crt"
        usage = "-addext", "keyUsage=critical,keyCertSign,cRLSign"
        self.openssl("req", "-x509", *self._new_key("ca"), "-out", "ca.crt", "-subj", "/CN=Authority", *usage)

    def openssl(self, *arguments, given=b""):
        done = subprocess.run(["openssl", *map(str, arguments)], input=given, capture_output=True, cwd=self.folder)
        assert not done.returncode, done.stderr.decode()
        return done.stdout

    def _new_key(self, name):
        return "-newkey", "rsa:2048", "-nodes", "-keyout", f"{name}.key"

    def issue(self, address, days=30, revocations=None):
        if not (self.folder / f"{address}.crt").exists():
            names, usage = f"subjectAltName=email:{address}", "keyUsage=digitalSignature,keyEncipherment"
            subject = "-subj", f"/CN={address.partition('@')[0]}", "-addext", names, "-addext", usage
            subject += ("-addext", f"crlDistributionPoints=URI:{revocations}") if revocations else ()
            request = self.openssl("req", *self._new_key(address), *subject)
            issuer = "-CA", "ca.crt", "-CAkey", "ca.key", "-copy_extensions", "copy"
            self.openssl("x509", "-req", *issuer, "-days", days, "-out", f"{address}.crt", given=request)
        return self.folder / f"{address}.crt"

    def revoke(self, address):
        """Returns the list of revoked certificates, in DER."""
        (self.folder / "index").touch()
        (self.folder / "ca.cnf").write_text("[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\n")
        own = "ca", "-config", "ca.cnf", "-cert", "ca.crt", "-keyfile", "ca.key"
        self.openssl(*own, "-revoke", f"{address}.crt")
        return self.openssl("crl", "-outform", "DER", given=self.openssl(*own, "-gencrl", "-crldays", 9))

    def enrol(self, person, *correspondents, trust=True):
        """Gives the person's gpgsm their own certificate and key, and those certificates."""
        person.run("gpgsm", "--batch", "--import", self.certificate, *map(self.issue, correspondents))
        old = "-keypbe", "PBE-SHA1-3DES", "-certpbe", "NONE", "-macalg", "sha1"  # gpgsm 2.2 reads no newer.
        files = "-in", self.issue(person.address), "-inkey", f"{person.address}.key"
        bundle = person.home / "own.p12"
        bundle.write_bytes(self.openssl("pkcs12", "-export", *files, *old, "-passout", f"pass:{person.passphrase}"))
        secret = "--pinentry-mode", "loopback", "--passphrase-fd", "0"
        person.run("gpgsm", "--batch", *secret, "--import", bundle, given=f"{person.passphrase}\n".encode())
        if trust:
            printed = self.openssl("x509", "-in", "ca.crt", "-noout", "-fingerprint", "-sha1").decode()
            (person.home / "trustlist.txt").write_text(f"{printed.partition('=')[2].strip()} S\n")
        person.lock()

    def signed(self, content, address, opaque=False):
        signer = "-signer", self.issue(address), "-inkey", f"{address}.key"
        return self._entity("-sign", *signer, *["-nodetach"] * opaque, given=content)

    def encrypted(self, content, address, cipher="-aes256"):
        return self._entity("-encrypt", cipher, self.issue(address), given=content)

    def _entity(self, *arguments, given):
        return crlf(self.openssl("cms", arguments[0], "-crlfeol", *arguments[1:], given=given).partition(b"\n")[2])

    def decrypt(self, raw, address):
        return self.openssl("cms", "-decrypt", "-inkey", f"{address}.key", "-recip", f"{address}.crt", given=raw)

    def verify(self, raw, address):
        """The content. It fails unless the chain holds, and ends in that address."""
        return self.openssl("cms", "-verify", "-CAfile", "ca.crt", "-verify_email", address, given=raw)


def flipped(raw, place):
    """An S/MIME entity with one bit changed, that share of the way through its data."""
    head, _, body = raw.partition(b"\r\n\r\n")
    data = bytearray(base64.b64decode(body))
    data[int(len(data) * place)] ^= 1
    return head + b"\r\n\r\n" + crlf(base64.encodebytes(data))
