"""A message's CSS for a browser, without anything that would load from elsewhere."""

import re
from collections.abc import Callable, Iterable, Iterator

import tinycss2
from tinycss2 import ast

Embed = Callable[[str], str | None]
"""Gives a picture's address as a data: URL, or None if the message does not hold the picture."""

_AT_RULES = {"media", "supports", "container", "layer", "keyframes", "-webkit-keyframes", "page"}
# These take an address as a plain string, or run a script.
_LOADING_FUNCTIONS = {"image", "image-set", "-webkit-image-set", "src", "expression"}
_MAY_LOAD = re.compile(r"[(@\\<]")
_TAG_START = re.compile(r"<(?=[a-zA-Z/!?])")
_MAX_DEPTH = 20


def local_css(source: str, embed: Embed) -> str:
    """Takes a style sheet or a style attribute. The result cannot end the <style> element that holds it."""
    if not _MAY_LOAD.search(source):
        return source
    tokens = tinycss2.parse_component_value_list(source, skip_comments=True)
    return _TAG_START.sub(r"\\3c ", tinycss2.serialize(list(_local(tokens, embed, 0))))


def _local(tokens: Iterable[ast.Node], embed: Embed, depth: int) -> Iterator[ast.Node]:
    in_dropped_rule = False
    for token in tokens if depth < _MAX_DEPTH else ():
        if in_dropped_rule:
            in_dropped_rule = token != ";" and token.type != "{} block"
        elif token.type == "at-keyword" and token.lower_value not in _AT_RULES:
            in_dropped_rule = True
        elif token.type == "url":
            yield _picture(embed(token.value))
        elif token.type == "function" and token.lower_name == "url":
            yield _picture(embed("".join(each.value for each in token.arguments if each.type == "string")))
        elif token.type == "function" and token.lower_name in _LOADING_FUNCTIONS:
            yield _picture(None)
        elif token.type != "error" and token not in ("<!--", "-->"):
            if token.type == "function":
                token.arguments = list(_local(token.arguments, embed, depth + 1))
            elif token.type.endswith(" block"):
                token.content = list(_local(token.content, embed, depth + 1))
            yield token


def _picture(data_url: str | None) -> ast.Node:
    """`none` leaves the rest of a `background` in force, such as its colour."""
    return tinycss2.parse_one_component_value(f"url({data_url})" if data_url else "none")
