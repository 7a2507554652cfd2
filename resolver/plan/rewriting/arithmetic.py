"""The rewrites of `arithmetic_optimizer.cc`."""

import re
from collections.abc import Iterator, Mapping

from resolver.plan.rewriting.families import (
    ADD,
    COMPARE,
    COMPLEX,
    COMPOSABLE,
    CONVERT,
    DECREASING,
    DIVIDE,
    INDICES,
    MONOTONIC,
    MOVE,
    MULTIPLY,
    SEGMENT,
    UNARY,
    ops,
)
from resolver.plan.rewriting.rule import Rules, Site
from resolver.plan.rewriting.tensor import OPAQUE, Tensor, constant, either

RULES = Rules()

_POWERS = {2: "Square", 0.5: "Sqrt", -0.5: "Rsqrt", -1: "Reciprocal", 1: "Identity"}
_OPPOSITES = {"Max": "Min", "Min": "Max", "ArgMax": "ArgMin", "ArgMin": "ArgMax"}
_BITS = {"DT_BOOL": 8, "DT_HALF": 16, "DT_FLOAT": 32, "DT_DOUBLE": 64}


def _add(site: Site) -> str:
    """The addition op that this release's rewrites emit."""
    return "AddV2" if site.since(2, 4) else "Add"


@RULES.on(ADD | {"AddN"}, "AddN Add AddV2")
def _sums_join(site: Site) -> Iterator[Tensor]:
    """Terms of one shape go into an `AddN`, and the results of those are added in pairs."""
    if site.dtype != "DT_STRING" and any(each.produced_by(ADD | {"AddN"}) for each in site.inputs):
        yield site.new("AddN", OPAQUE, OPAQUE)
        if site.dtype != "DT_VARIANT":
            yield site.new(_add(site), OPAQUE, OPAQUE)


@RULES.on(ADD | {"AddN"}, "Mul")
def _sum_of_equals(site: Site) -> Iterator[Tensor]:
    if len(site.inputs) == 1:
        yield site.x
    elif site.repeats_input and site.dtype not in ("DT_STRING", "DT_VARIANT"):
        yield site.new("Mul", constant([], 0), site.x)


@RULES.on(ADD | {"Sub"}, "Sub Add AddV2")
def _negation_is_absorbed(site: Site) -> Iterator[Tensor]:
    if site.y.produced_by({"Neg"}):
        yield site.new(_add(site) if site.op == "Sub" else "Sub", site.x, site.y.source)
    if site.op != "Sub" and site.x.produced_by({"Neg"}):
        yield site.new("Sub", site.y, site.x.source)


@RULES.on(MULTIPLY, "Square")
def _product_of_equals(site: Site) -> Iterator[Tensor]:
    if site.repeats_input:
        yield site.new("Square", either(site.inputs))


@RULES.on("Mul", "Tile")
def _ones_repeat(site: Site) -> Iterator[Tensor]:
    if site.since(2, 4) and site.dtype == "DT_FLOAT" and site.y.may_spread(1):
        yield site.new("Tile", site.x, OPAQUE, T=site.dtype, Tmultiples="DT_INT32")


@RULES.on("Pack", "Tile Reshape")
def _pack_of_equals(site: Site) -> Iterator[Tensor]:
    if site.since(2, 4) and site.repeats_input:
        tiled = site.new("Tile", site.x, OPAQUE, T=site.dtype, Tmultiples="DT_INT32")
        yield site.new("Reshape", tiled, OPAQUE, T=site.dtype, Tshape="DT_INT32")


@RULES.on(DIVIDE, "Rsqrt Mul MulNoNan")
def _divides_by_root(site: Site) -> Iterator[Tensor]:
    if site.y.produced_by({"Sqrt"}):
        inverse = site.new("Rsqrt", site.y.source)
        yield site.new("MulNoNan" if site.op == "Xdivy" else "Mul", site.x, inverse)


@RULES.on("Pow", "Square Sqrt Rsqrt Reciprocal Identity Mul Const")
def _simple_power(site: Site) -> Iterator[Tensor]:
    for power in sorted(site.y.fills):
        if power in _POWERS:
            yield site.new(_POWERS[power], site.x)
        elif power == 0:
            yield constant([1])
        elif site.since(1, 15):
            yield site.new("Mul", site.x, site.new("Square", site.x))


@RULES.on("Square", "SquaredDifference Identity")
def _square_of_difference(site: Site) -> Iterator[Tensor]:
    if site.x.produced_by({"Sub"}) and site.dtype not in COMPLEX:
        yield site.forward(site.new("SquaredDifference", OPAQUE, OPAQUE))


@RULES.on("Log", "Log1p LogSoftmax Identity")
def _special_logarithm(site: Site) -> Iterator[Tensor]:
    if site.x.produced_by(ADD) and 1 in site.x.source.fills:
        yield site.new("Log1p", site.x.source)
    if site.x.produced_by({"Softmax"}):
        yield site.new("LogSoftmax", site.forward(OPAQUE))


@RULES.on("Sub", "Expm1")
def _exponential_less_one(site: Site) -> Iterator[Tensor]:
    if site.x.produced_by({"Exp"}) and 1 in site.y.fills:
        yield site.new("Expm1", site.x.source)


@RULES.on("LogicalNot", " ".join(COMPARE))
def _comparison_is_negated(site: Site) -> Iterator[Tensor]:
    for comparison in site.x.produced_by(COMPARE):
        yield site.new(COMPARE[comparison.op], OPAQUE, OPAQUE, T=comparison.dtype())


@RULES.on("Neg Reciprocal Conj Invert LogicalNot Transpose ConjugateTranspose Bitcast")
def _undoes_itself(site: Site) -> Iterator[Tensor]:
    if site.x.produced_by({site.op}):
        yield site.x.source


@RULES.on("Cast Bitcast BroadcastTo")
def _changes_nothing(site: Site) -> Iterator[Tensor]:
    if site.op == "BroadcastTo" or len(set(site.types.values())) == 1:
        yield site.x


@RULES.on("Conj Transpose ConjugateTranspose", "ConjugateTranspose Transpose Conj")
def _conjugate_joins_transpose(site: Site) -> Iterator[Tensor]:
    other = {"Transpose": "ConjugateTranspose", "ConjugateTranspose": "Transpose"}
    if site.op == "Conj":
        for transpose in site.x.produced_by(other):
            yield site.new(other[transpose.op], OPAQUE, OPAQUE, **dict(transpose.types))
    elif site.x.produced_by({"Conj"}):
        yield site.new(other[site.op], OPAQUE, OPAQUE, **site.types)
    # With a permutation that moves nothing, only the conjugate is left.
    if site.op == "ConjugateTranspose" and site.since(2, 4) and site.y.constants:
        yield site.new("Conj", site.x)


@RULES.on(ops("Max Min ArgMax ArgMin MaxPool MaxPoolV2 MaxPool3D"), " ".join(_OPPOSITES))
def _extreme_of_monotonic(site: Site) -> Iterator[Tensor]:
    """`max(f(x))` becomes `f(max(x))`, or `f(min(x))` if `f` decreases."""
    for function in site.x.produced_by(MONOTONIC):
        op = _OPPOSITES.get(site.op) if function.op in DECREASING else site.op
        if op:
            extreme = site.new(op, site.x.source, OPAQUE, **site.types)
            yield site.new("Identity" if op.startswith("Arg") else function.op, extreme)


@RULES.on("ConcatV2 Concat")
def _unary_moves_after_concat(site: Site) -> Iterator[Tensor]:
    parts = site.inputs[:-1] if site.op == "ConcatV2" else site.inputs[1:]
    common = UNARY.intersection(*({producer.op for producer in part.producers} for part in parts))
    if len(parts) > 1:
        yield either([part.only(common) for part in parts])


@RULES.on("Split SplitV")
def _unary_moves_before_split(site: Site) -> Iterator[Tensor]:
    """An op applied to every part moves before the split, next to the input's producer."""
    yield (site.y if site.op == "Split" else site.x).only(UNARY | ADD | {"Sub", "Softmax"})


@RULES.on(COMPOSABLE, "_UnaryOpsComposition")
def _unary_chain(site: Site) -> Iterator[Tensor]:
    if site.x.produced_by(COMPOSABLE) and site.dtype in ("DT_HALF", "DT_FLOAT", "DT_DOUBLE"):
        yield site.new("_UnaryOpsComposition", OPAQUE)


@RULES.on("Slice StridedSlice", "ExpandDims Identity")
def _slice_of_pack(site: Site) -> Iterator[Tensor]:
    if site.x.produced_by({"Pack"}) and site.y.constants:
        if site.settings.get("shrink_axis_mask"):
            yield site.forward(site.x.source)
        else:
            yield site.new("ExpandDims", site.x.source, OPAQUE, T=site.dtype, Tdim="DT_INT32")


@RULES.on(MOVE)
def _moves_before_widening(site: Site) -> Iterator[Tensor]:
    """A widening cast moves after an op that rearranges elements, so less data is moved."""
    for cast in site.x.produced_by(CONVERT):
        source, result = _conversion(cast.op, dict(cast.types))
        if result == site.dtype and 0 < _bits(source) < _bits(result):
            site.new(site.op, site.x.source, OPAQUE, **{**site.types, "T": source})
            yield site.x.only({cast.op})


@RULES.on(CONVERT)
def _narrows_before_moving(site: Site) -> Iterator[Tensor]:
    source, result = _conversion(site.op, site.types)
    for move in site.x.produced_by(MOVE) if 0 < _bits(result) < _bits(source) else ():
        narrowed = site.new(site.op, site.x.source, **site.types)
        yield site.new(move.op, narrowed, OPAQUE, **{**dict(move.types), "T": result})


@RULES.on(SEGMENT, "ReadVariableOp")
def _segment_reads_original_ids(site: Site) -> Iterator[Tensor]:
    """Casts of the indices are dropped, and so is the `Unique` of an embedding lookup."""
    if not site.since(2, 3):
        return
    index_types = _uncast(site.y, site.types.get("Tidx", ""))
    if site.x.produced_by({"Gather", "GatherV2", "ResourceGather"}):
        unique = site.y.source if site.y.produced_by({"Cast"}) else site.y
        for each in unique.produced_by({"Unique", "UniqueV2"}):
            index_types |= _uncast(unique.source, each.dtype())
            if site.x.produced_by({"ResourceGather"}):
                site.new("ReadVariableOp", OPAQUE, dtype=site.dtype)
    for index_type in sorted(index_types):
        for id_type in sorted(_uncast(site.input(2), site.types.get("Tsegmentids", ""))):
            types = {**site.types, "Tidx": index_type, "Tsegmentids": id_type}
            yield site.new(site.op, OPAQUE, **types)


def _uncast(indices: Tensor, dtype: str) -> set[str]:
    """The dtypes that some indices may have once the casts before them are dropped."""
    casts = indices.produced_by({"Cast"})
    casts += indices.source.produced_by({"Cast"}) if casts else []
    return {dtype, *(INDICES.intersection(cast.dtype("SrcT") for cast in casts))}


def _conversion(op: str, types: Mapping[str, str]) -> tuple[str, str]:
    source, result = CONVERT[op]
    return types.get(source, source), types.get(result, result)


def _bits(dtype: str) -> int:
    """The size of an element. It is 0 for strings, quantized numbers and the like."""
    digits = re.fullmatch(r"DT_(?:U?INT|BFLOAT|COMPLEX)(\d+)", dtype)
    return _BITS.get(dtype, int(digits[1]) if digits else 0)
