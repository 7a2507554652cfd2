"""Deciding which deps go and which come, so that every need is met and nothing registers twice."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from resolver.buildfile import review
from resolver.buildfile.clashes import clash as clash
from resolver.buildfile.clashes import heirs
from resolver.buildfile.coverage import SESSION, Catalogue, Coverage
from resolver.buildfile.entries import Entry
from resolver.buildfile.locate import Site
from resolver.buildfile.pruning import kept_provisions, spare_entries
from resolver.buildfile.variants import Variant, Variants, sort_variants
from resolver.plan import Dep, Gap, Origin, Plan, Provision
from resolver.plan.planner import deps_of


@dataclass
class Changes:
    add: list[Dep] = field(default_factory=list)
    remove: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    provisions: list[Provision] = field(default_factory=list)
    """All that the deps must provide afterwards."""
    variants: Variants = field(default_factory=lambda: Variants([], [], []))
    wanting: dict[str, list[Variant]] = field(default_factory=dict)
    """The configurations that must get each added label."""
    successors: dict[Entry, list[str]] = field(default_factory=dict)
    """Each dep that is replaced, and the labels that take its place."""
    gaps: list[Gap] = field(default_factory=list)

    def want(self, dep: Dep, variant: Variant) -> None:
        """Have a configuration get a dep."""
        wanting = self.wanting.setdefault(dep.label, [])
        if not wanting:
            self.add.append(dep)
        if variant not in wanting:
            wanting.append(variant)

    def staying(self, variant: Variant) -> list[Entry]:
        return [entry for entry in variant.entries if entry not in self.remove]

    def coming(self, variant: Variant) -> list[str]:
        return [label for label, wanting in self.wanting.items() if variant in wanting]


def decide(plan: Plan, site: Site, catalogue: Catalogue, *, prune: bool) -> Changes:
    changes = Changes(variants=sort_variants(plan, site, catalogue))
    kept = kept_provisions(plan)
    for entry in spare_entries(plan, changes.variants, kept) if prune else ():
        if is_removable(entry, site):
            changes.remove.append(entry)
        else:
            changes.notes.append(_why_it_stays(entry, site))
    mapped = [provision for provision in kept if provision.origin is Origin.MEMMAPPED]
    # A replacement in one configuration may take a dep from another, so go round until none does.
    removed = -1
    while removed != len(changes.remove):
        removed = len(changes.remove)
        changes.add, changes.wanting, changes.gaps, changes.provisions = [], {}, [], []
        for variant in changes.variants.judged:
            _cover(changes, variant, plan, filter(variant.coverage.has_kernel, mapped))
            _replace_clashes(changes, variant, keeps_all=not prune)
    changes.notes += dict.fromkeys(
        f"{labels[0]} replaces {entry.written}: together they would register kernels twice."
        for entry, labels in changes.successors.items()
    )
    return changes


def is_removable(entry: Entry, site: Site) -> bool:
    """Whether taking the dep out can affect nothing but this rule."""
    return entry.holder is not None and not entry.keep and not site.sharing.users(entry)


def _cover(changes: Changes, variant: Variant, plan: Plan, extra: Iterable[Provision]) -> None:
    """Add what one configuration lacks, and then what Grappler can insert once that is there."""
    catalogue, kept = variant.catalogue, list(extra)
    staying = changes.staying(variant)
    loses_session = variant.sessions and not set(variant.sessions).intersection(staying)
    if loses_session or review.lacks_session(plan, variant):
        changes.want(Dep(SESSION, (), "session"), variant)
    coverage = after = Coverage(catalogue, staying, changes.coming(variant))
    provisions: list[Provision] = []
    gaps: list[Gap] = []
    while len(wanted := review.wanted(plan, after) + kept) > len(provisions):
        provisions = wanted
        lacking, gaps = review.shortfall(variant, provisions, coverage)
        for dep in _deps(provisions, lacking):
            changes.want(dep, variant)
        after = Coverage(catalogue, staying, changes.coming(variant))
    known = set(map(id, changes.provisions))
    changes.provisions += [provision for provision in provisions if id(provision) not in known]
    gaps = [*review.open_gaps(plan, variant.coverage), *gaps]
    changes.gaps += [gap for gap in gaps if gap not in changes.gaps]


def _deps(
    provisions: Sequence[Provision], lacking: Sequence[tuple[Provision, tuple[str, ...]]]
) -> list[Dep]:
    """A dep for each lacking label. Its comment names the model's ops, or else the runtime's."""
    needed = {label for _, labels in lacking for label in labels}
    deps = [
        replace(dep, ops=tuple(op for op in dep.ops if op not in dep.inserted) or dep.ops)
        for dep in deps_of(provisions)
        if dep.label in needed
    ]
    # What is left is a mobile runtime, which serves too many ops to list.
    return deps + [Dep(label, (), "kernel") for label in sorted(needed - {d.label for d in deps})]


def _replace_clashes(changes: Changes, variant: Variant, *, keeps_all: bool) -> None:
    """Remove the deps that an added one repeats, and add targets for all else that they gave."""
    catalogue = variant.catalogue
    for entry in (each for each in variant.entries if each in changes.successors):
        successors = changes.successors[entry]
        if variant.site.sharing.users(entry):
            # The list's other users have none of this rule's other deps.
            beside = [each for each in changes.staying(variant) if each.holder is entry.holder]
            left = Coverage(catalogue, beside, successors[:1])
        elif keeps_all:
            left = Coverage(catalogue, changes.staying(variant), changes.coming(variant))
        else:
            continue
        for dep in heirs(entry, left, catalogue):
            changes.want(dep, variant)
            successors += [dep.label] * (dep.label not in successors)
    for label in changes.coming(variant):
        for entry in changes.staying(variant):
            if entry not in changes.remove and clash(
                entry, label, catalogue.compiled(label), catalogue
            ):
                for use in variant.site.deps.uses_of(entry):
                    changes.remove.append(use)
                    changes.successors[use] = [label]


def _why_it_stays(entry: Entry, site: Site) -> str:
    if users := sorted(site.sharing.users(entry)):
        others = ", ".join(users[:5])
        return f"{entry.written} is unused, but other rules may rely on its list: {others}."
    return f"{entry.written} is unused, but it is not in a plain list of this file: {entry.where}."
