"""Create the provisions for a need or a traced kernel, on each device where it may run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from resolver.index import Index, Kernel, OpDef
from resolver.model import Need, Needs
from resolver.plan.gaps import serving_kernels
from resolver.plan.lookup import with_defaults
from resolver.plan.records import Origin, Provision
from resolver.plan.runtime import REWRITTEN, Insertion

# Their kernels never look into a tensor, so a library that has them has them for every dtype.
_TYPELESS = ("Const", "Identity", "Placeholder")


def serve(request: Insertion, index: Index, device: str) -> Iterator[Provision]:
    """The provisions for one need. Empty if the index has no kernel for it."""
    op_def = index.op(request.need.op)
    if op_def is None:
        return
    need = request.need
    if need.op in REWRITTEN:
        yield provision_for(request, op_def, None, "CPU", index)
        return
    on_gpu = serving_kernels(need, index, "GPU") if device == "GPU" and need.device != "CPU" else []
    if device == need.device == "GPU" and not on_gpu:
        return
    for kernel in on_gpu:
        yield provision_for(request, op_def, kernel, "GPU", index)
    # Beside a GPU kernel, the CPU one still serves constant folding and colocated nodes.
    fallback = request._replace(certain=request.certain and not on_gpu)
    for kernel in serving_kernels(need, index, "CPU"):
        if kernel not in on_gpu:
            yield provision_for(fallback, op_def, kernel, "CPU", index)


def provision_for(
    request: Insertion, op_def: OpDef, kernel: Kernel | None, device: str, index: Index
) -> Provision:
    def label(owner: str) -> str:
        return index.public_label(owner) or owner

    need = with_defaults(request.need, op_def)
    target = label(kernel.target) if kernel else ""
    return Provision(need, op_def, kernel, device, target, label(op_def.target), *request[1:])


def with_traced(predicted: Sequence[Provision], needs: Needs, index: Index) -> list[Provision]:
    """Mark the provisions that a trace confirms, and add one for each kernel that none covers."""
    provisions = list(predicted)
    for need in needs.traced:
        for seen in traced_provisions(need, index, needs.device):
            same = [i for i, known in enumerate(provisions) if is_seen_in(known, seen)]
            for position in same:
                provisions[position] = replace(provisions[position], traced=True)
            # Grappler may have been predicted to insert an op that runs for another reason too.
            # Only the fused ops, whose names start with an underscore, have no other source.
            origins = {provisions[position].origin for position in same}
            if not origins or (origins == {Origin.GRAPPLER} and not need.op.startswith("_")):
                provisions.append(replace(seen, traced=True))
    return provisions


def traced_provisions(need: Need, index: Index, device: str) -> Iterator[Provision]:
    """None for an attempt, such as at folding, that the log shows although it has no kernel."""
    request = Insertion(need, Origin.TRACED, "TensorFlow instantiated it in a run", True)
    return serve(request, index, device)


def is_seen_in(known: Provision, seen: Provision) -> bool:
    """Whether a provision accounts for a traced kernel. One that names no dtype serves any."""
    if known.need.op != seen.need.op or known.kernel != seen.kernel:
        return False
    return known.need.op in _TYPELESS or all(
        isinstance(dtype, tuple) or seen.need.types.get(name, dtype) == dtype
        for name, dtype in known.need.types.items()
    )
