"""Decoding pictures for the terminal."""

import struct
import zlib

import pytest
from PIL import Image

from store.errors import ShepError
from store.mail.parse import parse
from store.viewers.pictures import read_picture
from tests.support.viewers import attached, mail_with, picture


def read(content):
    return read_picture(parse(mail_with(attached("a.png", "image/png", content))).attachments[0])


def claiming(side):
    """A small PNG whose header gives it this width and height."""
    header = b"IHDR" + struct.pack(">II", side, side) + picture()[24:29]
    return picture()[:12] + header + struct.pack(">I", zlib.crc32(header)) + picture()[33:]


def test_a_photo_is_turned_upright_and_scaled_down():
    turned = Image.Exif()
    turned[0x0112] = 6
    found = read(picture((4800, 100), kind="JPEG", exif=turned))
    assert (found.image.size, found.width, found.height) == ((50, 2400), 4800, 100)


def test_what_is_transparent_shows_white():
    assert read(picture(colour=(0, 0, 0, 0), mode="RGBA")).image.getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(
    "content, reason",
    [
        (claiming(9000), "more than 64 million pixels"),
        (claiming(100_000), "more than 64 million pixels"),
        (picture()[:50], "damaged"),
        (b"", "not a PNG"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a PNG"),
    ],
    ids=["large", "huge", "cut off", "empty", "PostScript"],
)
def test_a_huge_or_broken_picture_is_refused_with_the_reason(content, reason):
    with pytest.raises(ShepError, match=f"a.png .*{reason}"):
        read(content)
