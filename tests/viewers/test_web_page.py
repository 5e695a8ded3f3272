"""The page that a browser gets."""

from base64 import b64encode

import pytest
from selectolax.lexbor import LexborHTMLParser

from store.errors import ShepError
from store.mail.parse import parse
from store.mail.web_page import web_page
from tests.mail.messages import multipart, part
from tests.support.viewers import attached, mail_with, picture

REMOTE = "http://127.0.0.1:9/remote"
LOADERS = [
    '<img src="URL">',
    '<img srcset="URL 1x">',
    '<image src="URL">',
    '<picture><source srcset="URL"><img></picture>',
    '<input type="image" src="URL">',
    '<body background="URL">',
    '<body style="background: url(URL)" onload="fetch(\'URL\')">',
    '<table><tr><td background="URL">a</table>',
    '<p style="background: url(URL)">a',
    "<p style=\"background: Url( 'URL' )\">a",
    r'<p style="background: \75 rl(URL)">a',
    '<p style="background: ur&#1;l(URL)">a',
    "<p style=\"background: image-set('URL' 1x)\">a",
    '<p style="--a: url(URL); background: var(--a)">a',
    '<style>@import "URL";</style>',
    r"<style>@\69mport url(URL);</style>",
    "<style>@media screen { p { background: -webkit-image-set('URL' 1x) } }</style><p>a",
    "<style>@font-face { font-family: f; src: url(URL) } p { font-family: f }</style><p>a",
    '<style media="all { p { background: url(URL) } } @media all">a {}</style><p>a',
    '<link rel="stylesheet" href="URL">',
    '<link rel="prefetch" href="URL">',
    '<link rel="preconnect" href="URL">',
    '<link rel="preload" as="image" href="URL">',
    '<link rel="icon" href="URL">',
    '<meta http-equiv="refresh" content="0; url=URL">',
    '<base href="URL/"><img src="a">',
    '<iframe src="URL"></iframe>',
    '<iframe srcdoc="<img src=URL>"></iframe>',
    '<frameset><frame src="URL"></frameset>',
    '<object data="URL"></object>',
    '<embed src="URL">',
    '<video poster="URL" src="URL"></video>',
    '<audio src="URL" autoplay></audio>',
    '<form action="URL"><button autofocus onfocus="form.submit()">a</button></form>',
    '<svg><image href="URL"/></svg>',
    '<svg><style>@import "URL";</style></svg>',
    '<script src="URL"></script>',
    '<script>fetch("URL")</script>',
    "<img src=a onerror=\"fetch('URL')\">",
    '<a href="javascript:fetch(\'URL\')" ping="URL">a</a>',
    '<!--[if mso]><img src="URL"><![endif]-->',
]


def page_of(html, *others):
    raw = b"Subject: </title><b>\r\n" + multipart("related", part(html, "text/html; charset=utf-8"), *others)
    return web_page(parse(raw)).decode()


@pytest.mark.parametrize("html", LOADERS)
def test_no_remote_address_is_left_for_a_browser_to_load(html):
    assert "127.0.0.1" not in page_of(html.replace("URL", REMOTE))


def test_the_policy_comes_before_anything_from_the_message():
    tree = LexborHTMLParser(page_of('<meta http-equiv="Content-Security-Policy" content="img-src *"><p>a'))
    (policy,) = tree.css("meta[http-equiv=Content-Security-Policy]")
    assert policy.attributes["content"].startswith("default-src 'none'; img-src data:;")
    assert (policy.parent.tag, tree.css_first("title").text()) == ("head", "</title><b>")


@pytest.mark.parametrize(
    "html",
    [
        r'<style>a { content: "\3c /style><img>" }</style>',
        '<style>a { content: "<\x01/style><img>" }</style>',
        "<math><mtext><table><mglyph><style><img></style></math>",
        '<noscript><p title="</noscript><img>"></noscript>',
    ],
)
def test_text_does_not_become_a_tag_when_the_page_is_parsed_again(html):
    assert "<img" not in page_of(html)


def test_a_newsletter_keeps_its_layout_and_its_links():
    page = page_of(
        '<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Transitional//EN" "x"><style><!-- td > a { color: red }'
        f"@import url(a); @media (width < 600px) {{ .c {{ background: #eee url({REMOTE}) }} }} --></style>"
        '<body bgcolor="#123456"><table width="600" cellpadding="0"><tr><td class="c" style="padding: 4px">'
        f'<font face="Arial">Café\x1b[31m</font><img src="{REMOTE}" alt="Logo" width="9"><a href="{REMOTE}">Shop</a>'
    )
    assert page.startswith('<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Transitional//EN">')
    assert "<style> td > a { color: red } @media (width < 600px) { .c { background: #eee none } } </style>" in page
    assert '<body bgcolor="#123456"><table width="600" cellpadding="0">' in page
    assert '<td class="c" style="padding: 4px"><font face="Arial">Café</font>' in page
    assert LexborHTMLParser(page).css_first("img").attributes == {"alt": "Logo", "width": "9"}
    assert f'<a href="{REMOTE}" rel="noopener noreferrer">Shop</a>' in page


def test_the_messages_own_pictures_are_inside_the_page():
    logo = attached("logo", "application/octet-stream", picture(), "Content-ID: <Logo@x>")
    page = page_of('<img src="cid:logo%40x"><p style="background: url(\'CID:Logo@x\')"><img src="cid:lost">', logo)
    url = f"data:image/png;base64,{b64encode(picture()).decode()}"
    assert f'<img src="{url}" alt="[picture]"><p style="background: url({url})"><img alt="[picture]">' in page


def test_svg_is_never_given_as_svg():
    drawing = attached("a.svg", "image/svg+xml", b"<svg/>", "Content-ID: <a>")
    assert "svg" not in page_of('<img src="cid:a"><img src="data:image/svg+xml;base64,AAAA">', drawing)


def test_a_picture_that_is_used_over_and_over_cannot_fill_the_disk(monkeypatch):
    monkeypatch.setattr("store.mail.web_page.MAX_PICTURE_BYTES", 10_000)
    logo = attached("a.png", "image/png", bytes(3000), "Content-ID: <a>")
    assert page_of('<img src="cid:a">' * 100, logo).count("data:image") == 2


def test_other_parts_of_the_text_follow_the_html():
    page = web_page(parse(mail_with(part("<p>One", "text/html"), part("GIF89a", "image/gif"), part("<footer>"))))
    assert page.index(b"One") < page.index(b"&lt;footer&gt;") < page.index(b"data:image/gif")


def test_deep_css_is_cut_and_deep_or_missing_html_is_refused():
    assert "127.0.0.1" not in page_of(f"<style>{'a(' * 5000} url({REMOTE})</style>")
    with pytest.raises(ShepError, match="too deeply nested"):
        page_of("<div>" * 5000)
    with pytest.raises(ShepError, match="no HTML version"):
        web_page(parse(part("Plain")))
