"""Following a rule's `deps` through `+`, `select`, variables and the file's other rules."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from tree_sitter import Node

from resolver.bazel import labels
from resolver.bazel.syntax import operands, string_value, text_of
from resolver.buildfile.source import BuildFile, Rule
from resolver.buildfile.variables import Variables
from resolver.errors import InputError

DEFAULT = "//conditions:default"
_KEEP = re.compile(r"#\s*keep\b(?! sorted)", re.I)


class Arm(NamedTuple):
    """One branch of a `select`, or of a macro such as `if_cuda`."""

    choice: int
    """Identifies the `select`."""
    condition: str


@dataclass(frozen=True, eq=False)
class Entry:
    """One dep."""

    label: str
    """Absolute, and with no repository if it is TensorFlow's."""
    written: str
    arms: tuple[Arm, ...]
    node: Node
    holder: "DepList | None"
    """The list literal that can be edited to remove it."""
    comment: str = ""
    keep: bool = False


@dataclass(eq=False)
class DepList:
    """A list literal in the BUILD file."""

    node: Node
    rule: Rule
    arms: tuple[Arm, ...]
    variable: str
    entries: list[Entry] = field(default_factory=list)


@dataclass
class Deps:
    entries: list[Entry] = field(default_factory=list)
    lists: list[DepList] = field(default_factory=list)
    opaque: list[tuple[Node, tuple[Arm, ...]]] = field(default_factory=list)
    """The expressions whose value cannot be told without running Bazel."""
    rules: list[Rule] = field(default_factory=list)
    """The rule itself, then the rules of this file that it depends on."""
    names_read: set[int] = field(default_factory=set)
    """The position of each variable use that was followed."""


def read_deps(build: BuildFile, rule: Rule, *, follow_rules: bool = True) -> Deps:
    reader = _Reader(build, follow_rules)
    try:
        reader.rule(rule, ())
    except RecursionError as error:
        raise InputError(
            f"{build.where(rule.call)}: the deps nest too deeply, or refer to themselves",
            "Write them as a plain list.",
        ) from error
    return reader.deps


class _Place(NamedTuple):
    file: BuildFile
    rule: Rule
    arms: tuple[Arm, ...]
    variable: str = ""


class _Reader:
    def __init__(self, build: BuildFile, follow_rules: bool) -> None:
        self.deps = Deps()
        self._build = build
        self._follow_rules = follow_rules
        self._variables = Variables()
        self._followed: set[tuple[str, tuple[Arm, ...]]] = set()

    def rule(self, rule: Rule, arms: tuple[Arm, ...]) -> None:
        if (rule.name, arms) not in self._followed and (rule.name, ()) not in self._followed:
            self._followed.add((rule.name, arms))
            self.deps.rules.append(rule)
            if value := rule.value("deps") or rule.value("actual"):
                self._read(value, _Place(self._build, rule, arms))

    def _read(self, node: Node, place: _Place) -> None:
        self._variables.step(place.file, node)
        parts = operands(node)
        called = text_of(node.child_by_field_name("function"))
        arguments = operands(node.child_by_field_name("arguments"))
        if node.type == "list":
            self._list(node, place)
        elif node.type == "string":
            self._item(node, place, None)
        elif node.type == "parenthesized_expression" or (
            node.type == "binary_operator" and text_of(node.child_by_field_name("operator")) == "+"
        ):
            for part in parts:
                self._read(part, place)
        elif node.type == "identifier" and (held := self._variables.parts(place.file, node)):
            self.deps.names_read.add(node.start_byte)
            for file, value, is_item in held:
                inner = place._replace(file=file, variable=text_of(node))
                self._item(value, inner, None) if is_item else self._read(value, inner)
        elif node.type == "list_comprehension":
            self._comprehension(node, place)
        elif called in ("select", "selects.with_or") and arguments:
            self._select(node, arguments[0], place)
        elif called.startswith("if_") and arguments:
            # if_not_mobile(...) and if_static(...) hold in the build that an index describes.
            holds = called.startswith(("if_not_", "if_static", "if_oss"))
            conditions = (DEFAULT, called) if holds else (called, DEFAULT)
            for argument, condition in zip(arguments, conditions, strict=False):
                value = argument.child_by_field_name("value") or argument
                arms = (*place.arms, Arm(node.id, condition))
                self._read(value, place._replace(arms=arms))
        else:
            self._give_up(node, place)

    def _give_up(self, node: Node, place: _Place) -> None:
        shown = node if place.file is self._build else place.rule.arguments["name"]
        self.deps.opaque.append((shown, place.arms))

    def _select(self, call: Node, arms: Node, place: _Place) -> None:
        if arms.type == "identifier" and len(held := self._variables.parts(place.file, arms)) == 1:
            self.deps.names_read.add(arms.start_byte)
            arms, place = held[0].node, place._replace(file=held[0].file, variable=text_of(arms))
        if arms.type != "dictionary" or any(pair.type != "pair" for pair in operands(arms)):
            self._give_up(call, place)
            return
        for pair in operands(arms):
            key, value = operands(pair)
            condition = DEFAULT if DEFAULT in text_of(key) else string_value(key) or text_of(key)
            self._read(value, place._replace(arms=(*place.arms, Arm(call.id, condition))))

    def _list(self, node: Node, place: _Place) -> None:
        holder = None
        if place.file is self._build:
            holder = DepList(node, place.rule, place.arms, place.variable)
            self.deps.lists.append(holder)
        for item in operands(node):
            self._item(item, place, holder)

    def _item(self, node: Node, place: _Place, holder: DepList | None) -> None:
        value = node
        if text_of(node.child_by_field_name("function")) in ("clean_dep", "Label"):
            value = next(iter(operands(node.child_by_field_name("arguments"))), node)
        written = self._variables.string(place.file, value, {})
        if written is None:
            self._give_up(node, place)
        else:
            self._add(written, node, place, holder)

    def _comprehension(self, node: Node, place: _Place) -> None:
        body, loop, *others = operands(node)
        name, items = loop.child_by_field_name("left"), loop.child_by_field_name("right")
        file = place.file
        if (
            items
            and items.type == "identifier"
            and len(held := self._variables.parts(file, items)) == 1
        ):
            file, items = held[0].file, held[0].node
        if others or not items or items.type not in ("list", "tuple"):
            self._give_up(node, place)
            return
        for item in operands(items):
            value = self._variables.string(file, item, {})
            written = value and self._variables.string(place.file, body, {text_of(name): value})
            self._add(written, node, place, None) if written else self._give_up(node, place)

    def _add(self, written: str, node: Node, place: _Place, holder: DepList | None) -> None:
        label = labels.absolute(written, self._build.package)
        # Whatever the workspace calls TensorFlow's repository, the packages give it away.
        label = re.sub(r"^@[^/]+(?=//tensorflow[/:])", "", label)
        comment, above = _comments(place.file, node)
        keep = bool(_KEEP.search(comment) or _KEEP.match(above))
        entry = Entry(label, written, place.arms, node, holder, comment, keep)
        if holder:
            holder.entries.append(entry)
        local = self._build.rules.get(labels.name_of(label))
        if not local or labels.package_of(label) != self._build.package:
            self.deps.entries.append(entry)
        elif self._follow_rules:
            self.rule(local, place.arms)


def _comments(file: BuildFile, node: Node) -> tuple[str, str]:
    """The comment after a list's item, and the line above it."""
    rest = file.code[node.end_byte : file.line_end(node.end_byte)].decode(errors="replace")
    trailing = re.match(r"[\s,\])]*(#.*)", rest)
    start = file.line_start(node.start_byte)
    above = file.code[file.line_start(max(start - 1, 0)) : start].decode(errors="replace")
    return trailing[1].strip() if trailing else "", above.strip()
