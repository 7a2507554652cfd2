"""From needs and an index to a plan."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from resolver import dtypes
from resolver.bazel import labels
from resolver.index import Index, Kernel, OpDef
from resolver.model import Need, Needs
from resolver.model.calls import UNREACHED
from resolver.plan import loading, runtime
from resolver.plan.gaps import diagnose, serving_kernels
from resolver.plan.grappler import grappler_ops
from resolver.plan.lookup import with_defaults
from resolver.plan.records import Dep, Gap, Kind, Origin, Plan, Provision
from resolver.plan.runtime import Insertion


def make_plan(needs: Needs, index: Index, *, memmapped: bool = False) -> Plan:
    """Resolve every need. `memmapped` adds what a `.pb` needs once it is converted to `.pbmm`."""
    own = _complete((need for need in needs.items if not need.dormant), index)
    requests = [Insertion(need, Origin.MODEL, "", True) for need in own]
    # TFLite runs Flex ops one by one, with no session and no Grappler.
    if any(model.format != "tflite" for model in needs.models):
        requests += runtime.session_ops(needs.device)
        requests += [runtime.memmapped_op()] if memmapped else []
        requests += runtime.lowered_ops(own)
        requests += grappler_ops(own)
    unreached = _complete((need for need in needs.items if need.dormant == UNREACHED), index)
    requests += loading.placed_ops(unreached)
    provisions: list[Provision] = []
    gaps: list[Gap] = []
    for request in requests:
        served = list(_serve(request, index, needs.device))
        if request.origin is not Origin.MODEL:
            # An op that this version lacks is one that this version does not insert.
            provisions += [p for p in served if not any(_covers(q, p) for q in provisions)]
        elif not served:
            device = "GPU" if needs.device == request.need.device == "GPU" else "CPU"
            gaps.append(diagnose(request.need, index, device))
        elif unbuilt := next((p for p in served if p.kernel and not p.target), None):
            gaps.append(_no_target(unbuilt))
        else:
            provisions += served
    provisions = _with_traced(provisions, needs, index)
    for request in loading.defined_ops(needs.items):
        if op_def := index.op(request.need.op):
            if all(provision.op_def is not op_def for provision in provisions):
                provisions.append(_provision(request, op_def, None, "CPU", index))
        elif request.certain and all(gap.need.op != request.need.op for gap in gaps):
            gaps.append(diagnose(request.need, index, "CPU"))
    notes = (
        *needs.notes,
        *_notes(own, provisions, index, needs.device, needs.traced),
        *loading.placement_notes(unreached, provisions, index),
    )
    return Plan(index, needs, tuple(provisions), tuple(gaps), deps_of(provisions), notes)


def _with_traced(predicted: list[Provision], needs: Needs, index: Index) -> list[Provision]:
    """Mark the provisions that a trace confirms, and add one for each kernel that none covers."""
    provisions = list(predicted)
    for need in needs.traced:
        request = Insertion(need, Origin.TRACED, "TensorFlow instantiated it in a run", True)
        # The log also shows attempts, such as at folding, for which there is no kernel.
        for seen in _serve(request, index, needs.device):
            same = [i for i, known in enumerate(provisions) if _is_seen_in(known, seen)]
            for position in same:
                provisions[position] = replace(provisions[position], traced=True)
            # Grappler may have been predicted to insert an op that runs for another reason too.
            origins = {provisions[position].origin for position in same}
            if not origins or (origins == {Origin.GRAPPLER} and not need.op.startswith("_")):
                provisions.append(replace(seen, traced=True))
    return provisions


def _is_seen_in(known: Provision, seen: Provision) -> bool:
    """Whether a provision accounts for a traced kernel. One that names no dtype serves any."""
    if known.need.op != seen.need.op or known.kernel != seen.kernel:
        return False
    return all(
        isinstance(dtype, tuple) or seen.need.types.get(name, dtype) == dtype
        for name, dtype in known.need.types.items()
    )


def deps_of(provisions: Sequence[Provision]) -> tuple[Dep, ...]:
    """The labels that some provisions call for: kernel targets, then op libraries."""
    own = {p.need.op for p in provisions if p.origin in (Origin.MODEL, Origin.LOADING)}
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
    """Needs with their defaults filled in. Those that then coincide become one."""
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
                fed_by=first.fed_by | need.fed_by,
                fills=first.fills | need.fills,
                repeats_input=first.repeats_input or need.repeats_input,
                constant_through=through[0] | through[1] if through[0] and through[1] else None,
            )
        merged[key] = need
    return list(merged.values())


def _serve(request: Insertion, index: Index, device: str) -> Iterator[Provision]:
    op_def = index.op(request.need.op)
    if op_def is None:
        return
    need = request.need
    if need.op in runtime.REWRITTEN:
        yield _provision(request, op_def, None, "CPU", index)
        return
    on_gpu = serving_kernels(need, index, "GPU") if device == "GPU" and need.device != "CPU" else []
    if device == need.device == "GPU" and not on_gpu:
        return
    for kernel in on_gpu:
        yield _provision(request, op_def, kernel, "GPU", index)
    # Beside a GPU kernel, the CPU one still serves constant folding and colocated nodes.
    fallback = request._replace(certain=request.certain and not on_gpu)
    for kernel in serving_kernels(need, index, "CPU"):
        if kernel not in on_gpu:
            yield _provision(fallback, op_def, kernel, "CPU", index)


def _provision(
    request: Insertion, op_def: OpDef, kernel: Kernel | None, device: str, index: Index
) -> Provision:
    def label(owner: str) -> str:
        return index.public_label(owner) or owner

    need = with_defaults(request.need, op_def)
    target = label(kernel.target) if kernel else ""
    return Provision(need, op_def, kernel, device, target, label(op_def.target), *request[1:])


def _covers(known: Provision, new: Provision) -> bool:
    return (
        known.kernel == new.kernel
        and known.need.op == new.need.op
        and known.certain >= new.certain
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


def _notes(
    needs: Sequence[Need],
    provisions: Sequence[Provision],
    index: Index,
    device: str,
    traced: Sequence[Need],
) -> Iterator[str]:
    def listed(ops: Iterable[str]) -> str:
        return ", ".join(sorted(set(ops)))

    own = [p for p in provisions if p.origin is Origin.MODEL]
    if skew := listed(f"{p.need.op}.{a}" for p in own for a in unknown_attrs(p.need, p.op_def)):
        yield (
            f"TensorFlow {index.release.version} does not know these attributes, and may refuse "
            f"the model: {skew}. Export it with the version that you build."
        )
    if device == "CPU" and (pinned := listed(n.op for n in needs if n.device == "GPU")):
        yield (
            f"nodes of {pinned} are pinned to a GPU. A CPU library runs them only with "
            "allow_soft_placement, or once the pins are cleared; for a GPU, use --device gpu."
        )
    stays = (p.need.op for p in own if p.device == "CPU" and p.certain and not p.need.device)
    if device == "GPU" and (on_cpu := listed(stays)):
        yield f"nodes of {on_cpu} have no GPU kernel for their dtypes, and will run on the CPU."
    if not traced and any(need.op == "SymbolicGradient" for need in needs):
        yield (
            "SymbolicGradient builds its body at run time, from ops that the model does not "
            "list. --trace finds them."
        )
    if foreign := listed(need.op for need in traced if not index.op(need.op)):
        yield (
            f"the trace ran {foreign}, which TensorFlow {index.release.version} does not define. "
            "Give --python the release that you build."
        )
    owners = {p.kernel.target for p in own if p.kernel} | {p.op_def.target for p in own}
    if private := listed(owner for owner in owners if owner and not index.public_label(owner)):
        yield f"no public target links {private}: make it visible to your package."
    for owner in sorted(owners):
        label = index.public_label(owner)
        if labels.name_of(label) == "all_kernels":
            yield f"only {label} links the private {owner}; `patch --slim` links far less."
