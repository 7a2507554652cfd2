"""The rewrites of `constant_folding.cc` and `shape_optimizer.cc`, apart from folding itself."""

from collections.abc import Iterator

from resolver.plan.rewriting.families import (
    ADD,
    BIAS,
    COMPLEX,
    DIVIDE,
    INDICES,
    MATMUL,
    MULTIPLY,
    REALS,
    REDUCE,
    ops,
)
from resolver.plan.rewriting.rule import Rules, Site
from resolver.plan.rewriting.tensor import OPAQUE, Tensor, constant

RULES = Rules()

_FRACTIONAL = REALS | COMPLEX
_NEUTRAL = {
    **dict.fromkeys((*ADD, *BIAS, "LogicalOr", "Sub"), 0),
    **dict.fromkeys((*MULTIPLY, *DIVIDE, "LogicalAnd"), 1),
}
_COMMUTATIVE = ADD | BIAS | MULTIPLY | ops("LogicalOr LogicalAnd")
# The input that decides whether the op does nothing, and the value that it must then hold.
_IDLE_WITH = {"Tile": 1, "Pad": 0, "PadV2": 0, "Slice": 0}


@RULES.on("Identity Snapshot StopGradient PreventGradient Switch RefSwitch")
def _passes_through(site: Site) -> Iterator[Tensor]:
    """The pruner removes these, and the loop optimizer a `Switch` whose predicate is constant."""
    if "Switch" not in site.op:
        yield site.x
    elif site.y.constants:
        yield site.forward(site.x)
    elif site.dtype == "DT_BOOL":
        # Within a branch, the predicate itself is known.
        yield site.forward(constant((0, 1), 0))


@RULES.on("Enter")
def _constant_enters_loop(site: Site) -> Iterator[Tensor]:
    if site.settings.get("is_constant"):
        yield site.x.only({"Const"})


@RULES.on("Reshape Transpose ReverseV2 StridedSlice Squeeze Tile Pad PadV2 Slice", "Identity")
def _moves_nothing(site: Site) -> Iterator[Tensor]:
    changes_rank = site.settings.get("new_axis_mask") or site.settings.get("shrink_axis_mask")
    if site.op in _IDLE_WITH:
        is_possible = _IDLE_WITH[site.op] in site.y.fills
    else:
        is_possible = site.op in ("Reshape", "Squeeze") or bool(site.y.constants)
    if is_possible and not changes_rank:
        yield site.forward(site.x)


@RULES.on("Split SplitV RandomShuffle", "Identity")
def _has_one_part(site: Site) -> Iterator[Tensor]:
    if site.settings.get("num_split", 1) == 1:
        yield site.forward(site.y if site.op == "Split" else site.x)


@RULES.on("Pack", "ExpandDims")
def _packs_one_tensor(site: Site) -> Iterator[Tensor]:
    if site.settings.get("N") == 1:
        yield site.new("ExpandDims", site.x, constant([], 0), T=site.dtype, Tdim="DT_INT32")


@RULES.on(REDUCE, "Identity Reshape")
def _reduces_one_element(site: Site) -> Iterator[Tensor]:
    if site.y.constants:
        yield site.forward(site.x)
        if site.dtype and not site.settings.get("keep_dims"):
            yield site.new("Reshape", site.x, constant([1], 1), T=site.dtype, Tshape="DT_INT32")


@RULES.on("Prod", "Size")
def _product_of_shape(site: Site) -> Iterator[Tensor]:
    for shape in () if site.settings.get("keep_dims") else site.x.produced_by({"Shape"}):
        yield site.new("Size", OPAQUE, T=shape.dtype(), out_type=site.dtype)


@RULES.on(_NEUTRAL, "Identity Snapshot BroadcastTo")
def _neutral_operand(site: Site) -> Iterator[Tensor]:
    """`x + 0` and `x * 1` are `x`, broadcast if the constant is the larger."""
    neutral, dtype = _NEUTRAL[site.op], site.dtype or "DT_BOOL"
    sides = [(site.x, site.y), *([(site.y, site.x)] if site.op in _COMMUTATIVE else [])]
    for kept, other in sides:
        if neutral in other.fills:
            copy = "Snapshot" if site.context.has_references else "Identity"
            yield site.new(copy, kept, T=dtype)
        # Even a scalar counts as the larger, if the other's rank is unknown and the result's reader
        # takes only a scalar, as with the size of a Bincount.
        is_size = dtype in INDICES and neutral in other.fills
        # A bias is never larger than what it is added to.
        if (is_size or other.may_spread(neutral)) and not (site.op in BIAS and other is site.y):
            yield site.new("BroadcastTo", kept, OPAQUE, T=dtype, Tidx="DT_INT32")


@RULES.on(MULTIPLY | ops("LogicalAnd LogicalOr"), "Identity Const")
def _absorbing_operand(site: Site) -> Iterator[Tensor]:
    absorbing = int(site.op == "LogicalOr")
    if absorbing in site.x.fills or absorbing in site.y.fills:
        yield site.forward(constant([absorbing]))


@RULES.on(MATMUL, "Const")
def _product_with_zeros(site: Site) -> Iterator[Tensor]:
    """As for the first state of an RNN. Weights that were computed are not taken for zeros."""
    if any(producer.fills == {0} for producer in site.x.constants + site.y.constants):
        yield constant([0])


@RULES.on("Sub", "Neg")
def _subtracts_from_zero(site: Site) -> Iterator[Tensor]:
    if 0 in site.x.fills:
        yield site.new("Neg", site.y)


@RULES.on(DIVIDE, "Reciprocal")
def _divides_one(site: Site) -> Iterator[Tensor]:
    if 1 in site.x.fills and site.dtype in _FRACTIONAL:
        yield site.new("Reciprocal", site.y)


@RULES.on("Div RealDiv Xdivy", "Reciprocal Mul MulNoNan")
def _divides_by_constant(site: Site) -> Iterator[Tensor]:
    if site.y.constants and (site.op != "Div" or site.dtype in _FRACTIONAL):
        inverse = site.new("Reciprocal", site.y.only({"Const"}))
        yield site.new("MulNoNan" if site.op == "Xdivy" else "Mul", site.x, inverse)


@RULES.on(ADD | ops("Sub Mul Div"), "Add Sub Mul Div")
def _constant_moves_down(site: Site) -> Iterator[Tensor]:
    """`c + (x - y)` becomes `x + (c - y)`, in the hope that `y` is a constant too."""
    direct, inverse = ("Mul", "Div") if site.op in ("Mul", "Div") else ("Add", "Sub")
    if site.since(1, 15) and site.dtype in _FRACTIONAL - {"DT_HALF", "DT_BFLOAT16"}:
        family = {inverse, *(ADD if direct == "Add" else [direct])}
        for fixed, child in ((site.x, site.y), (site.y, site.x)):
            children = (
                {producer.op for producer in child.produced_by(family)}
                if fixed.constants
                else set()
            )
            if children and inverse in {site.op, *children}:
                yield site.new(direct, child.source, OPAQUE)
                yield site.new(inverse, OPAQUE, OPAQUE)
                yield site.new(inverse, OPAQUE, fixed.only({"Const"}))


@RULES.on(MULTIPLY)
def _scale_moves_into_filter(site: Site) -> Iterator[Tensor]:
    for scale, other in ((site.x, site.y), (site.y, site.x)):
        if scale.constants:
            yield other.only({"Conv2D", "Conv3D"})


@RULES.on("Select SelectV2", "Identity BroadcastTo")
def _condition_is_known(site: Site) -> Iterator[Tensor]:
    for value, chosen in ((1, site.y), (0, site.input(2))):
        if site.since(2, 0) and value in site.x.fills:
            yield site.forward(chosen)
            if site.since(2, 4):
                yield site.new("BroadcastTo", chosen, OPAQUE, T=site.dtype, Tidx="DT_INT32")


@RULES.on("Case", "PartitionedCall")
def _branch_is_known(site: Site) -> Iterator[Tensor]:
    if site.since(2, 0) and site.x.constants:
        yield site.new("PartitionedCall", OPAQUE)


@RULES.on("Concat", "ConcatV2")
def _constant_neighbours_join(site: Site) -> Iterator[Tensor]:
    if site.since(1, 15) and sum(bool(tensor.constants) for tensor in site.inputs[1:]) > 1:
        site.new("ConcatV2", constant(), T=site.dtype, Tidx="DT_INT32")
    yield from ()


@RULES.on("AssignAdd AssignSub ScatterAdd ScatterSub ScatterMul ScatterDiv StackPushV2", "Identity")
def _update_does_nothing(site: Site) -> Iterator[Tensor]:
    if site.op == "StackPushV2" or any(tensor.fills & {0, 1} for tensor in site.inputs[-1:]):
        yield site.forward(OPAQUE)
