"""Predict which nodes Grappler folds into constants, and what is known of their values."""

import math
from collections.abc import Sequence

from resolver.model.graph import Literal
from resolver.plan.rewriting.families import ADD, COMPARE, ELEMENTWISE, MOVE, REALS, REDUCE, ops
from resolver.plan.rewriting.rule import Site
from resolver.plan.rewriting.tensor import NOTHING, SPECIAL_VALUES, Tensor, constant

_SAME_VALUES = MOVE | ops("Identity Snapshot StopGradient PreventGradient Tile BroadcastTo")
_PICK = ops("StridedSlice Slice Unpack Gather GatherV2 SplitV")
_JOIN = ops("Pack ConcatV2 Concat Split BroadcastArgs")
_MEASURE = ops("Shape Size Rank")
_NEVER_LARGER = (
    _SAME_VALUES | _PICK | _JOIN | _MEASURE | REDUCE | ops("ZerosLike OnesLike")
) - ops("Tile BroadcastTo Gather GatherV2")
_NEVER_FOLDED = ops(
    "Enter Exit NextIteration LoopCond Merge Switch PlaceholderWithDefault FakeParam AccumulateNV2 "
    "PartitionedCall StatelessIf StatelessCase StatelessWhile"
)
# The ops that make a tensor of a given shape, and the position of the input that gives it.
_SHAPED_BY = {"Fill": 0, "LinSpace": 2, "Range": 1, "Tile": 1, "BroadcastTo": 1, "OneHot": 1}
_MOST_FOLDED = 100 * 1024 // 8
"""Grappler lets a folded result grow to at most 100 kB, which is this many doubles."""
_HIGHEST_RANK = 4
_POSITIVE = (1.0, 2.0, 3.0)


def from_literal(literal: Literal | None, dtype: object) -> Tensor:
    if literal is None:
        return constant([] if dtype == "DT_STRING" else SPECIAL_VALUES)
    fills = [] if literal.fill is None else [literal.fill]
    return constant(fills, literal.rank, literal.size, literal.volume)


def from_shapes(site: Site) -> Tensor:
    """The constant that a node becomes without running, if its input's shape is known."""
    if site.op in ("Shape", "ShapeN"):
        return constant(_POSITIVE, 1)
    if site.op in ("Size", "Rank", "TensorArraySizeV3"):
        return constant((0, *_POSITIVE), 0)
    if site.op == "BroadcastGradientArgs":
        return constant((0, *_POSITIVE), 1)
    if site.op in ("ZerosLike", "OnesLike"):
        return constant([site.op == "OnesLike"])
    return constant(site.y.fills) if site.op == "Fill" and site.y.constants else NOTHING


def may_fold(site: Site) -> bool:
    """Whether a stateless node may be computed before the graph runs."""
    return site.op not in _NEVER_FOLDED and all(tensor.constants for tensor in site.inputs)


def surely_folds(site: Site) -> bool:
    """Whether a foldable node is certain to be folded. Grappler skips large results."""
    if not all(tensor.is_constant for tensor in site.inputs):
        return False
    arrays = [_size(tensor) for tensor in site.inputs if _rank(tensor) != 0]
    if site.op in _NEVER_LARGER or (site.op in ELEMENTWISE and len(arrays) < 2):
        return True
    if site.op in ELEMENTWISE or site.op in _PICK:
        return math.prod(arrays) <= _MOST_FOLDED
    return _result_size(site) <= _MOST_FOLDED


def folded(site: Site) -> Tensor:
    """The result of a node that folds."""
    rank = _result_rank(site)
    rank = None if rank is None or rank > _HIGHEST_RANK else rank
    if not all(tensor.is_constant for tensor in site.inputs):
        return constant(_result_fills(site), rank)
    return constant(_result_fills(site), rank, _result_size(site), _result_volume(site))


def _result_size(site: Site) -> float:
    if site.op == "Range" and 1 not in site.input(2).fills:
        return math.inf
    if site.op in _SHAPED_BY:
        repeated = _size(site.x) if site.op in ("Tile", "OneHot") else 1
        return repeated * _volume(site.input(_SHAPED_BY[site.op]))
    if site.op in _JOIN:
        return sum(map(_size, site.inputs))
    # This underestimates a broadcast, but `surely_folds` has already checked that case.
    if site.op in ELEMENTWISE or site.op in ("Gather", "GatherV2"):
        return max(map(_size, site.inputs))
    return _size(site.x) if site.op in _NEVER_LARGER else math.inf


def _result_volume(site: Site) -> float:
    if site.op in _SAME_VALUES or site.op in _PICK or site.op in ("Cast", "FloorDiv", "Prod"):
        return _volume(site.x)
    if site.op in _MEASURE:
        return _size(site.x)
    if site.op in _JOIN or site.op == "Mul":
        return math.prod(map(_volume, site.inputs))
    if site.op in ADD:
        return sum(map(_volume, site.inputs))
    is_bounded = site.op in ("Sub", "Maximum", "Minimum", "SelectV2", *COMPARE)
    return max(map(_volume, site.inputs)) if is_bounded else math.inf


def _size(tensor: Tensor) -> float:
    return max(producer.size for producer in tensor.producers)


def _volume(tensor: Tensor) -> float:
    return max(producer.volume for producer in tensor.producers)


def _result_fills(site: Site) -> frozenset[float]:
    if site.op in _SAME_VALUES or (site.op == "Cast" and site.types.get("DstT") in REALS):
        return site.x.fills
    if site.op == "Fill":
        return site.y.fills
    if site.op in ("ZerosLike", "OnesLike"):
        return frozenset([site.op == "OnesLike"])
    if site.op in _PICK and site.x.constants and all(each.fills for each in site.x.constants):
        return site.x.fills
    if site.op == "Pack":
        return frozenset.intersection(*(tensor.fills for tensor in site.inputs))
    return SPECIAL_VALUES


def _result_rank(site: Site) -> int | None:
    if site.op in ELEMENTWISE or site.op in ("Identity", "StopGradient", "ConcatV2"):
        return _highest(site.inputs)
    if site.op in ("Range", "Shape", "Size", "Rank"):
        return int(site.op in ("Range", "Shape"))
    rank = _rank(site.x)
    if rank is None:
        return None
    if site.op in ("Pack", "ExpandDims"):
        return rank + 1
    if site.op == "StridedSlice":
        added, removed = (site.settings.get(k) for k in ("new_axis_mask", "shrink_axis_mask"))
        return rank + _ones(added) - _ones(removed)
    if site.op == "Unpack":
        return rank - 1
    # Reducing a vector along no axis at all would leave it one, but nobody writes that.
    return 0 if site.op in REDUCE and rank <= 1 and not site.settings.get("keep_dims") else None


def _rank(tensor: Tensor) -> int | None:
    ranks = {producer.rank for producer in tensor.constants}
    return ranks.pop() if len(ranks) == 1 else None


def _highest(tensors: Sequence[Tensor]) -> int | None:
    ranks = [rank for rank in map(_rank, tensors) if rank is not None]
    return max(ranks, default=0) if len(ranks) == len(tensors) else None


def _ones(mask: object) -> int:
    return mask.bit_count() if isinstance(mask, int) else 0
