"""Choose which rule of a BUILD file to check or patch."""

import difflib
import re

from resolver.bazel.syntax import string_value, text_of
from resolver.buildfile.deps import DepsReader
from resolver.buildfile.heuristics import count_labels, is_lite, is_other_language, links_tensorflow
from resolver.buildfile.source import BuildFile, Rule
from resolver.errors import InputError

_SHARED_NAME = re.compile(r".+\.(?:so(?:\.\d+)*|dylib|dll)")
# A custom op library is loaded into a runtime, and has none of its own.
_LINKS_NOTHING = re.compile(r"alias|cc_import|custom_op|_flag$|^constraint_|^package_group")


def choose_rule(build: BuildFile, name: str | None, reader: DepsReader) -> Rule:
    """The named rule; else the shared library; else the one rule that links TensorFlow."""
    if name:
        return _named(build, name, reader)
    rules = [
        rule
        for rule in build.rules.values()
        if not (is_other_language(rule) or _is_test(rule) or _LINKS_NOTHING.search(rule.kind))
    ]
    libraries = list(filter(_is_shared_library, rules))
    candidates = libraries or [rule for rule in rules if reader.own(rule)]
    if not candidates:
        raise _no_candidates(build)
    if len(candidates) > 1:
        candidates = _linking_most(libraries or _outermost(candidates, reader), reader)
    if len(candidates) > 1 and not libraries:
        candidates = _wrapped_library(candidates, reader) or candidates
    if len(candidates) > 1:
        names = ", ".join(rule.name for rule in candidates)
        raise InputError(
            f"{build.path}: several rules could hold the deps: {names}",
            "Choose one with --rule NAME.",
        )
    return candidates[0]


def _named(build: BuildFile, written: str, reader: DepsReader) -> Rule:
    name = written.rpartition(":")[2]
    if name not in build.rules:
        close = difflib.get_close_matches(name, build.rules, 1)
        listed = f"Its rules are {', '.join(build.rules)}." if build.rules else "Check the path."
        raise InputError(
            f"{build.path}: no rule is named {name!r}",
            f"Did you mean {close[0]!r}?" if close else listed,
        )
    rule = build.rules[name]
    for _ in build.rules:
        actual = string_value(rule.value("actual")) if rule.kind == "alias" else None
        found = reader.packages.rule(actual, build.package) if actual else None
        if not found or found[0] is not build:
            break
        rule = found[1]
    if is_other_language(rule):
        raise InputError(
            f"{build.where(rule.call)}: {rule.name} is a {rule.kind}, not a C++ rule",
            "Give --rule the cc_binary or cc_library that links TensorFlow.",
        )
    return rule


def _no_candidates(build: BuildFile) -> InputError:
    others = [f"{r.name} ({r.kind})" for r in build.rules.values() if "deps" in r.arguments]
    problem = "no rule in it has deps"
    if others:
        problem = f"it has no C++ library or program, only {', '.join(others[:5])}"
    return InputError(
        f"{build.path}: {problem}",
        "Give the BUILD file of the library that links TensorFlow, or name a rule with --rule.",
    )


def _linking_most(rules: list[Rule], reader: DepsReader) -> list[Rule]:
    """The rules of the best tier: kernels or a runtime, then TensorFlow's core, then TFLite."""

    def tier(rule: Rule) -> int:
        linked = reader.read(rule).entries
        kernels, runtime, core = count_labels(linked)
        return 3 if kernels or runtime else 2 if core else any(is_lite(e.label) for e in linked)

    tiers = [tier(rule) for rule in rules]
    return [rule for rule, own in zip(rules, tiers, strict=True) if own == max(tiers)]


def _outermost(rules: list[Rule], reader: DepsReader) -> list[Rule]:
    """The rules that none of the other given rules depends on."""
    inner = {entry.label for rule in rules for entry in reader.own(rule)}
    package = reader.packages.build.package
    return [rule for rule in rules if f"{package}:{rule.name}" not in inner] or rules


def _wrapped_library(rules: list[Rule], reader: DepsReader) -> list[Rule]:
    """The library through which all the given rules get their kernels and runtime, if any."""
    holders = [
        {each.name: each for each in reader.read(rule).rules if links_tensorflow(reader.own(each))}
        for rule in rules
    ]
    if any(each.keys() != holders[0].keys() for each in holders):
        return []
    return _outermost(list(holders[0].values()), reader)


def _is_shared_library(rule: Rule) -> bool:
    is_marked = "shared" in rule.kind or text_of(rule.value("linkshared")) in ("1", "True")
    return is_marked or bool(_SHARED_NAME.fullmatch(rule.name))


def _is_test(rule: Rule) -> bool:
    return "test" in rule.kind or text_of(rule.value("testonly")) in ("1", "True")
