"""Resolve the variables and functions of a BUILD file and of the .bzl files that it loads."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tree_sitter import Node

from resolver.bazel.strings import string_of
from resolver.bazel.syntax import operands, string_value, text_of
from resolver.buildfile.packages import Packages
from resolver.buildfile.source import BuildFile
from resolver.errors import InputError

_MAX_STEPS = 200_000


class Part(NamedTuple):
    """An expression whose value goes into a variable."""

    file: BuildFile
    node: Node
    is_item: bool = False
    """The value was passed to `append`, so it is one element and not a list."""


class Variables:
    """Looks names up without running anything."""

    def __init__(self, packages: Packages) -> None:
        self._packages = packages
        self._statements: dict[BuildFile, dict[str, list[Node]]] = {}
        self._steps = 0

    def step(self, file: BuildFile, node: Node) -> None:
        """Count a unit of work. The limit stops variables that grow exponentially."""
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise InputError(
                f"{file.where(node)}: the deps take over {_MAX_STEPS:,} steps to follow",
                "Write them as a plain list.",
            )

    def parts(self, file: BuildFile, use: Node) -> list[Part]:
        """The expressions that make up a variable at this use. Empty if they are unknown."""
        return self._parts(file, text_of(use), use.start_byte)

    def string(self, file: BuildFile, node: Node, bound: Mapping[str, str | None]) -> str | None:
        """The value of an expression that gives a string. `bound` has the local names."""

        def value_of_name(name: Node) -> str | None:
            if text_of(name) in bound:
                return bound[text_of(name)]
            held = self.parts(file, name)
            return self.string(held[0].file, held[0].node, {}) if len(held) == 1 else None

        self.step(file, node)
        return string_of(node, value_of_name)

    def _parts(self, file: BuildFile, name: str, before: int) -> list[Part]:
        found: list[Part] = []
        for statement in self._statements_about(file, name):
            if statement.end_byte > before:
                break
            self.step(file, statement)
            target = text_of(statement.child_by_field_name("left"))
            value = statement.child_by_field_name("right")
            operator = text_of(statement.child_by_field_name("operator"))
            called = text_of(statement.child_by_field_name("function"))
            arguments = operands(statement.child_by_field_name("arguments"))
            if statement.type == "function_definition":
                found = [Part(file, statement)]
            elif value and target == name and operator in ("", "+="):
                found = [*(found if operator else ()), Part(file, value)]
            elif called in (f"{name}.extend", f"{name}.append") and arguments:
                found.append(Part(file, arguments[0], called.endswith("append")))
            elif called.startswith(f"{name}.") or (value and statement.type != "call"):
                return []
            elif called == "load" and arguments and (original := _imported(arguments, name)):
                module = self._packages.module(string_value(arguments[0]) or "", file.package)
                found = self._parts(module, original, len(module.code)) if module else []
        return found

    def _statements_about(self, file: BuildFile, name: str) -> list[Node]:
        """The top-level statements that may give a name its value."""
        if file not in self._statements:
            by_name = self._statements[file] = {}
            for statement in file.statements:
                head = statement.child_by_field_name("name") or next(
                    iter(operands(statement)), None
                )
                words = re.findall(r"\w+", text_of(head))[:1]
                for word in (
                    set(re.findall(r"\w+", text_of(statement))) if words == ["load"] else words
                ):
                    by_name.setdefault(word, []).append(statement)
        return self._statements[file].get(name, [])


def _imported(arguments: list[Node], name: str) -> str:
    """The symbol that a `load` binds to `name`, or nothing."""
    for argument in arguments[1:]:
        if string_value(argument) == name:
            return name
        if text_of(argument.child_by_field_name("name")) == name:
            return string_value(argument.child_by_field_name("value")) or ""
    return ""
