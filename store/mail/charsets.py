"""Bytes to text, whether the charset label is right, wrong or missing."""

import codecs
from functools import lru_cache

import webencodings

# Labels that mail uses, and that the WHATWG table lacks, refuses or maps to a narrower codec than senders mean.
_MAIL_CODECS = {
    "utf-7": "utf-7",
    "unicode-1-1-utf-7": "utf-7",
    "iso-2022-jp": "iso2022_jp_ext",
    "iso-2022-kr": "iso2022_kr",
    "hz-gb-2312": "hz",
    "utf-16": "utf-16",
}
_NOT_CHARSETS = {"ascii", "charmap", "idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape"}


def is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def decode_text(data: bytes, label: str = "") -> str:
    codec = codec_for(label)
    if codec == "iso2022_jp_ext" and b"\x1b" not in data:
        codec = ""  # Without an escape it can only be ASCII, or mislabelled.
    if codec == "utf-16" and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        codec = "utf-16-be"  # RFC 2781 4.3
    # Senders put their default label on anything, so these three are believed only if the bytes agree.
    if codec in ("", "utf-8", "cp1252") and b"\x1b$B" not in data:
        text = data.decode(errors="replace")
        damage = text.count("\ufffd")
        # A list's footer in another charset must not spoil the rest.
        if not damage or len(text) - len(text.encode("ascii", "ignore")) >= 3 * damage:
            return text
    if codec in ("", "utf-8"):
        import chardet  # Slow to load, and nearly all mail is labelled or UTF-8.

        guess = chardet.detect(data, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
        codec = guess["encoding"] or "utf-8"
    return data.decode(codec, "shep-jis" if codec == "iso2022_jp_ext" else "replace")


def _windows_jis(error: UnicodeError) -> tuple[str, int]:
    """Windows puts circled digits and the like in a row that JIS X 0208 leaves empty and JIS X 0213 adopted."""
    assert isinstance(error, UnicodeDecodeError)
    pair = bytes(byte | 0x80 for byte in error.object[error.start : error.end])
    return pair.decode("euc_jis_2004", "replace"), error.end


codecs.register_error("shep-jis", _windows_jis)


@lru_cache(maxsize=256)
def codec_for(label: str) -> str:
    """The Python codec for a label, or "" if the label says nothing about bytes above 127."""
    label = label.strip("\"' \t").lower().removeprefix("3d")  # "charset=3Dutf-8": a header that was encoded twice.
    if not label.isascii() or label in ("", "us-ascii", "ascii", "ansi_x3.4-1968"):
        return ""
    if label in _MAIL_CODECS:
        return _MAIL_CODECS[label]
    encoding = webencodings.lookup(label)
    if encoding and encoding.name not in ("replacement", "x-user-defined"):
        name = str(encoding.codec_info.name)
        return "gb18030" if name == "gbk" else name
    try:
        b"a".decode(label, "replace")  # Refuses codecs such as "hex" and "zlib".
        name = codecs.lookup(label).name
    except (LookupError, ValueError):
        return ""
    return "" if name in _NOT_CHARSETS else name
