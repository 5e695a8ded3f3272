"""Small messages, built in place."""

from store.mail.parse import parse
from store.mail.render import render

ARRIVED = 1_750_000_000


def wire(text):
    return text if isinstance(text, bytes) else text.replace("\n", "\r\n").encode()


def part(body, content_type="text/plain", *headers):
    return b"\r\n".join(map(wire, (f"Content-Type: {content_type}", *headers, "", body)))


def multipart(subtype, *parts, boundary="edge"):
    body = b"".join(wire(f"--{boundary}\n") + wire(each) + b"\r\n" for each in parts) + wire(f"--{boundary}--\n")
    return part(body, f'multipart/{subtype}; boundary="{boundary}"')


def with_header(line):
    return wire(line) + b"\r\nX-Other: 1\r\n\r\nHello\r\n"


def shown(raw):
    return render(parse(raw)).text()


def page(html):
    return render(parse(part(html, "text/html; charset=utf-8")))


def spans(document):
    return [tuple(span) for line in document.lines for span in line.spans]
