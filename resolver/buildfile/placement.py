"""Choose a list for each new dep, so that the right configurations get it exactly once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product

from resolver.buildfile import edit
from resolver.buildfile.changes import Changes
from resolver.buildfile.conflicts import registers_twice
from resolver.buildfile.coverage import Catalogue, is_mobile
from resolver.buildfile.entries import DepList, Entry
from resolver.buildfile.heuristics import count_labels, is_kernel_label, is_lite, links_tensorflow
from resolver.buildfile.locate import Site
from resolver.buildfile.variants import Variant
from resolver.index.indexer.bazel.ownership import SLIM_SUFFIX
from resolver.plan import Dep


@dataclass
class Placement:
    destinations: list[tuple[Dep, DepList]] = field(default_factory=list)
    moved: list[Entry] = field(default_factory=list)
    """Deps to remove from a select arm, because they are being added to an enclosing list."""
    unplaced: list[Dep] = field(default_factory=list)
    """The deps that no list can take, once for each configuration that is left without."""


@dataclass(eq=False)
class _Candidate:
    """A list literal that could take a dep. A variable or macro may use it several times."""

    uses: list[DepList]
    surely_in: set[Variant]
    possibly_in: set[Variant]


def place(changes: Changes, site: Site, catalogue: Catalogue) -> Placement:
    placer = _Placer(changes, site, catalogue)
    placement = Placement()
    for found in map(placer.place, changes.add):
        placement.destinations += found.destinations
        placement.moved += found.moved
        placement.unplaced += found.unplaced
    return placement


class _Placer:
    def __init__(self, changes: Changes, site: Site, catalogue: Catalogue) -> None:
        self._changes, self._site, self._catalogue = changes, site, catalogue
        self._variants = changes.variants
        lists = {each.node.id: each for each in site.lists if changes.add}
        self._candidates = [self._candidate(site.deps.uses_of(each)) for each in lists.values()]

    def place(self, dep: Dep) -> Placement:
        """The placement that serves the most configurations, without moving deps if possible."""
        orders = list(self._orders(dep))
        attempts = []
        for may_move, candidates in product((False, True), orders):
            attempts.append(self._attempt(dep, candidates, may_move))
            if not attempts[-1].unplaced:
                break
        return min(attempts, key=lambda attempt: len(attempt.unplaced))

    def _attempt(self, dep: Dep, candidates: list[_Candidate], may_move: bool) -> Placement:
        """Greedily pick the lists that serve another configuration without repeating a label."""
        left = set(self._changes.needed_by[dep.label])
        present = [
            e for e in self._site.entries if e.label == dep.label and e not in self._changes.remove
        ]
        fixed = self._required_candidates(dep)
        chosen: list[_Candidate] = []
        moved: list[Entry] = []
        for candidate in dict.fromkeys(fixed + candidates):
            duplicates = [
                e for e in present if any(self._together(use, e) for use in candidate.uses)
            ]
            if (
                (candidate in fixed or candidate.surely_in & left)
                and not self._repeats([*chosen, candidate])
                and not self._gives_others_twice(dep, candidate)
                and all(may_move and self._can_move(entry, candidate) for entry in duplicates)
            ):
                chosen.append(candidate)
                moved += [entry for entry in duplicates if entry not in moved]
                left -= candidate.surely_in
        failures = len(left) + len(set(fixed) - set(chosen))
        return Placement([(dep, each.uses[0]) for each in chosen], moved, [dep] * failures)

    def _required_candidates(self, dep: Dep) -> list[_Candidate]:
        """The shared lists that must get `dep`, because it replaces one of their entries."""
        holders = [
            entry.holder
            for entry, labels in self._changes.replacements.items()
            if dep.label in labels and self._site.sharing.users(entry)
        ]
        return [each for each in self._candidates if any(use in holders for use in each.uses)]

    def _candidate(self, uses: list[DepList]) -> _Candidate:
        candidate = _Candidate(uses, set(), set())
        for variant, use in product(self._variants.all, uses):
            configuration = variant.configuration
            if use.owner.rule in configuration.rules and configuration.holds(use.arms):
                candidate.surely_in.add(variant)
            if use.owner.rule in configuration.possible_rules and configuration.allows(use.arms):
                candidate.possibly_in.add(variant)
        return candidate

    def _orders(self, dep: Dep) -> Iterator[list[_Candidate]]:
        """Two rankings of the usable lists: by closeness to TensorFlow's deps, and by reach."""
        needed_by = set(self._changes.needed_by[dep.label])
        barred = {*self._variants.skipped}
        barred.update(
            v for v in self._variants.all if v not in needed_by and self._would_break(dep, v)
        )
        candidates = [
            each
            for each in self._candidates
            if not each.possibly_in & barred and self._is_safe_for_others(dep, each)
            if not any(map(_is_lite_arm, each.uses))
        ]
        needless = set(self._variants.checked) - needed_by

        def rank(candidate: _Candidate) -> tuple[int, ...]:
            dep_list = candidate.uses[0]
            return (
                not dep_list.keep,
                any(count_labels(dep_list.entries)),
                not self._is_shared(candidate),
                len(candidate.surely_in & needed_by),
                -len(candidate.surely_in & needless),
                edit.similar_deps(dep_list, dep),
            )

        yield sorted(candidates, key=rank, reverse=True)
        yield sorted(candidates, key=lambda candidate: rank(candidate)[3:], reverse=True)

    def _would_break(self, dep: Dep, variant: Variant) -> bool:
        """Whether adding the dep would break a configuration that does not need it."""
        if is_mobile(dep.label) or variant.mobile or dep.label.endswith(SLIM_SUFFIX):
            return variant.mobile is not None or variant not in self._variants.without_gpu
        return self._conflicts(dep, self._changes.remaining(variant))

    def _is_safe_for_others(self, dep: Dep, candidate: _Candidate) -> bool:
        """Whether adding the dep is safe for other rules. A shared list must hold kernels."""
        sharing = self._site.sharing
        if any(map(sharing.variable_users, candidate.uses)):
            return False
        if not self._is_shared(candidate):
            return True
        entries = (
            entry for use in candidate.uses for entry in self._site.deps.by_rule[use.owner.rule]
        )
        return (
            any(is_kernel_label(entry.label) for entry in entries)
            and not dep.label.endswith(SLIM_SUFFIX)
            and not self._conflicts(dep, sharing.other_entries)
        )

    def _is_shared(self, candidate: _Candidate) -> bool:
        return any(map(self._site.sharing.users, candidate.uses))

    def _gives_others_twice(self, dep: Dep, candidate: _Candidate) -> bool:
        sharing = self._site.sharing
        if not any(map(sharing.variable_users, candidate.uses)):
            return False
        # An expression that cannot be read, whose label is empty, may give any label.
        return any(entry.label in (dep.label, "") for entry in sharing.other_entries)

    def _conflicts(self, dep: Dep, entries: Sequence[Entry]) -> bool:
        return any(registers_twice(entry, dep.label, self._catalogue) for entry in entries)

    def _together(self, first: DepList, second: DepList | Entry) -> bool:
        """Whether both can end up in the same attribute of the same build."""
        return first.owner == second.owner and any(
            variant.configuration.allows(first.arms + second.arms) for variant in self._variants.all
        )

    def _repeats(self, candidates: Sequence[_Candidate]) -> bool:
        uses = [use for candidate in candidates for use in candidate.uses]
        return any(self._together(*pair) for pair in combinations(uses, 2))

    def _can_move(self, entry: Entry, candidate: _Candidate) -> bool:
        """Whether every build that has `entry` now would still get it from `candidate`."""
        return all(
            any(
                use.owner == each.owner and set(use.arms) <= set(each.arms)
                for use in candidate.uses
            )
            and each.holder is not None
            and not each.keep
            and not self._site.sharing.variable_users(each)
            for each in self._site.deps.uses_of(entry)
        )


def _is_lite_arm(use: DepList) -> bool:
    labels = [entry.label for entry in use.entries]
    is_plain_lite = any(map(is_lite, labels)) and not any("flex" in each for each in labels)
    return bool(use.arms) and is_plain_lite and not links_tensorflow(use.entries)
