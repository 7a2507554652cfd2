"""The ops that Grappler's rewrites may put into a graph.

If such an op is defined and its kernel is absent, the session is created and then `Run` fails.
The rewrites are C++ code, which no index can read, so they are restated here as patterns.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from resolver.model import Need
from resolver.plan.records import Origin
from resolver.plan.runtime import Insertion, inserted


class _Rewrite(NamedTuple):
    """Ops are given as space-separated names."""

    trigger: str
    inserts: str
    fed_by: str = ""
    fill: int | None = None
    repeated: bool = False
    rare: bool = False
    """It depends on shapes. It only adds dtypes to an op that the graph has anyway."""


_ADD = "Add AddV2"
_DIVIDE = "Div RealDiv"
_NORM = "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3"
_REDUCE = "Sum Prod Min Max Mean"
_UNARY = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Exp Expm1 Floor Inv Log Log1p Neg "
    "Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sin Sinh Sqrt Square Tan Tanh"
)
_REWRITES = (
    _Rewrite("BiasAdd", "_FusedMatMul", fed_by="MatMul"),
    _Rewrite(f"BiasAdd {_NORM}", "_FusedConv2D", fed_by="Conv2D Squeeze"),
    _Rewrite(_NORM, "Add AddV2 Mul Rsqrt Sub", fed_by="Const"),
    _Rewrite(_UNARY, "_UnaryOpsComposition", fed_by=_UNARY),
    _Rewrite(_ADD, "AddN", fed_by=_ADD),
    _Rewrite(_ADD, "Sub", fed_by="Neg"),
    _Rewrite(_ADD, "Mul", repeated=True),
    _Rewrite("AddN", "Mul Add AddV2", rare=True),
    _Rewrite(f"{_ADD} BiasAdd Sub", "Identity", fill=0),
    _Rewrite(f"Mul {_DIVIDE}", "Identity", fill=1),
    _Rewrite("Sub", "Neg", fill=0),
    _Rewrite("Sub", "Add AddV2", fed_by="Neg"),
    _Rewrite("Sub", "Expm1", fed_by="Exp", fill=1),
    _Rewrite("Mul", "Square", repeated=True),
    _Rewrite(_DIVIDE, "Mul Reciprocal", fed_by="Const"),
    _Rewrite(_DIVIDE, "Mul Rsqrt", fed_by="Sqrt"),
    _Rewrite("Pow", "Identity Mul Reciprocal Rsqrt Sqrt Square", fed_by="Const"),
    _Rewrite("Square", "Identity SquaredDifference", fed_by="Sub"),
    _Rewrite("Log", "Identity LogSoftmax", fed_by="Softmax"),
    _Rewrite("Max", "Min", fed_by="Neg Rsqrt"),
    _Rewrite("Min", "Max", fed_by="Neg Rsqrt"),
    _Rewrite("ArgMax", "ArgMin", fed_by="Neg Rsqrt"),
    _Rewrite("ArgMin", "ArgMax", fed_by="Neg Rsqrt"),
    _Rewrite("Transpose", "ConjugateTranspose", fed_by="Conj"),
    _Rewrite("Conj", "ConjugateTranspose", fed_by="Transpose"),
    _Rewrite(f"{_ADD} Mul Sub Select SelectV2", "BroadcastTo Snapshot", rare=True),
    _Rewrite("Mul Pack", "Reshape Tile", rare=True),
    _Rewrite("Pack Slice StridedSlice", "ExpandDims", rare=True),
    _Rewrite(_REDUCE, "Reshape", rare=True),
)
_OTHERS = ("Const", "Log1p", "Size")
_FUSED = {"_FusedConv2D": "Conv2D", "_FusedMatMul": "MatMul"}
_NEGATIONS = {"Equal": "NotEqual", "Less": "GreaterEqual", "LessEqual": "Greater"}
_NEGATIONS |= {negated: op for op, negated in _NEGATIONS.items()}
# A Cast changes places with these, so that they move the smaller dtype.
_MOVERS = (
    *("Transpose", "Reshape", "ExpandDims", "Squeeze", "Reverse", "ReverseV2", "Roll"),
    *("DepthToSpace", "SpaceToDepth", "BatchToSpace", "BatchToSpaceND", "SpaceToBatch"),
    "SpaceToBatchND",
)
_BITS = {"DT_BOOL": 8, "DT_HALF": 16, "DT_FLOAT": 32, "DT_DOUBLE": 64}


def may_insert(op: str) -> bool:
    """Whether some rewrite puts this op into graphs."""
    return op in _OTHERS or any(op in rewrite.inserts.split() for rewrite in _REWRITES)


def grappler_ops(needs: Sequence[Need]) -> Iterator[Insertion]:
    present = {need.op for need in needs}
    # Constant subgraphs are folded before anything else can match them.
    live = [need for need in needs if need.constant_through is None]
    for need in live:
        for op, types in _rewrites(need, live, present):
            reason = f"Grappler may rewrite {need.op} into it"
            yield Insertion(inserted(op, types, need), Origin.GRAPPLER, reason, False)
    if needs and "Const" not in present:
        yield Insertion(Need("Const"), Origin.GRAPPLER, "Grappler folds constants into it", False)


def _rewrites(
    need: Need, needs: Sequence[Need], present: set[str]
) -> Iterator[tuple[str, dict[str, str]]]:
    dtype = need.types.get("T")
    if need.op == "LogicalNot":
        for other in needs:
            if other.op in need.fed_by and other.op in _NEGATIONS:
                yield _NEGATIONS[other.op], {"T": str(other.types.get("T"))}
    if not isinstance(dtype, str):
        return
    for rewrite in _REWRITES:
        if _matches(rewrite, need):
            for op in rewrite.inserts.split():
                if (op in present or not rewrite.rare) and _FUSED.get(op, need.op) in present:
                    yield op, {"T": dtype}
                    if op == "Identity" and any("Assign" in name for name in present):
                        yield "Snapshot", {"T": dtype}
    if need.op == "Pack" and any(variant.get("N") == 1 for variant in need.variants):
        yield "ExpandDims", {"T": dtype}
    if need.op == "Log" and any(
        n.op in need.fed_by and 1 in n.fills for n in needs if n.op in _ADD.split()
    ):
        yield "Log1p", {"T": dtype}
    if need.op == "Prod" and "Shape" in need.fed_by:
        yield "Size", {"out_type": dtype}
    for cast in needs if need.op in _MOVERS else ():
        source, result = str(cast.types.get("SrcT")), str(cast.types.get("DstT"))
        after = "Cast" in need.fed_by and result == dtype
        before = need.op in cast.fed_by and source == dtype
        moved = source if after else result
        if cast.op == "Cast" and (after or before) and 0 < _bits(moved) < _bits(dtype):
            yield need.op, {name: str(value) for name, value in need.types.items()} | {"T": moved}


def _matches(rewrite: _Rewrite, need: Need) -> bool:
    return (
        need.op in rewrite.trigger.split()
        and (not rewrite.fed_by or not need.fed_by.isdisjoint(rewrite.fed_by.split()))
        and (rewrite.fill is None or rewrite.fill in need.fills)
        and (need.repeats_input or not rewrite.repeated)
    )


def _bits(dtype: str) -> int:
    digits = re.search(r"\d+", dtype)
    return _BITS.get(dtype, int(digits[0]) if digits else 0)
