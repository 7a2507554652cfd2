"""Compute a plan from the needs of some models and an index."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from resolver import dtypes
from resolver.bazel import labels
from resolver.index import Index, OpDef
from resolver.index.history.releases import ANNOTATIONS, IGNORES_UNKNOWN_ATTRS, printing, release_of
from resolver.model import Need, Needs
from resolver.model.calls import UNREACHED
from resolver.plan import loading, runtime
from resolver.plan.gaps import diagnose
from resolver.plan.grappler import grappler_ops
from resolver.plan.lookup import with_defaults
from resolver.plan.records import Dep, Gap, Kind, Origin, Plan, Provision
from resolver.plan.refusals import refused
from resolver.plan.requested import requested_needs, with_suggestion
from resolver.plan.rewriting.engine import rewritten_ops
from resolver.plan.runtime import Insertion
from resolver.plan.serving import provision_for, serve, with_traced
from resolver.plan.shape_inference import evaluated_ops


def make_plan(needs: Needs, index: Index, *, memmapped: bool = False) -> Plan:
    """Resolve every need. `memmapped` adds what a `.pb` needs once it is converted to `.pbmm`."""
    own = _complete((need for need in needs.items if not need.dormant), index)
    unreached = _complete((need for need in needs.items if need.dormant == UNREACHED), index)
    requested = _complete(requested_needs(needs, index), index)
    required = [Insertion(need, Origin.MODEL, "", True) for need in own]
    required += [Insertion(need, Origin.REQUESTED, "--op asks for it", True) for need in requested]
    provisions, gaps = _serve_required(required, index, needs.device)
    running = [*own, *requested]
    gaps += refused(running, needs, index)
    # TFLite runs Flex ops one by one, with no session and no Grappler.
    if any(model.format != "tflite" for model in needs.models):
        requests = [*_insertions(running, needs, index, memmapped), *loading.placed_ops(unreached)]
        provisions = _with_inserted(provisions, requests, index, needs.device)
    provisions = with_traced(provisions, needs, index)
    named = {each.need.op for each in provisions} | {gap.need.op for gap in gaps}
    for request in loading.defined_ops(needs.items):
        op_def = index.op(request.need.op)
        if op_def and op_def.name not in named:
            provisions.append(provision_for(request, op_def, None, "CPU", index))
        elif request.certain and request.need.op not in named:
            gaps.append(diagnose(request.need, index, "CPU"))
        named.add(request.need.op)
    for_labels = (
        *_visibility_notes(provisions, index),
        *loading.placement_notes(unreached, provisions, index),
    )
    notes = (*needs.notes, *_notes(own, provisions, index, needs), *for_labels)
    deps = deps_of(provisions)
    return Plan(index, needs, tuple(provisions), tuple(gaps), deps, notes, for_labels)


def _serve_required(
    required: Sequence[Insertion], index: Index, device: str
) -> tuple[list[Provision], list[Gap]]:
    provisions: list[Provision] = []
    gaps: list[Gap] = []
    for request in required:
        need, served = request.need, list(serve(request, index, device))
        if not served:
            gap = diagnose(need, index, "GPU" if device == need.device == "GPU" else "CPU")
            may_be_typo = request.origin is Origin.REQUESTED and not index.op(need.op)
            gaps.append(with_suggestion(gap, index.op_names) if may_be_typo else gap)
        elif unbuilt := next((p for p in served if p.kernel and not p.target), None):
            gaps.append(_no_target(unbuilt))
        else:
            provisions += served
    return provisions, gaps


def _insertions(
    own: Sequence[Need], needs: Needs, index: Index, memmapped: bool
) -> Iterator[Insertion]:
    yield from runtime.session_ops(needs.device, memmapped)
    yield from runtime.lowered_ops(own)
    yield from runtime.inlined_calls(needs.flow)
    yield from rewritten_ops(needs.flow, index, needs.device)
    yield from grappler_ops(own, needs.device)
    yield from evaluated_ops(needs.flow, index)


def _with_inserted(
    own: Sequence[Provision], requests: Iterable[Insertion], index: Index, device: str
) -> list[Provision]:
    """Add the inserted ops that are not covered yet. Ops that the release lacks are skipped."""
    provisions = list(own)
    by_op: dict[str, list[Provision]] = defaultdict(list)
    for provision in own:
        by_op[provision.need.op].append(provision)
    for request in requests:
        known = by_op[request.need.op]
        for provision in serve(request, index, device):
            if not any(_covers(each, provision) for each in known):
                known.append(provision)
                provisions.append(provision)
    return provisions


def deps_of(provisions: Sequence[Provision]) -> tuple[Dep, ...]:
    """The deps that the provisions require: first kernel targets, then op libraries."""
    not_inserted = (Origin.MODEL, Origin.REQUESTED, Origin.LOADING)
    own = {p.need.op for p in provisions if p.origin in not_inserted}
    ops: dict[tuple[str, str], set[str]] = {}
    kernel_targets = {provision.target for provision in provisions}
    for provision in provisions:
        for label in filter(None, (provision.target, provision.op_target)):
            role = "kernel" if label in kernel_targets else "op-library"
            ops.setdefault((role, label), set()).add(provision.need.op)
    return tuple(
        Dep(label, tuple(sorted(names)), role, tuple(sorted(names - own)))
        for (role, label), names in sorted(ops.items())
    )


def _complete(needs: Iterable[Need], index: Index) -> list[Need]:
    """Fill in default attributes, and merge the needs that become equal."""
    merged: dict[tuple[str, str, str, str], Need] = {}
    for need in needs:
        if op_def := index.op(need.op):
            need = with_defaults(need, op_def)
        key = (need.op, dtypes.describe(need.types), need.device, need.label)
        if first := merged.get(key):
            through = first.constant_through, need.constant_through
            need = replace(
                first,
                count=first.count + need.count,
                variants=first.variants + need.variants,
                constant_through=through[0] | through[1] if through[0] and through[1] else None,
            )
        merged[key] = need
    return list(merged.values())


def _covers(known: Provision, new: Provision) -> bool:
    return (
        known.kernel == new.kernel
        and known.certain >= new.certain
        # A runtime without Grappler drops what only Grappler asks for.
        and (known.origin is not Origin.GRAPPLER or new.origin is Origin.GRAPPLER)
        and new.need.types.items() <= known.need.types.items()
    )


def _no_target(provision: Provision) -> Gap:
    source = provision.kernel.source if provision.kernel else ""
    return Gap(
        provision.need,
        Kind.MISSING_KERNEL,
        f"the kernel of {provision.need.op} is in {source}, which no cc_library compiles",
        "Add a tf_kernel_library for that file; if it has one, `resolver index` says why its "
        "BUILD file was not understood. A tf_custom_op_library is loaded at run time instead.",
    )


def unknown_attrs(need: Need, op_def: OpDef) -> list[str]:
    """The attributes that some nodes have, and the op's definition does not."""
    if not op_def.inputs and not op_def.outputs:
        # Such a node is never run, so never checked. DeepSpeech keeps metadata on a NoOp.
        return []
    names = {name for variant in (need.types, *need.variants) for name in variant}
    return sorted(name for name in names - set(op_def.attrs) if not name.startswith("_"))


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(set(names)))


def _notes(
    running: Sequence[Need], provisions: Sequence[Provision], index: Index, needs: Needs
) -> Iterator[str]:
    own = [p for p in provisions if p.origin is Origin.MODEL]
    unknown = [(p.need.op, name) for p in own for name in unknown_attrs(p.need, p.op_def)]
    if unknown and release_of(index.release.version) in printing(IGNORES_UNKNOWN_ATTRS):
        unknown = [(op, name) for op, name in unknown if name not in ANNOTATIONS]
    if skew := _listed(f"{op}.{name}" for op, name in unknown):
        yield (
            f"TensorFlow {index.release.version} does not know these attributes, and may refuse "
            f"the model: {skew}. Export it with the version that you build."
        )
    if needs.device == "CPU" and (pinned := _listed(n.op for n in running if n.device == "GPU")):
        yield (
            f"nodes of {pinned} are pinned to a GPU. A CPU library runs them only with "
            "allow_soft_placement, or once the pins are cleared; for a GPU, use --device gpu."
        )
    stays = (p.need.op for p in own if p.device == "CPU" and p.certain and not p.need.device)
    if needs.device == "GPU" and (on_cpu := _listed(stays)):
        yield f"nodes of {on_cpu} have no GPU kernel for their dtypes, and will run on the CPU."
    if not needs.traced and any(need.op == "SymbolicGradient" for need in running):
        yield (
            "SymbolicGradient builds its body at run time, from ops that the model does not "
            "list. --trace finds them."
        )
    # An undefined op of the model itself is a gap, or a custom op that a build supplies.
    added = {need.op for need in needs.traced} - set(needs.op_names)
    if foreign := _listed(op for op in added if not index.op(op)):
        yield (
            f"the trace ran {foreign}, which TensorFlow {index.release.version} does not define. "
            "Point --python at the release that you build."
        )


def _visibility_notes(provisions: Sequence[Provision], index: Index) -> Iterator[str]:
    own = [p for p in provisions if p.origin in (Origin.MODEL, Origin.REQUESTED)]
    owners = {p.kernel.target for p in own if p.kernel} | {p.op_def.target for p in own}
    if private := _listed(owner for owner in owners if owner and not index.public_label(owner)):
        yield f"no public target links {private}: make it visible to your package."
    for owner in sorted(owners):
        label = index.public_label(owner)
        if labels.name_of(label) == "all_kernels":
            yield f"only {label} links the private {owner}; `patch --slim` links far less."
