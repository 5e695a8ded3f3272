"""Bytes to text, whether the charset label is right, wrong or missing."""

import codecs
import re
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
# On a line or two the detector needs narrowing: to the charsets of mail, and to those that fit the shape of the bytes.
_CENTRAL_EUROPEAN = ["cp1250", "iso8859_2"]
_CANDIDATES = ["cp1252", *_CENTRAL_EUROPEAN]
_CANDIDATES += ["cp1251", "koi8_r", "cp1253", "cp1255", "cp1256", "cp932", "euc_jp", "cp949", "gb18030", "big5"]
_NOT_LATIN = re.compile(rb"[\x80-\xff]{4}|(?:[\x80-\xff]\S){4}")
_NOT_WESTERN = re.compile(rb"[a-z][\x9a\x9d-\x9f\xb1\xb3\xb6\xb9\xbc\xbe\xbf][a-z]")  # Such as "s³owo".
_EUC_KANA_WORDS = re.compile(rb"(?:[\xa4\xa5][\xa1-\xf6]){3}")
_SAMPLE_BYTES = 4096


def decode_text(data: bytes, label: str = "") -> str:
    codec = codec_for(label)
    if not codec and b"\x1b$B" in data and data.isascii():
        codec = "iso2022_jp_ext"
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        codec = "utf-16"
    elif codec == "utf-16":
        codec = "utf-16-le" if data[1:2] == b"\0" else "utf-16-be"  # Big-endian by default: RFC 2781 4.3.
    # Legacy text is almost never valid UTF-8 by chance, while UTF-8 is often sent under a default Western label.
    for attempt in ("utf-8", codec) if codec in ("", "cp1252") else (codec, "utf-8"):
        try:
            if attempt:
                return data.decode(attempt)
        except UnicodeError:
            if attempt == codec != "utf-8" and data.isascii():
                break
    if codec == "iso2022_jp_ext" and b"\x1b" in data:
        return data.decode(codec, "shep-jis")
    if codec in ("", "utf-8", "iso2022_jp_ext"):
        damaged = data.decode("utf-8", "replace")
        errors = damaged.count("\ufffd")
        if len(damaged) - len(damaged.encode("ascii", "ignore")) >= 3 * errors:
            return damaged
        codec = _detect(data)
    return data.decode(codec, "replace")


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


def _detect(data: bytes) -> str:
    # Only lines with 8-bit bytes tell charsets apart, and whole lines never cut a character in two.
    lines = []
    size = 0
    for line in data.splitlines():
        if not line.isascii() and size < _SAMPLE_BYTES:
            lines.append(line)
            size += len(line)
    sample = b"\n".join(lines)
    if _EUC_KANA_WORDS.search(sample) and "\ufffd" not in sample.decode("euc_jp", "replace"):
        return "euc_jp"
    is_latin = not _NOT_LATIN.search(sample)
    if is_latin and not _NOT_WESTERN.search(sample):
        return "cp1252"

    from charset_normalizer import from_bytes

    candidates = _CENTRAL_EUROPEAN if is_latin else _CANDIDATES
    matches = from_bytes(sample, cp_isolation=candidates, preemptive_behaviour=False)
    best = matches.best()
    if best is None or any("cp1252" in match.could_be_from_charset and match.chaos <= best.chaos for match in matches):
        return "cp1252"  # By far the most common unlabelled charset, so it wins a tie.
    return best.encoding
