"""Deciding which deps go and which come, so that every need is met and nothing registers twice."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from resolver.bazel import labels
from resolver.buildfile import review
from resolver.buildfile.coverage import Catalogue, Coverage, commented_ops, is_op_library
from resolver.buildfile.deps import Entry
from resolver.buildfile.locate import Site
from resolver.plan import Dep, Origin, Plan, Provision
from resolver.plan.planner import deps_of


@dataclass
class Changes:
    add: list[Dep] = field(default_factory=list)
    remove: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    provisions: list[Provision] = field(default_factory=list)
    """All that the deps must provide afterwards."""


def decide(plan: Plan, site: Site, catalogue: Catalogue, *, prune: bool) -> Changes:
    before = Coverage(catalogue, site.entries)
    changes = Changes(provisions=review.wanted(plan, before))
    changes.provisions += [
        provision
        for provision in review.kept_provisions(plan)
        if provision.origin is Origin.MEMMAPPED and before.has_kernel(provision)
    ]
    for entry in review.prunable(plan, site, catalogue) if prune else ():
        if is_removable(entry, site):
            changes.remove.append(entry)
        else:
            changes.notes.append(
                f"{entry.written} is unused, but other rules may rely on its list."
            )
    while True:
        staying = [entry for entry in site.entries if entry not in changes.remove]
        changes.add = _lacking(changes.provisions, Coverage(catalogue, staying))
        clashes = {
            entry: dep.label
            for entry in staying
            for dep in changes.add
            if clash(entry, dep.label, catalogue.compiled(dep.label), catalogue)
        }
        if not clashes:
            return changes
        changes.remove += clashes
        changes.notes += [
            f"{label} replaces {entry.written}: together they would register kernels twice."
            for entry, label in clashes.items()
        ]


def is_removable(entry: Entry, site: Site) -> bool:
    """Whether taking the dep out can affect nothing but this rule."""
    return entry.holder is not None and not entry.keep and entry.holder.variable not in site.shared


def _lacking(provisions: Sequence[Provision], coverage: Coverage) -> list[Dep]:
    needed = {p.target for p in provisions if not coverage.has_kernel(p)}
    needed |= {p.op_target for p in provisions if not coverage.has_definition(p)}
    return [_commented(dep) for dep in deps_of(provisions) if dep.label in needed]


def _commented(dep: Dep) -> Dep:
    """A comment names the model's ops, or the runtime's where the model has none."""
    return replace(dep, ops=tuple(op for op in dep.ops if op not in dep.inserted) or dep.ops)


def clash(entry: Entry, label: str, compiled: Mapping[str, str], catalogue: Catalogue) -> bool:
    """Whether a dep compiles some registration that `label` compiles in another library."""
    if catalogue.knows(entry.label):
        own = catalogue.compiled(entry.label)
        return any(own.get(source, library) != library for source, library in compiled.items())
    if not _sources_claimed(entry, catalogue).isdisjoint(compiled):
        return True
    # With no comment to go by, `deepspeech_cwise_ops` still gives itself away by its name.
    same_package = labels.package_of(entry.label) == labels.package_of(label)
    return same_package and not entry.comment and labels.name_of(label) in entry.label


def _sources_claimed(entry: Entry, catalogue: Catalogue) -> set[str]:
    index = catalogue.index
    ops: Collection[str] = commented_ops(entry)
    if is_op_library(entry.label):
        return {op_def.source for op in ops if (op_def := index.op(op))}
    return {kernel.source for op in ops for kernel in index.kernels(op) if not kernel.cuda_only}
