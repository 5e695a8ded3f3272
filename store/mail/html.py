"""HTML as styled lines. Nothing is fetched, and the walk is a loop, so that no nesting can overflow the stack."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from store.mail.css import Look, hidden_selectors, look
from store.mail.document import LINK_NUMBER, Line, Span
from store.mail.links import Links, link_target
from store.mail.tables import Cell, arrange
from store.mail.text import clean, clean_line

_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_SKIPPED = {"head", "title", "style", "script", "template", "svg", "iframe", "select", "noembed", "noframes", "xml"}
_LISTS = {"ul", "ol", "menu"}
_PARAGRAPHS = {"p", "pre", "blockquote", "dl", "figure", *_HEADINGS, *_LISTS}
_BLOCKS = {"div", "li", "dt", "dd", "table", "tr", "td", "th", "caption", "center", "address", "form", "hr"}
_BLOCKS |= {"article", "aside", "details", "fieldset", "figcaption", "footer", "header", "legend", "main", "nav"}
_BLOCKS |= {"section", "summary", *_PARAGRAPHS}
_STYLES = {
    **dict.fromkeys(("b", "strong", "th", "dt"), "bold"),
    **dict.fromkeys(("i", "em", "cite", "var"), "italic"),
    **dict.fromkeys(("u", "ins"), "underline"),
    **dict.fromkeys(("s", "strike", "del"), "strike"),
    **dict.fromkeys(("code", "tt", "kbd", "samp", "pre"), "code"),
    **dict.fromkeys(_HEADINGS, "heading"),
}
# Newsletters pad their previews with characters that take no room. A joiner inside a word or an emoji stays.
_PADDING = re.compile("[\u00ad\u034f\u200b\u2060\u2800]|(?<!\\S)[\u200c\u200d]++")
_RIGHT_ALIGNED = re.compile(r"text-align\s*+:\s*+right", re.IGNORECASE)
_MAX_INDENT = 24
_MAX_QUOTE = 30
_PLAIN_LOOK = Look()

Attributes = dict[str, str | None]


class _Table:
    def __init__(self, may_be_data: bool) -> None:
        self.rows: list[list[Cell]] = [[]]
        self.may_be_data = may_be_data


class _Context(NamedTuple):
    """What an element hands down to its children."""

    style: str = ""
    tiny: bool = False
    quote: int = 0
    indent: int = 0
    preformatted: bool = False
    wrap: bool = True
    in_link: bool = False
    counter: list[int] | None = None  # The next number of the enclosing ordered list.
    table: _Table | None = None


def html_lines(tree: LexborHTMLParser, links: Links) -> list[Line]:
    if tree.body is None:
        return []
    hidden = hidden_selectors(sheet.text() for sheet in tree.css("style"))
    # A page that hides everything relies on rules that are not read here to show it again.
    return _Renderer(links, hidden).render(tree.body) or _Renderer(links, None).render(tree.body)


class _Renderer:
    def __init__(self, links: Links, hidden: set[str] | None) -> None:
        self.links = links
        self.hidden = hidden  # None shows everything.
        self.lines: list[Line] = []
        self.spans: list[Span] = []
        self.context = self.line_context = _Context()
        self.space: str | None = None  # The style of a space that is owed before the next word.
        self.bullet = ""

    def render(self, body: LexborNode) -> list[Line]:
        stack: list[tuple[LexborNode, _Context, Callable[[], None] | None, int]] = []
        node = body.first_child
        while node is not None or stack:
            if node is None:
                node, outer, finish, gap = stack.pop()
                if gap:
                    self.end_line()
                if finish:
                    finish()
                self.context = outer
                if gap == 2:
                    self.blank_line()
            elif (tag := node.tag or "-") == "-text":
                self.write(node.text_content or "")
            elif tag[0] != "-" and tag not in _SKIPPED:
                outer = self.context
                if opened := self.open(tag, node.attributes):
                    stack.append((node, outer, *opened))
                    node = node.first_child
                    continue
            node = node.next
        self.end_line()
        return _tidy(self.lines)

    def open(self, tag: str, attributes: Attributes) -> tuple[Callable[[], None] | None, int] | None:
        """Enter an element. Returns what ends it and its gap (1: a line break, 2: a blank line), or None to skip it."""
        css = look(style) if (style := attributes.get("style")) else _PLAIN_LOOK
        if attributes and self.is_hidden(tag, attributes, css):
            return None
        if tag in ("br", "img", "hr"):
            self.write_empty_element(tag, attributes)
            return None
        gap = self.gap(tag, attributes, css)
        if gap:
            self.end_line()
        if gap == 2:
            self.blank_line()
        context = self.context
        tiny = css.tiny and self.hidden is not None
        if tag in _STYLES or css.styles or tiny != context.tiny:
            context = _Context(_with(context.style, _STYLES.get(tag, ""), *css.styles), tiny, *context[2:])
        if tag == "pre" or css.preformatted:
            context = context._replace(preformatted=True, wrap=tag != "pre" and context.wrap)
        self.context, finish = self.structure(tag, attributes, context)
        return finish, gap

    def gap(self, tag: str, attributes: Attributes, css: Look) -> int:
        if tag not in _BLOCKS:
            return css.display == "block"
        if css.display == "inline" and tag in ("div", "p"):
            return 0
        # Outlook writes each line as a paragraph with no margin, and nested lists stay close to their parent.
        tight = css.tight or attributes.get("class") == "MsoNormal" or (tag in _LISTS and self.context.indent > 0)
        return 2 if tag in _PARAGRAPHS and not tight else 1

    def structure(
        self, tag: str, attributes: Attributes, context: _Context
    ) -> tuple[_Context, Callable[[], None] | None]:
        if tag == "a" and (url := link_target(attributes.get("href") or "")):
            return context._replace(style=_with(context.style, "link"), in_link=True), partial(self.end_link, url)
        if tag == "blockquote":
            return context._replace(quote=min(context.quote + 1, _MAX_QUOTE), indent=0), None
        if tag in _LISTS:
            return context._replace(counter=[_number(attributes, "start", 1)] if tag == "ol" else None), None
        if tag in ("li", "dd"):
            self.bullet = "• " if tag == "li" else "  "
            if tag == "li" and context.counter:
                number = _number(attributes, "value", context.counter[0])
                self.bullet, context.counter[0] = f"{number}. ", number + 1
            return context._replace(indent=min(context.indent + len(self.bullet), _MAX_INDENT)), self.end_item
        if tag == "table":
            if context.table:
                context.table.may_be_data = False
            table = _Table(attributes.get("role") != "presentation")
            return context._replace(table=table, indent=0), lambda: arrange(table.rows, self.lines, table.may_be_data)
        if tag == "tr" and context.table:
            context.table.rows.append([])
        elif tag in ("td", "th") and context.table:
            return context, partial(self.end_cell, context.table.rows[-1], len(self.lines), tag, attributes)
        return context, None

    def is_hidden(self, tag: str, attributes: Attributes, css: Look) -> bool:
        if self.hidden is None:
            return False
        if css.hidden or "hidden" in attributes:
            return True
        if not self.hidden or css.display:
            return False
        names = [f".{name}" for name in (attributes.get("class") or "").split()] + [f"#{attributes.get('id')}"]
        return any(name in self.hidden or tag + name in self.hidden for name in names)

    def write_empty_element(self, tag: str, attributes: Attributes) -> None:
        if tag == "br":
            self.break_line()
        elif tag == "hr":
            self.end_line()
            self.lines.append(Line((Span("─" * 40, "dim"),), self.context.quote, wrap=False))
        elif (alt := clean_line(attributes.get("alt") or "")) and _number(attributes, "width", 2) > 1:
            is_symbol = not any(character.isalnum() for character in alt)  # An emoji sent as a picture.
            self.add([Span(alt if is_symbol else f"[{alt}]", "link" if self.context.in_link else "dim")])

    def write(self, text: str) -> None:
        context = self.context
        if context.tiny:
            return
        if text.isascii():
            text = text if text.isprintable() else clean(text)
        else:
            text = _PADDING.sub("", _PADDING.sub("", clean(text)))  # Removing padding can strand a joiner.
        if context.preformatted:
            for index, row in enumerate(text.split("\n")):
                if index:
                    self.break_line()
                if row:
                    self.add_text(row.expandtabs())
            return
        if text[:1].isspace() and self.space is None:
            self.space = context.style
        if words := " ".join(text.split()):
            self.add_text(words)
            if text[-1].isspace():
                self.space = context.style
        elif "\xa0" in text and not self.spans and not context.table:
            self.blank_line()  # <p>&nbsp;</p>

    def add_text(self, text: str) -> None:
        style = self.context.style
        self.add([Span(text, style)] if self.context.in_link else self.links.spans(text, style))

    def add(self, spans: list[Span]) -> None:
        if not self.spans:
            self.line_context = self.context
            if prefix := self.bullet.rjust(self.context.indent):
                self.spans.append(Span(prefix))
            self.bullet = ""
        elif self.space is not None:
            self.spans.append(Span(" ", self.space))
        self.space = None
        self.spans += spans

    def end_link(self, url: str) -> None:
        number = Span(f"[{self.links.number(url)}]", LINK_NUMBER)
        if self.spans:
            self.spans.append(number)
        elif self.lines and self.lines[-1].spans and self.lines[-1].spans[-1].style.endswith("link"):
            self.lines[-1] = self.lines[-1]._replace(spans=(*self.lines[-1].spans, number))  # A link around a block.
        else:
            self.add([number])

    def end_item(self) -> None:
        self.bullet = ""

    def end_cell(self, row: list[Cell], start: int, tag: str, attributes: Attributes) -> None:
        right = attributes.get("align") == "right" or bool(_RIGHT_ALIGNED.search(attributes.get("style") or ""))
        columns, rows = max(_number(attributes, "colspan", 1), 1), max(_number(attributes, "rowspan", 1), 1)
        row.append(Cell(start, len(self.lines), columns, rows, tag == "th", right))

    def end_line(self) -> None:
        if self.spans:
            context = self.line_context
            self.lines.append(Line(tuple(self.spans), context.quote, context.wrap, context.indent))
            self.spans = []

    def break_line(self) -> None:
        if self.spans:
            self.end_line()
        else:
            self.lines.append(Line((), self.context.quote, self.context.wrap))

    def blank_line(self) -> None:
        if self.lines and self.lines[-1].spans:
            self.lines.append(Line((), self.context.quote))


@lru_cache(maxsize=1024)
def _with(style: str, *names: str) -> str:
    """The style with more names. "link" sorts last."""
    return " ".join(sorted({*style.split(), *names} - {""}, key=lambda name: (name == "link", name)))


def _number(attributes: Attributes, name: str, default: int) -> int:
    value = (attributes.get(name) or "").strip()
    return int(value) if value.isdecimal() and len(value) < 10 else default


def _tidy(lines: list[Line]) -> list[Line]:
    """Leave one blank line between blocks, quoted no deeper than either, and none at the ends."""
    tidy: list[Line] = []
    blank: Line | None = None
    for line in lines:
        if not line.spans and line.wrap:
            blank = line if blank is None or line.quote < blank.quote else blank
            continue
        if blank is not None and tidy:
            tidy.append(Line((), min(blank.quote, line.quote, tidy[-1].quote)))
        blank = None
        tidy.append(line)
    return tidy
