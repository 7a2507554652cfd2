"""The variables of a BUILD file, and the strings that simple expressions give."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from tree_sitter import Node

from resolver.bazel import labels
from resolver.bazel.syntax import operands, string_value, text_of
from resolver.buildfile.source import BuildFile
from resolver.errors import InputError

_MAX_STRING = 4096
_MAX_STEPS = 200_000


class Part(NamedTuple):
    """An expression whose value goes into a variable."""

    file: BuildFile
    node: Node
    is_item: bool = False
    """It was appended, so it is one element and not a list."""


class Variables:
    """Looks names up without running anything."""

    def __init__(self) -> None:
        self._loaded: dict[str, BuildFile | None] = {}
        self._statements: dict[BuildFile, dict[str, list[Node]]] = {}
        self._steps = 0

    def step(self, file: BuildFile, node: Node) -> None:
        """Count a unit of work. Variables that double each other would never end."""
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise InputError(
                f"{file.where(node)}: the deps take over {_MAX_STEPS:,} steps to follow",
                "Write them as a plain list.",
            )

    def parts(self, file: BuildFile, use: Node) -> list[Part]:
        """What a name holds where it is used. Empty if that cannot be told."""
        return self._parts(file, text_of(use), use.start_byte)

    def _parts(self, file: BuildFile, name: str, before: int) -> list[Part]:
        found: list[Part] = []
        for statement in self._concerning(file, name):
            if statement.end_byte > before:
                break
            self.step(file, statement)
            target = text_of(statement.child_by_field_name("left"))
            value = statement.child_by_field_name("right")
            called = text_of(statement.child_by_field_name("function"))
            arguments = operands(statement.child_by_field_name("arguments"))
            if value and target == name:
                found = [*(found if statement.type != "assignment" else ()), Part(file, value)]
            elif called in (f"{name}.extend", f"{name}.append") and arguments:
                found.append(Part(file, arguments[0], called.endswith("append")))
            elif called.startswith(f"{name}."):
                return []
            elif called == "load" and arguments and (original := _imported(arguments, name)):
                module = self._load(file, string_value(arguments[0]) or "")
                found = self._parts(module, original, len(module.code)) if module else []
        return found

    def _concerning(self, file: BuildFile, name: str) -> list[Node]:
        """The top-level statements that may give a name its value."""
        if file not in self._statements:
            by_name = self._statements[file] = {}
            for statement in file.statements:
                words = re.findall(r"\w+", text_of(statement.child(0)))[:1]
                for word in (
                    set(re.findall(r"\w+", text_of(statement))) if words == ["load"] else words
                ):
                    by_name.setdefault(word, []).append(statement)
        return self._statements[file].get(name, [])

    def _load(self, file: BuildFile, written: str) -> BuildFile | None:
        label = labels.absolute(written, file.package)
        if label not in self._loaded:
            self._loaded[label] = None
            if label.startswith("//") and not label.startswith("//tensorflow"):
                with suppress(InputError):
                    path = file.workspace / label[2:].replace(":", "/").lstrip("/")
                    self._loaded[label] = BuildFile.read(path) if path.is_file() else None
        return self._loaded[label]

    def string(self, file: BuildFile, node: Node, bound: Mapping[str, str]) -> str | None:
        """The value of a literal, a name, `a + b`, `a % b` or `a.format(b)`."""
        self.step(file, node)
        parts = operands(node)
        if node.type == "identifier":
            if text_of(node) in bound:
                return bound[text_of(node)]
            held = self.parts(file, node)
            return self.string(held[0].file, held[0].node, {}) if len(held) == 1 else None
        if node.type == "parenthesized_expression":
            return self.string(file, parts[0], bound)
        if node.type == "binary_operator":
            operator = text_of(node.child_by_field_name("operator"))
        elif node.type == "call" and parts[0].type == "attribute":
            receiver, method = operands(parts[0])
            operator, parts = text_of(method), [receiver, *operands(parts[1])]
        else:
            return string_value(node)
        values = [self.string(file, part, bound) for part in parts]
        if len(values) != 2 or values[0] is None or values[1] is None:
            return None
        left, right = values[0], values[1]
        slot = {"%": "%s", "format": "{}"}.get(operator, "")
        if len(left) + len(right) > _MAX_STRING or not (operator == "+" or (slot in left and slot)):
            return None
        return left.replace(slot, right, 1) if slot else left + right


def _imported(arguments: list[Node], name: str) -> str:
    """The symbol that a `load` binds to `name`, or nothing."""
    for argument in arguments[1:]:
        if string_value(argument) == name:
            return name
        if text_of(argument.child_by_field_name("name")) == name:
            return string_value(argument.child_by_field_name("value")) or ""
    return ""
