"""Evaluating simple Starlark string expressions without an interpreter."""

import re
from collections.abc import Callable

from tree_sitter import Node

from resolver.bazel.syntax import operands, string_value, text_of

MAX_LENGTH = 4096

_LABEL_WRAPPERS = ("clean_dep", "Label", "str")


def string_of(node: Node | None, value_of_name: Callable[[Node], str | None]) -> str | None:
    """The value of a literal, a name, `a + b`, `a % b`, `a.format(b)` or `Label(a)`, else None."""
    if node is None or node.type == "string":
        return string_value(node)
    if node.type == "identifier":
        return value_of_name(node)
    parts = operands(node)
    function = node.child_by_field_name("function")
    operator = text_of(node.child_by_field_name("operator"))
    if node.type == "parenthesized_expression":
        return string_of(parts[0], value_of_name)
    if node.type == "binary_operator" and operator in ("+", "%"):
        template, values = parts[0], operands(parts[1]) if parts[1].type == "tuple" else parts[1:]
    elif function and text_of(function.child_by_field_name("attribute")) == "format":
        template, values = operands(function)[0], operands(parts[1])
    elif text_of(function) in _LABEL_WRAPPERS:
        return string_of(next(iter(operands(parts[1])), None), value_of_name)
    else:
        return None
    fillers = {}
    for position, value in enumerate(values):
        keyword, given = keyword_and_value(value)
        fillers[keyword or str(position)] = string_of(given, value_of_name)
    text = string_of(template, value_of_name)
    return None if text is None else _filled(text, operator, fillers)


def keyword_and_value(argument: Node) -> tuple[str, Node]:
    """Split a call's argument. The keyword of a positional argument is empty."""
    if argument.type != "keyword_argument":
        return "", argument
    keyword, value = operands(argument)
    return text_of(keyword), value


def _filled(text: str, operator: str, fillers: dict[str, str | None]) -> str | None:
    slot = r"%s()" if operator == "%" else r"\{(\w*)\}"
    pieces = [text, "", ""] if operator == "+" else re.split(slot, text)
    values = [fillers.get(key or str(position)) for position, key in enumerate(pieces[1::2])]
    if None in values:
        return None
    pieces[1::2] = [value or "" for value in values]
    return "".join(pieces) if sum(map(len, pieces)) <= MAX_LENGTH else None
