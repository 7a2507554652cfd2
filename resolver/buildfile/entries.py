"""Records for a rule's deps, the list literals that hold them, and their select arms."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar, cast

from tree_sitter import Node

from resolver.buildfile.comments import listed_names
from resolver.buildfile.conditions import Arm, Choice
from resolver.buildfile.source import BuildFile, Rule


class Owner(NamedTuple):
    """An attribute of a rule. Bazel rejects an attribute that has the same label twice."""

    rule: str
    attribute: str = ""


@dataclass(frozen=True, eq=False)
class Entry:
    """One dep, or an expression that gives deps and cannot be read."""

    label: str
    """The absolute label, without TensorFlow's repository. Empty for an unreadable expression."""
    written: str
    arms: tuple[Arm, ...]
    """The select arms that enclose the dep, within its own rule."""
    node: Node
    holder: "DepList | None"
    """The list literal to edit in order to remove the dep, if there is one."""
    file: BuildFile
    owner: Owner
    comment: str = ""
    keep: bool = False
    variables: frozenset[str] = frozenset()
    """The variables through which the rule gets the dep."""
    is_followed: bool = False
    """The dep is a rule of the workspace, whose own deps were read too."""
    is_transparent: bool = False
    """The followed rule links only its sources and deps, so nothing is hidden from us."""
    prebuilt: str = ""
    """The file name of the prebuilt TensorFlow that the followed rule links, if any."""

    @property
    def commented_ops(self) -> set[str]:
        """The op names that the dep's trailing comment lists."""
        return {name for words in listed_names(self.comment) for name in words}

    @property
    def where(self) -> str:
        return self.file.where(self.node)


@dataclass(eq=False)
class DepList:
    """One use of a list literal of the BUILD file."""

    node: Node
    rule: Rule
    arms: tuple[Arm, ...]
    owner: Owner
    variables: frozenset[str]
    keep: bool
    entries: list[Entry] = field(default_factory=list)


_Item = TypeVar("_Item", bound=Entry | DepList)


@dataclass
class Deps:
    """The deps of one rule and of all the workspace's rules that it links."""

    entries: list[Entry] = field(default_factory=list)
    lists: list[DepList] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    """The rule itself, then the rules of this file that it depends on."""
    names_read: set[int] = field(default_factory=set)
    """The position of each variable use that was followed."""
    by_rule: dict[str, list[Entry]] = field(default_factory=dict)
    """Each rule's own entries, by its label. The first is the rule itself."""
    choices: dict[int, Choice] = field(default_factory=dict)
    choices_at: dict[int, tuple[str, tuple[Arm, ...]]] = field(default_factory=dict)
    """The rule and the arms that enclose each select."""

    @property
    def root(self) -> str:
        return next(iter(self.by_rule))

    def uses_of(self, item: _Item) -> list[_Item]:
        """Every use of the same source text. A variable may serve several rules and arms."""
        return cast("list[_Item]", self._by_node[type(item), item.node.id])

    @cached_property
    def _by_node(self) -> dict[tuple[type, int], list[Entry | DepList]]:
        found: dict[tuple[type, int], list[Entry | DepList]] = {}
        for items in (self.entries, self.lists):
            for item in items:
                found.setdefault((type(item), item.node.id), []).append(item)
        return found

    def reached(self, holds: Callable[[tuple[Arm, ...]], bool]) -> list[Entry]:
        """The entries that are linked, given which arms hold."""
        found, rules = [], [self.root]
        seen = set(rules)
        for rule in rules:
            for entry in self.by_rule.get(rule, ()):
                if not entry.arms or holds(entry.arms):
                    found.append(entry)
                    if entry.is_followed and entry.label not in seen:
                        seen.add(entry.label)
                        rules.append(entry.label)
        return found
