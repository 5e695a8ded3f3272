"""The options that sign and encrypt mail, and the question when a recipient has no key."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from shep_cli import output, terminal
from shep_cli.unlocking import unlocking
from store.errors import ShepError
from store.producer.sending import AS_SAVED, Choice
from store.producer.staging import Staged

if TYPE_CHECKING:
    from shep_cli.sending import Outgoing
    from store.crypto.protection import MissingKeys
    from store.producer.writing import Writing

Sign = Annotated[bool | None, Option(help="Sign it. By default if it is encrypted, or as the identity says.")]
Encrypt = Annotated[
    bool | None, Option(help="Encrypt it. By default if it answers encrypted mail, or as the identity says.")
]


def send_writing(writing: "Writing", when: float | None, outgoing: "Outgoing") -> Staged:
    def send(choice: Choice) -> Staged:
        letter = writing.letter = choice.made(writing.letter)
        if writing.draft and choice.encrypt is not None:
            writing.save(letter)
        return writing.send(when, outgoing.options)

    return with_keys(send)


def with_keys(send: Callable[[Choice], Staged], choice: Choice = AS_SAVED) -> Staged:
    """Sends, asking for what is missing: a passphrase, or what to do about a recipient's key."""
    while True:
        try:
            return unlocking(partial(send, choice))
        except ShepError as error:
            from store.crypto.protection import MissingKeys  # Most mail is sent without loading it.

            if not isinstance(error, MissingKeys):
                raise
            choice = _settled(error, choice)


def _settled(missing: "MissingKeys", choice: Choice) -> Choice:
    from store.crypto import keyring, protection  # As above.

    doubtful = missing.doubtful.items()
    can_look_up = missing.scheme == "openpgp"
    if not terminal.is_interactive():
        remedies = ["`shep key find ADDRESS` asks its domain for one."] * can_look_up
        remedies += [f"Once you have compared it, `shep key confirm {key} {name}`." for name, key in doubtful]
        raise ShepError(" ".join([str(missing), *remedies, "--no-encrypt sends it in clear."]))
    output.note(str(missing))
    for address, fingerprint in doubtful:
        output.note(f"The key of {address} is {keyring.spaced(fingerprint)}")
    offered = {"l": "[l]ook keys up at their domains" * can_look_up, "u": "[u]se that key this once" * bool(doubtful)}
    answer = terminal.ask(f"{', '.join(filter(None, [*offered.values(), 'send in [c]lear']))} or [s]top?", "s").lower()
    if answer[:1] == "l" and can_look_up:
        published, problems = protection.look_up(missing.lacking)
        for problem in problems:
            output.note(problem)
        return choice._replace(accepted=(*(choice.accepted or ()), *published))
    if answer[:1] == "u" and doubtful:
        return choice._replace(accepted=(*(choice.accepted or ()), *(key for _, key in doubtful)))
    if answer in ("c", "clear"):  # Not "cancel".
        terminal.confirm("Send it without encryption, so that every server on its way can read it?", False)
        return choice._replace(encrypt=False)
    raise ShepError("Nothing was sent.")
