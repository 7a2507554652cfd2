"""Find the deps that the models do not need."""

from collections.abc import Sequence

from resolver.buildfile.coverage import Coverage, is_op_library
from resolver.buildfile.entries import Entry
from resolver.buildfile.locate import Site
from resolver.buildfile.variants import Variant, Variants
from resolver.plan import Plan, Provision, make_plan

_EVERYTHING = ("//tensorflow/core:tensorflow", "//tensorflow/core:tensorflow_opensource")
"""These link the session and every kernel."""


def kept_provisions(plan: Plan) -> tuple[Provision, ...]:
    """The plan's provisions, plus those that the models would need if memory-mapped."""
    return make_plan(plan.needs, plan.index, memmapped=True).provisions


def redundant_entries(plan: Plan, variants: Variants, needed: Sequence[Provision]) -> list[Entry]:
    """The deps that are redundant in every configuration that links them."""
    redundant: dict[Entry, bool] = {}
    for variant in variants.checked:
        own = set(_redundant_in(variant, plan, needed))
        # A CPU plan cannot tell whether the deps of a CUDA configuration are needed.
        is_for_device = plan.needs.device == "GPU" or not variant.configuration.has_cuda
        for entry in variant.entries:
            if entry not in own:
                redundant[entry] = False
            elif is_for_device:
                redundant.setdefault(entry, True)
    needed_lines = {entry.node.id for entry in redundant if entry.holder and not redundant[entry]}
    return [entry for entry in redundant if redundant[entry] and entry.node.id not in needed_lines]


def unused(plan: Plan, site: Site, variants: Variants) -> tuple[str, ...]:
    """The labels that `--prune` would remove, and that provide nothing the others do not."""
    needed = kept_provisions(plan)
    redundant = redundant_entries(plan, variants, needed)
    useful: set[Entry] = set()
    for variant in variants.checked:
        rest = Coverage(variant.catalogue, [e for e in variant.entries if e not in redundant])
        open_needs = [provision for provision in needed if rest.lacking(provision)]
        for entry in set(redundant).intersection(variant.entries) - useful:
            if _provides_more(Coverage(variant.catalogue, [entry]), rest, open_needs):
                useful.add(entry)
    skipped = (e for e in redundant if e not in useful and e.holder and not site.sharing.users(e))
    return tuple(dict.fromkeys(entry.label for entry in skipped))


def _redundant_in(variant: Variant, plan: Plan, needed: Sequence[Provision]) -> list[Entry]:
    catalogue, index = variant.catalogue, plan.index
    direct = {catalogue.actual(label) for p in needed for label in (p.target, p.op_target)}
    sources = {source for p in needed for source in (p.op_def.source, p.kernel and p.kernel.source)}
    ops = {need.op for need in plan.needs.items} | {provision.need.op for provision in needed}

    def is_redundant(entry: Entry) -> bool:
        target = catalogue.actual(entry.label)
        if target is None:
            stock, custom = catalogue.claim(entry)
            return bool(stock) and not (custom or stock & ops or is_op_library(entry.label))
        is_direct = target in direct or not sources.isdisjoint(target.srcs)
        return entry.label in _EVERYTHING or (
            catalogue.only_registers(entry.label) and not is_direct
        )

    # With a mobile runtime, no narrower target could replace an aggregate one.
    candidates = variant.entries if variant.takes_kernel_targets else []
    redundant = [entry for entry in candidates if not entry.keep and is_redundant(entry)]
    if all(entry in redundant for entry in variant.sessions):
        # Keep a dep that is the only source of the session, as a fork's kernel target may be. The
        # exceptions are TensorFlow's own aggregates, which the patch replaces with direct_session.
        redundant = [e for e in redundant if e not in variant.sessions or e.label in _EVERYTHING]
    # An op library stays if a kernel that stays would otherwise log "OpKernel for unknown op".
    rest = [entry for entry in variant.entries if entry not in redundant]
    libraries = [entry for entry in redundant if not catalogue.holds_kernels(entry.label)]
    remaining = Coverage(catalogue, rest, [p.target for p in needed]).sources if libraries else ()
    registered = {kernel.op for source in remaining for kernel in index.kernels_in(source)}
    definitions = {op_def.source for op in registered if (op_def := index.op(op))}
    return [
        entry
        for entry in redundant
        if entry not in libraries or definitions.isdisjoint(catalogue.compiled(entry.label))
    ]


def _provides_more(one: Coverage, rest: Coverage, needed: Sequence[Provision]) -> bool:
    return any(
        (one.has_kernel(p) and not rest.has_kernel(p))
        or (one.has_definition(p) and not rest.has_definition(p))
        for p in needed
    )
