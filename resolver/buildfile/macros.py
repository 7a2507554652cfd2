"""Calls that give deps: TensorFlow's `if_*` helpers, and a workspace's own one-line functions."""

from collections.abc import Sequence
from typing import NamedTuple

from tree_sitter import Node

from resolver.bazel.syntax import operands, text_of
from resolver.buildfile.conditions import Condition
from resolver.buildfile.settings import condition_of_helper

Arguments = Sequence[tuple[str, Node]]
"""Pairs of keyword and value. The keyword is empty for a positional argument."""

# The names that TensorFlow's helpers give their first and their second parameter.
_FIRST = ("if_true", "a", "x", "then", "extra_deps", "supported", "deps")
_SECOND = ("if_false", "otherwise", "b", "no_cuda", "not_supported", "default")
# These helpers are resolved at load time. Each maps to the keyword and position of the argument
# that open-source builds get.
_CONSTANT = {"if_oss": ("oss_value", 0), "if_google": ("oss_value", 1)}
_WITH_SETTINGS = ("android", "ios", "macos", "windows")


class Helper(NamedTuple):
    """A call such as `if_cuda(a, b)` or `if_not_mobile(a)`."""

    name: str
    subject: str
    condition: Condition
    """Empty if the helper always gives `then`."""
    then: Node | None
    """The helper's value when the condition holds."""
    otherwise: Node | None = None
    unclear: Sequence[Node] = ()

    @property
    def keys(self) -> tuple[str, ...]:
        """The helper's `config_setting`, if it is one that every TensorFlow release has."""
        return (f"//tensorflow:{self.subject}",) if self.subject in _WITH_SETTINGS else ()


class Body(NamedTuple):
    """A call of a function that does nothing but return an expression."""

    result: Node
    arguments: dict[str, Node]
    defaults: dict[str, Node]


def read_helper(function: str, arguments: Arguments) -> Helper | None:
    name = function.rpartition(".")[2].lstrip("_")
    by_position = [value for keyword, value in arguments if not keyword]
    by_keyword = {keyword: value for keyword, value in arguments if keyword}
    if not name.startswith("if_") or any(value.type == "string" for value in by_position):
        return None
    if name in _CONSTANT:
        keyword, position = _CONSTANT[name]
        given = by_keyword.get(keyword) or next(iter(by_position[position:]), None)
        return Helper(function, name, (), given)
    first, second = (
        next((by_keyword.pop(k) for k in keywords if k in by_keyword), None)
        or next(iter(by_position[position:]), None)
        for position, keywords in enumerate((_FIRST, _SECOND))
    )
    if name.startswith("if_not_"):
        first, second = second, first
    subject = name.removeprefix("if_").removeprefix("not_")
    unclear = [*by_position[2:], *by_keyword.values()]
    return Helper(function, subject, condition_of_helper(subject), first, second, unclear)


def simple_body(definition: Node, arguments: Arguments) -> Body | None:
    if definition.type != "function_definition":
        return None
    statements = operands(definition.child_by_field_name("body"))
    code = [each for each in statements if [p.type for p in operands(each)] != ["string"]]
    if [each.type for each in code] != ["return_statement"] or not operands(code[0]):
        return None
    parameters = operands(definition.child_by_field_name("parameters"))
    names = [text_of(each.child_by_field_name("name") or each) for each in parameters]
    if len(arguments) > len(names) or not all(map(str.isidentifier, names)):
        return None
    return Body(
        operands(code[0])[0],
        {keyword or name: value for name, (keyword, value) in zip(names, arguments, strict=False)},
        {
            name: value
            for name, each in zip(names, parameters, strict=True)
            if (value := each.child_by_field_name("value"))
        },
    )
