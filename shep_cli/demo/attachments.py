"""Small but valid files to attach to the sample mail, chosen by the name's ending."""

import math
import struct
import zlib
from datetime import datetime

from shep_cli.demo.events import invitation
from store.mail.compose.letter import Enclosure


def attachment(name: str, now: datetime) -> Enclosure:
    title, _, ending = name.rpartition(".")
    match ending:
        case "pdf":
            return Enclosure(name, "application/pdf", _pdf(title.replace("-", " ").capitalize()))
        case "png":
            return Enclosure(name, "image/png", _chart())
        case "ics":
            return Enclosure(name, "text/calendar", invitation(now).encode())
    rows = "".join(f"{hour},{_tide(hour):.2f}\n" for hour in range(72))
    return Enclosure(name, "text/csv", f"hour,height_m\n{rows}".encode())


def _tide(hour: float) -> float:
    return 2.4 + 1.5 * math.sin(hour * math.tau / 12.42) + 0.5 * math.sin(hour * math.tau / 23.93)


def _chart(width: int = 240, height: int = 120) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    surface = [height * (1 - _tide(x / 5) / 5) for x in range(width)]
    rows = b"".join(b"\0" + bytes(y > level for level in surface) for y in range(height))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0))
    palette = chunk(b"PLTE", bytes.fromhex("f4f1ea 2a6f97"))
    return b"\x89PNG\r\n\x1a\n" + header + palette + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def _pdf(title: str) -> bytes:
    page = f"BT /F1 24 Tf 72 760 Td ({title}) Tj ET"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R"
        " /Resources << /Font << /F1 5 0 R >> >> >>",
        f"<< /Length {len(page)} >>\nstream\n{page}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    document, offsets = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        offsets += f"{len(document):010} 00000 n \n"
        document += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(document)}\n%%EOF\n"
    return f"{document}xref\n0 {size}\n{offsets}{trailer}".encode()
