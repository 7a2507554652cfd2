"""Checking a BUILD file against a plan."""

from collections.abc import Iterator

from resolver.bazel.syntax import text_of
from resolver.buildfile.coverage import Catalogue, Coverage, commented_ops, is_op_library
from resolver.buildfile.deps import Entry
from resolver.buildfile.locate import Site
from resolver.check import Missing, Verdict, distinct
from resolver.plan import Gap, Kind, Origin, Plan, Provision, make_plan


def review_site(plan: Plan, site: Site) -> Verdict:
    catalogue = Catalogue(plan.index)
    coverage = Coverage(catalogue, site.entries)
    missing = [Missing.from_gap(gap) for gap in open_gaps(plan, coverage)]
    doubtful = set()
    # A session that comes from a library we cannot see brings the ops that it inserts.
    linked = plan.index.closure(entry.label for entry in site.entries)
    sees_session = not site.opaque and any("direct_session" in each.label for each in linked)
    for provision in wanted(plan, coverage):
        kernel = () if coverage.has_kernel(provision) else (provision.target,)
        definition = () if coverage.has_definition(provision) else (provision.op_target,)
        is_sure = provision.certain and (provision.origin is not Origin.SESSION or sees_session)
        if (kernel or definition) and is_sure:
            kind = Kind.MISSING_OP_DEF if definition else Kind.MISSING_KERNEL
            missing.append(Missing(provision.need, kind, tuple(dict.fromkeys(kernel + definition))))
        elif kernel or definition:
            doubtful.add(provision.need.op)
    notes = list(remarks(site, catalogue))
    if doubtful and not missing:
        notes.append(
            f"the runtime may insert {', '.join(sorted(doubtful))}, which no dep provides; "
            "`resolver patch` adds them."
        )
    spare = prunable(plan, site, catalogue)
    needed = kept_provisions(plan)
    rest = Coverage(catalogue, [entry for entry in site.entries if entry not in spare])
    unused = [
        entry.label
        for entry in spare
        if not _provides_more(Coverage(catalogue, [entry]), rest, needed)
    ]
    return Verdict(distinct(missing), tuple(dict.fromkeys(unused)), tuple(notes))


def open_gaps(plan: Plan, coverage: Coverage) -> list[Gap]:
    """The plan's gaps, but for the ops that a trusted dep says it provides."""
    trusted = coverage.trusted_kernels
    return [g for g in plan.gaps if g.kind is Kind.PYTHON_ONLY or g.need.op not in trusted]


def wanted(plan: Plan, coverage: Coverage) -> list[Provision]:
    """The provisions that matter. Grappler drops a rewrite whose op is not even defined."""
    defined = {p.op_def.source for p in plan.provisions if p.origin is not Origin.GRAPPLER}
    return [
        provision
        for provision in plan.provisions
        if provision.op_def.source in defined or coverage.has_definition(provision)
    ]


def kept_provisions(plan: Plan) -> tuple[Provision, ...]:
    """The provisions, and those that the same models need once they are memory-mapped."""
    return make_plan(plan.needs, plan.index, memmapped=True).provisions


def prunable(plan: Plan, site: Site, catalogue: Catalogue) -> list[Entry]:
    """The deps that only register things, and are not the direct provider of any need."""
    needed = kept_provisions(plan)
    direct = {catalogue.actual(label) for p in needed for label in (p.target, p.op_target)}
    sources = {source for p in needed for source in (p.op_def.source, p.kernel and p.kernel.source)}
    ops = {need.op for need in plan.needs.items} | {provision.need.op for provision in needed}

    def is_spare(entry: Entry) -> bool:
        target = catalogue.actual(entry.label)
        if target is None:
            named = {op for op in commented_ops(entry) if plan.index.op(op)}
            is_kernel = entry.label.startswith("//tensorflow/") and not is_op_library(entry.label)
            return is_kernel and bool(named) and not commented_ops(entry) & ops
        is_direct = target in direct or not sources.isdisjoint(target.srcs)
        return catalogue.only_registers(entry.label) and not is_direct

    spare = [entry for entry in site.entries if not entry.keep and is_spare(entry)]
    # An op library stays if a kernel that stays would otherwise log "OpKernel for unknown op".
    staying = Coverage(
        catalogue,
        [entry for entry in site.entries if entry not in spare],
        [provision.target for provision in needed],
    )
    registered = {k.op for source in staying.sources for k in plan.index.kernels_in(source)}
    definitions = {op_def.source for op in registered if (op_def := plan.index.op(op))}
    return [
        entry
        for entry in spare
        if catalogue.holds_kernels(entry.label)
        or definitions.isdisjoint(catalogue.compiled(entry.label))
    ]


def _provides_more(one: Coverage, rest: Coverage, needed: tuple[Provision, ...]) -> bool:
    return any(
        (one.has_kernel(p) and not rest.has_kernel(p))
        or (one.has_definition(p) and not rest.has_definition(p))
        for p in needed
    )


def remarks(site: Site, catalogue: Catalogue) -> Iterator[str]:
    """What was taken on trust, or not looked at."""
    index = catalogue.index
    for entry in site.entries:
        if not catalogue.knows(entry.label):
            unknown = f"{entry.written} is not in the index of TensorFlow {index.release.version}"
            ops = sorted(commented_ops(entry))
            if ops and (entry.label.startswith("//tensorflow") or any(map(index.op, ops))):
                yield f"{unknown}; it is trusted for the ops in its comment: {', '.join(ops)}."
            elif entry.label.startswith("//tensorflow/core/kernels"):
                yield f"{unknown}; name its ops in a trailing comment to have them counted."
    for node in site.opaque:
        shown = " ".join(text_of(node).split())[:60]
        yield f"{site.build.where(node)}: the deps that `{shown}` gives are not counted."
    if site.other_arms:
        yield f"the kernel deps under {', '.join(site.other_arms)} are neither counted nor edited."
