"""Starlark source as a syntax tree that keeps its spans and comments."""

from collections.abc import Iterator

import tree_sitter
import tree_sitter_starlark

_LANGUAGE = tree_sitter.Language(tree_sitter_starlark.language())


def parse(source: bytes) -> tree_sitter.Node:
    return tree_sitter.Parser(_LANGUAGE).parse(source).root_node


def walk(text: str) -> Iterator[tree_sitter.Node]:
    """Every node of a Starlark file, in order."""
    pending = [parse(text.encode(errors="surrogateescape"))]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def calls(text: str) -> Iterator[tuple[str, dict[str | int, tree_sitter.Node]]]:
    """Each call in a Starlark file, with its arguments by keyword or position."""
    for node in walk(text):
        if node.type == "call":
            yield text_of(node.child_by_field_name("function")), arguments_of(node)


def arguments_of(call: tree_sitter.Node) -> dict[str | int, tree_sitter.Node]:
    arguments: dict[str | int, tree_sitter.Node] = {}
    for argument in operands(call.child_by_field_name("arguments")):
        if argument.type == "keyword_argument":
            arguments[text_of(argument.children[0])] = argument.children[-1]
        else:
            arguments[len(arguments)] = argument
    return arguments


def text_of(node: tree_sitter.Node | None) -> str:
    return (node.text or b"").decode(errors="surrogateescape") if node else ""


def operands(node: tree_sitter.Node | None) -> list[tree_sitter.Node]:
    """A node's parts, without its punctuation and comments."""
    parts = node.named_children if node else []
    return [part for part in parts if part.type not in ("comment", "line_continuation")]


def string_value(node: tree_sitter.Node | None) -> str | None:
    """The text of a string literal. Escapes are not decoded, since labels and names have none."""
    if node is None or node.type != "string":
        return None
    return "".join(text_of(part) for part in node.children if part.type == "string_content")
