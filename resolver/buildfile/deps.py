"""Follow a rule's deps through `+`, selects, variables, macros and other rules."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from tree_sitter import Node

from resolver.bazel.strings import keyword_and_value
from resolver.bazel.syntax import operands, text_of
from resolver.buildfile import comments, macros
from resolver.buildfile.conditions import DEFAULT, Arm, Choice, arms_of
from resolver.buildfile.entries import DepList, Deps, Entry, Owner
from resolver.buildfile.packages import Packages
from resolver.buildfile.settings import condition_of_key
from resolver.buildfile.source import BuildFile, Rule
from resolver.buildfile.variables import Variables
from resolver.errors import InputError

_LINKED_ATTRIBUTES = ("deps", "implementation_deps", "actual", "roots")
_PLAIN_KINDS = re.compile(r"alias|(?:tf_)?(?:cc|objc|cuda|kernel)_library|.*proto.*")
_PREBUILT = re.compile(r"""\.(?:a|lo|lib|so|dylib)(?:\.\d+)*["']""")
_PREBUILT_TENSORFLOW = re.compile(
    r"\b(?:lib)?tensorflow(?:_cc|-core)?(?:\.\d+)*\.(?:so|a|dylib|dll|lib)\b"
)


class _Context(NamedTuple):
    """Where an expression is written, and how the rule comes to use it."""

    file: BuildFile
    package: str
    """The rule's package, against which relative labels are resolved."""
    rule: Rule
    owner: Owner
    arms: tuple[Arm, ...] = ()
    variables: frozenset[str] = frozenset()
    keep: bool = False
    parameters: Mapping[str, tuple[Node, "_Context"]] = {}
    """Inside a macro, maps each parameter to its argument and the caller's context."""


class DepsReader:
    """Reads each rule once, however many rules link it."""

    def __init__(self, build: BuildFile) -> None:
        self.packages = Packages(build)
        self._build = build
        self._variables = Variables(self.packages)
        self._own: dict[str, Deps] = {}
        self._followed: dict[str, tuple[BuildFile, Rule]] = {}
        self._kept_rows = cache(comments.kept_rows)
        self._choices = 0
        self._deps = Deps()

    def own(self, rule: Rule) -> list[Entry]:
        """The direct deps of one of the BUILD file's rules."""
        return self._own_deps(self._build, rule, f"{self._build.package}:{rule.name}").entries

    def read(self, rule: Rule) -> Deps:
        """The deps of a rule, and of the workspace's rules that it links."""
        total = Deps()
        pending = [(self._build, rule)]
        for file, each in pending:
            if (label := f"{file.package}:{each.name}") in total.by_rule:
                continue
            own = self._own_deps(file, each, label)
            total.by_rule[label] = own.entries
            total.entries += own.entries
            total.lists += own.lists
            total.rules += [each] if file is self._build else []
            total.names_read |= own.names_read
            total.choices |= own.choices
            total.choices_at |= own.choices_at
            pending += [self._followed[e.label] for e in own.entries if e.is_followed]
        return total

    def _own_deps(self, file: BuildFile, rule: Rule, label: str) -> Deps:
        if label not in self._own:
            self._deps = self._own[label] = Deps()
            try:
                self._read_rule(file, rule, label)
            except RecursionError as error:
                raise InputError(
                    f"{file.where(rule.call)}: the deps nest too deeply, or refer to themselves",
                    "Write them as a plain list.",
                ) from error
        return self._own[label]

    def _read_rule(self, file: BuildFile, rule: Rule, label: str) -> None:
        place = _Context(file, file.package, rule, Owner(label))
        for attribute in _LINKED_ATTRIBUTES:
            if value := rule.value(attribute):
                above = (rule.call, rule.arguments[attribute])
                keep = any(comments.is_kept_from_above(file, node) for node in above)
                self._read(value, place._replace(owner=Owner(label, attribute), keep=keep))
        for argument in operands(rule.call.child_by_field_name("arguments")):
            if argument.type == "dictionary_splat" and not rule.value("deps"):
                self._add_unreadable(argument, place._replace(owner=Owner(label, "deps")))

    def _read(self, node: Node, place: _Context) -> None:
        self._variables.step(place.file, node)
        if comments.is_kept(place.file, node):
            place = place._replace(keep=True)
        operator = text_of(node.child_by_field_name("operator"))
        if node.type in ("list", "tuple"):
            self._list(node, place)
        elif node.type == "string" or (
            place.owner.attribute == "actual" and self._text(node, place)
        ):
            self._item(node, place)
        elif node.type == "parenthesized_expression" or (
            node.type == "binary_operator" and operator == "+"
        ):
            for part in operands(node):
                self._read(part, place)
        elif node.type == "identifier" and (values := list(self._values(node, place))):
            for value, inner, is_item in values:
                read = self._item if is_item else self._read
                read(value, inner)
        elif node.type == "list_comprehension":
            self._comprehension(node, place)
        elif node.type == "call":
            self._call(node, place)
        elif node.type != "none":
            self._add_unreadable(node, place)

    def _values(self, name: Node, place: _Context) -> Iterator[tuple[Node, _Context, bool]]:
        """The values of a name, each with its context and whether it is one item or a list."""
        if argument := place.parameters.get(text_of(name)):
            value, caller = argument
            yield value, caller._replace(arms=place.arms), False
            return
        if place.file is self._build:
            self._deps.names_read.add(name.start_byte)
        variables = place.variables | {text_of(name)}
        for file, value, is_item in self._variables.parts(place.file, name):
            keep = place.keep or comments.is_kept_from_above(file, value.parent or value)
            inner = place._replace(file=file, variables=variables, keep=keep, parameters={})
            yield value, inner, is_item

    def _resolve(self, node: Node, place: _Context) -> tuple[Node, _Context]:
        """The expression that a name stands for, if there is just one."""
        if node.type == "identifier" and len(values := list(self._values(node, place))) == 1:
            return self._resolve(*values[0][:2])
        return node, place

    def _text(
        self, node: Node, place: _Context, loop: Mapping[str, str] | None = None
    ) -> str | None:
        bound = {name: self._text(*argument) for name, argument in place.parameters.items()}
        return self._variables.string(place.file, node, {**bound, **(loop or {})})

    def _call(self, call: Node, place: _Context) -> None:
        function, given = operands(call)
        arguments = [keyword_and_value(argument) for argument in operands(given)]
        definition, defined_in = self._resolve(function, place)
        if text_of(function) in ("select", "selects.with_or") and arguments:
            table = next(
                (value for keyword, value in arguments if keyword != "no_match_error"), call
            )
            self._select(call, table, place)
        elif body := macros.simple_body(definition, arguments):
            inner = place._replace(file=defined_in.file, parameters={})
            parameters = {name: (value, inner) for name, value in body.defaults.items()}
            parameters |= {name: (value, place) for name, value in body.arguments.items()}
            self._read(body.result, inner._replace(parameters=parameters))
        elif helper := macros.read_helper(text_of(function), arguments):
            self._helper(helper, place)
        else:
            self._add_unreadable(call, place)

    def _helper(self, helper: macros.Helper, place: _Context) -> None:
        arms: tuple[Arm | None, ...] = (None, None)
        if helper.condition:
            arms = made = arms_of(self._choices, [(f"if_{helper.subject}", helper.condition)])
            name = helper.name if place.file is self._build else ""
            self._note_choice(Choice(made, True, helper.keys, name), place)
        for arm, value in zip(arms, (helper.then, helper.otherwise), strict=True):
            if value:
                self._read(value, place._replace(arms=(*place.arms, arm)) if arm else place)
        for value in helper.unclear:
            self._add_unreadable(value, place)

    def _select(self, call: Node, table: Node, place: _Context) -> None:
        table, inner = self._resolve(table, place)
        pairs = operands(table)
        if table.type != "dictionary" or any(pair.type != "pair" for pair in pairs):
            self._add_unreadable(call, place)
            return
        values = {}
        for pair in pairs:
            key = operands(pair)[0]
            for item in operands(key) if key.type == "tuple" else [key]:
                text = self._text(item, inner) or text_of(item)
                values[DEFAULT if text.endswith(DEFAULT) else text] = pair
        default = values.pop(DEFAULT, None)
        named = [(key, condition_of_key(key, place.package, self.packages)) for key in values]
        arms = arms_of(self._choices, named)
        is_near = place.package == self._build.package
        keys = (k if is_near or "//" in k else f"{place.package}:{k.lstrip(':')}" for k in values)
        self._note_choice(Choice(arms, default is not None, tuple(keys)), place)
        for arm, pair in zip(arms, [*values.values(), *filter(None, [default])], strict=False):
            keep = inner.keep or comments.is_kept_from_above(inner.file, pair)
            self._read(operands(pair)[1], inner._replace(arms=(*place.arms, arm), keep=keep))

    def _note_choice(self, choice: Choice, place: _Context) -> None:
        self._deps.choices[self._choices] = choice
        self._deps.choices_at[self._choices] = place.owner.rule, place.arms
        self._choices += 1

    def _list(self, node: Node, place: _Context) -> None:
        holder = None
        if place.file is self._build and node.type == "list":
            holder = DepList(node, place.rule, place.arms, place.owner, place.variables, place.keep)
            self._deps.lists.append(holder)
        for item in operands(node):
            self._item(item, place, holder)

    def _item(self, node: Node, place: _Context, holder: DepList | None = None) -> None:
        self._add(self._text(node, place), node, place, holder)

    def _comprehension(self, node: Node, place: _Context) -> None:
        body, loop, *others = operands(node)
        name = text_of(loop.child_by_field_name("left"))
        items, inner = self._resolve(operands(loop)[-1], place)
        if others or items.type not in ("list", "tuple") or not name.isidentifier():
            self._add_unreadable(node, place)
            return
        for item in operands(items):
            value = self._text(item, inner)
            self._add(value and self._text(body, place, {name: value}), node, place, None)

    def _add_unreadable(self, node: Node, place: _Context) -> None:
        shown = " ".join(text_of(node)[:200].split())[:60]
        entry = Entry("", shown, place.arms, node, None, place.file, place.owner)
        self._deps.entries.append(entry)

    def _add(
        self, written: str | None, node: Node, place: _Context, holder: DepList | None
    ) -> None:
        if not written:
            self._add_unreadable(node, place)
            return
        file, label = place.file, self.packages.label(written, place.package)
        is_marked = node.end_point[0] in self._kept_rows(file) or comments.is_kept(file, node)
        if found := self.packages.rule(written, place.package):
            self._followed[label] = found
        entry = Entry(
            label,
            written,
            place.arms,
            node,
            holder,
            file,
            place.owner,
            comments.trailing_comment(file, node.end_byte),
            keep=place.keep or is_marked,
            variables=place.variables,
            is_followed=bool(found),
            is_transparent=bool(found and _is_transparent(found[1])),
            prebuilt=prebuilt_tensorflow(found[1]) if found else "",
        )
        if holder:
            holder.entries.append(entry)
        self._deps.entries.append(entry)


def prebuilt_tensorflow(rule: Rule) -> str:
    """The file name of a prebuilt TensorFlow library among a rule's own files, if any."""
    files = (text_of(rule.value(name)) for name in ("srcs", "shared_library", "static_library"))
    found = _PREBUILT_TENSORFLOW.search(" ".join(files))
    return found[0] if found else ""


def _is_transparent(rule: Rule) -> bool:
    kind = rule.kind.rpartition(".")[2]
    return bool(_PLAIN_KINDS.fullmatch(kind)) and not _PREBUILT.search(text_of(rule.value("srcs")))
