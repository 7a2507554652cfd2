"""Find the other rules that share a rule's deps, and that an edit would therefore affect."""

from collections.abc import Iterator
from functools import cached_property

from tree_sitter import Node

from resolver.bazel.syntax import string_value, text_of
from resolver.buildfile.deps import DepsReader
from resolver.buildfile.entries import DepList, Deps, Entry
from resolver.buildfile.heuristics import is_other_language
from resolver.buildfile.source import BuildFile, Rule


class Sharing:
    """Rules that depend on the checked rule do not count: they are meant to get its changes."""

    def __init__(self, build: BuildFile, deps: Deps, reader: DepsReader) -> None:
        self._build, self._deps, self._reader = build, deps, reader

    def variable_users(self, item: Entry | DepList) -> set[str]:
        """The other users of the variables that a dep or a list comes through."""
        names = {name for use in self._deps.uses_of(item) for name in use.variables}
        return {user for name in names for user in self._variables.get(name, ())}

    def users(self, item: Entry | DepList) -> set[str]:
        """The other users of a dep or a list: rules by name, and files by path."""
        rules = {use.owner.rule for use in self._deps.uses_of(item)} - {self._deps.root}
        return self.variable_users(item).union(*(self._rules.get(rule, ()) for rule in rules))

    def named_elsewhere(self, label: str) -> bool:
        """Whether a label is used outside the checked rule and its private libraries."""
        own = (entry for entry in self._deps.entries if entry.label == label)
        return (
            any(map(self.users, own))
            or any(entry.label == label for entry in self.other_entries)
            or bool(self._reader.packages.files_naming(label))
        )

    @cached_property
    def other_entries(self) -> list[Entry]:
        """The deps of the file's other rules."""
        others = (rule for rule in self._build.rules.values() if not self._is_linked(rule))
        return [e for rule in others for e in self._reader.own(rule)]

    @cached_property
    def _variables(self) -> dict[str, set[str]]:
        names = {name for entry in self._deps.entries for name in entry.variables}
        names |= {name for each in self._deps.lists for name in each.variables}
        users: dict[str, set[str]] = {}
        for user, _, node in self._nodes() if names else ():
            is_unread = node.type == "identifier" and node.start_byte not in self._deps.names_read
            if is_unread and text_of(node) in names and _is_use(node):
                users.setdefault(text_of(node), set()).add(user)
        return users

    @cached_property
    def _rules(self) -> dict[str, set[str]]:
        """The other users of each rule that the checked rule links."""
        helpers = {f"{self._build.package}:{rule.name}" for rule in self._deps.rules[1:]}
        packages = self._reader.packages
        users = {label: set(map(str, packages.files_naming(label))) for label in helpers}
        followed = {entry.node.id for entry in self._deps.entries if entry.file is self._build}
        for user, rule, node in self._nodes() if helpers else ():
            if (written := string_value(node)) and node.id not in followed:
                label = packages.label(written, self._build.package)
                if label in helpers and not (rule and self._is_same_product(rule)):
                    users[label].add(user)
        # A user of a rule is also a user of everything that the rule links.
        pending = list(self._deps.by_rule)
        while pending:
            for entry in self._deps.by_rule[rule_label := pending.pop()]:
                passed = self.variable_users(entry) | users.get(rule_label, set())
                if entry.is_followed and not passed <= users.setdefault(entry.label, set()):
                    users[entry.label] |= passed
                    pending.append(entry.label)
        return users

    def _nodes(self) -> Iterator[tuple[str, Rule | None, Node]]:
        """Every node of the file, with the name and the rule of the statement that holds it."""
        rules = {rule.call.id: rule for rule in self._build.rules.values()}
        for statement in self._build.statements:
            rule = rules.get(statement.id)
            assigned = text_of(statement.child_by_field_name("left"))
            name = rule.name if rule else assigned or self._build.where(statement)
            for node, _ in self._build.walk(statement):
                yield name, rule, node

    def _is_linked(self, rule: Rule) -> bool:
        return f"{self._build.package}:{rule.name}" in self._deps.by_rule

    def _is_same_product(self, rule: Rule) -> bool:
        """Whether a rule is part of the checked one, or packages its code as an iOS framework."""
        has_code = rule.value("srcs") or self._deps.rules[0].value("srcs")
        is_package = "framework" in rule.kind and is_other_language(rule) and not has_code
        return is_package or self._is_linked(rule)


def _is_use(name: Node) -> bool:
    """Whether a name is read here. It is not when it is assigned, extended, or a keyword."""
    parent = name.parent
    if parent is None or parent.type == "attribute":
        return False
    side = "left" if "assignment" in parent.type else "name"
    return parent.child_by_field_name(side) != name
