"""Check a BUILD file against a plan."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from resolver import dtypes
from resolver.buildfile.coverage import SESSION, Coverage
from resolver.buildfile.locate import Site
from resolver.buildfile.notes import notes_on_deps, notes_on_missing_ops, notes_on_variants
from resolver.buildfile.pruning import unused
from resolver.buildfile.variants import (
    Variant,
    catalogue_for,
    classify_variants,
    is_for_tflite,
    names_of,
)
from resolver.check.verdict import Fault, Missing, Verdict, distinct, insertion_notes
from resolver.model import Need
from resolver.plan import Gap, Kind, Origin, Plan, Provision
from resolver.plan.certainty import CertainInsertions

Lacking = list[tuple[Provision, tuple[str, ...]]]
"""Provisions, each with the labels that would provide it."""


def review_site(plan: Plan, site: Site) -> Verdict:
    catalogue = catalogue_for(plan, site)
    variants = classify_variants(plan, site, catalogue)
    found: dict[Variant, list[Missing]] = {}
    doubtful, inserted = set(), CertainInsertions(plan)
    for variant in variants.checked:
        lacking, gaps = shortfall(variant, wanted(plan, variant.coverage), variant.coverage)
        missing = found[variant] = list(faults(plan, variant))
        missing += map(Missing.from_gap, (*open_gaps(plan, variant.coverage), *gaps))
        for provision, targets in lacking:
            # If the session is in a library that we cannot read, assume that it has the ops it
            # inserts.
            is_defined = variant.coverage.has_definition(provision)
            if provision.certain and (provision.origin is not Origin.SESSION or variant.sessions):
                kind = Kind.MISSING_KERNEL if is_defined else Kind.MISSING_OP_DEF
                missing.append(Missing(provision.need, kind, targets))
            elif is_defined and provision in inserted:
                missing.append(Missing.from_insertion(provision, targets))
            else:
                doubtful.add(provision.need.op)
    failing = [variant for variant in found if found[variant]]
    notes = [*notes_on_deps(site, catalogue), *notes_on_variants(plan, site, variants)]
    notes += notes_on_missing_ops([v for v in failing if any(m.need.op for m in found[v])])
    if not failing:
        notes += insertion_notes(doubtful, (), "which no dep provides; `resolver patch` adds them.")
    return Verdict(
        distinct(_with_configurations(found)),
        unused(plan, site, variants),
        tuple(dict.fromkeys(notes)),
        site.rule.name,
    )


def shortfall(
    variant: Variant, provisions: Iterable[Provision], coverage: Coverage
) -> tuple[Lacking, list[Gap]]:
    """What a configuration lacks: the provisions that deps can add, and the gaps that none can."""
    lacking, gaps = [], []
    for provision in provisions:
        targets, mobile = coverage.lacking(provision), variant.mobile
        if mobile and provision.origin is Origin.GRAPPLER:
            continue  # Mobile builds have no Grappler.
        if mobile and not variant.takes_kernel_targets:
            if gap := (targets and mobile.lacks(provision)) or mobile.dropped_dtype(provision):
                gaps += [gap] if provision.certain else []
                continue
            targets = (mobile.whole,) if targets else ()
        if targets:
            lacking.append((provision, targets))
    return lacking, gaps


def faults(plan: Plan, variant: Variant) -> Iterator[Missing]:
    """The problems of a configuration that do not depend on the models' ops."""
    for first, second in variant.configuration.repeats:
        yield Missing(
            Need(""),
            Fault.REPEATED_LABEL,
            message=f"{first.written} is at {first.where} and at {second.where}, and Bazel "
            "refuses a label twice. Remove one.",
        )
    if variant.kernels and lacks_session(plan, variant):
        yield Missing(
            Need(""),
            Fault.MISSING_SESSION,
            (SESSION,),
            f"{variant.site.rule.name} links kernels but no session, so NewSession fails; core_cpu "
            f"is not enough. It needs {variant.site.repository}{SESSION}.",
        )


def lacks_session(plan: Plan, variant: Variant) -> bool:
    """Whether a configuration must run the models but certainly links no session."""
    may_have_one = variant.sessions or variant.unreadable or variant.site.is_bundle
    return not (may_have_one or is_for_tflite(plan))


def open_gaps(plan: Plan, coverage: Coverage) -> list[Gap]:
    """The plan's gaps, except for ops that a linked XLA runs, or that a trusted comment names."""
    return [
        gap
        for gap in plan.gaps
        if (gap.kind is Kind.PYTHON_ONLY or gap.need.op not in coverage.trusted_kernels)
        and not coverage.compiles_with_xla(gap.need.op, plan.needs.device)
    ]


def wanted(plan: Plan, coverage: Coverage) -> list[Provision]:
    """The provisions to check. Grappler skips a rewrite whose op is not defined at all."""
    defined = {p.op_def.source for p in plan.provisions if p.origin is not Origin.GRAPPLER}
    return [
        provision
        for provision in plan.provisions
        if provision.op_def.source in defined or coverage.has_definition(provision)
    ]


def _with_configurations(found: dict[Variant, list[Missing]]) -> Iterator[Missing]:
    """Merge equal findings, and name their configurations unless all are affected."""
    groups: dict[tuple[object, ...], tuple[Missing, dict[Variant, None]]] = {}
    for variant, missing in found.items():
        for item in missing:
            key = (item.need.op, dtypes.describe(item.need.types), item.targets, item.message)
            groups.setdefault(key, (item, {}))[1][variant] = None
    for item, variants in groups.values():
        yield item if len(variants) == len(found) else replace(item, where=names_of(variants))
