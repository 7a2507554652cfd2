"""Choosing a list for each new dep, so that just the right configurations get it, and once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product

from resolver.buildfile import edit, signs
from resolver.buildfile.changes import Changes
from resolver.buildfile.clashes import clash
from resolver.buildfile.coverage import Catalogue, is_mobile
from resolver.buildfile.entries import DepList, Entry
from resolver.buildfile.locate import Site
from resolver.buildfile.variants import Variant
from resolver.index.indexer.bazel.ownership import SLIM_SUFFIX
from resolver.plan import Dep


@dataclass
class Placement:
    homes: list[tuple[Dep, DepList]] = field(default_factory=list)
    moved: list[Entry] = field(default_factory=list)
    """Deps that leave an arm, because a list that the arm shares with others now gets them."""
    unplaced: list[Dep] = field(default_factory=list)
    """A dep for each configuration that no list can give it to."""


@dataclass(eq=False)
class _Spot:
    """A list literal, which a variable or a macro may put to several uses."""

    uses: list[DepList]
    surely_in: set[Variant]
    possibly_in: set[Variant]


def place(changes: Changes, site: Site, catalogue: Catalogue) -> Placement:
    placer = _Placer(changes, site, catalogue)
    placement = Placement()
    for found in map(placer.place, changes.add):
        placement.homes += found.homes
        placement.moved += found.moved
        placement.unplaced += found.unplaced
    return placement


class _Placer:
    def __init__(self, changes: Changes, site: Site, catalogue: Catalogue) -> None:
        self._changes, self._site, self._catalogue = changes, site, catalogue
        self._variants = changes.variants
        lists = {each.node.id: each for each in site.lists if changes.add}
        self._spots = [self._spot(site.deps.uses_of(each)) for each in lists.values()]

    def place(self, dep: Dep) -> Placement:
        """The first attempt that serves the most configurations. It moves no dep if it can."""
        orders = list(self._orders(dep))
        attempts = []
        for may_move, spots in product((False, True), orders):
            attempts.append(self._attempt(dep, spots, may_move))
            if not attempts[-1].unplaced:
                break
        return min(attempts, key=lambda attempt: len(attempt.unplaced))

    def _attempt(self, dep: Dep, spots: list[_Spot], may_move: bool) -> Placement:
        """Take each list in turn that serves one more configuration, and repeats no label."""
        left = set(self._changes.wanting[dep.label])
        present = [
            e for e in self._site.entries if e.label == dep.label and e not in self._changes.remove
        ]
        fixed = self._fixed_spots(dep)
        chosen: list[_Spot] = []
        moved: list[Entry] = []
        for spot in dict.fromkeys(fixed + spots):
            rivals = [entry for entry in present if self._meets(spot, entry)]
            if (
                (spot in fixed or spot.surely_in & left)
                and not (self._repeats([*chosen, spot]) or self._gives_others_twice(dep, spot))
                and all(may_move and self._can_move(entry, spot) for entry in rivals)
            ):
                chosen.append(spot)
                moved += [entry for entry in rivals if entry not in moved]
                left -= spot.surely_in
        failures = len(left) + len(set(fixed) - set(chosen))
        return Placement([(dep, spot.uses[0]) for spot in chosen], moved, [dep] * failures)

    def _fixed_spots(self, dep: Dep) -> list[_Spot]:
        """Other rules that lose a replaced dep must find its successor in the same list."""
        holders = [
            entry.holder
            for entry, labels in self._changes.successors.items()
            if dep.label in labels and self._site.sharing.users(entry)
        ]
        return [spot for spot in self._spots if any(use in holders for use in spot.uses)]

    def _spot(self, uses: list[DepList]) -> _Spot:
        spot = _Spot(uses, set(), set())
        for variant, use in product(self._variants.all, uses):
            configuration = variant.configuration
            if use.owner.rule in configuration.rules and configuration.holds(use.arms):
                spot.surely_in.add(variant)
            if use.owner.rule in configuration.possible_rules and configuration.allows(use.arms):
                spot.possibly_in.add(variant)
        return spot

    def _orders(self, dep: Dep) -> Iterator[list[_Spot]]:
        """The lists that may take a dep: those beside TensorFlow's deps first, then the widest."""
        wanting = set(self._changes.wanting[dep.label])
        barred = {*self._variants.idle}
        barred.update(v for v in self._variants.all if v not in wanting and self._harms(dep, v))
        spots = [s for s in self._spots if not s.possibly_in & barred and self._is_free(dep, s)]
        spots = [spot for spot in spots if not any(map(_is_lite_arm, spot.uses))]
        needless = set(self._variants.judged) - wanting

        def rank(spot: _Spot) -> tuple[int, ...]:
            home = spot.uses[0]
            return (
                not home.keep,
                any(signs.strength(entry.label for entry in home.entries)),
                not self._is_shared(spot),
                len(spot.surely_in & wanting),
                -len(spot.surely_in & needless),
                edit.likeness(home, dep),
            )

        yield sorted(spots, key=rank, reverse=True)
        yield sorted(spots, key=lambda spot: rank(spot)[3:], reverse=True)

    def _harms(self, dep: Dep, variant: Variant) -> bool:
        """Whether a configuration that does not need a dep could not bear it either."""
        if is_mobile(dep.label) or variant.mobile or dep.label.endswith(SLIM_SUFFIX):
            return variant.mobile is not None or variant not in self._variants.without_gpu
        return self._clashes(dep, self._changes.staying(variant))

    def _is_free(self, dep: Dep, spot: _Spot) -> bool:
        """Whether no other rule would mind. Of shared lists, only a kernel library's may grow."""
        sharing = self._site.sharing
        if any(map(sharing.variable_users, spot.uses)):
            return False
        if not self._is_shared(spot):
            return True
        entries = (entry for use in spot.uses for entry in self._site.deps.by_rule[use.owner.rule])
        return (
            any(signs.is_kernel_label(entry.label) for entry in entries)
            and not dep.label.endswith(SLIM_SUFFIX)
            and not self._clashes(dep, sharing.other_entries)
        )

    def _is_shared(self, spot: _Spot) -> bool:
        return any(map(self._site.sharing.users, spot.uses))

    def _gives_others_twice(self, dep: Dep, spot: _Spot) -> bool:
        sharing = self._site.sharing
        if not any(map(sharing.variable_users, spot.uses)):
            return False
        # An expression that cannot be read, whose label is empty, may give any label.
        return any(entry.label in (dep.label, "") for entry in sharing.other_entries)

    def _clashes(self, dep: Dep, entries: Sequence[Entry]) -> bool:
        compiled = self._catalogue.compiled(dep.label)
        return any(clash(entry, dep.label, compiled, self._catalogue) for entry in entries)

    def _together(self, first: DepList, second: DepList | Entry) -> bool:
        """Whether some build gives one attribute both."""
        return first.owner == second.owner and any(
            variant.configuration.allows(first.arms + second.arms) for variant in self._variants.all
        )

    def _meets(self, spot: _Spot, entry: Entry) -> bool:
        return any(self._together(use, entry) for use in spot.uses)

    def _repeats(self, spots: Sequence[_Spot]) -> bool:
        uses = [use for spot in spots for use in spot.uses]
        return any(self._together(*pair) for pair in combinations(uses, 2))

    def _can_move(self, entry: Entry, spot: _Spot) -> bool:
        """Whether every build that has a dep would still get it from this list."""
        return all(
            any(use.owner == each.owner and set(use.arms) <= set(each.arms) for use in spot.uses)
            and each.holder is not None
            and not each.keep
            and not self._site.sharing.variable_users(each)
            for each in self._site.deps.uses_of(entry)
        )


def _is_lite_arm(use: DepList) -> bool:
    labels = [entry.label for entry in use.entries]
    is_plain_lite = any(map(signs.is_lite, labels)) and not any("flex" in each for each in labels)
    return bool(use.arms) and is_plain_lite and not any(signs.strength(labels)[:2])
