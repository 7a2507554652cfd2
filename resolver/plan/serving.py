"""The provisions for one need: its kernel on each device where it may run."""

from collections.abc import Iterator

from resolver.index import Index, Kernel, OpDef
from resolver.plan.gaps import serving_kernels
from resolver.plan.lookup import with_defaults
from resolver.plan.records import Provision
from resolver.plan.runtime import REWRITTEN, Insertion


def serve(request: Insertion, index: Index, device: str) -> Iterator[Provision]:
    """Nothing if the index has no kernel for the need."""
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
