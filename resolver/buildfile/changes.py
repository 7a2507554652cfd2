"""Decide which deps to add and remove, so that nothing is missing or registered twice."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from resolver.buildfile import review
from resolver.buildfile.conflicts import registers_twice, replacement_deps
from resolver.buildfile.coverage import SESSION, Catalogue, Coverage
from resolver.buildfile.entries import Entry
from resolver.buildfile.locate import Site
from resolver.buildfile.pruning import kept_provisions, redundant_entries
from resolver.buildfile.variants import Variant, Variants, classify_variants
from resolver.plan import Dep, Gap, Origin, Plan, Provision
from resolver.plan.planner import deps_of


@dataclass
class Changes:
    variants: Variants
    add: list[Dep] = field(default_factory=list)
    remove: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    provisions: list[Provision] = field(default_factory=list)
    """Everything that the deps must provide after the patch."""
    needed_by: dict[str, list[Variant]] = field(default_factory=dict)
    """The configurations that must get each added label."""
    replacements: dict[Entry, list[str]] = field(default_factory=dict)
    """Each dep that is replaced, and the labels that take its place."""
    gaps: list[Gap] = field(default_factory=list)

    def require(self, dep: Dep, variant: Variant) -> None:
        """Record that a configuration needs a new dep."""
        needed_by = self.needed_by.setdefault(dep.label, [])
        if not needed_by:
            self.add.append(dep)
        if variant not in needed_by:
            needed_by.append(variant)

    def remaining(self, variant: Variant) -> list[Entry]:
        return [entry for entry in variant.entries if entry not in self.remove]

    def added_to(self, variant: Variant) -> list[str]:
        return [label for label, needed_by in self.needed_by.items() if variant in needed_by]


def decide(plan: Plan, site: Site, catalogue: Catalogue, *, prune: bool) -> Changes:
    changes = Changes(variants=classify_variants(plan, site, catalogue))
    kept = kept_provisions(plan)
    for entry in redundant_entries(plan, changes.variants, kept) if prune else ():
        if is_removable(entry, site):
            changes.remove.append(entry)
        else:
            changes.notes.append(_why_it_stays(entry, site))
    mapped = [provision for provision in kept if provision.origin is Origin.MEMMAPPED]
    # Replacing a dep for one configuration may remove it from another, so repeat until stable.
    removed = -1
    while removed != len(changes.remove):
        removed = len(changes.remove)
        changes.add, changes.needed_by, changes.gaps, changes.provisions = [], {}, [], []
        for variant in changes.variants.checked:
            _cover(changes, variant, plan, filter(variant.coverage.has_kernel, mapped))
            _replace_conflicts(changes, variant, keeps_all=not prune)
    changes.notes += dict.fromkeys(
        f"{labels[0]} replaces {entry.written}: together they would register kernels twice."
        for entry, labels in changes.replacements.items()
        if not catalogue.is_absent(entry.label)
    )
    return changes


def is_removable(entry: Entry, site: Site) -> bool:
    """Whether the dep can be removed without affecting any other rule."""
    return entry.holder is not None and not entry.keep and not site.sharing.users(entry)


def _cover(changes: Changes, variant: Variant, plan: Plan, extra: Iterable[Provision]) -> None:
    """Add the deps that a configuration lacks, then those for the ops that Grappler may insert."""
    catalogue, kept = variant.catalogue, list(extra)
    remaining = changes.remaining(variant)
    loses_session = variant.sessions and not set(variant.sessions).intersection(remaining)
    if loses_session or review.lacks_session(plan, variant):
        changes.require(Dep(SESSION, (), "session"), variant)
    coverage = after = Coverage(catalogue, remaining, changes.added_to(variant))
    provisions: list[Provision] = []
    gaps: list[Gap] = []
    while len(wanted := review.wanted(plan, after) + kept) > len(provisions):
        provisions = wanted
        lacking, gaps = review.shortfall(variant, provisions, coverage)
        for dep in _deps(provisions, lacking):
            changes.require(dep, variant)
        after = Coverage(catalogue, remaining, changes.added_to(variant))
    known = set(map(id, changes.provisions))
    changes.provisions += [provision for provision in provisions if id(provision) not in known]
    gaps = [*review.open_gaps(plan, variant.coverage), *gaps]
    changes.gaps += [gap for gap in gaps if gap not in changes.gaps]


def _deps(provisions: Sequence[Provision], lacking: review.Lacking) -> list[Dep]:
    """One dep per missing label. Its comment lists the model's ops, or else the inserted ones."""
    needed = {label for _, labels in lacking for label in labels}
    deps = [
        replace(dep, ops=tuple(op for op in dep.ops if op not in dep.inserted) or dep.ops)
        for dep in deps_of(provisions)
        if dep.label in needed
    ]
    # Any remaining label is a mobile runtime, which provides too many ops to list.
    return deps + [Dep(label, (), "kernel") for label in sorted(needed - {d.label for d in deps})]


def _replace_conflicts(changes: Changes, variant: Variant, *, keeps_all: bool) -> None:
    """Remove deps that conflict with an added one, and add targets for their other ops."""
    catalogue = variant.catalogue
    for entry in (each for each in variant.entries if each in changes.replacements):
        replacements = changes.replacements[entry]
        if variant.site.sharing.users(entry):
            # Other rules that use this list do not get the rest of this rule's deps.
            beside = [each for each in changes.remaining(variant) if each.holder is entry.holder]
            left = Coverage(catalogue, beside, replacements[:1])
        elif keeps_all:
            left = Coverage(catalogue, changes.remaining(variant), changes.added_to(variant))
        else:
            continue
        for dep in replacement_deps(entry, left, catalogue):
            changes.require(dep, variant)
            replacements += [dep.label] * (dep.label not in replacements)
    for label in changes.added_to(variant):
        for entry in changes.remaining(variant):
            if entry not in changes.remove and registers_twice(entry, label, catalogue):
                for use in variant.site.deps.uses_of(entry):
                    changes.remove.append(use)
                    changes.replacements[use] = [label]


def _why_it_stays(entry: Entry, site: Site) -> str:
    if users := sorted(site.sharing.users(entry)):
        others = ", ".join(users[:5])
        return f"{entry.written} is unused, but other rules may rely on its list: {others}."
    return f"{entry.written} is unused, but it is not in a plain list of this file: {entry.where}."
