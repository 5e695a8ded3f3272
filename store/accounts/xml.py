"""Parses XML that a server has sent."""

from xml.etree import ElementTree


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str, system: str) -> None:
        raise ElementTree.ParseError("A DOCTYPE can define entities that expand without limit.")


def parse(data: bytes) -> ElementTree.Element:
    """Raises ElementTree.ParseError or, for an unknown encoding, ValueError or LookupError."""
    return ElementTree.fromstring(data, ElementTree.XMLParser(target=_NoDoctype()))
