"""Decoding an attached picture within limits, for drawing in a terminal."""

from io import BytesIO
from typing import NamedTuple

from PIL import Image, ImageOps, UnidentifiedImageError

from store.errors import ShepError
from store.mail.parse import Attachment

MAX_BYTES = 50_000_000
MAX_PIXELS = 64_000_000
_LONGEST_SIDE = 2400  # More than a terminal shows.
# Of Pillow's other decoders, some run programs and some write over the screen.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP")


class Picture(NamedTuple):
    image: Image.Image  # Upright, opaque, and scaled down if it is large.
    width: int  # As it was sent.
    height: int


def read_picture(attachment: Attachment) -> Picture:
    name = attachment.name
    if attachment.size > MAX_BYTES:
        raise ShepError(f"{name} is too large to show here: it has more than {MAX_BYTES // 10**6} MB.")
    try:
        image = Image.open(BytesIO(b"".join(attachment.pieces())), formats=_FORMATS)  # Reads only the header.
        width, height = image.size
        if width * height > MAX_PIXELS:
            raise Image.DecompressionBombError
        return Picture(_for_a_terminal(image), width, height)
    except Image.DecompressionBombError:
        reason = f"is too large to show here: it has more than {MAX_PIXELS // 10**6} million pixels"
    except UnidentifiedImageError:
        reason = "cannot be shown here: it is not a PNG, JPEG, GIF, WebP, AVIF or BMP picture"
    except Exception:  # The decoders report malformed input with many kinds of error.
        reason = "cannot be shown: the picture is damaged"
    raise ShepError(f"{name} {reason}.")


def _for_a_terminal(image: Image.Image) -> Image.Image:
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), reducing_gap=1)
    upright = (ImageOps.exif_transpose(image) or image).convert("RGBA")
    paper = Image.new("RGB", upright.size, "white")  # A transparent logo is drawn for a white page.
    paper.paste(upright, mask=upright)
    return paper
