"""`shep key`."""

from typing import Annotated

from typer import Argument

from shep_cli import output, terminal
from shep_cli.commands import attachment
from shep_cli.options import Yes
from shep_cli.targets import One
from shep_cli.unlocking import unlocking
from store.crypto import engine, keyring
from store.crypto.keyring import Key
from store.errors import ShepError, UsageError


def list_keys(address: Annotated[str | None, Argument(metavar="[ADDRESS]", help="Only its keys.")] = None) -> None:
    """List the keys and certificates that GnuPG has, and how each stands to its addresses."""
    schemes = list(filter(engine.is_installed, engine.PROGRAMS))
    if not schemes:
        raise engine.NotInstalled("openpgp")
    patterns = [f"<{address.strip('<> ')}>"] if address else []
    _tell([key for scheme in schemes for key in keyring.listed(scheme, patterns)])


def find(address: Annotated[str, Argument(metavar="ADDRESS", help="Whose key to ask for.")]) -> None:
    """Ask an address's domain for its OpenPGP key (WKD), and import it."""
    _tell(keyring.look_up(address))


def import_key(
    named: One,
    which: Annotated[str | None, Argument(metavar="[WHICH]", help="Its number or name, if there are several.")] = None,
) -> None:
    """Import a key that is attached to a message. That does not confirm it."""
    files = attachment.read_attachments(named)
    likely = [] if which else [each for each in files if each.may_be_key]
    chosen = attachment.single(likely or attachment.pick(files, [which] if which else [], named.message))
    _tell(keyring.import_keys(chosen.pieces()))


def confirm(
    fingerprint: Annotated[str, Argument(metavar="FINGERPRINT", help="All of it, as its owner has told it to you.")],
    address: Annotated[str, Argument(metavar="ADDRESS", help="The one of its addresses to certify.")],
    yes: Yes = False,
) -> None:
    """Certify that an OpenPGP key belongs to an address, for this device alone."""
    if len(digits := keyring.digits_of(fingerprint)) < 40:
        raise UsageError("Give the whole fingerprint, of 40 digits. A shorter id can be forged.")
    if (key := keyring.by_fingerprint("openpgp", digits)) is None:
        raise ShepError(f"There is no OpenPGP key {digits}. `shep key list` shows those that you have.")
    terminal.confirm(f"Has {address} told you, not by mail, that their key is {keyring.spaced(key.fingerprint)}?", yes)
    unlocking(lambda: keyring.confirm(key, address))
    _tell(keyring.listed("openpgp", [key.fingerprint]))


def _tell(keys: list[Key]) -> None:
    found = [(key, address, str(key.standing_for(address))) for key in keys for address in key.addresses]
    if output.wants_json():
        shapes = [
            {"address": address, "standing": standing, "scheme": key.scheme, "fingerprint": key.fingerprint}
            for key, address, standing in found
        ]
        output.document({"keys": shapes})
    else:
        rows = [(key.fingerprint, engine.NAMES[key.scheme], standing, address) for key, address, standing in found]
        output.table(rows, "< < < <", empty="There are no keys.")
