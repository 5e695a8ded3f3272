"""The people whom a message's header fields name."""

import re

from store.mail.addresses import Address, parse_addresses
from store.mail.mime import Part

_VIA_LIST = re.compile(r"""['"]?(.+?)['"]? \(?via \S""")


def recipients(message: Part, field: str) -> tuple[Address, ...]:
    """The addresses in a field, which old mailers may repeat (RFC 5322 4.5.3)."""
    if field not in message.values:
        return ()
    values = [value for name, value in message.fields if len(name) == len(field) and name.lower() == field]
    return parse_addresses(",".join(values), message.charset)


def original_author(root: Part, sender: Address) -> Address | None:
    """The author, if a list has replaced From with "Ana via list <list@…>" to pass DMARC."""
    via = _VIA_LIST.match(sender[0][:400])
    kept = recipients(root, "x-original-from")
    if via and not kept:
        named = recipients(root, "reply-to") + recipients(root, "cc")
        kept = tuple(each for each in named if each[0] == via[1]) or recipients(root, "reply-to")
    for name, address in kept:
        if address.lower() != sender[1].lower():
            return name or (via[1] if via else ""), address
    return None
