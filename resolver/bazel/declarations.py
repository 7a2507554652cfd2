"""Reading the calls in WORKSPACE, MODULE.bazel and .bzl files, with their string arguments."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from resolver.bazel.strings import keyword_and_value, string_of
from resolver.bazel.syntax import operands, parse, text_of

_MAX_DEPTH = 100


class Declaration(NamedTuple):
    file: Path
    function: str
    arguments: Mapping[str, list[str]]
    """By keyword: a string, or the strings of a list."""

    @property
    def name(self) -> str:
        return "".join(self.values(["name"]))

    def values(self, keywords: Iterable[str]) -> list[str]:
        return [value for keyword in keywords for value in self.arguments.get(keyword, ())]


def declarations(texts: Mapping[Path, str]) -> list[Declaration]:
    """Every call, in the files' order. A file may use the constants of the files after it."""
    constants: dict[str, str | None] = {}

    def value_of(node: Node | None) -> str | None:
        try:
            return string_of(node, lambda name: constants.get(text_of(name)))
        except RecursionError:
            return None

    found: list[Declaration] = []
    for path, text in reversed(list(texts.items())):
        own = []
        for node in _statements(parse(text.encode())):
            if node.type == "assignment":
                name, value = (node.child_by_field_name(side) for side in ("left", "right"))
                constants[text_of(name)] = value_of(value)
                continue
            arguments = {}
            for keyword, given in map(keyword_and_value, operands(operands(node)[1])):
                items = operands(given) if given.type == "list" else [given]
                arguments[keyword] = list(filter(None, map(value_of, items)))
            own.append(Declaration(path, text_of(operands(node)[0]), arguments))
        found = own + found
    return found


def _statements(node: Node, depth: int = 0) -> Iterator[Node]:
    """The assignments and calls, in order, those in the bodies of functions included."""
    if node.type in ("assignment", "call"):
        yield from () if node.has_error else (node,)
    elif depth < _MAX_DEPTH:
        for child in operands(node):
            yield from _statements(child, depth + 1)
