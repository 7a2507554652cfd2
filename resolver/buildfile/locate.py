"""Finding the rule that links TensorFlow, the deps that count, and the list to add to."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from tree_sitter import Node

from resolver.bazel.syntax import text_of
from resolver.buildfile.deps import DEFAULT, Arm, DepList, Deps, Entry, read_deps
from resolver.buildfile.source import BuildFile, Rule
from resolver.errors import InputError

# The signs that a list is the place for kernels, strongest first.
_SIGNS = (
    re.compile(r"^//tensorflow/(?!lite|contrib/lite).*(?:/kernels[/:]|_kernels$|_op_lib$)"),
    re.compile(r"^//tensorflow.*:(?:\w*_session|core_cpu|core|\w*tensorflow\w*|loader\w*|c_api)$"),
    re.compile(r"^//tensorflow/(?:core|cc|c)[/:]"),
)
_LITE = re.compile(r"(?<!no_)(?<!not_)(?:tf_?lite|/lite[/:])", re.I)


@dataclass(frozen=True)
class Site:
    """Where a BUILD file links TensorFlow."""

    build: BuildFile
    rule: Rule
    entries: list[Entry]
    """The deps of the configuration that runs TensorFlow."""
    lists: list[DepList]
    """The lists that only this configuration uses, the best place for a new dep first."""
    opaque: list[Node]
    shared: set[str]
    """The variables that something else in the file uses too."""
    other_arms: list[str]
    """The conditions of other configurations that list kernels too."""

    @property
    def anchor(self) -> Node:
        """What a message about the deps should point at."""
        first = [*(each.node for each in self.lists), *self.opaque, self.rule.value("deps")]
        return next(filter(None, first), self.rule.call)


def find_site(build: BuildFile, rule: str | None = None, device: str = "CPU") -> Site:
    chosen = _named(build, rule) if rule else _find_rule(build)
    deps = read_deps(build, chosen)
    arms = _configuration(deps)

    def counts(path: tuple[Arm, ...]) -> bool:
        return all(
            arm.condition == arms.get(arm.choice, DEFAULT)
            or (device == "GPU" and arm.condition.startswith("if_cuda"))
            for arm in path
        )

    leaking = {each.node.id for each in deps.lists if not counts(each.arms) and _is_lite(each.arms)}
    # A list outside the select serves its TFLite arm too.
    guarded = {arm.choice for each in deps.lists for arm in each.arms if _is_lite((arm,))}
    lists = [
        each
        for each in deps.lists
        if counts(each.arms)
        and (
            _strength(each.entries)[0]
            or (each.node.id not in leaking and (not guarded or guarded & {*dict(each.arms)}))
        )
    ]
    lists.sort(
        key=lambda each: (_strength(each.entries), each.rule == chosen, not each.variable),
        reverse=True,
    )
    variables = {each.variable for each in lists}
    return Site(
        build,
        lists[0].rule if lists else chosen,
        [entry for entry in deps.entries if counts(entry.arms)],
        lists,
        [node for node, path in deps.opaque if counts(path)],
        {
            text_of(node)
            for node in _uses(build, variables)
            if node.start_byte not in deps.names_read
        },
        sorted(
            {
                entry.arms[-1].condition
                for entry in deps.entries
                if not counts(entry.arms) and _strength([entry])[0]
            }
        ),
    )


def _uses(build: BuildFile, names: set[str]) -> Iterable[Node]:
    for node, _ in build.walk() if any(names) else ():
        if node.type == "identifier" and text_of(node) in names and (parent := node.parent):
            assigned = "assignment" in parent.type and parent.child_by_field_name("left") == node
            if not assigned and parent.type != "attribute":
                yield node


def _strength(entries: Iterable[Entry]) -> tuple[int, ...]:
    written = [entry.label for entry in entries]
    return tuple(sum(bool(sign.search(label)) for label in written) for sign in _SIGNS)


def _is_lite(arms: tuple[Arm, ...]) -> bool:
    return any(_LITE.search(arm.condition) for arm in arms)


def _configuration(deps: Deps) -> dict[int, str]:
    """For each select, the arm that runs TensorFlow: the default, unless it shows less sign."""
    by_arm: dict[Arm, list[Entry]] = {}
    for entry in deps.entries:
        for arm in entry.arms:
            by_arm.setdefault(arm, []).append(entry)

    def tier(entries: Iterable[Entry]) -> list[bool]:
        return [bool(count) for count in _strength(entries)]

    # A platform's few extra deps do not make it the configuration.
    usual = tier(e for e in deps.entries if all(arm.condition == DEFAULT for arm in e.arms))
    chosen: dict[int, str] = {}
    for arm in sorted(by_arm, key=lambda arm: _strength(by_arm[arm]), reverse=True):
        stronger = tier(by_arm[arm]) > usual and not any(usual[:2])
        if stronger and not _is_lite((arm,)):
            chosen.setdefault(arm.choice, arm.condition)
    return chosen


def _named(build: BuildFile, name: str) -> Rule:
    name = name.rpartition(":")[2]
    if name not in build.rules:
        close = difflib.get_close_matches(name, build.rules, 1)
        listed = f"Its rules are {', '.join(build.rules)}." if build.rules else "Check the path."
        raise InputError(
            f"{build.path}: no rule is named {name!r}",
            f"Did you mean {close[0]!r}?" if close else listed,
        )
    return build.rules[name]


def _find_rule(build: BuildFile) -> Rule:
    rules = [r for r in build.rules.values() if "deps" in r.arguments and "test" not in r.kind]
    signs = {r.name: _strength(read_deps(build, r, follow_rules=False).entries) for r in rules}
    tiers = ([r for r in rules if signs[r.name][tier]] for tier in range(len(_SIGNS)))
    libraries = [rule for rule in build.rules.values() if rule.name.endswith(".so")]
    candidates = next(filter(None, (*tiers, libraries, rules)), [])
    if not candidates:
        raise InputError(
            f"{build.path}: no rule in it has deps",
            "Give the BUILD file of the library that links TensorFlow, or name a rule with --rule.",
        )
    # A rule that has TensorFlow deps of its own, and links every candidate, sees the most.
    above = [
        rule
        for rule in rules
        if (rule in candidates or any(signs[rule.name]))
        and {c.name for c in candidates} <= {r.name for r in read_deps(build, rule).rules}
    ]
    outer = [rule for rule in above if rule not in candidates]
    for options in (outer, above, candidates):
        if len(options) == 1:
            return options[0]
    raise InputError(
        f"{build.path}: several rules could hold the deps: {', '.join(r.name for r in candidates)}",
        "Choose one with --rule NAME.",
    )
