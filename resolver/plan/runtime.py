"""The ops that a session adds to a graph by itself. Grappler's are in `grappler`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from resolver import dtypes
from resolver.dtypes import Types
from resolver.model import Need
from resolver.model.flow import CALL, Flow
from resolver.plan.records import Origin


class Insertion(NamedTuple):
    need: Need
    origin: Origin
    reason: str
    certain: bool


REWRITTEN = {
    "AccumulateNV2": (
        "TemporaryVariable",
        "Assign",
        "AssignAdd",
        "DestroyTemporaryVariable",
        "Const",
        "Shape",
        "Fill",
    ),
    "ParallelConcat": ("_ParallelConcatStart", "_ParallelConcatUpdate", "Identity"),
}
"""Ops that are replaced before any kernel is looked up, and what replaces them."""

_BRANCH = ("Switch", "Merge", "Identity", "IdentityN")
_LOWERED = {
    "If": _BRANCH,
    "Case": ("_SwitchN", *_BRANCH),
    "While": (*_BRANCH, "Enter", "Exit", "LoopCond", "NextIteration"),
}
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_HOLDS_DTYPE = ("TemporaryVariable", "_ParallelConcatStart", "Const")


def inserted(op: str, types: Types, cause: Need) -> Need:
    """A need for an op that the runtime adds because of `cause`."""
    return Need(op, types, cause.device, examples=cause.examples, count=cause.count)


def session_ops(device: str, memmapped: bool) -> Iterator[Insertion]:
    yield Insertion(Need("NoOp"), Origin.SESSION, "every graph gets a source and a sink", True)
    for op in ("_Arg", "_Retval"):
        yield Insertion(Need(op), Origin.SESSION, "a session feeds and fetches through it", True)
    if device == "GPU":
        for op in ("_Send", "_Recv", "_HostSend", "_HostRecv"):
            yield Insertion(Need(op), Origin.SESSION, "it carries tensors between devices", True)
        reason = "a session folds the constants that a GPU keeps on the host into it"
        yield Insertion(Need("HostConst"), Origin.SESSION, reason, False)
    if memmapped:
        reason = "converting to .pbmm turns large constants into it"
        yield Insertion(Need("ImmutableConst", device="CPU"), Origin.MEMMAPPED, reason, True)


def lowered_ops(needs: Sequence[Need]) -> Iterator[Insertion]:
    has_loop = any(need.op in ("Enter", "While", "StatelessWhile") for need in needs)
    for need in needs:
        carried = sorted(dtypes.flatten(need.types))
        if need.op in REWRITTEN:
            for op in REWRITTEN[need.op]:
                types = {"dtype" if op in _HOLDS_DTYPE else "T": dtype for dtype in carried}
                reason = f"{need.op} is rewritten into it"
                yield Insertion(inserted(op, types, need), Origin.LOWERING, reason, True)
            if need.op == "AccumulateNV2" and has_loop:
                reason = "AccumulateNV2 is rewritten into it inside a loop"
                yield Insertion(inserted("AddN", need.types, need), Origin.LOWERING, reason, False)
        elif ops := _LOWERED.get(need.op.removeprefix("Stateless")):
            if any(variant.get("_lower_using_switch_merge") for variant in need.variants):
                control = "DT_INT32" if "Case" in need.op else "DT_BOOL"
                yield from _forwarding_ops(ops, [*carried, control], need, "is lowered to it", True)
        elif need.op in _CALLS:
            ops = ("Identity", "IdentityN")
            yield from _forwarding_ops(ops, carried, need, "may be inlined with it", False)


def inlined_calls(flow: Flow) -> Iterator[Insertion]:
    """The ops that inlining adds for nodes whose op is the name of a function."""
    for op in ("Identity", "IdentityN") if CALL in flow.operations else ():
        yield Insertion(Need(op), Origin.LOWERING, "a function may be inlined with it", False)


def _forwarding_ops(
    ops: Sequence[str], carried: Sequence[str], cause: Need, verb: str, certain: bool
) -> Iterator[Insertion]:
    for op in ops:
        untyped = op in ("IdentityN", "LoopCond")
        for types in [{}] if untyped else [{"T": dtype} for dtype in carried]:
            yield Insertion(
                inserted(op, types, cause), Origin.LOWERING, f"{cause.op} {verb}", certain
            )
