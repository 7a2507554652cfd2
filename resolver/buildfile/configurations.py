"""Enumerate a rule's configurations: one arm of each `select` that affects TensorFlow's deps."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

from resolver.buildfile.conditions import CUDA, Arm, Assumption, assume
from resolver.buildfile.entries import Deps, Entry, Owner
from resolver.buildfile.heuristics import is_lite, is_lite_condition, is_runtime

MAX_CONFIGURATIONS = 512


@dataclass(eq=False)
class Configuration:
    """The set of builds that take the same arms. They may differ in other, irrelevant selects."""

    deps: Deps
    taken: Mapping[int, Arm]
    ways: frozenset[Assumption]
    _implied: dict[int, Arm | None] = field(default_factory=dict)

    def holds(self, arms: tuple[Arm, ...]) -> bool:
        """Whether every build of this configuration takes these arms."""
        return all(self._only_arm(arm.choice) is arm for arm in arms)

    def allows(self, arms: tuple[Arm, ...]) -> bool:
        """Whether at least one build of this configuration takes these arms."""
        if any(self.taken.get(arm.choice, arm) is not arm for arm in arms):
            return False
        return bool(assume(self.ways, (arm for arm in arms if arm.choice not in self.taken)))

    @cached_property
    def entries(self) -> list[Entry]:
        """The deps that every build of this configuration links."""
        return self.deps.reached(self.holds)

    @cached_property
    def possible_entries(self) -> list[Entry]:
        return self.deps.reached(self.allows)

    @cached_property
    def rules(self) -> set[str]:
        return {self.deps.root, *(entry.label for entry in self.entries if entry.is_followed)}

    @cached_property
    def possible_rules(self) -> set[str]:
        return {self.deps.root, *(e.label for e in self.possible_entries if e.is_followed)}

    @cached_property
    def arms(self) -> list[Arm]:
        """The arms that this configuration takes, leaving out selects that it never reaches."""
        places = ((arm, *self.deps.choices_at[choice]) for choice, arm in self.taken.items())
        return [arm for arm, rule, outer in places if rule in self.rules and self.holds(outer)]

    @property
    def name(self) -> str:
        """The conditions that hold in this configuration, joined for a message."""
        return (
            " and ".join(dict.fromkeys(a.condition for a in self.arms if any(a.needs))) or "default"
        )

    @property
    def has_cuda(self) -> bool:
        return all(CUDA in way.facts for way in self.ways)

    @cached_property
    def repeats(self) -> list[tuple[Entry, Entry]]:
        """The pairs of entries that put the same label into one attribute twice."""
        alike: dict[tuple[Owner, str, bool], list[Entry]] = {}
        for entry in self.entries:
            # A rule of the workspace may have the same path as one of TensorFlow's.
            alike.setdefault((entry.owner, entry.label, entry.is_followed), []).append(entry)
        return [p for key, same in alike.items() if key[1] for p in combinations(same[:3], 2)]

    @property
    def is_unlikely(self) -> bool:
        """Whether two arms repeat a label, which suggests that they are never active together."""
        arms = ((set(first.arms), set(second.arms)) for first, second in self.repeats)
        return any(one - other and other - one for one, other in arms)

    def _only_arm(self, choice: int) -> Arm | None:
        if choice in self.taken:
            return self.taken[choice]
        if choice not in self._implied:
            arms = [arm for arm in self.deps.choices[choice].arms if assume(self.ways, [arm])]
            self._implied[choice] = arms[0] if len(arms) == 1 else None
        return self._implied[choice]


def find_configurations(deps: Deps) -> tuple[list[Configuration], list[int]]:
    """The configurations, and the selects that were skipped to stay within the limit."""
    found = [Configuration(deps, {}, frozenset({Assumption()}))]
    left_open = []
    for choice in dict.fromkeys(_deciding_choices(deps)):
        split = [
            Configuration(deps, {**each.taken, choice: arm}, ways)
            for each in found
            for arm in deps.choices[choice].arms
            if (ways := assume(each.ways, [arm]))
        ]
        if len(split) <= MAX_CONFIGURATIONS:
            found = split
        else:
            left_open.append(choice)
    buildable = [each for each in found if not any(_matches_nothing(deps, a) for a in each.arms)]
    return buildable or found, left_open


def runtime_choices(deps: Deps) -> list[int]:
    """The selects that decide which runtime is linked."""
    return _choices_above(deps, lambda e: is_runtime(e.label) or is_lite(e.label))


def _deciding_choices(deps: Deps) -> Iterator[int]:
    """The selects that affect TensorFlow's deps, the most important first."""
    yield from runtime_choices(deps)
    for number, choice in deps.choices.items():
        # A select without a default restricts which builds are possible.
        limits_builds = deps.choices_at[number][0] == deps.root and not choice.has_default
        if limits_builds or any(is_lite_condition(arm.condition) for arm in choice.arms):
            yield number
    yield from _choices_above(deps, lambda e: e.label.startswith("//tensorflow") or e.commented_ops)


def _choices_above(deps: Deps, matters: Callable[[Entry], object]) -> list[int]:
    """The selects that lie between the rule and the entries that satisfy `matters`."""
    leading: dict[str, list[Entry]] = {}
    for entry in deps.entries:
        if entry.is_followed:
            leading.setdefault(entry.label, []).append(entry)
    entries = list(filter(matters, deps.entries))
    for entry in entries:
        entries += leading.pop(entry.owner.rule, ())
    return sorted({arm.choice for entry in entries for arm in entry.arms})


def _matches_nothing(deps: Deps, arm: Arm) -> bool:
    choice = deps.choices[arm.choice]
    return not choice.has_default and arm is choice.arms[-1]
