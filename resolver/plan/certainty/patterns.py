"""The patterns that Grappler always rewrites on a CPU.

Each is narrower than Grappler's own: it also rules out the neighbours for which another rewrite may
come first, or may take the new node away again.
"""

from collections.abc import Callable, Collection, Iterator

from resolver.plan.certainty.graph import Vertex, is_nontrivial
from resolver.plan.rewriting.families import ADD, BATCH_NORM, COMPARE, DIVIDE, MULTIPLY, UNARY, ops

_SUMS = ADD | {"AddN"}
_ARITHMETIC = _SUMS | MULTIPLY | DIVIDE | ops("Sub Pow")
# Grappler moves a unary op across these, or joins it with them.
_TAKE_UNARY = ops("Max Min ArgMax ArgMin MaxPool MaxPoolV2 MaxPool3D Concat ConcatV2 Split SplitV")
_COMPOSED = ops("Abs Ceil Cos Elu Exp Floor Log Relu Relu6 Rsqrt Selu Sigmoid Sin Sqrt Square Tanh")
_FLOATS = ops("DT_FLOAT DT_DOUBLE")
_POWERS: dict[float | None, str] = {0.5: "Sqrt", -0.5: "Rsqrt", -1.0: "Reciprocal", 2.0: "Square"}

_Pattern = Callable[[Vertex], Iterator[str]]
_PATTERNS: list[tuple[Collection[str], int, _Pattern]] = []


def insertions_at(vertex: Vertex) -> Iterator[tuple[str, str]]:
    """The op and dtype `T` of each node that is certain to replace a vertex."""
    for triggers, inputs, pattern in _PATTERNS:
        if vertex.op in triggers and len(vertex.inputs) >= inputs and _is_free(vertex):
            dtype = vertex.dtype or vertex.inputs[0].dtype
            yield from ((op, dtype) for op in pattern(vertex))


def _on(triggers: Collection[str], inputs: int) -> Callable[[_Pattern], None]:
    return lambda pattern: _PATTERNS.append((triggers, inputs, pattern))


def _is_free(vertex: Vertex) -> bool:
    """Whether the vertex has no control edge, and constant folding will not add one.

    Folding adds one for a consumer that it folds, and for a Pack of a single tensor.
    """
    return not vertex.is_pinned and all(
        reader.varies and not (reader.op == "Pack" and len(reader.inputs) == 1)
        for reader in vertex.consumers()
    )


def _is_private(inner: Vertex, outer: Vertex, kinds: Collection[str]) -> bool:
    """Whether `inner` is one of `kinds` and feeds only `outer`, so that the two can be fused."""
    is_movable = inner.varies and not inner.is_pinned and inner.device == outer.device
    return inner.op in kinds and is_movable and inner.readers == [outer]


def _is_read_by(vertex: Vertex, kinds: Collection[str]) -> bool:
    return any(reader.op in kinds for reader in vertex.consumers())


def _reads(vertex: Vertex, kinds: Collection[str]) -> bool:
    sources = (each.origin for each in vertex.inputs)
    return any(each.op in kinds or each.op.startswith("output ") for each in sources)


def _stands_alone(vertex: Vertex) -> bool:
    """Whether a unary op in this place would have no neighbour to be joined with."""
    neighbours = UNARY | _ARITHMETIC | _TAKE_UNARY
    return not _is_read_by(vertex, neighbours) and not _reads(vertex, neighbours)


@_on(_SUMS, 2)
def _sum_of_one_shape(root: Vertex) -> Iterator[str]:
    inner = [each for each in root.inputs if _is_private(each, root, _SUMS)]
    terms = [term for each in root.inputs for term in (each.inputs if each in inner else [each])]
    is_regrouped = any(
        reader.op in _ARITHMETIC and not all(each.varies for each in reader.inputs)
        for reader in root.consumers()
    )
    shapes = {term.shape if term.varies else None for term in terms}
    is_uniform = len(shapes) == 1 and None not in shapes
    # A sum of equal terms becomes a product.
    origins = {term.origin for term in terms}
    differ = len(origins) == len(terms) and sum(not each.is_pinned for each in origins) > 1
    if inner and is_uniform and differ and not is_regrouped and root.dtype != "DT_STRING":
        yield "AddN"


@_on(_COMPOSED, 1)
def _unary_chain(root: Vertex) -> Iterator[str]:
    inner = root.inputs[0]
    if root.dtype in _FLOATS and _is_private(inner, root, _COMPOSED - {root.op}):
        is_absorbed = root.op in ("Sqrt", "Exp") and _is_read_by(root, _ARITHMETIC)
        is_special = inner.op in ("Log", "Square") and _reads(inner, _ARITHMETIC | {"Softmax"})
        is_moved = _is_read_by(root, _TAKE_UNARY) or _reads(inner, _TAKE_UNARY)
        if not (is_absorbed or is_special or is_moved):
            yield "_UnaryOpsComposition"


@_on({"BiasAdd"}, 2)
def _bias_of_contraction(root: Vertex) -> Iterator[str]:
    inner, bias = root.inputs[:2]
    is_channels_last = all(
        each.attrs.get("data_format", "NHWC") == "NHWC" for each in (root, inner)
    )
    # Grappler swaps a constant bias with the terms of a sum that follows.
    is_plain = is_nontrivial(bias) and not _is_read_by(root, _SUMS | {"BiasAdd"})
    follows_product = _is_private(inner, root, {"MatMul", "Conv2D"})
    if root.dtype == "DT_FLOAT" and follows_product and is_channels_last and is_plain:
        yield f"_Fused{inner.op}"


@_on(BATCH_NORM, 5)
def _frozen_normalization(root: Vertex) -> Iterator[str]:
    is_frozen = all(each.origin.op == "Const" for each in root.inputs[1:])
    is_inference = root.attrs.get("is_training") is False and not _is_read_by(root, _ARITHMETIC)
    has_one_output = not any(reader.op.startswith("output ") for reader in root.readers)
    is_unfused = root.dtype == "DT_FLOAT" and not _reads(root, {"Conv2D"})
    if is_frozen and is_inference and has_one_output and is_unfused:
        # The factor is computed from the variance, whether or not that is then folded.
        yield "Rsqrt"


@_on({"Pack"}, 1)
def _pack_of_one(root: Vertex) -> Iterator[str]:
    # Grappler leaves a Pack of a tensor that is fed.
    may_be_fed = _reads(root, ops("Placeholder PlaceholderV2 PlaceholderWithDefault _Arg"))
    is_undone = _is_read_by(root, ops("Slice StridedSlice Reshape Cast")) or _reads(root, {"Cast"})
    if len(root.inputs) == 1 and not (may_be_fed or is_undone):
        yield "ExpandDims"


@_on({"Mul"}, 2)
def _product_of_equals(root: Vertex) -> Iterator[str]:
    if root.inputs[0] is root.inputs[1] and root.dtype in _FLOATS and _stands_alone(root):
        yield "Square"


@_on({"Pow"}, 2)
def _simple_power(root: Vertex) -> Iterator[str]:
    power = root.inputs[1].literal
    exponent = power.fill if power and power.rank == 0 else None
    if exponent in _POWERS and root.dtype in _FLOATS and _stands_alone(root):
        yield _POWERS[exponent]


@_on({"RealDiv"}, 2)
def _division(root: Vertex) -> Iterator[str]:
    dividend, divisor = root.inputs[:2]
    if root.dtype in _FLOATS and dividend.varies:
        if divisor.literal and is_nontrivial(divisor):
            yield "Reciprocal"
        elif _is_private(divisor, root, {"Sqrt"}) and not _reads(divisor, UNARY | _ARITHMETIC):
            yield "Rsqrt"


@_on({"Square"}, 1)
def _square_of_difference(root: Vertex) -> Iterator[str]:
    inner = root.inputs[0]
    if root.dtype in _FLOATS and _is_private(inner, root, {"Sub"}):
        is_plain = all(each.varies for each in inner.inputs) and not _reads(inner, {"Neg"})
        if is_plain and not _is_read_by(root, UNARY | _TAKE_UNARY):
            yield "SquaredDifference"


@_on({"Log"}, 1)
def _logarithm_of_softmax(root: Vertex) -> Iterator[str]:
    if _is_private(root.inputs[0], root, {"Softmax"}) and not _is_read_by(
        root, UNARY | _TAKE_UNARY
    ):
        yield "LogSoftmax"


@_on({"LogicalNot"}, 1)
def _negated_equality(root: Vertex) -> Iterator[str]:
    inner = root.inputs[0]
    if _is_private(inner, root, {"Equal", "NotEqual"}) and not _is_read_by(root, {"LogicalNot"}):
        yield COMPARE[inner.op]
