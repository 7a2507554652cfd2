"""Find the rule that links TensorFlow, its deps, and the lists to which deps can be added."""

import os
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from resolver.bazel import labels
from resolver.buildfile.configurations import (
    MAX_CONFIGURATIONS,
    Configuration,
    find_configurations,
    runtime_choices,
)
from resolver.buildfile.deps import DepsReader
from resolver.buildfile.entries import DepList, Deps, Entry
from resolver.buildfile.heuristics import count_labels, is_runtime, links_tensorflow
from resolver.buildfile.packages import Packages
from resolver.buildfile.rules import choose_rule
from resolver.buildfile.sharing import Sharing
from resolver.buildfile.source import BuildFile, Rule
from resolver.errors import InputError


@dataclass(frozen=True)
class Site:
    """The rule through which a BUILD file links TensorFlow, and what is known about its deps."""

    build: BuildFile
    rule: Rule
    """The rule to check or patch."""
    deps: Deps
    configurations: list[Configuration]
    open_choices: list[int]
    """The selects that were skipped because there were too many configurations."""
    sharing: Sharing
    packages: Packages

    @cached_property
    def entries(self) -> list[Entry]:
        """The deps of every configuration."""
        return [entry for entry in self.deps.entries if entry.label]

    @cached_property
    def lists(self) -> list[DepList]:
        """The dep lists of the rule and of its libraries that link TensorFlow, best first."""
        rules = {label for label, own in self.deps.by_rule.items() if links_tensorflow(own)}
        return sorted(
            (each for each in self.deps.lists if each.owner.rule in {self.deps.root, *rules}),
            key=lambda e: (count_labels(e.entries), e.rule is self.rule, not e.variables),
            reverse=True,
        )

    @property
    def anchor(self) -> Node:
        """What a message about the deps should point at."""
        return self.lists[0].node if self.lists else self.rule.value("deps") or self.rule.call

    @property
    def is_bundle(self) -> bool:
        """Whether the rule only gathers kernels, for other rules to link with a session."""
        has_runtime = any(is_runtime(entry.label) for entry in self.entries)
        has_code = any(rule.value("srcs") for rule in self.deps.rules)
        return self.rule.kind == "cc_library" and not (has_code or has_runtime)

    @property
    def shows_tensorflow(self) -> bool:
        """Whether a label, the workspace's name or its folders show where TensorFlow is."""
        return (
            bool(_prefixes(self.entries))
            or labels.TENSORFLOW_REPOSITORY in self.packages.workspace.names
            or os.path.isdir(self.build.workspace / "tensorflow")
        )

    @cached_property
    def repository(self) -> str:
        """What goes before `//tensorflow` in this file's labels."""
        workspace = self.packages.workspace
        own = [entry for entry in self.entries if entry.file is self.build]
        if prefixes := _prefixes(own) or _prefixes(self.entries):
            return prefixes[0]
        if workspace.pin:
            return f"@{workspace.pin.repository}"
        if prefixes := _prefixes(self.sharing.other_entries):
            return prefixes[0]
        name = workspace.tensorflow_named_in(self.build.code.decode(errors="replace"))
        return f"@{name}" if name else ""


def find_site(build: BuildFile, rule: str | None = None) -> Site:
    """Read the named rule, or else the one that `choose_rule` picks."""
    _require_not_shadowed(build)
    reader = DepsReader(build)
    chosen = choose_rule(build, rule, reader)
    deps = reader.read(chosen)
    configurations, left_open = find_configurations(deps)
    if set(left_open).intersection(runtime_choices(deps)):
        raise InputError(
            f"{build.where(chosen.call)}: the selects that choose the runtime of {chosen.name} "
            f"make over {MAX_CONFIGURATIONS} configurations",
            "Give --rule a library inside it that has fewer.",
        )
    sharing = Sharing(build, deps, reader)
    return Site(build, chosen, deps, configurations, left_open, sharing, reader.packages)


def _prefixes(entries: list[Entry]) -> list[str]:
    """The repository prefixes that TensorFlow's labels are written with, most common first."""
    written = (
        e.written for e in entries if e.label.startswith("//tensorflow") and not e.is_followed
    )
    counts = Counter(text.partition("//")[0] for text in written if "//" in text)
    return [prefix for prefix, _ in counts.most_common()]


def _require_not_shadowed(build: BuildFile) -> None:
    other = build.path.with_name("BUILD.bazel")
    if build.path.name == "BUILD" and os.path.isfile(other) and not other.samefile(build.path):
        raise InputError(
            f"{build.path}: Bazel ignores this file, because BUILD.bazel is beside it",
            f"Give --build {other}.",
        )
