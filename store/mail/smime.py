"""The text inside opaque S/MIME signed mail (RFC 8551 3.5.2). The signature is not checked."""

_DATA_FOLLOWS = bytes.fromhex("06092a864886f70d010701a0")  # The OID id-data, then the tag of eContent: RFC 5652 5.2.
_OCTETS, _CONSTRUCTED_OCTETS = b"\x04", b"\x24"
_MAX_PIECES = 500_000


def signed_content(signed_data: bytes) -> bytes:
    """What was signed, or b"" if it is not there, as in encrypted mail or a bundle of certificates."""
    found = signed_data.find(_DATA_FOLLOWS, 0, 512)
    if found < 0:
        return b""
    position, _ = _value(signed_data, found + len(_DATA_FOLLOWS))
    if signed_data.startswith(_CONSTRUCTED_OCTETS, position):  # Streaming signers write it in pieces: X.690 8.7.3.
        position, _ = _value(signed_data, position + 1)
    pieces: list[bytes] = []
    while signed_data.startswith(_OCTETS, position) and len(pieces) < _MAX_PIECES:
        start, position = _value(signed_data, position + 1)
        pieces.append(signed_data[start:position])
    return b"".join(pieces)


def _value(data: bytes, length_at: int) -> tuple[int, int]:
    """The start and end of the value whose length is written at this offset (X.690 8.1.3)."""
    first = int.from_bytes(data[length_at : length_at + 1])
    start = length_at + 1
    if first < 0x80:
        return start, start + first
    digits = first & 0x7F
    return start + digits, min(start + digits + int.from_bytes(data[start : start + digits]), len(data))
